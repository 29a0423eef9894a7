import csv
import datetime
import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslens import CrosslensError
from crosslens.media.tables import Row, read_table

ROWS = [Row("a.jpg", {"caption": "A dog, wet; happy", "sku": "007"}), Row("b.jpg", {"caption": "Été", "sku": None})]


def read(text, encoding="utf-8"):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "table.csv")).write_bytes(text.encode(encoding))
        return read_table(file)


@pytest.mark.parametrize(
    "text",
    [
        'image,caption,sku\na.jpg,"A dog, wet; happy",007\nb.jpg,Été,\n',
        '\ufeffImage;Caption;SKU\r\na.jpg;"A dog, wet; happy";007\r\nb.jpg;Été',
        "caption\tsku\tfile_name\nA dog, wet; happy\t007\ta.jpg\n\t\t\nÉté\t\tb.jpg\n\n",
        'Photo\nMy images, 2024\n\n IMAGE , Caption ,sku,,\na.jpg, "A dog, wet; happy" ,007,,\n,,\nb.jpg,Été,,,\n',
        "sep=|\nimage|caption|sku\na.jpg|A dog, wet; happy|007\nimage|caption|sku\nb.jpg|Été|\r",
        "\n".join(json.dumps({"Image": row.image, **row.cells}) for row in ROWS) + "\n\n",
        json.dumps([{"image": row.image, **row.cells} for row in ROWS], indent=2),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named 'image'"),
        ("a.jpg,a dog\n", "no column named 'image'"),
        ("image,caption\na.jpg,fine\nb.jpg,a dog, wet\n", "line 3: 3 cells under 2 headings"),
        ('image,caption\na.jpg,"a dog\nb.jpg,a cat\n', "line 2: a quote isn't closed"),
        ("image,caption,Caption\n", "two columns named 'caption'"),
        ("image,caption\n,a dog\n", "line 2: the row names no image"),
        ('{"image": "a.jpg"}\n{"image": \n', "line 2: not JSON"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, message):
    with pytest.raises(CrosslensError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(encoding):
    with pytest.raises(CrosslensError, match="isn't UTF-8"):
        read("image,caption\na.jpg,Été\n", encoding)


@given(
    st.lists(st.text('ab ,;"\t\n|é', min_size=1).filter(str.strip), min_size=1, max_size=5), st.sampled_from(",;\t|")
)
def test_what_a_csv_writer_wrote_comes_back(captions, separator):
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("image", "caption"), *(("a.jpg", each) for each in captions)])
        file.flush()
        assert [row.cells["caption"] for row in read_table(Path(file.name))] == [each.strip() for each in captions]


def test_the_first_row_that_can_be_a_header_is_one():
    rows = read("image,keywords\na.jpg,forest;path;tree\nb.jpg,photo|file|image|x\n")
    assert rows == [Row("a.jpg", {"keywords": "forest;path;tree"}), Row("b.jpg", {"keywords": "photo|file|image|x"})]


def test_input_at_the_stated_limits_is_read_and_past_them_refused():
    caption = "word " * 27_000
    assert read("Title\n" * 50 + f"image,caption\na.jpg,{caption}") == [Row("a.jpg", {"caption": caption.strip()})]
    with pytest.raises(CrosslensError, match="in its first 51 rows"):
        read("Title\n" * 51 + "image,caption\na.jpg,a dog")


def test_exiftools_table_is_read_as_it_comes():
    """It has two columns of names, and passes on bytes that aren't UTF-8."""
    (row,) = read("SourceFile,Artist,FileName\n./trip/caf\xe9.jpg,Ren\xe9,caf\xe9.jpg\n", "latin-1")
    assert row == Row("./trip/caf\udce9.jpg", {"artist": "Ren\ufffd", "filename": "caf\ufffd.jpg"})


def workbook(file, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book, file


def test_a_workbook_gives_the_text_that_its_cells_show(tmp_path):
    header = ["Image", "price", "zip", "weight", "ean", "day", "new"]
    cells = ["a.jpg", 49.9, 1234, 0.125, 4006381333931, datetime.date(2024, 6, 30), True]
    book, file = workbook(tmp_path / "t.xlsx", notes=[["Ask for more"]], stock=[["Stock, June"], [], header, cells])
    for cell, shown in {"B4": "0.00", "C4": "00000", "D4": "0.00"}.items():
        book["stock"][cell].number_format = shown
    book.save(file)
    shown = {"price": "49.90", "zip": "01234", "weight": "0.125", "ean": "4006381333931", "day": "2024-06-30"}
    assert read_table(file) == [Row("a.jpg", shown | {"new": "TRUE"})]


def test_a_workbook_that_is_ambiguous_or_damaged_names_the_cause(tmp_path):
    book, file = workbook(tmp_path / "t.xlsx", new=[["image"], ["a.jpg"]], old=[["image"], ["b.jpg"]])
    book.save(file)
    with pytest.raises(CrosslensError, match=r"several sheets \(new, old\)"):
        read_table(file)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(CrosslensError, match=r"as an \.xlsx workbook"):
        read_table(file)


def test_no_text_is_lost_in_silence():
    for mark in ",\t":
        assert read(f'image{mark}caption\na.jpg{mark}"Sunset" by Ann\n')[0].cells == {"caption": '"Sunset" by Ann'}
    assert read(",image,,caption\n0,a.jpg,kept,c\n")[0].cells == {"column 3": "kept", "caption": "c"}
    assert len(read('image,caption\na.jpg,"Two lines:\nsee the old b.jpg, too"\n')) == 1
    with pytest.raises(CrosslensError, match="a quote isn't closed"):
        read('image,caption\n1.jpg,"24 inch\nmy photo.jpg,b\n')


def test_a_merged_cell_counts_for_all_its_rows_and_a_formula_needs_its_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["image", "event"], ["a.jpg", "Regatta"], ["b.jpg"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(file := tmp_path / "t.xlsx")
    assert [row.cells for row in read_table(file)] == [{"event": "Regatta"}] * 2
    book.active.append(["c.jpg", "=B2"])
    book.save(file)
    with pytest.raises(CrosslensError, match="never been calculated"):
        read_table(file)

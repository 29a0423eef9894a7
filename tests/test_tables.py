import csv
import json
import tempfile
from pathlib import Path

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

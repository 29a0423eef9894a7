"""Files of word vectors as text encoders."""

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from crosslens import CrosslensError
from crosslens.exporter.encoders import choosing

WORDS = ["red", "green", "blue", "yellow", "circle", "square", "triangle", "the"]
ROWS = [f"{word} {' '.join(map(str, row))}" for word, row in zip(WORDS, np.eye(8), strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(ROWS),
        "\n".join(["7 8", *ROWS]),
        "\r\n".join(["\ufeff900 8", *(f"{row} " for row in ROWS), ""]),
        "\n".join([*ROWS[:3], "", ". . . 1 1 1 1 1 1 1 1", *(row.title() for row in ROWS[3:])]),
    ],
)
def test_word_vectors_read_the_same_whatever_their_header_says(run, tmp_path, content):
    file = tmp_path / "vectors.txt"
    file.write_text(content)
    run("export", tmp_path / "table", "--text-encoder", file)
    encoder = choosing.text_encoder(tmp_path / "table", [], "int8", 0)
    assert encoder.embed_text("The RED triangle!") == pytest.approx(np.array([1, 0, 0, 0, 0, 0, 1, 0]) / 2**0.5)
    with pytest.raises(CrosslensError, match="knows no word"):
        encoder.embed_text("the purple")


def test_binary_vectors_and_fasttexts_own_format(tmp_path):
    plain, file = KeyedVectors(8), tmp_path / "plain.bin"
    plain.add_vectors(WORDS, np.eye(8))
    plain.save_word2vec_format(str(file), binary=True)
    assert choosing.text_encoder(file, [], "int8", 0).embed_text("blue").argmax() == 2
    file.write_bytes(b"9" + file.read_bytes()[1:] + b" ")
    with pytest.raises(CrosslensError, match="fewer words than its header says"):
        choosing.text_encoder(file, [], "int8", 0)
    fast = FastText([WORDS] * 5, vector_size=64, bucket=5000, workers=1)
    save_facebook_model(fast, str(tmp_path / "fast.bin"))
    encoder = choosing.text_encoder(tmp_path / "fast.bin", WORDS, "int8", 0)
    assert encoder.embed_text("triangles") @ fast.wv.get_vector("triangle", norm=True) > 0.75


@pytest.mark.parametrize("row", ["odd 1 2", "odd nan 0 0 0 0 0 0 0"])
def test_a_bad_line_of_word_vectors_is_named(tmp_path, row):
    file = tmp_path / "vectors.txt"
    file.write_text("\n".join([*ROWS, row]))
    with pytest.raises(CrosslensError, match="line 9"):
        choosing.text_encoder(file, [], "int8", 0)

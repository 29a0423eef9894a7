"""The papers' encoders and recipes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from crosslens import CrosslensError, Index, evaluate, load_model, train
from crosslens.exporter.encoders import choosing
from crosslens.exporter.loading import checkpoint_of
from tests.exporter.test_heads import paired
from tests.pictures import draw, jpeg

CNN, BERT = "timm/resnet18.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["red", "green", "blue", "yellow", "circle", "square", "triangle", "the"]
ROWS = [f"{word} {' '.join(map(str, row))}" for word, row in zip(WORDS, np.eye(8), strict=True)]

BASE_INSTALL = """
import sys
sys.modules |= dict.fromkeys("torch timm transformers sklearn scipy numba gensim xgboost".split())
from crosslens.cli import main
main()
"""


def in_base_install(*arguments):
    return subprocess.run([sys.executable, "-c", BASE_INSTALL, *map(str, arguments)], capture_output=True, text=True)


def test_a_cnn_gives_timms_own_vectors_and_searches_by_example(shapes, tmp_path):
    import timm

    network = timm.create_model(f"local-dir:{checkpoint_of(CNN)}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    expected = network(prepare(picture := draw(size=(500, 300)))[None]).detach().numpy()[0]
    assert load_model(CNN).embed_images([picture])[0] @ expected / np.linalg.norm(expected) > 0.99
    (index := Index(tmp_path, CNN)).add(shapes)
    assert index.search(image=jpeg("blue", "triangle"), k=1)[0].path.endswith("IMG_2048.jpg")
    with pytest.raises(CrosslensError, match="reads no text"):
        index.search("a triangle")
    with pytest.raises(CrosslensError, match="Topics come from tags"):
        index.fit_topics(2)


@pytest.mark.parametrize(
    ("recipe", "image", "text"),
    [
        ("cmscr", CNN, "word2vec"),
        ("stacking", CNN, "fasttext"),
        ("dcca", CNN, BERT),
        ("artm", CNN, "tfidf"),
        ("auto", CNN, None),
        ("cca", None, "tfidf"),
        ("cmscr", None, None),
        ("auto", None, None),
    ],
)
def test_a_recipe_indexes_and_searches_in_the_base_install(run, labelled, shapes, tmp_path, recipe, image, text):
    chosen = [*(["--image-encoder", image] if image else []), *(["--text-encoder", text] if text else [])]
    data = labelled / ("train.csv" if recipe in ("stacking", "auto") else "captions.csv")
    run("train", data, "--recipe", recipe, "--topics", 7, "--out", tmp_path / "model", *chosen)
    assert (
        in_base_install("index", shapes, "--model", tmp_path / "model", "--index", tmp_path / "index").stdout
        == "12 added.\n"
    )
    shutil.rmtree(tmp_path / "model")  # the index carries what a query needs
    found = in_base_install(
        "search", "a yellow triangle on white", "--no-keywords", "-k", 4, "--index", tmp_path / "index"
    )
    assert "IMG_2051.jpg" in found.stdout, found.stderr


def test_labels_on_the_default_encoder_need_no_torch(labelled, label_model, tmp_path):
    script = "import sys; from crosslens import train; train(*sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, labelled / "train", tmp_path / "model"], check=True)


def test_fine_tuning_makes_another_encoder_which_an_index_can_migrate_to(target, run, labelled, shapes_index, tmp_path):
    train(labelled / "train", tuned := tmp_path / "tuned", image_encoder="resnet18", text_encoder="tfidf", fine_tune=1)
    assert load_model(tuned).encoder_id != load_model(CNN).encoder_id
    shapes_index.copy_to(stale := Index(target))
    stale.search("a circle")
    assert "--reembed" in run("apply", tuned, "--index", target, status=1).stderr
    run("apply", tuned, "--reembed", "--index", target)
    assert [hit.tags for hit in stale.search("highway", 4, keywords=False)] == [["highway"]] * 4
    assert stale.status().items() >= {"images": 12, "untagged": 0, "model": "resnet18.a1_in1k, fine-tuned"}.items()


def test_a_text_encoder_learns_from_no_held_out_caption(labelled, tmp_path):
    rows = (labelled / "captions.csv").read_text().splitlines()
    (table := labelled / "numbered.csv").write_text(
        "\n".join([rows[0], *(f"{r} n{n}" for n, r in enumerate(rows[1:]))])
    )
    report = train(table, tmp_path / "model", recipe="cca", text_encoder="tfidf")
    known = json.loads((tmp_path / "model/head/text/words.json").read_text())
    assert sum(word[1:].isdigit() for word in known) == 60 - report["held_out"] == 48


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
    (file := tmp_path / "vectors.txt").write_text(content)
    run("export", tmp_path / "table", "--text-encoder", file)
    encoder = choosing.text_encoder(tmp_path / "table", [], "int8", 0)
    assert encoder.embed_text("The RED triangle!") == pytest.approx(np.array([1, 0, 0, 0, 0, 0, 1, 0]) / 2**0.5)
    with pytest.raises(CrosslensError, match="knows no word"):
        encoder.embed_text("the purple")


def test_binary_vectors_and_fasttexts_own_format(tmp_path):
    (plain := KeyedVectors(8)).add_vectors(WORDS, np.eye(8))
    plain.save_word2vec_format(str(file := tmp_path / "plain.bin"), binary=True)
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
    (file := tmp_path / "vectors.txt").write_text("\n".join([*ROWS, row]))
    with pytest.raises(CrosslensError, match="line 9"):
        choosing.text_encoder(file, [], "int8", 0)


def features(file, data, **changes):
    np.savez(file, **{"image": data.images, "text": data.texts, "label": data.labels.argmax(1)} | changes)
    return file


@pytest.mark.parametrize("recipe", ["auto", "cmscr", "stacking"])
def test_ready_features_train_and_evaluate(run, tmp_path, recipe):
    run("train", features(tmp_path / "train.npz", paired(200)), "--out", tmp_path / "model", "--recipe", recipe)
    scores = evaluate(features(tmp_path / "dev.npz", paired(90, seed=1)), model=tmp_path / "model")
    assert (
        min(scores[way][measure] for way in ("text_to_image", "image_to_text") for measure in ("map", "map@50")) > 0.6
    )
    assert (
        "ready features"
        in run("index", Path(__file__), "--model", tmp_path / "model", "--index", tmp_path / "i", status=1).stderr
    )


def test_nan_features_are_named(run, tmp_path):
    (data := paired(50)).texts[[3, 17], 0] = np.nan
    result = run("train", features(tmp_path / "train.npz", data), "--out", tmp_path / "model", status=1)
    assert "NaN or infinity in 2 rows of text (3, 17)" in result.stderr

"""SigLIP as it is exported: against transformers, and int8 against fp32."""

import io
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoTokenizer, SiglipImageProcessorPil, SiglipModel

from crosslens import load_model
from crosslens.base.arrays import unit
from crosslens.exporter.encoders import linear, probes
from crosslens.model.families import SIGLIP_2, UNKNOWN_FAMILY
from tests.pictures import KINDS, draw, encoded

TEXTS = ["A dog in the Snow!", "Ein Hund läuft über die Straße", "雪の中の犬", "2 cats, one sofa"]
IMAGES = [draw(), draw("blue", "square", size=(200, 500)), Image.fromarray(probes.images(20, 300)[-1])]


@pytest.mark.parametrize("name", ["checkpoint", "tiny_checkpoint"])
def test_fp32_vectors_are_those_of_transformers(name, request, checkpoint):
    folder = request.getfixturevalue(name)
    ours = load_model(None if name == "checkpoint" else folder, precision="fp32")
    reference, length = SiglipModel.from_pretrained(folder), ours.encoder.inputs.text_length
    tokenizer = AutoTokenizer.from_pretrained("google/siglip2-base-patch16-224", revision=checkpoint.name)
    ids = tokenizer([text.lower() for text in TEXTS], padding="max_length", max_length=length, return_tensors="pt")
    pixels = SiglipImageProcessorPil.from_pretrained(folder)(IMAGES, return_tensors="pt")
    with torch.no_grad():
        expected = reference(input_ids=ids.input_ids, pixel_values=pixels.pixel_values)
    assert (ours.embed_images(IMAGES) * expected.image_embeds.numpy()).sum(1).min() >= 0.9999
    assert (ours.embed_texts(TEXTS) * expected.text_embeds.numpy()).sum(1).min() >= 0.9999


def test_the_tuned_path_is_the_default_and_close_to_fp32(model):
    exact, images = load_model(precision="fp32"), [draw(*kind) for kind in KINDS[::3]]
    image_cosines = (model.embed_images(images) * exact.embed_images(images)).sum(1)
    text_cosines = (model.embed_texts(TEXTS) * exact.embed_texts(TEXTS)).sum(1)
    assert model.encoder.image_tower.precision == model.encoder.text_tower.precision == "int8"
    assert 0.98 < image_cosines.min() < 0.9999
    assert 0.995 < text_cosines.min() < 0.9999
    assert model.encoder.id == exact.encoder.id


def test_only_the_default_checkpoint_has_siglip_2s_levels(model, tiny):
    assert (model.family, tiny.family) == (SIGLIP_2, UNKNOWN_FAMILY)


@pytest.mark.parametrize(("precision", "size"), [("int8", (640, 480)), ("fp32", (4000, 3000))])
def test_a_jpeg_is_not_decoded_so_small_that_its_vector_moves(model, precision, size):
    content = encoded(IMAGES[2].resize(size), "JPEG")
    small, whole = load_model(precision=precision).embed_images([content, Image.open(io.BytesIO(content))])
    assert small @ whole >= 0.9999


def test_other_images_in_a_batch_move_no_vector(model):
    alone = model.embed_images(IMAGES[:1])[0]
    batch = model.embed_images([Image.new("RGB", (9, 9), "white"), *IMAGES, Image.new("RGB", (1, 1))])
    np.testing.assert_allclose(batch[1], alone, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(batch, axis=1), 1, atol=1e-5)
    assert batch.dtype == np.float32


def test_a_graph_that_is_wrong_on_this_processor_gives_way_to_fp32(tiny, tmp_path, caplog):
    folder = shutil.copytree(tiny.encoder.folder, tmp_path / "model")
    probe = dict(np.load(folder / "image.probe.npz"))
    np.savez(folder / "image.probe.npz", inputs=probe["inputs"], vectors=unit(probe["vectors"] + 0.1))
    images = [image.resize((44, 44)) for image in IMAGES]  # which both precisions decode alike
    vectors = load_model(folder).embed_images(images)
    np.testing.assert_array_equal(vectors, load_model(folder, precision="fp32").embed_images(images))
    assert "using fp32" in caplog.text


def test_a_graph_that_disagrees_when_built_is_not_kept(tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path / "cache"))  # or other tests would find it by its hash
    quantize = linear.quantize
    monkeypatch.setattr(linear, "quantize", lambda weight: (quantize(weight)[0], -9 * quantize(weight)[1]))
    encoder = load_model(shutil.copytree(tiny_checkpoint, tmp_path / "copy")).encoder
    assert encoder.image_tower.precision == "fp32"
    assert not list(encoder.folder.glob("image.int8*"))


def test_an_interrupted_build_leaves_nothing(tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(probes, "images", lambda *_: 1 / 0)
        load_model(tiny_checkpoint)
    assert not [path for path in tmp_path.glob("*/*") if path.is_dir()]
    assert load_model(tiny_checkpoint).embed_texts(["a dog"]).shape == (1, 32)

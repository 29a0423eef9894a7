"""All that a GPU runs: the fp16 graphs, batches and I/O binding. Without one, the CPU stands in for it."""

import shutil
import time

import numpy as np
import pytest

from crosslens import CrosslensError, Index, load_model
from crosslens.base.parallel import parallel_map
from crosslens.model import tower
from crosslens.model.runtimes import devices, gpu_batches
from tests.pictures import KINDS, draw

IMAGES = [draw(*kind) for kind in KINDS[::3]]
TEXTS = ["a dog in the snow", "雪の中の犬", "a red circle", "receipt", "two cats on a sofa"]


@pytest.fixture(autouse=True)
def _gpu(monkeypatch):
    if devices.CUDA not in devices.runtime().get_available_providers():
        monkeypatch.setattr(devices, "uses_gpu", lambda device: device != "cpu")
        monkeypatch.setattr(tower, "open_session", lambda graph, threads=1, on_gpu=False: devices.open_session(graph))


@pytest.fixture
def sizes(monkeypatch):
    """The sizes of the batches that were run. Each takes a moment, so that inputs queue up behind it."""
    seen, run = [], gpu_batches.BatchingRunner._run

    def run_slowly(runner, tensors):
        seen.append(len(tensors))
        time.sleep(0.1)
        return run(runner, tensors)

    monkeypatch.setattr(gpu_batches.BatchingRunner, "_run", run_slowly)
    return seen


def test_fp16_batches_give_the_vectors_of_the_cpu(model, sizes, caplog):
    gpu, exact = load_model(), load_model(precision="fp32", device="cpu")
    images = [image.resize((224, 224)) for image in IMAGES]
    assert (gpu.embed_images(images) * exact.embed_images(images)).sum(1).min() > 0.999
    assert (gpu.embed_texts(TEXTS) * exact.embed_texts(TEXTS)).sum(1).min() > 0.999
    assert max(sizes) > 1
    assert not caplog.text  # of a fall back to fp32


def test_every_thread_gets_its_own_vector_from_a_batch(tiny, sizes):
    inputs = np.random.default_rng(0).integers(0, 256, (150, 44, 44, 3), np.uint8)
    gpu, cpu = (tower.Tower(tiny.encoder.folder, "image", "fp32", device) for device in ("auto", "cpu"))
    np.testing.assert_allclose(list(parallel_map(gpu, inputs, gpu.streams)), list(map(cpu, inputs)), atol=1e-5)
    assert (sum(sizes), max(sizes)) == (150, gpu_batches.BATCH)


def test_a_failed_batch_fails_its_callers_and_not_the_next(tiny):
    gpu = tower.Tower(tiny.encoder.folder, "image", "int8", "auto")
    with pytest.raises(CrosslensError, match="graph of the model failed"):
        gpu(np.zeros((5, 5, 3), np.uint8))
    assert gpu(np.zeros((44, 44, 3), np.uint8)).shape == (32,)


def test_fp16_that_is_wrong_gives_way_to_fp32(tiny, tmp_path, caplog):
    folder = shutil.copytree(tiny.encoder.folder, tmp_path / "model")
    probe = dict(np.load(folder / "image.probe.npz"))
    np.savez(folder / "image.probe.npz", inputs=probe["inputs"], vectors=-probe["vectors"])
    np.testing.assert_allclose(
        tower.Tower(folder, "image", "int8", "auto")(probe["inputs"][0]), *probe["vectors"], atol=1e-5
    )
    assert "fp16 image graph is wrong" in caplog.text


def test_both_devices_write_one_index(shapes, model, tmp_path, sizes):
    assert Index(tmp_path, device="auto").add(shapes / "red").added == sum(sizes) - 1 == 3  # and the probe
    index = Index(tmp_path, device="cpu")
    assert index.add(shapes).added == 9
    assert [f"/{colour}/" in index.search(f"a {colour} circle", 1)[0].path for colour in ("red", "blue")] == [True] * 2

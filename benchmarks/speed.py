"""Indexing and searching through the command, against the peers in the same run."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import CROSSLENS, collection, filled, median_run, parser, records, row, stopwatch, timed
from huggingface_hub import snapshot_download
from peers import MODEL, REVISION
from PIL import Image, ImageChops

from crosslens import Index, load_model
from crosslens.ingest.writer import derived

PEER = [sys.executable, Path(__file__).with_name("peers.py")]
QUERY = "a dog in the snow"


def folder_of(photos, folder):
    folder.mkdir()
    for photo in photos:
        shutil.copy(photo, folder)
    return folder


def twelve_megapixels(photos, folder):
    """Enlarged, with a sensor's grain, which brings them to a phone's 3 to 4 MB."""
    folder.mkdir()
    grain = Image.fromarray(np.random.default_rng(0).normal(128, 5.5, (3000, 4000, 1)).astype(np.uint8).repeat(3, 2))
    for photo in photos:
        large = Image.open(photo).resize((4000, 3000), Image.Resampling.BILINEAR)
        ImageChops.add(large, grain, offset=-128).save(folder / photo.name, quality=92)
    return folder


def indexing(name, folder, scratch):
    count = len(os.listdir(folder))
    ours = timed(*CROSSLENS, "index", folder, "--index", scratch / f"{folder.name}.index")
    theirs = timed(*PEER, "index", scratch / "stock.onnx", folder, scratch / "vectors.npy")
    assert ours.stdout == f"{count} added.\n"
    row(f"Index {count} {name}, images/s", count / ours.seconds, count / theirs.seconds, theirs.seconds / ours.seconds)
    row("  its peak memory, MB", ours.megabytes, theirs.megabytes, "")
    return ours.seconds / count


def searching(data, model, scratch):
    vectors = collection(data, 10_000)[0]
    np.save(scratch / "saved.npy", vectors.astype(np.float32))
    filled(index := Index(scratch / "search.index", model), vectors)
    ours = median_run(5, *CROSSLENS, "search", QUERY, "--index", index.store.name)
    theirs = median_run(3, *PEER, "search", scratch / "saved.npy", QUERY)
    row("Search 10,000 images as a new process, s", ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)
    row(
        "  in a running one, ms",
        1000 * float(np.median([stopwatch(index.search, f"{QUERY} {n}")[0] for n in range(30)])),
        "",
        "",
    )
    return list(records(vectors[:32]))


def nothing_changed(photo, count, scratch):
    """Copies of one photo, which make the same work here as different ones."""
    for number in range(count):
        (folder := scratch / f"unchanged{count}/{number // 1000}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(photo.read_bytes())
    command = (*CROSSLENS, "index", folder.parent, "--index", scratch / f"unchanged{count}.index")
    first = timed(*command)
    ours, theirs = median_run(3, *command), median_run(3, *PEER, "list", folder.parent)
    row(f"Index {count:,} unchanged files, s (peer: listing them)", ours.seconds, theirs.seconds, "")
    row("  peak memory when they were new, MB", first.megabytes, "", "")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--small", type=int, default=500, help="how many 224 px JPEGs")
    options.add_argument("--large", type=int, default=120, help="how many 12 MP JPEGs")
    arguments = options.parse_args()
    photos, model = sorted((arguments.data / "flickr8k/dev").iterdir()), load_model()
    snapshot_download(MODEL, revision=REVISION)
    assert model.tagger  # like the peer's export, built before the clock starts
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        timed(*PEER, "export", scratch / "stock.onnx")
        row("", "crosslens", "peer", "ratio")
        batch = searching(arguments.data, model, scratch)
        per_image = indexing("224 px JPEGs", folder_of(photos[: arguments.small], scratch / "small"), scratch)
        tagging = float(np.median([stopwatch(derived, batch, model.tagger)[0] for _ in range(20)])) / len(batch)
        row("  tagging's share, %", 100 * tagging / per_image, "", "")
        tenth = folder_of(photos[: arguments.small // 10], scratch / "tenth")
        row(
            "  peak memory with a tenth of the files, MB",
            timed(*CROSSLENS, "index", tenth, "--index", f"{tenth}.index").megabytes,
            "",
            "",
        )
        indexing("12 MP JPEGs", twelve_megapixels(photos[: arguments.large], scratch / "large"), scratch)
        for count in (5_000, 50_000):
            nothing_changed(min(photos, key=os.path.getsize), count, scratch)

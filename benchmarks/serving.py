"""`serve` and `watch`: a new query against its peer, a load with and without uploads, and a dropped file."""

import itertools
import re
import shutil
import tempfile
import threading
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from harness import PEER, collection, filled, parser, row, served, started, stopwatch, timed
from peers import MODEL, REVISION
from transformers import AutoTokenizer

from crosslens import Index
from crosslens.base.arrays import unit
from crosslens.exporter.datasets import read_dataset
from crosslens.store.conditions import Among


def peer(vectors, scratch):
    timed(*PEER, "export-text", scratch / "text.onnx")
    session, matrix = onnxruntime.InferenceSession(scratch / "text.onnx"), unit(vectors)
    tokenize = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)

    def search(text):
        ids = tokenize(text.lower(), padding="max_length", max_length=64, return_tensors="np").input_ids
        return np.argpartition(-(matrix @ session.run(None, {"ids": ids})[1][0]), 10)[:10]

    return search


def ask(http, text):
    return http.request("GET", "/api/search", fields={"q": text})


def median_ms(search, captions, pause):
    time.sleep(0.5)  # until the other side's threads have stopped spinning
    return 1000 * np.median(
        [time.sleep(pause) or stopwatch(search, text)[0] for text in itertools.islice(captions, 25)]
    )


def load(http, server, captions, photos, seconds):
    """32 clients that search without a pause, and two that upload if there are photos."""
    times, statuses, memory, end = [], Counter(), [], time.monotonic() + seconds

    def client(send, times):
        while time.monotonic() < end:
            spent, reply = stopwatch(send)
            statuses[reply.status] += 1
            times.append(spent)

    def search():
        return ask(http, next(captions))

    def upload():
        return http.request("POST", "/api/uploads", body=next(photos).read_bytes())

    jobs = [(search, times)] * 32 + [(upload, [])] * (2 if photos else 0)
    for thread in (threads := [threading.Thread(target=client, args=job) for job in jobs]):
        thread.start()
    for _ in range(4):
        time.sleep(seconds / 4)
        status = Path(f"/proc/{server.pid}/status").read_text()  # less mapped files, which the system can drop
        memory.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) // 1000)
    for thread in threads:
        thread.join()
    p99 = float(np.percentile(times, 99))
    row(
        "With uploads" if photos else "Without",
        f"{len(times) / seconds:.1f} searches/s",
        f"p99 {p99:.2f} s",
        dict(statuses),
        f"{memory} MB",
    )
    return p99


def dropped(index, photos, folder):
    folder.mkdir()
    with started("watch", folder, "--index", index.store.name):
        for photo in photos:
            time.sleep(1)
            start, path = time.perf_counter(), shutil.copy(photo, folder)
            while not index.store.count([Among("path", [path])]):
                time.sleep(0.02)
            yield time.perf_counter() - start


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seconds", type=int, default=120, help="of each load")
    arguments = options.parse_args()
    vectors, data = collection(arguments.data, 100_000)[0], read_dataset(arguments.data / "flickr8k/train.csv")
    captions = itertools.cycle([caption for own in data.captions for caption in own])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        filled(index := Index(scratch / "index"), vectors)
        theirs = peer(vectors, scratch)
        with served(index) as (server, http):
            ours = partial(ask, http)
            for name, pause in (("one after another", 0), ("after a pause", 0.15)):
                own, other = np.median(
                    [[median_ms(each, captions, pause) for each in (ours, theirs)] for _ in range(3)], 0
                )
                row(f"A new query, {name}, ms", own, other, other / own)
            if arguments.seconds:
                quiet, busy = (
                    load(http, server, captions, each, arguments.seconds) for each in (None, map(Path, data.images))
                )
                row("The ratio of the two p99", busy / quiet)
        waits = list(dropped(index, sorted((arguments.data / "coco/val2017").iterdir())[:10], scratch / "watched"))
        row("A dropped file is searchable after, s: median and worst", float(np.median(waits)), max(waits))

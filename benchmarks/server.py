"""The store on a real server: recall against exact search, the client's share of a query, and the indexing rate."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import CROSSLENS, collection, exact, median_run, parser, recall, records, row, stopwatch, timed

from crosslens import Index, load_model
from crosslens.base.identity import ModelId
from crosslens.base.sequences import batches
from crosslens.store.conditions import Prefix
from crosslens.store.protocol import Query

sys.path.append(str(Path(__file__).parents[1]))
from scripts.search_server import SERVERS, Server


def recalls(url, model, vectors, queries):
    truth = {step: exact(vectors, queries, step) for step in (1, 100)}
    for candidates in (100, None):
        store = Index(url, num_candidates=candidates).store
        for name, step, where in (("no filter", 1, []), ("a 1% filter", 100, [Prefix("path", "/photos/0/")])):

            def search(query, store=store, where=where):
                return [record.id for record, _ in store.nearest(Query(model.encoder, query, 10), [where], ["path"])[0]]

            milliseconds, found = recall(search, queries, truth[step])
            row(f"{candidates or 'default'} candidates, {name}", f"recall {found:.3f}", f"{milliseconds:.1f} ms")


def overhead(url, captions):
    """The server's own time is what it reports as `took`, so its parsing and sending count against the client."""
    index, spent = Index(url), []
    encoder, connection = index._model().encoder, index.store.connection
    embed, request = encoder.embed_text, connection.request

    def timed_embed(*arguments, **options):
        seconds, vectors = stopwatch(embed, *arguments, **options)
        spent[-1][0] += seconds
        return vectors

    def timed_request(*arguments, **options):
        reply = request(*arguments, **options)
        spent[-1][1] += reply.get("took", 0) / 1000
        return reply

    encoder.embed_text, connection.request = timed_embed, timed_request
    for caption in (f"{each} {turn}" for turn in range(5) for each in captions):  # new, or its vector is remembered
        spent.append([0, 0, 0])
        spent[-1][2] = stopwatch(index.search, caption)[0]
    text, server, total = 1000 * np.array(spent[-len(captions) :]).T
    rest = total - text - server
    row(
        "A query",
        *(f"{name} {np.median(ms):.1f} ms" for name, ms in (("text", text), ("server", server), ("rest", rest))),
    )
    row("The rest, against the two", f"{100 * np.median(rest / (text + server)):.1f}%")
    row(
        "A search as a new process", f"{median_run(3, *CROSSLENS, 'search', captions[0], '--index', url).seconds:.2f} s"
    )


def rates(photos, url, scratch):
    (folder := scratch / "photos").mkdir()
    for photo in photos:
        shutil.copy(photo, folder)
    embedded, served = (
        timed(*CROSSLENS, "index", folder, "--index", target).seconds for target in (scratch / "index", url)
    )
    row(
        f"Index {len(photos)} photos",
        f"{len(photos) / served:.1f} images/s",
        f"{100 * embedded / served:.0f}% of embedded",
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--server", choices=SERVERS, default="elasticsearch-9")
    options.add_argument("--count", type=int, default=100_000)
    options.add_argument("--photos", type=int, default=1000)
    arguments = options.parse_args()
    vectors, captions, queries = collection(arguments.data, arguments.count)
    opened = load_model()
    assert opened.tagger  # built before the clock starts
    with Server(arguments.server, heap="2g") as server, tempfile.TemporaryDirectory() as name:
        rates(
            sorted((arguments.data / "flickr8k/dev").iterdir())[: arguments.photos], f"{server.url}/photos", Path(name)
        )
        store, model = Index(url := f"{server.url}/vectors").store, ModelId(opened.encoder.id)
        store.create(model)
        seconds, refused = stopwatch(lambda: [store.upsert(batch, model) for batch in batches(records(vectors), 500)])
        assert not any(refused)
        store.refresh()
        row(f"Store {store.count():,} vectors", f"{seconds:.0f} s")
        while store.connection.request("GET", "vectors", "_stats", "merge")["_all"]["total"]["merges"]["current"]:
            time.sleep(1)
        recalls(url, model, vectors, queries)
        overhead(url, captions)

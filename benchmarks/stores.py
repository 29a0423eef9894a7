"""The embedded store against LanceDB at a million vectors: start-up, query time and recall, also with a filter."""

import sys
import tempfile
from pathlib import Path

import lancedb
import numpy as np
import pyarrow
from harness import collection, exact, median_run, parser, recall, records, row, stopwatch

from crosslens import load_model
from crosslens.identity import ModelId
from crosslens.store.conditions import Prefix
from crosslens.store.embedded import EmbeddedStore
from crosslens.store.protocol import Query, batches

FIRST_QUERY = """
import sys, numpy, pathlib
from crosslens.store.embedded import EmbeddedStore
from crosslens.store.protocol import Query
store = EmbeddedStore(pathlib.Path(sys.argv[1]))
store.nearest(Query(store.model().encoder, numpy.full(768, 768**-0.5, "f4"), 10), [()], ["path"])
"""


def measure(name, built, first_query, search):
    plain = recall(lambda query: search(query, None), queries, truth[1])
    filtered = recall(lambda query: search(query, "/photos/0/"), queries, truth[100])
    row(name, built, median_run(3, sys.executable, *first_query).seconds, *plain, *filtered)


def embedded(folder):
    store, model = EmbeddedStore(folder), ModelId(load_model().encoder.id)
    store.create(model)
    built, _ = stopwatch(lambda: [store.upsert(batch, model) for batch in batches(records(vectors), 5000)])

    def search(query, prefix):
        where = [Prefix("path", prefix)] if prefix else []
        return [record.id for record, _ in store.nearest(Query(model.encoder, query, 10), [where], ["path"])[0]]

    measure("crosslens", built, ["-c", FIRST_QUERY, folder], search)


def lance(folder):
    numbers = np.arange(len(vectors))
    columns = {
        "id": numbers.astype(str),
        "folder": [f"/photos/{number % 100}/" for number in numbers],
        "vector": pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    built, table = stopwatch(lancedb.connect(folder).create_table, "images", pyarrow.table(columns))
    table.create_scalar_index("folder")

    def search(query, prefix):
        request = (
            table.search(query)
            .distance_type("cosine")
            .nprobes(100)
            .refine_factor(20)
            .limit(10)
            .select(["id", "_distance"])
        )
        return [
            hit["id"]
            for hit in (request.where(f"folder = '{prefix}'", prefilter=True) if prefix else request).to_list()
        ]

    first_query = [Path(__file__).with_name("peers.py"), "lance", folder]
    measure("LanceDB, flat", built, first_query, search)
    built += stopwatch(table.create_index, "cosine", index_type="IVF_SQ", num_partitions=512)[0]
    measure("LanceDB, IVF_SQ with 100 of 512 lists", built, first_query, search)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--count", type=int, default=1_000_000)
    arguments = options.parse_args()
    vectors, _, queries = collection(arguments.data, arguments.count, queries=30)
    truth = {step: exact(vectors, queries, step) for step in (1, 100)}
    row("", "load, s", "first query of a process, s", "query, ms", "recall", "with a 1% filter, ms", "recall")
    for store in (embedded, lance):
        with tempfile.TemporaryDirectory() as scratch:
            store(Path(scratch))

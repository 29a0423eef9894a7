"""Writes to the `crosslens` object of documents, which leave whatever else a document holds."""

from collections.abc import Sequence

from crosslens.errors import RefusedError
from crosslens.store.record import Revision
from crosslens.store.server import batch, generations
from crosslens.store.server.connection import Json
from crosslens.store.server.layout import Layout

Change = tuple[str, Revision | None, Json | None]  # a document's id, the state it was read in, and our new keys


def merge(layout: Layout, changes: Sequence[Change]) -> dict[str, str]:
    """Merge keys into each document's object, or remove that for None. Returns the reason for each id that was refused.

    Without a revision, the document is made if need be.
    """
    actions: list[batch.Action] = [
        [{"update": layout.write_target(id, revision)}, {"doc": {"crosslens": ours}, "doc_as_upsert": revision is None}]
        for id, revision, ours in changes
    ]
    return send(layout, actions)


def send(layout: Layout, actions: list[batch.Action]) -> dict[str, str]:
    """Send bulk actions, waiting out the pause in which `apply` moves to the next generation."""
    while True:
        try:
            return batch.bulk(layout.connection, actions, may_be_blocked=not layout.owns_documents)
        except RefusedError as error:
            is_blocked = error.kind == "cluster_block_exception"
            if not (is_blocked and generations.wait_for_switch(layout.connection, layout.generation)):
                raise

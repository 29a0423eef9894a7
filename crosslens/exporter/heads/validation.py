"""How a space ranks held-out examples."""

from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.metrics import average_precision, ranks


@dataclass(frozen=True)
class QueryResult:
    """Where one query ranked the results that it should have found."""

    task: str  # the kind of query, such as "captions" or "labels"
    label: str | None  # that the query is about
    places: Array  # ascending, from 1


def query_results(space: Space, held: Examples) -> list[QueryResult]:
    """Run every query that the held-out examples offer.

    A caption should find its image, and a label's name that label's images. With ready features, a row of either side
    should find its own pair and all the rows that share a label with it.
    """
    images = space.image(held.images)
    found: list[QueryResult] = []

    def ask(task: str, queries: Array, candidates: Array, relevant: list[Array], labels: list[str | None]) -> None:
        found.extend(map(QueryResult, [task] * len(labels), labels, ranks(queries, candidates, relevant)))

    if held.label_vectors is None:  # ready features
        relevant = [np.union1d(np.flatnonzero(held.labels[:, own].any(1)), [n]) for n, own in enumerate(held.labels)]
        labels = [held.label_names[own.argmax()] if own.any() else None for own in held.labels]
        texts = space.text(held.texts)
        ask("text to image", texts, images, relevant, labels)
        ask("image to text", images, texts, relevant, labels)
        return found
    if len(held.texts):
        ask("captions", space.text(held.texts), images, list(held.image_of_text[:, None]), [None] * len(held.texts))
    present = np.flatnonzero(held.labels.any(0))
    if len(present):
        members = [np.flatnonzero(held.labels[:, label]) for label in present]
        ask("labels", space.text(held.label_vectors[present]), images, members, [held.label_names[n] for n in present])
    return found


def by_task(found: list[QueryResult]) -> dict[str, list[Array]]:
    """The places of each query, grouped by its task."""
    places: dict[str, list[Array]] = {}
    for result in found:
        places.setdefault(result.task, []).append(result.places)
    return places


def score(found: list[QueryResult]) -> float:
    """Mean average precision (MAP), with each task counting the same."""
    return float(np.mean([np.mean(list(map(average_precision, each))) for each in by_task(found).values()]))

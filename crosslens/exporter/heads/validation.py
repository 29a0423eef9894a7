"""How a space ranks held-out examples."""

from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.metrics import average_precision, ranks


@dataclass(frozen=True)
class Outcome:
    """Of one query."""

    task: str
    label: str | None  # that the query is about
    places: Array  # of its relevant results


def outcomes(space: Space, held: Examples) -> list[Outcome]:
    """A caption should find its image, and a label's name its images. Ready features find their label, both ways."""
    images = space.image(held.images)
    found: list[Outcome] = []

    def ask(task: str, queries: Array, candidates: Array, relevant: list[Array], labels: list[str | None]) -> None:
        found.extend(map(Outcome, [task] * len(labels), labels, ranks(queries, candidates, relevant)))

    if held.name_vectors is None:
        relevant = [np.union1d(np.flatnonzero(held.labels[:, own].any(1)), [n]) for n, own in enumerate(held.labels)]
        labels = [held.names[own.argmax()] if own.any() else None for own in held.labels]
        ask("text to image", texts := space.text(held.texts), images, relevant, labels)
        ask("image to text", images, texts, relevant, labels)
        return found
    if len(held.texts):
        ask("captions", space.text(held.texts), images, list(held.owners[:, None]), [None] * len(held.texts))
    if len(present := np.flatnonzero(held.labels.any(0))):
        members = [np.flatnonzero(held.labels[:, label]) for label in present]
        ask("labels", space.text(held.name_vectors[present]), images, members, [held.names[n] for n in present])
    return found


def by_task(found: list[Outcome]) -> dict[str, list[Array]]:
    return {task: [o.places for o in found if o.task == task] for task in dict.fromkeys(o.task for o in found)}


def score(found: list[Outcome]) -> float:
    """MAP, with each task counting the same."""
    return float(np.mean([np.mean(list(map(average_precision, each))) for each in by_task(found).values()]))

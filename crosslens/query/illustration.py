"""Pictures for a text of any length, one for each of its main topics (Smelik and Filchenkov 2016, §5.2)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.sequences import batches
from crosslens.errors import InputError
from crosslens.model.model import Model
from crosslens.model.topics import Topics, main_topics
from crosslens.query.hits import SHOWN, Hit
from crosslens.store.conditions import Among, Where
from crosslens.store.protocol import Query, Store

_PASSAGE_WORDS = 40  # what the text tower has room for
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class Illustration:
    """The image that was picked for one topic of a text."""

    topic: str
    weight: float  # of the topic in the text
    passage: str  # the part of the text that is most about the topic
    hit: Hit


def illustrate(store: Store, model: Model, topics: Topics, text: str, k: int, where: Where) -> list[Illustration]:
    """An image for each of the text's `k` main topics.

    The paper takes each topic's purest image, the same for every text. Here the topic's passage picks it.
    """
    theta, passages = topics.of_text(text), list(_passages(text))
    chosen = main_topics(theta, k, _LEAST_WEIGHT)
    if not chosen:
        raise InputError("No word of the text belongs to a topic of the index. See them with 'crosslens topics'.")
    about = _about(topics, theta, passages)
    best = [passages[int(about[:, topic].argmax())] for topic in chosen]
    found: list[Illustration] = []
    for topic, passage, vector in zip(chosen, best, model.embed_texts(best, truncate=True), strict=True):
        name, query = topics.names[topic], Query(model.encoder_id, vector, len(found) + 1, model.id.head)
        rankings = store.nearest(query, [where, [*where, Among("topics", [name])]], SHOWN)
        hits = [Hit.of(record, score) for ranking in rankings for record, score in ranking]
        fresh = [hit for hit in hits if all(hit.id != each.hit.id for each in found)]
        if fresh:
            hit = max(fresh, key=lambda hit: hit.score + model.family.query.topic_bonus * (name in hit.topics))
            found.append(Illustration(name, float(theta[topic]), passage, hit))
    return found


def _passages(text: str) -> Iterator[str]:
    for sentence in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n", text):
        yield from map(" ".join, batches(sentence.split(), _PASSAGE_WORDS))


def _about(topics: Topics, theta: Array, passages: Sequence[str]) -> Array:
    """(passages, topics): the weight of each passage's words that the text's θ assigns to each topic."""
    shares = topics.phi * theta
    shares *= (topics.idf / (shares.sum(1) + 1e-20))[:, None]
    return np.array([counts @ shares[words] for words, counts in map(topics.count_words, passages)])

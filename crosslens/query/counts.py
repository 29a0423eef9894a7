"""Tags and topics, counted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crosslens.base.numbers import as_text
from crosslens.base.phrases import first_few
from crosslens.base.sequences import as_list
from crosslens.errors import InputError, NoIndexError
from crosslens.model.snapshot import ModelSnapshot
from crosslens.model.tagger import Tagger
from crosslens.model.topics import Topics
from crosslens.query.hits import Hit, field_of
from crosslens.store.conditions import Among
from crosslens.store.protocol import Counts, Store, without_case
from crosslens.store.record import folder_name
from crosslens.store.searchable import folded


@dataclass(frozen=True)
class TopicSummary:
    """One of an index's topics."""

    name: str
    words: list[str]
    size: int  # images


def count_among(hits: Sequence[Hit], by: Sequence[str]) -> Counts:
    """The tags, topics, folders and years of some hits, and their values of the fields `by`."""
    values = (
        [tag for hit in hits for tag in hit.tags],
        [topic for hit in hits for topic in hit.topics],
        [folder_name(hit.path) for hit in hits],
        [(hit.taken or "")[:4] for hit in hits],
    )
    tags, topics, folders, years = (dict(Counter(filter(None, each)).most_common()) for each in values)
    fields = {name: without_case((value, 1) for hit in hits for value in _values_of(hit, name)) for name in by}
    return Counts(len(hits), tags, topics, folders, years, fields)


def _values_of(hit: Hit, name: str) -> Iterable[str]:
    plain = (as_text(each) for each in as_list(field_of(hit.fields, name)) if isinstance(each, str | int | float))
    return {folded(text): text for text in plain}.values()


def topic_model(store: Store, snapshot: ModelSnapshot | None) -> tuple[Tagger, Topics]:
    """The index's tagger and its topics, which it has to have."""
    if not snapshot:
        raise NoIndexError(store.name)
    if not snapshot.tagger or not snapshot.tagger.topics:
        raise InputError(f"The index {store.name} has no topics yet. Find them with: crosslens topics --fit")
    return snapshot.tagger, snapshot.tagger.topics


def list_topics(store: Store, snapshot: ModelSnapshot | None) -> list[TopicSummary]:
    """The index's topics, the largest first."""
    tagger, topics = topic_model(store, snapshot)
    summaries = [
        TopicSummary(name, tagger.topic_words(topic), store.count([Among("topics", [name])]))
        for topic, name in enumerate(topics.names)
    ]
    return sorted(summaries, key=lambda each: -each.size)


def find_topic(store: Store, snapshot: ModelSnapshot | None, asked: str) -> str:
    """The topic of that name, or the only one whose name has all these words."""
    names, words = topic_model(store, snapshot)[1].names, asked.lower().split()
    if " ".join(words) in names:
        return " ".join(words)
    fitting = [name for name in names if set(words) <= set(name.split())]
    if len(fitting) != 1:
        which = f"Several topics fit {asked!r} ({first_few(fitting)})" if fitting else f"There is no topic {asked!r}"
        raise InputError(f"{which}. Give a name from 'crosslens topics'.")
    return fitting[0]

"""Tags and topics, counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from crosslens.base.phrases import first_few
from crosslens.errors import InputError
from crosslens.model.tagger import Tagger
from crosslens.query.ranking import Hit
from crosslens.store.conditions import Among
from crosslens.store.protocol import Counts, Store
from crosslens.store.record import Record, folder_name


@dataclass(frozen=True)
class TopicSummary:
    name: str
    words: list[str]
    size: int  # images


def count_labels(hits: Sequence[Hit]) -> Counts:
    values = (
        [tag for hit in hits for tag in hit.tags],
        [topic for hit in hits for topic in hit.topics],
        [folder_name(Record(hit.id, path=hit.path)) for hit in hits],
        [(hit.taken or "")[:4] for hit in hits],
    )
    return Counts(len(hits), *(dict(Counter(filter(None, each)).most_common()) for each in values))


def list_topics(store: Store, tagger: Tagger) -> list[TopicSummary]:
    assert tagger.topics
    summaries = [
        TopicSummary(name, tagger.topic_words(topic), store.count([Among("topics", [name])]))
        for topic, name in enumerate(tagger.topics.names)
    ]
    return sorted(summaries, key=lambda each: -each.size)


def find_topic(tagger: Tagger, asked: str) -> str:
    """The topic of that name, or the only one whose name has all these words."""
    assert tagger.topics
    words = asked.lower().split()
    if (name := " ".join(words)) in tagger.topics.names:
        return name
    fitting = [name for name in tagger.topics.names if set(words) <= set(name.split())]
    if len(fitting) != 1:
        which = f"Several topics fit {asked!r} ({first_few(fitting)})" if fitting else f"There is no topic {asked!r}"
        raise InputError(f"{which}. Give a name from 'crosslens topics'.")
    return fitting[0]

"""The half of `Index` that reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from crosslens.base.arrays import Array, best_by_cosine, unit
from crosslens.base.sequences import as_list
from crosslens.binding import Binding
from crosslens.errors import InputError, ModelChangedError
from crosslens.exporter.loading import PathLike
from crosslens.ingest.writer import untagged
from crosslens.model.model import Model
from crosslens.model.runtimes import openvino_runner
from crosslens.model.runtimes.devices import CPU, CUDA, Device, uses_gpu
from crosslens.model.tagger import Tagger
from crosslens.model.tower import Precision
from crosslens.query.counts import TopicSummary, count_labels, find_topic, list_topics
from crosslens.query.description import Description, captions
from crosslens.query.explanation import Concept, explain
from crosslens.query.filters import Filters, check_ranges, conditions
from crosslens.query.illustration import Illustration, illustrate
from crosslens.query.ranking import SHOWN, WINDOW, Hit, Page, keyword_condition, rank
from crosslens.query.vector import check_query, good_match_rule, query_vector
from crosslens.store.conditions import Where
from crosslens.store.opening import on_server, open_store
from crosslens.store.protocol import Counts, Query
from crosslens.store.server.options import ServerOptions

if TYPE_CHECKING:
    from crosslens.media.images import ImageLike


class Searcher:
    def __init__(
        self,
        target: PathLike | None = None,
        model: PathLike | Model | None = None,
        *,
        precision: Precision = "int8",
        vocabulary: PathLike | None = None,
        device: Device | None = None,
        **server: Unpack[ServerOptions],
    ) -> None:
        self.store = open_store(target, server)
        self.binding = Binding(self.store, model, precision, vocabulary, device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of its files and connections. `with Index(...) as index:` does so too."""
        self.store.close()

    def search(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        image: ImageLike | None = None,
        like: str | None = None,
        exclude: str | Sequence[str] | None = None,
        offset: int = 0,
        min_score: float | None = None,
        collapse: str | None = None,
        keywords: bool = True,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """The images nearest to a text, an example image, or both, best first.

        like: the id of an indexed image, as the example.
        exclude: texts to steer away from.
        collapse: a field; only the best hit for each of its values is kept.
        keywords: whether exact matches in file names, fields and tags come first.
        """
        check_query(text, like or image)
        page, exact = Page(k, offset, min_score, collapse), keyword_condition(text) if keywords else None

        def search(model: Model) -> list[Hit]:
            where, query = self._where(filters), (model, text, self._example(model, image, like), as_list(exclude))
            return rank(self.store, model.id, query_vector(*query), where, exact, page, good_match_rule(*query))

        try:
            return search(self.binding.for_queries())
        except ModelChangedError:  # by an `apply` since the last search
            self.binding.forget()
            return search(self.binding.for_queries())

    def browse(self, k: int = 10, *, offset: int = 0, **filters: Unpack[Filters]) -> list[Hit]:
        """The newest images, by capture date. Their scores are 0."""
        page = Page(k, offset)
        return [Hit.of(each) for each in self.store.newest(self._where(filters), page.offset + k, SHOWN)[offset:]]

    def get(self, id: str) -> Hit | None:
        """One image, by its id."""
        return next(map(Hit.of, self.store.lookup([id], SHOWN).values()), None)

    def explain(
        self,
        hits: Sequence[Hit | str],
        text: str | None = None,
        *,
        image: ImageLike | None = None,
        like: str | None = None,
    ) -> list[list[Concept]]:
        """For each hit or id, the concepts that it shares with the text, or else with the example."""
        check_query(text, like or image)
        ids = [hit if isinstance(hit, str) else hit.id for hit in hits]
        model, found = self.binding.current(), self.store.lookup(ids, ["features"])
        query = model.query_features(text) if (by_text := text and text.strip()) else self._example(model, image, like)
        shared = {}
        if found and query is not None:
            features = unit(np.array([record.features for record in found.values()]))
            concepts = explain(model, self.binding.tagger(), "text" if by_text else "image", query, features)
            shared = dict(zip(found, concepts, strict=True))
        return [shared.get(id, []) for id in ids]

    def describe(self, image: ImageLike, k: int = 5, texts: Iterable[str] | None = None) -> list[Description]:
        """The texts nearest to an image, best first: of these, or else of the index's captions."""
        from crosslens.exporter.feature_cache import text_vectors

        own = texts is None or (not self.binding.is_chosen and self.store.model())
        model = self.binding.current() if own else self.binding.model(None)
        listed = captions(self.store) if texts is None else list(dict.fromkeys(filter(str.strip, as_list(texts))))
        if not listed:
            raise InputError("There are no texts to rank. Give some with --texts, or index captions with --metadata.")
        k, (vector,) = Page(k).k, model.embed_images([image])
        vectors = model.vectors("text", text_vectors(listed, model.text_encoder))
        return [Description(listed[place], score) for place, score in best_by_cosine(vectors, vector, k)]

    def counts(self, text: str | None = None, k: int = WINDOW, **search: Any) -> Counts:
        """Tags, topics, folders and years among the top `k` results of a search; with no query, among all images."""
        if not text and search.keys() <= Filters.__annotations__.keys():
            return self.store.tally(self._where(search))  # type: ignore[arg-type]
        return count_labels(self.search(text, k, **search))

    def knn(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        image: ImageLike | None = None,
        exclude: str | Sequence[str] | None = None,
        **filters: Unpack[Filters],
    ) -> dict[str, Any]:
        """The `knn` clause of this search, for a request of the app's own."""
        check_query(text, image)
        server, where, model = on_server(self.store, "A knn clause"), self._where(filters), self.binding.current()
        vector = query_vector(model, text, self._example(model, image, None), as_list(exclude))
        return server.knn(Query(model.encoder_id, vector, Page(k).k, model.id.head), where)

    def illustrate(self, text: str, k: int = 5, **filters: Unpack[Filters]) -> list[Illustration]:
        """An image for each of the text's main topics, `k` at most."""
        check_query(text, None)
        where, topics = self._where(filters), self._with_topics().topics
        assert topics
        return illustrate(self.store, self.binding.current(), topics, text, Page(k).k, where)

    def thumbnail(self, id: str) -> bytes | None:
        """A JPEG of at most 160 pixels a side."""
        return next((record.thumbnail for record in self.store.lookup([id], ["thumbnail"]).values()), None)

    def status(self) -> dict[str, Any]:
        """What the index holds, as `crosslens status` prints it."""
        if not (stored := self.store.model()):
            return {"images": 0, "model": None, "index": self.store.name}
        tagger, head = (writer := self.binding.writer()).tagger, writer.head
        status = {
            "images": self.store.count(),
            "model": stored.encoder.name,
            "index": self.store.name,
            "head": head.name if head else None,
            "tagger": tagger.name if tagger else None,
            "topics": len(tagger.topics.names) if tagger and tagger.topics else 0,
            "device": "cuda" if (on_gpu := uses_gpu(self.binding.device)) else "cpu",
            "provider": CUDA if on_gpu else CPU,
            "openvino": not on_gpu and self.binding.precision == "int8" and openvino_runner.is_suited(),
            "untagged": self.store.count(untagged(stored)),
        }
        if self.store.is_server and (server := on_server(self.store)).layout.image_field:
            from crosslens.store.server.shared import progress_report

            return status | progress_report(server)
        return status

    def has_topics(self) -> bool:
        """Whether topics have been fitted or applied."""
        return bool(self.store.model() and (tagger := self.binding.tagger()) and tagger.topics)

    def topics(self) -> list[TopicSummary]:
        """The index's topics, the largest first."""
        return list_topics(self.store, self._with_topics())

    def _example(self, model: Model, image: ImageLike | None, like: str | None) -> Array | None:
        if not like:
            return None if image is None else model.encoder.embed_images([image])
        if not (found := self.store.lookup([like], ["features"])):
            raise InputError(f"The index has no image with the id {like!r:.80}. Take one from a search.")
        return unit(np.array([found[like].features]))

    def _where(self, filters: Filters) -> Where:
        if names := as_list(filters.get("topic")):
            tagger = self._with_topics()
            filters = {**filters, "topic": [find_topic(tagger, name) for name in names]}
        check_ranges(self.store, where := conditions(filters))
        if filters.get("tag") and not self.binding.stored().tagger:
            self.binding.finish_tags()
        return where

    def _with_topics(self) -> Tagger:
        if not (tagger := self.binding.tagger()) or not tagger.topics:
            raise InputError(f"The index {self.store.name} has no topics yet. Find them with: crosslens topics --fit")
        return tagger

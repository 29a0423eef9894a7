"""`Index`, which joins a store, its model, ingest and queries."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import numpy as np
import platformdirs

from crosslens.arrays import Array, best_by_cosine, unit
from crosslens.binding import Binding
from crosslens.catalog import PathLike
from crosslens.errors import InputError, ModelChangedError
from crosslens.ingest.copying import copy_index
from crosslens.ingest.folders import FolderSync, resolve
from crosslens.ingest.items import Item, Report
from crosslens.ingest.metadata import read_metadata
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.writer import Writer, untagged
from crosslens.model.devices import Device, chosen, uses_gpu
from crosslens.model.encoder import Encoder
from crosslens.model.model import Model
from crosslens.model.tagger import Tagger
from crosslens.model.tower import Precision
from crosslens.query.counts import TopicSummary, count_labels, find_topic, list_topics
from crosslens.query.description import Description, captions
from crosslens.query.explanation import Concept, explain
from crosslens.query.filters import Filters, check_ranges, conditions, several
from crosslens.query.illustration import Illustration, illustrate
from crosslens.query.ranking import SHOWN, WINDOW, Hit, Page, keyword_condition, rank
from crosslens.query.vector import bar_for, check_query, query_vector
from crosslens.store.conditions import Where
from crosslens.store.embedded import EmbeddedStore
from crosslens.store.protocol import Counts, Query, Store, batches
from crosslens.store.server.options import ServerOptions, is_server

if TYPE_CHECKING:
    from crosslens.ingest.enrich import Enricher
    from crosslens.model.images import ImageLike
    from crosslens.store.server.store import ServerStore

T = TypeVar("T")


def open_store(target: PathLike | None, options: ServerOptions) -> Store:
    name = os.fspath(target or os.environ.get("CROSSLENS_INDEX") or platformdirs.user_data_path("crosslens") / "index")
    if unknown := options.keys() - ServerOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not is_server(name, options):
        return EmbeddedStore(Path(name).expanduser().resolve())
    from crosslens.store.server.store import ServerStore

    return ServerStore(name, options)


class Index:
    """Images that can be searched. Nothing is opened or made until it is needed, and searches may run in any thread.

    target: a folder, or `https://host:9200/name`. By default `CROSSLENS_INDEX`, or the user's data folder.
    model: a hub name, a folder or a `Model`. An index that exists knows its own.
    """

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
        self._precision, self._device = precision, device

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def add(
        self,
        images: PathLike | Item | Iterable[PathLike | Item] = (),
        *,
        metadata: PathLike | None = None,
        prune: bool | None = None,
        source: str | None = None,
        exclude: str | Sequence[str] = (),
        tag: bool = True,
        is_ready: Callable[[str], bool] | None = None,
    ) -> Report:
        """Index what is new or changed among some files, folders and items.

        metadata: a table of fields by image. Given alone, it also names the files to index.
        prune: whether to remove images that have gone from these folders. By default, only from an embedded index.
        source: the name that this machine's files are recorded under. By default its host name.
        exclude: patterns, as in .gitignore, of files and folders to leave out.
        is_ready: says whether a new or changed file is whole. While any isn't, nothing is removed.
        tag: False leaves the tags for later if they would have to wait for the vocabulary to be embedded.
        """
        stored = self.store.model()
        if self.binding.is_chosen:
            self.binding.for_writes(stored)

        @cache
        def prepare() -> tuple[Encoder, Writer]:
            model = self.binding.for_writes(stored)
            self.store.create(*((stored, None) if stored else self.binding.first_model(model)))
            writer = self.binding.writer()
            return self.binding.for_writes(writer.model).encoder, writer

        pipeline, paths = Pipeline(self.store, prepare), list[PathLike]()
        given = [images] if isinstance(images, str | os.PathLike | Item) else images
        pipeline.run(_items_among(given, paths))
        roots = resolve(paths)
        fields, missing = read_metadata(Path(metadata).expanduser(), roots) if metadata else ({}, [])
        pipeline.report.skipped += missing
        if roots := roots or list(fields):
            source = source or os.environ.get("CROSSLENS_SOURCE") or self.store.source
            FolderSync(pipeline, source, fields, prune, several(exclude)).run(roots, is_ready)
        self.binding.finish_tags(wait=tag)
        return pipeline.report

    def watch(
        self,
        folders: PathLike | Sequence[PathLike],
        stop: threading.Event | None = None,
        *,
        exclude: str | Sequence[str] = (),
        rescan: float = 300.0,
        **add: Any,
    ) -> Iterator[Report]:
        """Catch up with the folders, then index files as they arrive. Yields a report for each run, until `stop`.

        rescan: seconds between full listings, which find what no event told of, as on a network share.
        """
        from crosslens.ingest.watching import Watcher

        if files := [root for root in resolve(several(folders)) if not os.path.isdir(root)]:
            raise InputError(f"{files[0]} is a file. Give a folder to watch.")

        def sync(paths: Sequence[str], is_ready: Callable[[str], bool]) -> Report:
            return self.add(paths, exclude=exclude, is_ready=is_ready, **add)

        return Watcher(resolve(several(folders)), self.store, sync, several(exclude), rescan).run(
            stop or threading.Event()
        )

    def warm_up(self) -> None:
        """Load what `add` needs, so that the first image doesn't wait for it."""
        from PIL import Image

        stored = self.store.model()
        model = self.binding.for_writes(stored)
        model.encoder.embed_image(Image.new("RGB", (8, 8)))
        if stored and stored.tagger:
            self.binding.tagger()
        elif model.head or model.encoder.reads_text:
            model.tagger_source.load()

    def delete(self, ids: str | Iterable[str]) -> int:
        """Remove images by id. Returns how many there were."""
        removed = sum(self.store.delete(batch) for batch in batches([ids] if isinstance(ids, str) else ids, 500))
        self.store.refresh()
        return removed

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
            where, query = self._where(filters), (model, text, self._example(model, image, like), several(exclude))
            return rank(self.store, model.id, query_vector(*query), where, exact, page, bar_for(*query))

        return self.querying(search)

    def browse(self, k: int = 10, *, offset: int = 0, **filters: Unpack[Filters]) -> list[Hit]:
        """The newest images, by capture date. Their scores are 0."""
        page = Page(k, offset)
        return [Hit.of(each) for each in self.store.newest(self._where(filters), page.offset + k, SHOWN)[offset:]]

    def get(self, id: str) -> Hit | None:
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
        model, found = self.current_model(), self.store.lookup(ids, ["features"])
        query = model.query_features(text) if (by_text := text and text.strip()) else self._example(model, image, like)
        shared = {}
        if found and query is not None:
            features = unit(np.array([record.features for record in found.values()]))
            concepts = explain(model, self.binding.tagger(), "text" if by_text else "image", query, features)
            shared = dict(zip(found, concepts, strict=True))
        return [shared.get(id, []) for id in ids]

    def describe(self, image: ImageLike, k: int = 5, texts: Iterable[str] | None = None) -> list[Description]:
        """The texts nearest to an image, best first: of these, or else of the index's captions."""
        from crosslens.features import text_vectors

        own = texts is None or (not self.binding.is_chosen and self.store.model())
        model = self.current_model() if own else self.binding.model(None)
        listed = captions(self.store) if texts is None else list(dict.fromkeys(filter(str.strip, several(texts))))
        if not listed:
            raise InputError("There are no texts to rank. Give some with --texts, or index captions with --metadata.")
        k, (vector,) = Page(k).k, model.embed_images([image])
        vectors = model.vectors("text", text_vectors(listed, model.text_encoder))
        return [Description(listed[place], score) for place, score in best_by_cosine(vectors, vector, k)]

    def querying(self, ask: Callable[[Model], T]) -> T:
        """Asks again if the index has been given another model."""
        try:
            return ask(self.binding.for_queries())
        except ModelChangedError:
            self.binding.forget()
            return ask(self.binding.for_queries())

    def current_model(self) -> Model:
        """The model whose vectors the index holds now."""
        if self.binding.for_queries().id != replace(self.binding.stored(), tagger=None):
            self.binding.forget()
        return self.binding.for_queries()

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
        server, where, model = self.server("A knn clause"), self._where(filters), self.current_model()
        vector = query_vector(model, text, self._example(model, image, None), several(exclude))
        return server.knn(Query(model.encoder_id, vector, Page(k).k, model.id.head), where)

    def illustrate(self, text: str, k: int = 5, **filters: Unpack[Filters]) -> list[Illustration]:
        """An image for each of the text's main topics, `k` at most."""
        check_query(text, None)
        where, topics = self._where(filters), self._with_topics().topics
        assert topics
        return illustrate(self.store, self.current_model(), topics, text, Page(k).k, where)

    def thumbnail(self, id: str) -> bytes | None:
        """A JPEG of at most 160 pixels a side."""
        return next((record.thumbnail for record in self.store.lookup([id], ["thumbnail"]).values()), None)

    def status(self) -> dict[str, Any]:
        if not (stored := self.store.model()):
            return {"images": 0, "model": None, "index": self.store.name}
        tagger = self.binding.tagger()
        status = {
            "images": self.store.count(),
            "model": stored.encoder.name,
            "index": self.store.name,
            "head": head.name if (head := self.binding.writer().head) else None,
            "tagger": tagger.name if tagger else None,
            "topics": len(tagger.topics.names) if tagger and tagger.topics else 0,
            "device": "cuda" if uses_gpu(chosen(self._device)) else "cpu",
            "untagged": self.store.count(untagged(stored)),
        }
        if self.store.is_server and (server := self.server("")).layout.image_field:
            from crosslens.store.server.shared import progress_report

            return status | progress_report(server)
        return status

    def has_topics(self) -> bool:
        return bool(self.store.model() and (tagger := self.binding.tagger()) and tagger.topics)

    def topics(self) -> list[TopicSummary]:
        """The index's topics, the largest first."""
        return list_topics(self.store, self._with_topics())

    def fit_topics(self, count: int | None = None, seed: int = 0) -> list[TopicSummary]:
        """Find topics in the tags of the images that the index holds, and give every image its own."""
        from crosslens.exporter.artm import topic_count
        from crosslens.exporter.discovery import discover_topics

        self.binding.stored()
        topic_count(self.store.count(), count)
        self.binding.finish_tags()
        writer = self.binding.writer()
        assert writer.tagger
        writer.apply(discover_topics(self.store, writer.tagger, count, seed), writer.head)
        return self.topics()

    def apply(
        self, model: PathLike | Model | None = None, *, vocabulary: PathLike | None = None, reembed: bool = False
    ) -> None:
        """Give the index a model's head and tagger, from its stored features. With neither, go back to no training.

        vocabulary: change only the tags, to these.
        reembed: allow a model with another encoder, and read every image again for it.
        """
        stored, other = self.binding.stored(), Binding(self.store, model, self._precision, vocabulary, self._device)
        if reembed and (new := other.model(None)).encoder_id != stored.encoder:
            if self.store.is_server and self.server("").layout.image_field:
                raise InputError(f"{self.store.name} is enriched in place, and keeps its encoder. Enrich a new index.")
            from crosslens import migration

            migration.reembed(self.store, stored, new)
        else:
            new, writer = other.model(stored), self.binding.writer()
            writer.apply(new.tagger, writer.head if vocabulary else new.head)
        self.binding.forget()

    def copy_to(self, target: Index) -> Report:
        """Copy every image to another index, with its model and without embedding it again."""
        return copy_index(self.store, self.binding.stored(), target.store)

    def enrich(
        self,
        field: str | None = None,
        *,
        folders: PathLike | Sequence[PathLike] = (),
        hosts: str | Sequence[str] = (),
        retry_failed: bool = False,
    ) -> Report:
        """Add vectors and tags to documents that others wrote, reading images only from these folders and hosts."""
        return self.enricher(field, several(folders), several(hosts)).once(retry_failed)

    def enricher(self, field: str | None, folders: Sequence[PathLike], hosts: Sequence[str]) -> Enricher:
        from crosslens.ingest.enrich import Enricher
        from crosslens.ingest.references import References
        from crosslens.store.server import shared

        server, references = self.server("'enrich'"), References(folders, hosts)
        _, found = shared.read_layout(server)
        model = self.binding.for_writes(found.model if found else None)
        first = (found.model, None) if found else self.binding.first_model(model)
        shared.adopt(server, field or (found and found.image_field) or "image", *first)
        self.binding.finish_tags()
        return Enricher(server, model.encoder, self.binding.writer(), references)

    def server(self, needed_by: str) -> ServerStore:
        if not self.store.is_server:
            raise InputError(f"{needed_by} needs an index on a server. Give one with --index https://host:9200/name.")
        return self.store  # type: ignore[return-value]

    def _example(self, model: Model, image: ImageLike | None, like: str | None) -> Array | None:
        if not like:
            return None if image is None else model.encoder.embed_images([image])
        if not (found := self.store.lookup([like], ["features"])):
            raise InputError(f"The index has no image with the id {like!r:.80}. Take one from a search.")
        return unit(np.array([found[like].features]))

    def _where(self, filters: Filters) -> Where:
        if names := several(filters.get("topic")):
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


def _items_among(given: Iterable[PathLike | Item], paths: list[PathLike]) -> Iterator[Item]:
    """The items, as they come, for they may hold bytes. The paths are put aside."""
    for each in given:
        if isinstance(each, Item):
            yield each
        elif isinstance(each, str | os.PathLike):
            paths.append(each)
        else:
            raise InputError(f"Can't add a {type(each).__name__}. Give paths, or Item(id, image) for bytes.")

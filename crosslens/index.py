"""`Index`, which joins a store, its model, ingest and queries."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosslens.base.sequences import as_list, batches
from crosslens.binding import Binding
from crosslens.errors import InputError
from crosslens.exporter.loading import PathLike
from crosslens.ingest.buckets import Listing, sync_bucket
from crosslens.ingest.copying import copy_index
from crosslens.ingest.folders import resolve, sync_folders
from crosslens.ingest.items import Item, Report
from crosslens.ingest.metadata import read_metadata
from crosslens.ingest.objects import is_remote
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.syncing import Sync
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder
from crosslens.model.model import Model
from crosslens.query.counts import TopicSummary
from crosslens.searcher import Searcher
from crosslens.store.opening import on_server

if TYPE_CHECKING:
    from crosslens.ingest.enrich import Enricher
    from crosslens.ingest.workers import Workers


class Index(Searcher):
    """Images that can be searched. Nothing is opened or made until it is needed, and searches may run in any thread.

    target: a folder, or `https://host:9200/name`. By default `CROSSLENS_INDEX`, or the user's data folder.
    model: a hub name, a folder or a `Model`. An index that exists knows its own.
    precision, vocabulary, device: as for `load_model`.
    server: any of `ServerOptions`.
    """

    def add(
        self,
        images: PathLike | Item | Iterable[PathLike | Item] = (),
        *,
        metadata: PathLike | None = None,
        prune: bool | None = None,
        source: str | None = None,
        exclude: str | Sequence[str] = (),
        tag: bool = True,
        ray: str | None = None,
        is_ready: Callable[[str], bool] | None = None,
    ) -> Report:
        """Index what is new or changed among some files, folders, prefixes such as `s3://bucket/photos`, and items.

        metadata: a table of fields by image. Given alone, it also names the files to index.
        prune: whether to remove images that have gone from these folders. By default, only from an embedded index.
        source: the name that this machine's files are recorded under. By default its host name.
        exclude: patterns, as in .gitignore, of files and folders to leave out.
        is_ready: says whether a new or changed file is whole. While any isn't, nothing is removed.
        tag: False leaves the tags for later if they would have to wait for the vocabulary to be embedded.
        ray: the address of a Ray cluster, whose workers then embed and write the files and objects.
        """
        workers, stored = self._workers(ray), self.store.model()
        if self.binding.is_chosen:
            self.binding.for_writes(stored)

        @cache
        def prepare() -> tuple[Encoder, Writer]:
            model = self.binding.for_writes(stored)
            self.store.create(*((stored, None) if stored else self.binding.first_model(model)))
            if workers:  # or they would leave all the tagging to this machine
                self.binding.finish_tags()
            writer = self.binding.writer()
            return self.binding.for_writes(writer.model).encoder, writer

        pipeline, paths = Pipeline(self.store, prepare, workers.index if workers else None), list[PathLike]()
        given = [images] if isinstance(images, str | os.PathLike | Item) else images
        pipeline.run(_items_among(given, paths))
        roots = resolve(path for path in paths if not is_remote(path))
        listings = [Listing.of(str(path)) for path in paths if is_remote(path)]
        fields, missing = read_metadata(Path(metadata).expanduser(), roots, listings) if metadata else ({}, [])
        pipeline.report.skipped += missing
        if roots := roots if paths else list(fields):
            source = source or os.environ.get("CROSSLENS_SOURCE") or self.store.source
            sync_folders(Sync(pipeline, source, fields, prune), roots, as_list(exclude), is_ready)
        for listing in listings:
            sync_bucket(Sync(pipeline, listing.source, fields, prune), listing, as_list(exclude))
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

        roots = resolve(as_list(folders))
        if files := [root for root in roots if not os.path.isdir(root)]:
            raise InputError(f"{files[0]} is a file. Give a folder to watch.")

        def sync(paths: Sequence[str], is_ready: Callable[[str], bool]) -> Report:
            return self.add(paths, exclude=exclude, is_ready=is_ready, **add)

        return Watcher(roots, self.store, sync, as_list(exclude), rescan).run(stop or threading.Event())

    def warm_up(self) -> None:
        """Load what `add` needs, so that the first image doesn't wait for it."""
        from PIL import Image

        stored = self.store.model()
        model = self.binding.for_writes(stored)
        model.encoder.embed_image(Image.new("RGB", (8, 8)))
        if stored and stored.tagger:
            self.binding.tagger()
        elif model.reads_text:
            model.tagger_source.load()

    def delete(self, ids: str | Iterable[str]) -> int:
        """Remove images by id. Returns how many there were."""
        removed = sum(self.store.delete(batch) for batch in batches([ids] if isinstance(ids, str) else ids, 500))
        self.store.refresh()
        return removed

    def fit_topics(self, count: int | None = None, seed: int = 0) -> list[TopicSummary]:
        """Find topics in the tags of the images that the index holds, and give every image its own."""
        from crosslens.exporter.taggers.artm import topic_count
        from crosslens.exporter.taggers.discovery import discover_topics

        self.binding.stored()
        topic_count(self.store.count(), count)
        self.binding.finish_tags()
        writer = self.binding.writer()
        if not writer.tagger:
            raise InputError(f"Topics come from tags, and {self.store.name} has none. Train a model and apply it.")
        writer.apply(discover_topics(self.store, writer.tagger, count, seed), writer.head)
        return self.topics()

    def apply(
        self, model: PathLike | Model | None = None, *, vocabulary: PathLike | None = None, reembed: bool = False
    ) -> None:
        """Give the index a model's head and tagger, from its stored features. With neither, go back to no training.

        vocabulary: change only the tags, to these.
        reembed: allow a model with another encoder, and read every image again for it.
        """
        stored, other = (
            self.binding.stored(),
            Binding(self.store, model, self.binding.precision, vocabulary, self.binding.device),
        )
        if reembed and (new := other.model(None)).encoder_id != stored.encoder:
            if self.store.is_server and on_server(self.store).layout.image_field:
                raise InputError(f"{self.store.name} is enriched in place, and keeps its encoder. Enrich a new index.")
            from crosslens.ingest import reembedding

            reembedding.reembed(self.store, stored, new)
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
        ray: str | None = None,
    ) -> Report:
        """Add vectors and tags to documents that others wrote.

        field: the one with a path, a URL or base64. By default as before, or `image`.
        folders: the only folders and `s3://` prefixes that images may be read from.
        hosts: the only hosts that they may be fetched from.
        retry_failed: whether to try again those that failed for good.
        ray: the address of a Ray cluster, whose workers then do the work.
        """
        return self._enricher(field, folders, hosts, ray).once(retry_failed)

    def keep_enriching(
        self,
        field: str | None = None,
        *,
        folders: PathLike | Sequence[PathLike] = (),
        hosts: str | Sequence[str] = (),
        retry_failed: bool = False,
        ray: str | None = None,
        interval: float = 5.0,
    ) -> Iterator[Report]:
        """`enrich`, and then a pass on this machine every `interval` seconds, without end. Yields a report for each."""
        return self._enricher(field, folders, hosts, ray).follow(interval, retry_failed)

    def _enricher(self, field: str | None, folders: object, hosts: object, ray: str | None) -> Enricher:
        from crosslens.ingest.enrich import Enricher
        from crosslens.ingest.references import References
        from crosslens.store.server import shared

        server, workers = on_server(self.store, "'enrich'"), self._workers(ray)
        references = References(as_list(folders), as_list(hosts))
        _, found = shared.read_layout(server)
        model = self.binding.for_writes(found.model if found else None)
        first = (found.model, None) if found else self.binding.first_model(model)
        shared.adopt(server, field or (found and found.image_field) or "image", *first)
        self.binding.finish_tags()
        return Enricher(server, model.encoder, self.binding.writer(), references, workers.enrich if workers else None)

    def _workers(self, ray: str | None) -> Workers | None:
        if not ray:
            return None
        server = on_server(self.store, "--ray")
        from crosslens.ingest.workers import Workers

        return Workers(ray, server, self.binding)


def _items_among(given: Iterable[PathLike | Item], paths: list[PathLike]) -> Iterator[Item]:
    """The items, as they come, for they may hold bytes. The paths are put aside."""
    for each in given:
        if isinstance(each, Item):
            yield each
        elif isinstance(each, str | os.PathLike):
            paths.append(each)
        else:
            raise InputError(f"Can't add a {type(each).__name__}. Give paths, or Item(id, image) for bytes.")

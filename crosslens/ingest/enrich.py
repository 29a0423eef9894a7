"""Adds vectors and tags to the documents of an index that other systems write."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from crosslens.base.parallel import parallel_map
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import ImageError, PassingError, UnreachableError
from crosslens.ingest.embedding import Embedded, embed_items
from crosslens.ingest.items import Item, Report, Skipped
from crosslens.ingest.objects import is_remote
from crosslens.ingest.references import References, shown_path
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder
from crosslens.store.server import shared
from crosslens.store.server.batch import OVERTAKEN, PAGE
from crosslens.store.server.connection import Json
from crosslens.store.server.shared import Document, Failure
from crosslens.store.server.store import ServerStore

_RETRY_AFTER = (10, 60, 600, 3600, 6 * 3600)  # seconds; a fault that outlives them all is a lasting one
_ASK_HOSTS_EVERY = 3600  # seconds between requests for whether the image at a known URL was replaced
_FETCHERS = 8


@dataclass(frozen=True)
class Pass:
    ask_hosts: bool  # whether the images at known URLs were replaced
    retry: Literal["none", "due", "passing", "all"]  # of the failures


Outcome = tuple[Report, list[str]]  # with the ids whose writes lost to another writer
Spread = Callable[[References, Iterable[Json], Pass], Iterable[Outcome]]  # has other machines do the `work`


class Enricher:
    def __init__(
        self, store: ServerStore, encoder: Encoder, writer: Writer, references: References, spread: Spread | None = None
    ) -> None:
        self._store, self._encoder, self._writer, self._references = store, encoder, writer, references
        self._spread = spread

    def once(self, retry_failed: bool = False) -> Report:
        """Look at every document. Those that were edited while we worked on them get two more tries."""
        report, overtaken = self._pass(True, Pass(True, "all" if retry_failed else "passing"), spread=self._spread)
        for _ in range(2):
            lost, overtaken = overtaken, []
            for ids in batches(lost, PAGE):  # a query may name no more ids than a page may have hits
                again, still = self._pass(True, Pass(False, "none"), ids)
                report.include(again)
                overtaken += still
        report.skipped += [Skipped(id, f"{OVERTAKEN}; the next run will take it") for id in overtaken]
        return report

    def follow(self, interval: float, retry_failed: bool = False) -> Iterator[Report]:
        """A report for each pass, without end. Looking for replaced images takes a tenth of the time at most."""
        yield self.once(retry_failed)
        next_look, next_ask = 0.0, time.monotonic() + _ASK_HOSTS_EVERY
        while True:
            time.sleep(interval)
            report, start = Report(), time.monotonic()
            everything, ask_hosts = start >= next_look, start >= max(next_look, next_ask)
            try:
                report, _ = self._pass(everything, Pass(ask_hosts, "due"))
            except UnreachableError as error:
                logging.getLogger("crosslens").warning("%s Trying again.", error)
            if everything:  # the time that went into embedding isn't that of looking
                looked = report.unchanged / max(1, report.unchanged + 100 * (report.added + report.updated))
                next_look = start + 10 * looked * (time.monotonic() - start)
            if ask_hosts:
                next_ask = time.monotonic() + _ASK_HOSTS_EVERY
            yield report

    def _pass(self, everything: bool, how: Pass, ids: list[str] | None = None, spread: Spread | None = None) -> Outcome:
        shared.adopt(self._store, self._store.layout.image_field or "", self._writer.model)
        self._store.refresh()
        report, overtaken, found = Report(), [], shared.find(self._store, everything, ids)
        for part, lost in spread(self._references, found, how) if spread else [self.work(found, how)]:
            report.include(part)
            overtaken += lost
        self._store.refresh()
        return report, overtaken

    def work(self, found: Iterable[Json], how: Pass) -> Outcome:
        report = Report()
        failures: list[Failure] = []
        emptied: list[Document] = []

        def items() -> Iterator[Item]:
            documents = shared.read(self._store, found)
            for outcome in parallel_map(lambda each: self._inspect(each, how), documents, _FETCHERS):
                match outcome:
                    case Item():
                        yield outcome
                    case Failure():
                        failures.append(outcome)
                    case Document():
                        emptied.append(outcome)
                    case None:
                        report.unchanged += 1
                if len(failures) + len(emptied) >= 256:
                    self._note(failures, emptied, report)

        overtaken = []
        for batch in batches(progress(embed_items(items(), self._encoder, self._store), "Enriching", "images"), 32):
            overtaken += self._write(batch, failures, report)
            self._note(failures, emptied, report)
        self._note(failures, emptied, report)
        return report, overtaken

    def _inspect(self, document: Document, how: Pass) -> Item | Failure | Document | None:
        """Its image if that is new, a failure, the document itself if it has lost its image, or None to leave it."""
        if (reference := document.image) is None:
            return document if document.version else None
        named = hashlib.sha256(json.dumps(reference).encode()).hexdigest()[:32]
        same_name = (document.version or "").startswith(named)
        due = document.retry_at is not None and (
            how.retry == "passing" or (how.retry == "due" and document.retry_at <= time.time())
        )
        settled = same_name and (document.has_vector or not (due or how.retry == "all"))
        if not isinstance(reference, str):
            return None if settled else Failure(document, named, "the field isn't a single text", None)
        if settled and is_remote(reference) and not how.ask_hosts:
            return None
        state = self._references.state(reference := reference.strip())
        version = f"{named} {state or ''}"
        if settled and (state is None or version == document.version):  # a cleared staging folder loses no vector
            return None
        document = document if same_name else replace(document, attempts=0)
        try:
            content = self._references.read(reference)
        except ImageError as error:
            passing = isinstance(error, PassingError)
            if passing and same_name and document.has_vector:
                return None
            waits = _RETRY_AFTER[document.attempts :] if passing else ()
            return Failure(document, version, str(error), waits[0] if waits else None)
        return Item(document.id, content, version=version, path=shown_path(reference), stamp=document)

    def _write(self, batch: list[Embedded], failures: list[Failure], report: Report) -> list[str]:
        done = [(item, each) for item, each in batch if not isinstance(each, ImageError)]
        refused = self._writer.upsert([replace(record, stamp=item.stamp.stamp) for item, record in done])
        reasons = [(item, str(each) if isinstance(each, ImageError) else refused.get(item.id)) for item, each in batch]
        for item, why in reasons:
            if why is None:
                report.updated += item.stamp.has_vector
                report.added += not item.stamp.has_vector
            elif why != OVERTAKEN:
                failures.append(Failure(item.stamp, item.version or "", why, None))
        return [item.id for item, why in reasons if why == OVERTAKEN]

    def _note(self, failures: list[Failure], emptied: list[Document], report: Report) -> None:
        shared.record_failures(self._store, failures)
        shared.forget(self._store, emptied)
        report.skipped += [Skipped(each.document.id, each.reason) for each in failures]
        report.removed += len(emptied)
        failures.clear()
        emptied.clear()

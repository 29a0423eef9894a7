"""Copies an index to another store, whole and without embedding anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crosslens.base.phrases import counted
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import InputError, ModelError
from crosslens.ingest import excluding
from crosslens.ingest.destination import Destination
from crosslens.ingest.items import Report, Skipped
from crosslens.ingest.sources.uploads import Uploads
from crosslens.ingest.writer import Writer
from crosslens.store.record import COLUMNS, FIELDS, HISTORY, UPLOADS, WHEREABOUTS, Record
from crosslens.store.settings import IndexSettings

_COMPARED = (*WHEREABOUTS, *FIELDS, "metadata_version", "taken", "sha256", *HISTORY)


@dataclass(frozen=True)
class Side:
    """One of the two indexes, with the folder of its uploads."""

    index: Destination
    uploads: Uploads


class Copy:
    """One run of `copy`. What the target has already isn't written again, so an interrupted run resumes.

    Each copied record names the index that it came from. A later run removes those that have gone from there, and
    leaves the target's other images alone unless it is told to prune.
    """

    def __init__(self, source: Side, target: Side, prune: bool) -> None:
        if source.index.store.name == target.index.store.name:
            raise InputError(
                f"{source.index.store.name} is both the source and the target. Name another index to copy to."
            )
        self._source, self._target, self._prune = source, target, prune
        self._from, self._to = source.index.store, target.index.store
        self._model = source.index.snapshot()
        self._origin, self._report = self._from.identity(), Report()
        self._copied: set[str] = set()

    def run(self) -> Report:
        self._create_target()
        settings = self._from.settings()
        self._to.change_settings(lambda own: self._merged(own, settings))
        writer = Writer(self._target.index.snapshot())
        for batch in batches(progress(self._from.scan((), COLUMNS), "Copying", "images", self._from.count()), 500):
            self._copy_records(batch, writer)
        self._to.refresh()
        waiting = self._copy_waiting()
        own_images = self._remove_what_has_gone(waiting)
        self._report.removed += excluding.withdraw_excluded(self._to, settings.exclusions)
        self._copy_model(writer, own_images)
        self._to.refresh()
        return self._report

    def _create_target(self) -> None:
        model, there = self._model.id, self._to.model()
        if there and there.encoder != model.encoder:
            raise ModelError(
                f"{self._to.name} was built with {there.encoder}, not {model.encoder}. Copy to a new index."
            )
        ids = [id for id in (model.tagger, model.head and model.head.id) if id]
        self._to.create(model, {id: self._from.part(id) for id in ids})

    def _merged(self, own: IndexSettings, copied: IndexSettings) -> IndexSettings:
        """The target's settings, with those that it had from the source replaced by what the source has now."""
        kept = [each for each in own.exclusions if each.copied_from != self._origin and not self._prune]
        exclusions = [*kept, *(replace(each, copied_from=self._origin) for each in copied.exclusions)]
        shared = dict.fromkeys([*own.shared_folders, *copied.shared_folders])
        return IndexSettings(tuple(dict.fromkeys(exclusions)), tuple(shared))

    def _copy_records(self, records: Sequence[Record], writer: Writer) -> None:
        stored = self._to.lookup([record.id for record in records], _COMPARED)
        self._copied.update(record.id for record in records)
        changed, was_equal = [], set()
        for original in records:
            record, old = (
                replace(self._with_file(original), copied_from=self._origin, revision=None),
                stored.get(original.id),
            )
            differing = {column for column in _COMPARED if not old or getattr(old, column) != getattr(record, column)}
            if differing:
                changed.append(record)
            if differing <= {"copied_from"}:
                was_equal.add(record.id)
        refused = writer.upsert(changed)
        self._report.skipped += [Skipped(id, why) for id, why in refused.items()]
        self._report.unchanged += len(was_equal - refused.keys())
        for record in (each for each in changed if each.id not in refused and each.id not in was_equal):
            old = stored.get(record.id)
            self._report.include(Report(updated=1) if old else Report(added=1))
            if (
                old
                and old.source == UPLOADS
                and self._target.uploads.file_of(old) != self._target.uploads.file_of(record)
            ):
                self._target.uploads.file_of(old).unlink(missing_ok=True)

    def _with_file(self, record: Record) -> Record:
        """The record as the target has it. An upload's file is copied first."""
        if record.source != UPLOADS:
            return record
        file = self._target.uploads.file_of(record)
        if not file.is_file() or file.stat().st_size != record.size:
            content = self._source.uploads.read(record)
            if content is None:
                why = "the upload's file isn't on this machine, so only its record and thumbnail were copied"
                self._report.skipped.append(Skipped(record.path or record.id, why))
                return record
            self._target.uploads.write(file, content)
        return replace(record, path=str(file))

    def _copy_waiting(self) -> set[str]:
        """Copy the pictures that wait for their files, and forget those that no longer do. Returns their ids."""
        there = {record.id: record for record in self._to.waiting()}
        waiting = [
            replace(each, copied_from=self._origin) for each in self._from.waiting() if each.id not in self._copied
        ]
        for batch in batches((each for each in waiting if there.get(each.id) != each), 500):
            self._to.put_waiting(batch)
        ids = {record.id for record in waiting}
        outdated = [
            id for id, each in there.items() if id not in ids and (id in self._copied or self._is_ours_to_remove(each))
        ]
        for batch_of_ids in batches(outdated, 500):
            self._to.delete_waiting(batch_of_ids)
        return ids

    def _remove_what_has_gone(self, waiting: set[str]) -> int:
        """Remove the images that have left the source. Returns the number of those that the target has of its own."""
        others = [each for each in self._to.scan((), ("source", "path", "copied_from")) if each.id not in self._copied]
        gone = [record for record in others if record.id in waiting or self._is_ours_to_remove(record)]
        for batch in batches(gone, 500):
            self._report.removed += self._to.delete([record.id for record in batch])
            for record in batch:
                if record.source == UPLOADS:
                    self._target.uploads.file_of(record).unlink(missing_ok=True)
        if gone:
            self._to.erase_deleted()
        return len(others) - len(gone)

    def _is_ours_to_remove(self, record: Record) -> bool:
        return self._prune or record.copied_from == self._origin

    def _copy_model(self, writer: Writer, own_images: int) -> None:
        """Give the target the source's tagger and head, unless it has other images that its own may be meant for."""
        differs = writer.snapshot.id != self._model.id
        if own_images:
            kept = f"{counted(own_images, 'image')} that the source doesn't have" + ", and its own tagger" * differs
            self._report.skipped.append(Skipped(self._to.name, f"it keeps {kept}; --prune makes it an exact copy"))
        elif differs and self._model.tagger:
            writer.apply(self._model.tagger, self._model.head)
            self._report.updated, self._report.unchanged = self._report.updated + self._report.unchanged, 0

"""Copies an index to another store without embedding anything."""

from dataclasses import replace

from crosslens.base.identity import ModelId
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import ModelError
from crosslens.ingest.items import Report, Skipped
from crosslens.ingest.writer import Writer
from crosslens.store.protocol import Store
from crosslens.store.record import COLUMNS

_COMPARED = ("sha256", "version", "source", "path", "fields")


def copy_index(source: Store, model: ModelId, target: Store) -> Report:
    """Records that the target has already aren't written again, so an interrupted copy resumes."""
    if (there := target.model()) and there.encoder != model.encoder:
        raise ModelError(f"{target.name} was built with {there.encoder}, not {model.encoder}. Copy to a new index.")
    ids = [id for id in (model.tagger, model.head and model.head.id) if id]
    target.create(model, {id: source.part(id) for id in ids})
    report, writer = Report(), Writer(target, target.model() or model)
    for batch in batches(progress(source.scan((), COLUMNS), "Copying", "images", source.count()), 500):
        stored = target.lookup([record.id for record in batch], _COMPARED)
        changed = [
            replace(record, stamp=None)
            for record in batch
            if not (old := stored.get(record.id)) or any(getattr(old, c) != getattr(record, c) for c in _COMPARED)
        ]
        refused = writer.upsert(changed)
        report.skipped += [Skipped(id, why) for id, why in refused.items()]
        report.unchanged += len(batch) - len(changed)
        report.updated += sum(each.id in stored and each.id not in refused for each in changed)
        report.added += sum(each.id not in stored and each.id not in refused for each in changed)
    target.refresh()
    return report

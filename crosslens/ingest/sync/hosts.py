"""Tells whether another host's records of a folder are of the very files that this host sees there.

Two hosts may mount one share, or an index may have been carried to a new machine along with its photos. But two hosts
may also keep different images under one path, and then each has to leave the other's records alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crosslens.base.paths import is_url, is_within
from crosslens.ingest.sources.source import Listing, Source
from crosslens.ingest.sync.fingerprints import fingerprint
from crosslens.store.protocol import Store
from crosslens.store.record import UPLOADS, Record
from crosslens.store.settings import SharedFolder

_SAMPLE = 15  # files that are read to compare two hosts


def own_sources(store: Store, source: Source, listing: Listing, records: Sequence[Record]) -> set[str]:
    """The source's name, and those of the hosts that see the same files in this listing. The index remembers those."""
    others = defaultdict(list)
    for record in records:
        if record.source not in (None, UPLOADS, source.name):
            others[record.source or ""].append(record)
    if source.owns_every_local_file or not others:
        return {source.name, *others}
    remembered = store.settings().shared_folders
    own = {source.name}
    for other, theirs in others.items():
        if is_shared(remembered, source.name, other, theirs[0].path or "", listing.root):
            own.add(other)
        elif _sees_the_same_files(source, listing, [each for each in theirs if each.gone_at is None]):
            own.add(other)
            if listing.root:
                _remember(store, SharedFolder(listing.root, source.name, other))
    return own


def is_shared(remembered: Sequence[SharedFolder], host: str, other: str, path: str, root: str | None = None) -> bool:
    """Whether two hosts are known to see the same files in a listed `root`, or else at a path."""
    return any(
        {each.source, each.other} == {host, other} and is_within(root or path, each.folder) for each in remembered
    )


def is_local_file(record: Record) -> bool:
    """Whether a record is that of a file which some host has listed."""
    return record.source not in (None, UPLOADS) and not is_url(record.source)


def _sees_the_same_files(source: Source, listing: Listing, theirs: Sequence[Record]) -> bool:
    """True if half of their files are here with the same times too, or most of a sample with the same bytes."""
    pairs = [(listing.files.get(record.path or ""), record) for record in theirs]
    untouched = sum(file is not None and file.version == record.version for file, record in pairs)
    if untouched and 2 * untouched >= len(pairs):
        return True
    sample = pairs[:: len(pairs) // _SAMPLE + 1]
    same = sum(
        file is not None and file.size == record.size and fingerprint(source.image(file)).matches(record)
        for file, record in sample
    )
    return 2 * same > len(sample)


def _remember(store: Store, shared: SharedFolder) -> None:
    store.change_settings(lambda old: replace(old, shared_folders=tuple(dict.fromkeys([*old.shared_folders, shared]))))

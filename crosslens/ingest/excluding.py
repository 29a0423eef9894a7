"""The exclusions that an index remembers: adding them, carrying them along with a folder, and taking them back."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

from crosslens.base.paths import as_prefix, expanded, is_url, is_within, real_path
from crosslens.base.phrases import first_few
from crosslens.errors import InputError
from crosslens.ingest.sync.departures import withdraw
from crosslens.media.exclusions import Exclusions
from crosslens.store.conditions import Prefix
from crosslens.store.protocol import Store
from crosslens.store.record import UPLOADS
from crosslens.store.settings import Exclusion


def remember(store: Store, exclusions: Sequence[Exclusion]) -> int:
    """Keep the exclusions for every later run, and withdraw what they match. Returns how many images that was."""
    if not set(exclusions) <= set(store.settings().exclusions):
        _add(store, exclusions)
    return withdraw_excluded(store, exclusions)


def withdraw_excluded(store: Store, exclusions: Sequence[Exclusion]) -> int:
    """Withdraw the images that the exclusions match, whoever indexed them. Returns their number."""
    matcher, folders = Exclusions(exclusions), {each.folder for each in exclusions}
    outermost = [folder for folder in folders if not any(is_within(folder, other) for other in folders - {folder})]
    within = (
        each
        for folder in outermost
        for each in store.scan([Prefix("path", as_prefix(folder))], ("source", "path", "version"))
    )
    return withdraw(store, [each for each in within if each.source != UPLOADS and matcher.matches(each.path or "")])


def follow_moved_folders(store: Store, folders: Sequence[str]) -> list[Exclusion]:
    """Give the exclusions of folders that no longer exist to those of these that may be their new place.

    That is a folder which is new to the index, or one in which they lay. Returns the exclusions that were passed on.
    """
    remembered = store.settings().exclusions
    orphans = [each for each in remembered if not is_url(each.folder) and not os.path.exists(each.folder)]
    inherited = {}
    for folder in folders if orphans else ():
        is_new = not _has_images(store, folder)
        for orphan in (each for each in orphans if is_new or is_within(each.folder, folder)):
            heir = replace(orphan, folder=_new_place(orphan.folder, folder))
            if heir not in remembered:
                inherited[heir] = orphan
    for pattern, old, new in {(heir.pattern, orphan.folder, heir.folder) for heir, orphan in inherited.items()}:
        logging.getLogger("crosslens").warning("%s has gone, so its exclusion %r holds in %s too.", old, pattern, new)
    if inherited:
        _add(store, list(inherited))
    return list(inherited.values())


def drop_those_left_behind(store: Store, orphans: Sequence[Exclusion]) -> None:
    """Forget the exclusions that were passed on, where no image is left in their old folder."""
    left = {orphan for orphan in orphans if not _has_images(store, orphan.folder)}
    if left:
        _remove(store, left)


def take_back(store: Store, patterns: Sequence[str]) -> list[str]:
    """Forget the exclusions that were typed as these patterns. Returns the folders in which they held."""
    remembered, forgotten = store.settings().exclusions, list[Exclusion]()
    for pattern in map(os.fspath, patterns):
        typed = {each.pattern for each in remembered if _is_named_by(each, pattern)}
        if not typed:
            raise InputError(_why_unknown(pattern, remembered))
        forgotten += [each for each in remembered if each.pattern in typed]
    if forgotten:
        _remove(store, set(forgotten))
    return list(dict.fromkeys(each.folder for each in forgotten))


def _add(store: Store, exclusions: Sequence[Exclusion]) -> None:
    store.change_settings(lambda old: replace(old, exclusions=tuple(dict.fromkeys([*old.exclusions, *exclusions]))))


def _remove(store: Store, exclusions: set[Exclusion]) -> None:
    store.change_settings(lambda old: replace(old, exclusions=tuple(e for e in old.exclusions if e not in exclusions)))


def _has_images(store: Store, folder: str) -> bool:
    return bool(store.count([Prefix("path", as_prefix(folder))]))


def _new_place(old: str, folder: str) -> str:
    """Where a folder may be now: under its old name within this one, or else this one itself."""
    names = old.split(os.sep)
    return next(filter(os.path.isdir, (os.path.join(folder, *names[start:]) for start in range(1, len(names)))), folder)


def _is_named_by(exclusion: Exclusion, pattern: str) -> bool:
    """Whether a user means this exclusion: by its pattern, or by another spelling of the one path that it names."""
    if exclusion.pattern.rstrip("/").lower() == pattern.rstrip("/").lower():
        return True
    path = real_path(os.path.abspath(expanded(pattern)))
    return exclusion.rule.startswith("/") and path == os.path.join(exclusion.folder, exclusion.rule.strip("/"))


def _why_unknown(pattern: str, remembered: Sequence[Exclusion]) -> str:
    covering = Exclusions(remembered).pattern_of(os.path.abspath(expanded(pattern)))
    if covering:
        return (
            f"{pattern} is excluded by the pattern {covering!r}, which may match more. To take all that back, give it."
        )
    known = first_few([repr(each) for each in dict.fromkeys(each.pattern for each in remembered)])
    return f"The index has no exclusion {pattern!r}. " + (f"It has {known}." if known else "It has none.")

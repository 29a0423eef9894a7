"""The exclusions that an index remembers: adding them, carrying them along with a folder, and taking them back."""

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
        store.change_settings(lambda old: replace(old, exclusions=Exclusions([*old.exclusions, *exclusions]).all))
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


def inherited_by(store: Store, folders: Sequence[str], remembered: Sequence[Exclusion]) -> list[Exclusion]:
    """The exclusions of folders that no longer exist, for those of these that are new and may be their new place."""
    orphans = [each for each in remembered if not is_url(each.folder) and not os.path.exists(each.folder)]
    if not orphans:
        return []
    new = [folder for folder in folders if not store.count([Prefix("path", as_prefix(folder))])]
    inherited = []
    for folder in new:
        for orphan in orphans:
            # The new folder may be the old one, or one above it, or hold it under its old name.
            names = orphan.folder.split(os.sep)
            places = (os.path.join(folder, *names[start:]) for start in range(1, len(names) + 1))
            inherited.append(replace(orphan, folder=next(filter(os.path.isdir, places))))
    return inherited


def take_back(store: Store, patterns: Sequence[str]) -> list[str]:
    """Forget the exclusions that were typed as these patterns. Returns the folders in which they held."""
    remembered, forgotten = store.settings().exclusions, list[Exclusion]()
    for pattern in map(os.fspath, patterns):
        typed = {each.pattern for each in remembered if _is_named_by(each, pattern)}
        if not typed:
            raise InputError(_why_unknown(pattern, remembered))
        forgotten += [each for each in remembered if each.pattern in typed]
    if forgotten:
        store.change_settings(
            lambda old: replace(old, exclusions=tuple(each for each in old.exclusions if each not in forgotten))
        )
    return list(dict.fromkeys(each.folder for each in forgotten))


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

"""Removing images on request, with all that people said of them."""

import os
from collections.abc import Iterable

from crosslens.base.paths import PathLike, as_prefix, expanded, is_url, real_path
from crosslens.base.sequences import batches
from crosslens.store.conditions import Among, AnyOf, Condition, Prefix
from crosslens.store.protocol import Store


def find_ids(store: Store, images: Iterable[PathLike]) -> dict[PathLike, set[str]]:
    """The ids that each name stands for, among the images and those that wait for their files.

    A name is an id, or else the path of a file or a folder. A text is taken for a path only if it is absolute or a URL,
    so that an id which has gone can't be mistaken for a folder.
    """
    found: dict[PathLike, set[str]] = {}
    for names in batches(images, 500):
        texts = [name for name in names if isinstance(name, str)]
        ids = {*store.lookup(texts, ()), *(record.id for record in store.waiting([Among("id", texts)]))}
        for name in names:
            if isinstance(name, str) and (name in ids or not (os.path.isabs(name) or is_url(name))):
                found[name] = {name} & ids
            else:
                where = [_at_or_under(name)]
                found[name] = {record.id for record in (*store.scan(where, ()), *store.waiting(where))}
    return found


def delete(store: Store, ids: Iterable[str]) -> int:
    """Remove images, and forget those that wait. Returns how many there were."""
    removed = 0
    for batch in batches(ids, 500):
        waiting = [record.id for record in store.waiting([Among("id", batch)])]
        store.delete_waiting(waiting)
        removed += store.delete(batch) + len(waiting)
    store.refresh()
    return removed


def _at_or_under(name: PathLike) -> Condition:
    path = expanded(name)
    spellings = [path] if is_url(path) else [os.path.abspath(path), real_path(os.path.abspath(path))]
    return AnyOf([Among("path", spellings), *(Prefix("path", as_prefix(each)) for each in spellings)])

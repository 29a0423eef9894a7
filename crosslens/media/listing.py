"""The image files under a folder."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from crosslens.errors import InputError, reason
from crosslens.media.files import is_hidden, is_image

Exclusion = Callable[[str, str, bool], bool]  # of a listed folder, a path in it, and whether that is a folder


def exclusion(patterns: Sequence[str]) -> Exclusion | None:
    """As in .gitignore, but in any letter case. A pattern may also be an absolute path."""
    if not patterns:
        return None
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(
            os.path.expanduser(each).replace(os.sep, "/").lower().removeprefix("./") for each in patterns
        )
    except ValueError as error:
        raise InputError(f"Can't read --exclude ({reason(error)}). Write it as '*.png' or 'old/scans'.") from error
    paths = tuple(os.path.join(os.path.realpath(p), "") for p in map(os.path.expanduser, patterns) if os.path.isabs(p))
    return lambda root, path, is_folder: (
        (path + os.sep).startswith(paths)
        or spec.match_file(path.removeprefix(root).lstrip(os.sep).lower() + "/" * is_folder)
    )


def image_files(
    root: str,
    failed: Callable[[str, str], None],
    is_excluded: Exclusion | None = None,
    others: Sequence[str] | None = None,
) -> Iterator[tuple[str, os.stat_result]]:
    """Each image's path and status, by name. `failed` gets the path and reason of whatever couldn't be looked into.

    Links to folders are followed last, and no folder is entered twice, so an image is listed once and by its own path.
    others: the folders that are listed as well. If given, a link to an image that is listed anyway is left out.
    """
    folders, links, entered = [root], list[str](), set[object]()
    linked, elsewhere = list[str](), tuple(os.path.join(each, "") for each in others or () if each != root)
    while folders or links:
        folder = folders.pop() if folders else links.pop()
        try:
            if (key := _identity(folder)) in entered:
                continue
            entered.add(key)
            with os.scandir(folder) as listing:
                entries = sorted((each for each in listing if not is_hidden(each.name)), key=lambda each: each.name)
        except OSError as error:
            failed(folder, reason(error))
            continue
        below: list[str] = []
        for entry in entries:
            try:
                if is_excluded and is_excluded(root, entry.path, entry.is_dir()):
                    continue
                if is_link := entry.is_symlink():
                    entry.stat()  # a dangling link may stand for a drive that isn't mounted
                    if os.path.join(os.path.realpath(entry.path), "").startswith(elsewhere):
                        continue
                if entry.is_dir():
                    (links if is_link else below).append(entry.path)
                elif is_image(entry.name) and entry.is_file():
                    if is_link and others is not None:
                        linked.append(entry.path)
                    else:
                        yield entry.path, entry.stat()
            except OSError as error:
                if error.errno != errno.ELOOP:
                    failed(entry.path, reason(error))
        folders += reversed(below)
    for path in linked:
        folder, name = os.path.split(real := os.path.realpath(path))
        with suppress(OSError):
            if real not in entered and not (is_image(name) and _identity(folder) in entered):
                entered.add(real)
                yield path, os.stat(path)


def _identity(folder: str) -> object:
    """Some network file systems have no inodes."""
    status = os.stat(folder)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)

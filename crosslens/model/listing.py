"""The image files under a folder."""

import os
from collections.abc import Callable, Iterator, Sequence

from crosslens.errors import InputError, reason
from crosslens.model.files import is_hidden, is_image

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
    root: str, failed: Callable[[str, str], None], is_excluded: Exclusion | None = None
) -> Iterator[tuple[str, os.stat_result]]:
    """Each image's path and status, by name. `failed` gets the path and reason of whatever couldn't be looked into.

    Links to folders are followed last, and no folder is entered twice, so an image is listed once and by its own path.
    """
    folders, links, entered = [root], list[str](), set[tuple[int, int]]()
    while folders or links:
        folder = folders.pop() if folders else links.pop()
        try:
            status = os.stat(folder)
            if (key := (status.st_dev, status.st_ino)) in entered and status.st_ino:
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
                if entry.is_dir():
                    (links if entry.is_symlink() else below).append(entry.path)
                elif is_image(entry.name):
                    yield entry.path, entry.stat()
                elif entry.is_symlink():
                    entry.stat()  # a dangling link may stand for a drive that isn't mounted
            except OSError as error:
                failed(entry.path, reason(error))
        folders += reversed(below)

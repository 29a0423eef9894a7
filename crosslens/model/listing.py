"""The image files under a folder."""

import os
from collections.abc import Callable, Iterator

from crosslens.errors import reason
from crosslens.model.files import is_hidden, is_image


def image_files(root: str, failed: Callable[[str, str], None]) -> Iterator[tuple[str, os.stat_result]]:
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
                if entry.is_dir():
                    (links if entry.is_symlink() else below).append(entry.path)
                elif is_image(entry.name):
                    yield entry.path, entry.stat()
                elif entry.is_symlink():
                    entry.stat()  # a dangling link may stand for a drive that isn't mounted
            except OSError as error:
                failed(entry.path, reason(error))
        folders += reversed(below)

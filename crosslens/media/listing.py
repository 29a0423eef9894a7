"""The image files under a folder."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from crosslens.base.paths import is_within
from crosslens.errors import reason
from crosslens.media.exclusions import Exclusions
from crosslens.media.files import is_hidden, is_image

Found = tuple[str, os.stat_result]  # a file's path and status


def image_files(
    root: str,
    failed: Callable[[str, str], None],
    exclusions: Exclusions | None = None,
    listed_too: Sequence[str] | None = None,
) -> Iterator[Found]:
    """Each image's path and status, by name. `failed` gets the path and reason of whatever couldn't be looked into.

    Links to folders are followed last, and no folder is entered twice, so an image is listed once and by its own path.
    listed_too: the folders that are listed as well. If given, a link to an image that is listed anyway is left out.
    """
    return _Walk(root, failed, exclusions or Exclusions(()), listed_too).files()


class _Walk:
    """One listing of a folder. It keeps its own stack, since folders may lie deeper than Python can recurse."""

    def __init__(
        self, root: str, failed: Callable[[str, str], None], exclusions: Exclusions, listed_too: Sequence[str] | None
    ) -> None:
        self._root, self._failed, self._exclusions, self._listed_too = root, failed, exclusions, listed_too
        self._folders = [(root, os.path.realpath(root))]  # each as it was reached, and where it really is
        self._linked_folders: list[str] = []
        self._linked_files: list[str] = []
        self._entered: set[object] = set()
        self._excluded_targets: list[str] = []  # where excluded links lead

    def files(self) -> Iterator[Found]:
        while self._folders or self._linked_folders:
            if self._folders:
                yield from self._enter(*self._folders.pop())
                continue
            link = self._linked_folders.pop()
            if not self._leads_to_an_excluded_target(link):
                self._folders.append((link, os.path.realpath(link)))
        for link in self._linked_files:
            with suppress(OSError):
                if self._is_only_way_to_its_file(link):
                    yield link, os.stat(link)

    def _enter(self, folder: str, real_folder: str) -> Iterator[Found]:
        try:
            identity = _identity(folder)
            if identity in self._entered:
                return
            self._entered.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted((each for each in listing if not is_hidden(each.name)), key=lambda each: each.name)
        except OSError as error:
            self._failed(folder, reason(error))
            return
        subfolders = []
        for entry in entries:
            try:
                real = entry.path if real_folder == folder else os.path.join(real_folder, entry.name)
                if self._is_excluded(entry, real) or (entry.is_symlink() and self._put_aside(entry)):
                    continue
                if entry.is_dir():
                    subfolders.append((entry.path, real))
                elif is_image(entry.name) and entry.is_file():
                    yield entry.path, entry.stat()
            except OSError as error:
                if error.errno != errno.ELOOP:
                    self._failed(entry.path, reason(error))
        self._folders += reversed(subfolders)

    def _is_excluded(self, entry: os.DirEntry[str], real: str) -> bool:
        if not self._exclusions:
            return False
        if any(self._exclusions.matches(path, entry.is_dir()) for path in {entry.path, real}):
            if entry.is_symlink():
                self._excluded_targets.append(os.path.realpath(entry.path))
            return True
        return entry.is_symlink() and self._exclusions.covers(entry.path)

    def _put_aside(self, link: os.DirEntry[str]) -> bool:
        """Keep a link for later, or drop it. False for one that is to be listed like any file."""
        link.stat()  # a dangling link may stand for a drive that isn't mounted, which is worth a message
        target = os.path.realpath(link.path)
        if any(is_within(target, other) for other in self._listed_too or () if other != self._root):
            return True
        if link.is_dir():
            self._linked_folders.append(link.path)
            return True
        if self._listed_too is not None and is_image(link.name) and link.is_file():
            self._linked_files.append(link.path)
            return True
        return False

    def _leads_to_an_excluded_target(self, link: str) -> bool:
        return any(is_within(os.path.realpath(link), target) for target in self._excluded_targets)

    def _is_only_way_to_its_file(self, link: str) -> bool:
        target = os.path.realpath(link)
        folder, name = os.path.split(target)
        is_listed = target in self._entered or (is_image(name) and _identity(folder) in self._entered)
        self._entered.add(target)
        return not is_listed and not self._leads_to_an_excluded_target(link)


def _identity(folder: str) -> object:
    """What tells a folder from all others: its inode, or its real path on a network file system that has none."""
    status = os.stat(folder)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)

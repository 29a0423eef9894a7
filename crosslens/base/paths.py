"""Paths and URLs, as users give them."""

import os
from collections.abc import Iterator

from crosslens.errors import InputError

PathLike = str | os.PathLike[str]


def expanded(path: PathLike) -> str:
    """A user's path with its `~` spelled out. One that no file system could have is refused."""
    text = os.fspath(path)
    try:
        is_possible = b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        is_possible = False
    if not is_possible:
        raise InputError(f"{text!a:.80} isn't a path: it has a character that no file name can have.")
    return os.path.expanduser(text)


def is_url(path: object) -> bool:
    """Whether it is a URL of any kind, such as `s3://bucket/photos`."""
    return isinstance(path, str) and "://" in path and path.partition("://")[0].isalnum()


def as_prefix(folder: str) -> str:
    """What the paths under a folder, or the URLs under a prefix, start with."""
    return folder.rstrip("/") + "/" if is_url(folder) else os.path.join(folder, "")


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder, or lies under it at any depth."""
    return path == folder or path.startswith(as_prefix(folder))


def real_path(path: str) -> str:
    """An absolute path without links to folders. A linked file keeps its own name, as it does in a listing."""
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def parents(path: str) -> Iterator[str]:
    """The folders above an absolute path, or the prefixes above a URL, the nearest first."""
    parent = os.path.dirname(path)
    while parent and parent != path:
        yield parent
        path, parent = parent, os.path.dirname(parent)

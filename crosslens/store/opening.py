"""From an index's name to its store."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

import platformdirs

from crosslens.errors import InputError
from crosslens.store.embedded.store import EmbeddedStore
from crosslens.store.protocol import Store
from crosslens.store.server.options import ServerOptions, is_server

if TYPE_CHECKING:
    from crosslens.store.server.store import ServerStore


def open_store(target: str | os.PathLike[str] | None, options: ServerOptions) -> Store:
    name = os.fspath(target or os.environ.get("CROSSLENS_INDEX") or platformdirs.user_data_path("crosslens") / "index")
    if unknown := options.keys() - ServerOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not is_server(name, options):
        return EmbeddedStore(Path(name).expanduser().resolve())
    from crosslens.store.server.store import ServerStore

    return ServerStore(name, options)


def on_server(store: Store, needed_by: str = "This") -> ServerStore:
    if not store.is_server:
        raise InputError(f"{needed_by} needs an index on a server. Give one with --index https://host:9200/name.")
    return cast("ServerStore", store)

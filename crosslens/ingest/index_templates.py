"""The templates of an index on a server, for teams that put them there themselves."""

from typing import Any, Unpack

from crosslens.base.identity import ModelId
from crosslens.base.paths import PathLike
from crosslens.exporter.loading import load_model
from crosslens.store.server.options import Address, CreationOptions, ServerOptions
from crosslens.store.server.templates import templates


def index_templates(
    index: str, model: PathLike | None = None, *, opensearch: bool = False, **server: Unpack[ServerOptions]
) -> dict[str, dict[str, Any]]:
    """The requests that install the templates of an index, as bodies by path. No server is contacted."""
    name, options = Address.parse(index, {}).index, CreationOptions.parse(server)
    return templates(name, ModelId(load_model(model).encoder.id), options, opensearch)

"""What stands behind an index's name on a server, and making it.

An index of our own is an alias, `photos`, of one generation, `photos-000001`. Writes go through a second alias that
names the generation and its encoder, so the server itself refuses a write made for a model that has been replaced.
A shared index is any index, alias or data stream of somebody else's to which `enrich` has added our fields.
"""

from dataclasses import asdict, dataclass
from functools import cached_property

from crosslens.base.identity import ModelId
from crosslens.errors import StoreError
from crosslens.store.protocol import read_model
from crosslens.store.server import templates
from crosslens.store.server.connection import Connection, Json, RefusedError
from crosslens.store.server.options import Settings

_MANAGED = {"managed_by": "crosslens"}


@dataclass(frozen=True)
class Layout:
    model: ModelId
    settings: Settings
    image_field: str | None  # of a shared index
    mappings: dict[str, Json]  # by concrete index

    @property
    def generation(self) -> str:
        return max(self.mappings)

    @property
    def write_alias(self) -> str:
        return write_alias(self.generation, self.model)

    @property
    def vector(self) -> str:
        """The field that is searched. A shared index can't be rebuilt, so each head gets another there."""
        return f"vector_{self.model.head.id}" if self.image_field and self.model.head else "vector"

    @property
    def exact(self) -> str:
        """The field with the searched vector in fp16."""
        return f"head_{self.model.head.id}" if self.model.head else "features"

    @cached_property
    def vectors(self) -> list[str]:
        """Every field that holds a vector of some head, past or present."""
        mapped = {
            name for each in self.mappings.values() for name in field_mapping(each, "crosslens").get("properties", ())
        }
        heads = {name.removeprefix("vector_") for name in mapped if name.startswith("vector_")}
        heads |= {self.model.head.id} if self.model.head else set()
        return [f"{kind}_{head}" for head in heads for kind in ("vector", "head")]

    @property
    def is_quantized(self) -> bool:
        fields = (field_mapping(each, f"crosslens.{self.vector}") for each in self.mappings.values())
        vector = next(filter(None, fields), {})
        exact = vector.get("index_options", {}).get("type", "hnsw") in ("hnsw", "flat")
        return not exact or "encoder" in vector.get("method", {}).get("parameters", {})


def write_alias(generation: str, model: ModelId) -> str:
    return f"{generation}-write-{model.encoder.sha256[:8]}"


def field_mapping(mapping: Json, name: str) -> Json:
    for part in name.split("."):
        mapping = mapping.get("properties", {}).get(part, {})
    return mapping


def read_mappings(connection: Connection, patience: float) -> dict[str, Json]:
    found = connection.find(connection.address.index, "_mapping", patience=patience) or {}
    return {index: entry["mappings"] for index, entry in found.items()}


def parse_layout(mappings: dict[str, Json], name: str) -> Layout | None:
    """None where no index behind the name records a model."""
    metas = [meta for _, mapping in sorted(mappings.items()) if (meta := mapping.get("_meta", {}).get("crosslens"))]
    if len({read_model(meta.copy, name).encoder for meta in metas}) > 1:
        raise StoreError(f"The indices behind {name} were built with different models. Name just one of them.")
    if not metas:
        return None
    return Layout(ModelId.parse(metas[-1]), Settings(**metas[-1]["settings"]), metas[-1]["image_field"], mappings)


def check_settings(layout: Layout, wanted: Settings, name: str) -> None:
    for option, value in asdict(wanted).items():
        recorded = getattr(layout.settings, option)
        if value not in (None, {"quantization": "none", "shards": 1}.get(option) if recorded is None else recorded):
            raise StoreError(
                f"The index {name} was made with another --{option.replace('_', '-')}. "
                "Leave the option out, or use 'crosslens copy' to make a new index with it."
            )


def create(connection: Connection, model: ModelId, settings: Settings) -> None:
    """The first generation, with its model and aliases in one request. Of two hosts that race, one wins."""
    name = connection.address.index
    install_templates(connection, model, settings)
    generation = f"{name}-000001"
    request = {
        "settings": templates.index_settings(settings, connection.is_opensearch),
        "mappings": {"_meta": {"crosslens": templates.meta(model, settings, None)}},
        "aliases": {name: {}, write_alias(generation, model): {}},
    }
    create_index(connection, generation, request)


def install_templates(connection: Connection, model: ModelId, settings: Settings) -> None:
    for path, body in templates.templates(connection.address.index, model, settings, connection.is_opensearch).items():
        _install(connection, path, body)


def create_index(connection: Connection, index: str, request: Json) -> None:
    try:
        connection.request("PUT", index, body=request)
    except RefusedError as error:
        if error.kind != "resource_already_exists_exception":
            raise


def _install(connection: Connection, path: str, body: Json) -> None:
    """Leaves alone a template that a team put there itself, and does without where the role may not manage them."""
    kind, name = path.split("/")
    try:
        found = (connection.find(kind, name) or {}).get(f"{kind[1:]}s")
        if not found or _MANAGED.items() <= found[0][kind[1:]].get("_meta", {}).items():
            connection.request("PUT", kind, name, body=body | {"_meta": body["_meta"] | _MANAGED})
    except RefusedError as error:
        if error.status not in (400, 403):  # 400: it overlaps another template, which then applies instead
            raise


def complete(connection: Connection, layout: Layout, recorded: ModelId | None = None) -> None:
    """Add to each index whatever it lacks of our fields and `_meta`, after checking that all of them can take it.

    recorded: the model for `_meta`, while that of the fields is still being prepared.
    """
    ours = templates.mappings(layout.model, layout.settings, connection.is_opensearch, layout.vector)
    meta = templates.meta(recorded or layout.model, layout.settings, layout.image_field)
    changes = {index: _missing(index, mapping, ours, meta) for index, mapping in layout.mappings.items()}
    for index, change in changes.items():
        if change:
            connection.request("PUT", index, "_mapping", body=change)


def _missing(index: str, mapping: Json, ours: Json, meta: Json) -> Json:
    """A put replaces `_meta` and `dynamic_templates` whole, so it has to repeat what others keep there."""
    there, wanted = field_mapping(mapping, "crosslens"), field_mapping(ours, "crosslens")["properties"]
    fields = there.get("properties", {})
    clashes = ["crosslens"] if there.get("type", "object") != "object" else []
    for name in fields.keys() & wanted.keys():
        essentials = [key for key in ("type", "dims", "dimension", "similarity") if key in wanted[name]]
        if any(fields[name].get(key, "object") != wanted[name][key] for key in essentials):
            clashes.append(f"crosslens.{name}")
    if clashes:
        raise StoreError(f"The index {index} has another mapping for {min(clashes)}. Reindex it without that field.")
    change: Json = {}
    if absent := {name: field for name, field in wanted.items() if name not in fields}:
        others = [each for each in mapping.get("dynamic_templates", []) if not min(each).startswith("crosslens_")]
        change["properties"] = {"crosslens": {"dynamic": "false", "properties": absent}}
        change["dynamic_templates"] = ours["dynamic_templates"] + others
    recorded = mapping.get("_meta", {}).get("crosslens", {})
    if not recorded or recorded.get("tagger") != meta["tagger"]:
        change["_meta"] = mapping.get("_meta", {}) | {"crosslens": meta}
    return change

"""The templates, mappings and settings of an index, for either server."""

from dataclasses import asdict
from typing import Any

from crosslens import es_templates
from crosslens.base.identity import ModelId
from crosslens.errors import InputError
from crosslens.store.protocol import FORMAT
from crosslens.store.server.options import Settings

Json = dict[str, Any]

COMPONENT = "crosslens-1"


def templates(name: str, model: ModelId, settings: Settings, opensearch: bool) -> dict[str, Json]:
    """Request bodies by path, in the order in which they are put."""
    index = es_templates.read("index", name=name, component=COMPONENT)
    index["template"]["settings"] = index_settings(settings, opensearch)
    index["template"]["mappings"] = {
        "properties": {"crosslens": {"properties": {"vector": _vector(model, settings, opensearch)}}}
    }
    return {
        f"_component_template/{COMPONENT}": es_templates.read("component"),
        f"_index_template/crosslens-{name}": index,
    }


def mappings(model: ModelId, settings: Settings, opensearch: bool, vector: str) -> Json:
    """What the two templates come to."""
    whole: Json = es_templates.read("component")["template"]["mappings"]
    whole["properties"]["crosslens"]["properties"][vector] = _vector(model, settings, opensearch)
    return whole


def index_settings(settings: Settings, opensearch: bool) -> Json:
    chosen = {"number_of_shards": settings.shards, "number_of_replicas": settings.replicas, "knn": opensearch or None}
    return {f"index.{name}": value for name, value in chosen.items() if value is not None}


def meta(model: ModelId, settings: Settings, image_field: str | None) -> Json:
    """What goes under `_meta.crosslens`."""
    return {"format": FORMAT, **asdict(model), "settings": asdict(settings), "image_field": image_field}


def _vector(model: ModelId, settings: Settings, opensearch: bool) -> Json:
    vector: Json = es_templates.read("vector")["opensearch" if opensearch else "elasticsearch"]
    vector["dimension" if opensearch else "dims"] = model.dimensions
    if settings.quantization in (None, "none"):
        return vector
    if not opensearch:
        vector["index_options"]["type"] = f"{settings.quantization}_hnsw"
    elif settings.quantization == "int8":
        vector["method"]["parameters"]["encoder"] = {"name": "sq"}
    else:
        raise InputError(f"OpenSearch has no {settings.quantization} quantization here. Choose none or int8.")
    return vector

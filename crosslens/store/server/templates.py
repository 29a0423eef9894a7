"""The templates, mappings and settings of an index, for either server."""

from typing import Any

from crosslens import es_templates
from crosslens.base.identity import ModelId
from crosslens.errors import InputError
from crosslens.store.server.options import CreationOptions

Json = dict[str, Any]

COMPONENT = "crosslens-1"
FIELD_LIMIT = "index.mapping.total_fields.limit"
MOST_MAPPED = 5000  # the server's 1,000 are too few for a table of exiftool's, since a field may take two


def templates(name: str, model: ModelId, options: CreationOptions, opensearch: bool) -> dict[str, Json]:
    """Request bodies by path, in the order in which they are put."""
    index = es_templates.read("index", name=name, component=COMPONENT)
    index["template"]["settings"] = index_settings(options, opensearch)
    index["template"]["mappings"] = {
        "properties": {"crosslens": {"properties": {"vector": _vector(model, options, opensearch)}}}
    }
    return {
        f"_component_template/{COMPONENT}": es_templates.read("component"),
        f"_index_template/crosslens-{name}": index,
    }


def mappings(model: ModelId, options: CreationOptions, opensearch: bool, vector: str) -> Json:
    """The mappings that the two templates come to, with the vector under this name."""
    whole: Json = es_templates.read("component")["template"]["mappings"]
    whole["properties"]["crosslens"]["properties"][vector] = _vector(model, options, opensearch)
    return whole


def index_settings(options: CreationOptions, opensearch: bool) -> Json:
    """The settings of a new generation."""
    chosen = {"number_of_shards": options.shards, "number_of_replicas": options.replicas, "knn": opensearch or None}
    return {FIELD_LIMIT: MOST_MAPPED} | {f"index.{name}": value for name, value in chosen.items() if value is not None}


def _vector(model: ModelId, options: CreationOptions, opensearch: bool) -> Json:
    vector: Json = es_templates.read("vector")["opensearch" if opensearch else "elasticsearch"]
    vector["dimension" if opensearch else "dims"] = model.dimensions
    if options.quantization in (None, "none"):
        return vector
    if not opensearch:
        vector["index_options"]["type"] = f"{options.quantization}_hnsw"
    elif options.quantization == "int8":
        vector["method"]["parameters"]["encoder"] = {"name": "sq"}
    else:
        raise InputError(f"OpenSearch has no {options.quantization} quantization here. Choose none or int8.")
    return vector

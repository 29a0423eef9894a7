"""Conditions and kNN searches in Query DSL."""

from crosslens.base.arrays import Array
from crosslens.store import paths
from crosslens.store.conditions import Among, AnyOf, Between, Condition, Not, Phrase, Prefix, QueryDsl, Where
from crosslens.store.server.connection import Json
from crosslens.store.server.documents import field_key, vector_json
from crosslens.store.server.layout import Layout, field_mapping

HAS_IMAGE = {"exists": {"field": "crosslens.encoder"}}


def matching(where: Where, layout: Layout) -> Json:
    return {"bool": {"filter": [HAS_IMAGE, *(_query(each, layout) for each in where)]}}


def knn_clause(vector: Array, k: int, candidates: int, where: Where, layout: Layout, opensearch: bool) -> Json:
    """The value of a request's `knn`; on OpenSearch, of a `knn` query."""
    field = f"crosslens.{layout.vector}"
    only = {"filter": matching(where, layout)} if where else {}
    if opensearch:
        search = {"vector": vector_json(vector), "k": k, "method_parameters": {"ef_search": candidates}}
        return {field: search | only | {"ignore_unmapped": True}}
    search = {"field": field, "query_vector": vector_json(vector), "k": k, "num_candidates": candidates}
    return search | only


def _query(condition: Condition, layout: Layout) -> Json:
    match condition:
        case AnyOf(conditions):
            return {"bool": {"should": [{"match_none": {}}, *(_query(each, layout) for each in conditions)]}}
        case Not(inner):
            return {"bool": {"must_not": _query(inner, layout)}}
        case Phrase(words):
            return {"match_phrase": {"crosslens.keywords": words}}
        case QueryDsl(query):
            return dict(query)
        case Among("id", ids):
            return {"ids": {"values": list(ids)}}
        case Among(field, values):
            return {"terms": {_field(field, "fields", layout): list(map(paths.stored, values))}}
        case Prefix(field, _) if layout.image_field and field.startswith("fields."):
            return {"match_none": {}}  # a shared index's fields have types of their own, and most have no prefixes
        case Prefix(field, text):
            return {"prefix": {_field(field, "fields", layout): paths.stored(text)}}
        case Between(field, low, high):
            ends = {name: end for name, end in (("gte", low), ("lte", high)) if end is not None}
            name = _field(field, "numbers", layout)
            return {"range": {name: ends}} if ends else {"exists": {"field": name}}


def _field(field: str, kind: str, layout: Layout) -> str:
    if (name := field.removeprefix("fields.")) == field:
        return f"crosslens.{field}"
    if not layout.image_field:
        return f"crosslens.{kind}.{field_key(name)}"
    # A shared index's own field, in its own letter case, and whole rather than word by word.
    mapping, parts = layout.mappings[layout.generation], list[str]()
    for part in name.split("."):
        keys = (field_mapping(mapping, ".".join(parts)) if parts else mapping).get("properties", {})
        parts.append(next((key for key in keys if key.lower() == part), part))
    own = field_mapping(mapping, ".".join(parts))
    whole = [key for key, sub in own.get("fields", {}).items() if sub["type"] == "keyword" and own["type"] == "text"]
    return ".".join(parts + whole[:1])

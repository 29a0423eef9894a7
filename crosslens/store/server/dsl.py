"""Conditions and kNN searches in Query DSL."""

from crosslens.base.arrays import Array
from crosslens.store import paths
from crosslens.store.conditions import (
    Among,
    AnyOf,
    Between,
    Condition,
    FieldCondition,
    Not,
    Phrase,
    Prefix,
    QueryDsl,
    Where,
)
from crosslens.store.server.connection import Json
from crosslens.store.server.documents import vector_json
from crosslens.store.server.layout import Layout

HAS_IMAGE = {"exists": {"field": "crosslens.encoder"}}


def matching(where: Where, layout: Layout) -> Json:
    """A query for the documents that hold an image of ours and meet the conditions."""
    return {"bool": {"filter": [HAS_IMAGE, *(query(each, layout) for each in where)]}}


def knn_clause(vector: Array, k: int, candidates: int, where: Where, layout: Layout) -> Json:
    """The value of a request's `knn`; on OpenSearch, of a `knn` query."""
    field = f"crosslens.{layout.vector_field}"
    only = {"filter": matching(where, layout)} if where else {}
    if layout.connection.is_opensearch:
        search = {"vector": vector_json(vector), "k": k, "method_parameters": {"ef_search": candidates}}
        return {field: search | only | {"ignore_unmapped": True}}
    search = {"field": field, "query_vector": vector_json(vector), "k": k, "num_candidates": candidates}
    return search | only


def query(condition: Condition, layout: Layout, id_field: str = "_id") -> Json:
    """One condition as a query."""
    match condition:
        case AnyOf(conditions):
            return {"bool": {"should": [{"match_none": {}}, *(query(each, layout, id_field) for each in conditions)]}}
        case Not(inner):
            return {"bool": {"must_not": query(inner, layout, id_field)}}
        case Phrase(words):
            return {"match_phrase": {"crosslens.keywords": words}}
        case QueryDsl(own):
            return dict(own)
    if condition.field.startswith("fields."):
        return layout.user_field_query(condition)
    return field_query(id_field if condition.field == "id" else f"crosslens.{condition.field}", condition)


def field_query(name: str, condition: FieldCondition) -> Json:
    """A condition as a query on the field that is mapped under this name."""
    match condition:
        case Among(_, values):
            return {"terms": {name: list(map(paths.stored, values))}}
        case Prefix(_, text):
            return {"prefix": {name: paths.stored(text)}}
        case Between(_, low, high) if (low, high) != (None, None):
            return {"range": {name: {end: value for end, value in (("gte", low), ("lte", high)) if value is not None}}}
    return {"exists": {"field": name}}

"""An index, alias or data stream that other systems write, and to which `enrich` has added our fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from crosslens.base.identity import ModelId
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.base.terms import Word
from crosslens.errors import InputError, StoreError
from crosslens.store.conditions import Among, Between, FieldCondition, NotADate, NotANumber, SameNumber
from crosslens.store.protocol import CONVERTED, Convert
from crosslens.store.record import Record, Revision
from crosslens.store.server import batch, documents, dsl, mappings, writing
from crosslens.store.server.connection import BRIEF, Json
from crosslens.store.server.layout import Layout, field_mapping

WAS_TRIED = {"exists": {"field": "crosslens.version"}}
_MOST_WORDED = 12  # of the owner's fields, since a server limits the clauses of a query


@dataclass(frozen=True)
class EnrichedLayout(Layout):
    """The layout of an index that others write. `Layout` says what each method does."""

    image_field: str  # where a document names its image

    owns_documents = False

    def meta(self) -> Json:
        return super().meta() | {"image_field": self.image_field}

    @property
    def vector_field(self) -> str:
        """The index can't be rebuilt, so each head gets a field of its own."""
        return f"vector_{self.model.head.id}" if self.model.head else "vector"

    def user_field_query(self, condition: FieldCondition) -> Json:
        """The owner's field of that name, which has a type of its own, or else what the images' files said."""
        name = condition.field.removeprefix("fields.")
        if name not in self._their_fields:
            return dsl.our_field_query(condition)
        mapped, kind = self._their_fields[name]
        is_date = kind.startswith("date")
        is_other_range = isinstance(condition, Between) and condition.is_of_numbers == is_date
        if is_other_range or isinstance(condition, SameNumber | NotANumber | NotADate):
            return {"match_none": {}}
        if isinstance(condition, Among) and kind == "keyword":
            terms = [{"term": {mapped: {"value": value, "case_insensitive": True}}} for value in condition.values[:100]]
            return {"bool": {"should": [dsl.field_query(mapped, condition), *terms]}}
        query = dsl.field_query(mapped, condition)
        if is_date and "range" in query:
            query["range"][mapped]["format"] = "strict_date_optional_time"
        return query

    def counted_field(self, name: str) -> str:
        mapped, kind = self._their_fields.get(name) or (f"crosslens.fields.{documents.field_key(name)}", "keyword")
        if kind == "text":
            raise InputError(f"{self.name} maps {name!r:.80} only as text, which can't be counted. Choose a keyword.")
        return mapped

    def queries_for_word(self, word: Word) -> list[Json]:
        """Their texts are asked through their own analyzers as well, and their keywords in the usual letter cases."""
        spellings = [spelled for term in word.terms for spelled in (term, term.title(), term.upper())]
        theirs = [
            {"terms": {name: word.terms if kind == "text" else [*spellings, word.text.upper(), word.text]}}
            for name, kind in self._worded_fields.items()
        ]
        texts = [name for name, kind in self._worded_fields.items() if kind == "text"]
        analyzed = [{"multi_match": {"query": word.text, "fields": texts, "operator": "and"}}] if texts else []
        return [dsl.word_in_format_2(word), *theirs, *analyzed]

    def user_field_names(self) -> set[str]:
        return {*self._their_fields, *super().user_field_names()}

    def source_filter(self, keys: set[str]) -> Json:
        """The user's fields are the rest of the document."""
        if "fields_json" not in keys:
            return {"includes": [f"crosslens.{key}" for key in keys]}
        return {"excludes": [self.image_field, *(f"crosslens.{key}" for key in documents.blank(self).keys() - keys)]}

    def fetch(self, ids: Sequence[str], source: Json) -> list[Json]:
        """Behind an alias or a data stream, only a search finds a document by its id."""
        return list(batch.scan(self.connection, self.index, dsl.matching([Among("id", ids)], self), source))

    def write_target(self, id: str, revision: Revision | None) -> Json:
        assert revision, "only a document that was read is ever written"
        return {"_index": revision.index, "_id": id, **documents.if_unchanged(revision)}

    def retagged(self, record: Record) -> Json:
        """A document that lacks the tagger's tags may lack its head's vector too."""
        return documents.tag_fields(record) | documents.vector_fields(record, self)

    def check_takes_images(self) -> None:
        raise StoreError(f"Other systems write the documents of {self.name}. Use 'crosslens enrich' on it.")

    def check_encoder_can_change(self) -> None:
        raise InputError(f"{self.name} is enriched in place, and keeps its encoder. Enrich a new index.")

    def migrate_documents(self) -> None:
        """They need nothing: their fields and their identity are the owner's."""

    def switch(self, model: ModelId, convert: Convert) -> None:
        """It works in place. A new head's field is filled before any search asks for it."""
        new = replace(self, model=model)
        if model.head != self.model.head:
            mappings.add_fields(new)
            self._refresh()
            source = self.source_filter(documents.keys_of(CONVERTED))
            hits = batch.scan(self.connection, self.index, dsl.HAS_IMAGE, source)
            total = batch.count(self.connection, self.index, dsl.HAS_IMAGE)
            for group in batches(progress(hits, "Applying", "images", total), 256):
                records = convert([documents.decode(hit, CONVERTED) for hit in group])
                writing.merge(self, [(each.id, each.revision, documents.vector_fields(each, new)) for each in records])
            self._refresh()
        mappings.record_meta(new)

    def details(self) -> dict[str, Any]:
        """How many documents wait for a first attempt, how many failed, and the commonest reasons."""
        example = {"example": {"top_hits": {"size": 1, "_source": False}}}
        reasons = {"reasons": {"terms": {"field": "crosslens.error", "size": 10}, "aggs": example}}
        request = {"query": {"exists": {"field": "crosslens.error"}}, "size": 0, "track_total_hits": True}
        (reply,) = batch.search(self.connection, self.index, [request | {"aggs": reasons}], BRIEF)
        failures = [
            {"reason": each["key"], "count": each["doc_count"], "example": each["example"]["hits"]["hits"][0]["_id"]}
            for each in reply["aggregations"]["reasons"]["buckets"]
        ]
        return {"backlog": self._backlog(), "failed": reply["hits"]["total"]["value"], "failures": failures}

    def may_name_an_image(self) -> Json:
        """A query for the documents with an image. It takes in all of them if the field can't be searched."""
        if not self._is_image_field_searchable():
            return {"match_all": {}}
        return {"bool": {"should": [{"exists": {"field": self.image_field}}, {"term": {"_ignored": self.image_field}}]}}

    def image_of(self, hit: Json) -> Any:
        """The value of a document's image field, or None."""
        return _value(hit["_source"], self.image_field)

    def _is_image_field_searchable(self) -> bool:
        fields = [field_mapping(mapping, self.image_field) for mapping in self.mappings.values()]
        return all(each.get("type") in ("keyword", "text", "wildcard") and each.get("index", True) for each in fields)

    def _backlog(self) -> int:
        untried = {"bool": {"filter": self.may_name_an_image(), "must_not": WAS_TRIED}}
        if self._is_image_field_searchable():
            return batch.count(self.connection, self.index, untried)
        hits = batch.scan(self.connection, self.index, untried, {"includes": [self.image_field]}, page=32)
        return sum(self.image_of(hit) is not None for hit in hits)

    @cached_property
    def _their_fields(self) -> dict[str, tuple[str, str]]:
        """By its name in lower case, each field's own name and type. For a text, those of its keyword if it has one."""
        found = {}
        for name, field in self._their_mappings.items():
            keyword = next((key for key, sub in field.get("fields", {}).items() if sub["type"] == "keyword"), None)
            is_text = field["type"] == "text"
            found[name.lower()] = (f"{name}.{keyword}", "keyword") if is_text and keyword else (name, field["type"])
        return found

    @cached_property
    def _worded_fields(self) -> dict[str, str]:
        """By name, the type of each of the owner's fields in which a query's words are looked for. Texts come first."""
        searchable = [
            (name, kind)
            for kind in ("text", "keyword")
            for name, field in self._their_mappings.items()
            if field["type"] == kind and field.get("index", True) and name != self.image_field
        ]
        return dict(searchable[:_MOST_WORDED])

    @cached_property
    def _their_mappings(self) -> dict[str, Json]:
        leaves = (leaf for _, mapping in sorted(self.mappings.items()) for leaf in _leaves(mapping))
        return {name: field for name, field in leaves if not name.startswith("crosslens.")}

    def _refresh(self) -> None:
        self.connection.request("POST", self.index, "_refresh")


def _leaves(mapping: Json) -> Iterator[tuple[str, Json]]:
    """The dotted name and the mapping of each field that isn't an object."""
    for name, field in mapping.get("properties", {}).items():
        if "properties" in field:
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in _leaves(field))
        else:
            yield name, {"type": "object"} | field


def _value(source: Any, field: str) -> Any:
    """A field of a document. `a.b` may be nested objects or one key, and a value may stand in a list of one."""
    if isinstance(source, list) and len(source) <= 1:
        return _value(source[0], field) if source else None
    if not field or isinstance(source, list):
        return source or None
    for key, value in source.items() if isinstance(source, dict) else ():
        found = _value(value, field[len(key) + 1 :]) if f"{field}.".startswith(f"{key}.") else None
        if found is not None:
            return found
    return None

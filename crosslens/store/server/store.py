"""`Store` on a search server."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from crosslens.base.arrays import best_by_cosine
from crosslens.base.identity import ModelId
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import InputError, ModelChangedError, StoreError
from crosslens.store import paths
from crosslens.store.conditions import Among, Where
from crosslens.store.protocol import CONVERTED, MOST_COUNTED, Convert, Counts, Parts, Query, Ranking, check_model
from crosslens.store.record import Record
from crosslens.store.server import batch, documents, dsl, generations, layout
from crosslens.store.server.connection import BRIEF, PATIENT, Connection, Json, RefusedError
from crosslens.store.server.documents import Stamp
from crosslens.store.server.layout import Layout
from crosslens.store.server.options import Address, ServerOptions, Settings
from crosslens.store.server.parts import get_part, put_parts

# A text lies far from all images, so its search has to look much wider than one by image would.
CANDIDATES = 1000
MOST_CANDIDATES = 10_000


class ServerStore:
    """Every write is an update of the `crosslens` object alone, so whatever else a document holds stays."""

    is_server = True

    def __init__(self, target: str, options: ServerOptions) -> None:
        self.connection = Connection(Address.parse(target, options), options.get("client"))
        self.name, self.index = str(self.connection.address), self.connection.address.index
        self.settings = Settings.parse(options)
        self._candidates = options.get("num_candidates") or CANDIDATES
        if not 0 < self._candidates <= MOST_CANDIDATES:
            raise InputError(f"Choose a number of candidates from 1 to {MOST_CANDIDATES}.")
        self._layout: Layout | None = None
        self._writing = False

    @property
    def source(self) -> str:
        return platform.node()

    def model(self) -> ModelId | None:
        mappings = layout.read_mappings(self.connection, PATIENT if self._writing else BRIEF)
        self._layout = layout.parse_layout(mappings, self.name)
        if mappings and not self._layout:
            raise StoreError(
                f"The index {self.name} exists with another mapping, and crosslens didn't make it. "
                "Choose another name, or add vectors to its documents with 'crosslens enrich'."
            )
        return self._layout.model if self._layout else None

    @property
    def layout(self) -> Layout:
        """As `model` last read it. Reads and writes find out for themselves if it has been replaced."""
        if not self._exists():
            raise ModelChangedError(f"There is no index {self.name}. Make it with 'crosslens index'.")
        assert self._layout
        return self._layout

    def create(self, model: ModelId, parts: Parts | None = None) -> None:
        if not self.model():
            put_parts(self.connection, parts)
            layout.create(self.connection, model, self.settings)
            if not self.model():
                raise StoreError(f"{self.index}-000001 exists without its alias. Choose another name than {self.name}.")
        if self.layout.image_field:
            raise StoreError(f"Other systems write the documents of {self.name}. Use 'crosslens enrich' on it.")
        self.prepare(self.layout)

    def prepare(self, wanted: Layout) -> None:
        """Complete the mappings for writing under this layout."""
        layout.check_settings(wanted, self.settings, self.name)
        layout.complete(self.connection, wanted)
        self._writing = True
        self.model()

    def shareable_address(self) -> Address:
        """For another process to connect by."""
        if not (address := self.connection.address).url and not address.cloud_id:
            raise InputError(
                "Workers can't share this process's client. Give the index as a URL, with its credentials."
            )
        return address

    def part(self, id: str) -> bytes:
        return get_part(self.connection, id)

    def lookup(self, ids: Sequence[str], columns: Sequence[str]) -> dict[str, Record]:
        if not ids or not self._exists():
            return {}
        hits = self._documents(ids, documents.source_filter(columns, self.layout))
        return {hit["_id"]: documents.decode(hit, columns) for hit in hits}

    def scan(self, where: Where, columns: Sequence[str]) -> Iterator[Record]:
        if self._exists():
            source = documents.source_filter(columns, self.layout)
            for hit in batch.scan(self.connection, self.index, dsl.matching(where, self.layout), source):
                yield documents.decode(hit, columns)

    def count(self, where: Where = ()) -> int:
        return self.count_documents(dsl.matching(where, self.layout)) if self._exists() else 0

    def count_documents(self, query: Json) -> int:
        request = {"query": query, "size": 0, "track_total_hits": True}
        return int(batch.search(self.connection, self.index, [request], BRIEF)[0]["hits"]["total"]["value"])

    def tally(self, where: Where) -> Counts:
        if not self._exists():
            return Counts(0, {}, {}, {}, {})
        terms = {
            name: {"terms": {"field": f"crosslens.{name}", "size": MOST_COUNTED}}
            for name in ("tags", "topics", "folder")
        }
        years = {"field": "crosslens.taken", "calendar_interval": "year", "format": "yyyy", "min_doc_count": 1}
        aggs = terms | {"years": {"date_histogram": years | {"order": {"_count": "desc"}}}}
        request = {"query": dsl.matching(where, self.layout), "size": 0, "track_total_hits": True, "aggs": aggs}
        (reply,) = batch.search(self.connection, self.index, [request], BRIEF)
        buckets = (reply["aggregations"][name]["buckets"] for name in aggs)
        counted = ({paths.restored(b.get("key_as_string", b["key"])): b["doc_count"] for b in each} for each in buckets)
        return Counts(reply["hits"]["total"]["value"], *counted)

    def newest(self, where: Where, k: int, columns: Sequence[str]) -> list[Record]:
        if not self._exists():
            return []
        order = (("taken", "date"), ("sha256", "keyword"))
        request = {
            "query": dsl.matching(where, self.layout),
            "size": k,
            "sort": [{f"crosslens.{name}": {"order": "desc", "unmapped_type": kind}} for name, kind in order],
            "_source": documents.source_filter(columns, self.layout),
            "seq_no_primary_term": True,
        }
        (reply,) = batch.search(self.connection, self.index, [request], BRIEF)
        return [documents.decode(hit, columns) for hit in reply["hits"]["hits"]]

    def nearest(self, query: Query, wheres: Sequence[Where], columns: Sequence[str]) -> list[Ranking]:
        """The server picks, and the scores come from the stored features, so they are those of any other store."""
        if not self._exists():
            return [[] for _ in wheres]
        query.check((current := self.layout).model, self.name)
        wide = replace(query, k=min(5 * query.k + 50, MOST_CANDIDATES)) if current.is_quantized else query
        common = {
            "size": wide.k,
            "_source": documents.source_filter([*columns, "tagger", current.exact], current),
            "seq_no_primary_term": True,
            "track_total_hits": False,
        }
        searches = [{"knn": self.knn(wide, where)} for where in wheres]
        requests = [common | ({"query": each} if self.connection.is_opensearch else each) for each in searches]
        try:
            found = [reply["hits"]["hits"] for reply in batch.search(self.connection, self.index, requests, BRIEF)]
        except RefusedError:  # perhaps a vector of the wrong length
            self._check_again(query)
            raise
        made_by = {
            (ours["encoder"], ours.get("tagger"))
            for hits in found
            for hit in hits
            for ours in [hit["_source"]["crosslens"]]
        }
        if made_by - {(query.encoder.sha256, current.model.tagger)}:
            self._check_again(query)
        rankings = []
        for hits in found:
            vectors = np.array([documents.searched(hit, current) for hit in hits])
            best = best_by_cosine(vectors, query.vector, query.k) if hits else []
            rankings.append([(documents.decode(hits[place], columns), score) for place, score in best])
        return rankings

    def _check_again(self, query: Query) -> None:
        self.model()
        query.check(self.layout.model, self.name)

    def knn(self, query: Query, where: Where) -> Json:
        query.check(self.layout.model, self.name)
        candidates = max(self._candidates, min(2 * query.k, MOST_CANDIDATES))
        return dsl.knn_clause(query.vector, query.k, candidates, where, self.layout, self.connection.is_opensearch)

    def upsert(self, records: Sequence[Record], model: ModelId) -> dict[str, str]:
        """In a shared index a record carries its document's stamp, and is refused if that has been edited since."""
        check_model(self.layout.model, model, self.name)
        latest = {(each.id, each.stamp if self.layout.image_field else None): each for each in records}
        return self.write([(id, stamp, documents.encode(each, self.layout)) for (id, stamp), each in latest.items()])

    def update_tags(self, records: Sequence[Record], model: ModelId) -> None:
        check_model(self.layout.model, model, self.name)
        self.write([(record.id, record.stamp, documents.derived_fields(record, self.layout)) for record in records])

    def write(self, changes: Sequence[tuple[str, Stamp | None, Json | None]]) -> dict[str, str]:
        """Merge into each document's `crosslens` object. Without a stamp, the document is made if need be."""
        return self._bulk(
            [
                [{"update": self._target(id, stamp)}, {"doc": {"crosslens": ours}, "doc_as_upsert": stamp is None}]
                for id, stamp, ours in changes
            ]
        )

    def delete(self, ids: Sequence[str]) -> int:
        """A document that holds others' fields too loses only ours."""
        removed = 0
        while ids and self.model():
            source = {"excludes": [f"crosslens.{key}" for key in documents.blank(self.layout) if key != "encoder"]}
            actions = []
            for hit in self._documents(ids, source):
                target = self._target(hit["_id"], Stamp.of(hit))
                alone = hit["_source"].keys() == {"crosslens"} and not self.layout.image_field
                actions.append([{"delete": target}] if alone else [{"update": target}, {"doc": {"crosslens": None}}])
            try:
                refused = self._bulk(actions)
            except ModelChangedError:
                continue
            removed += len(actions) - len(refused)
            if lasting := set(refused.values()) - {batch.OVERTAKEN}:
                raise StoreError(f"Can't delete from {self.name}: {min(lasting)}.")
            ids = list(refused)
        return removed

    def refresh(self) -> None:
        if self._exists():
            self.connection.request("POST", self.index, "_refresh")

    def switch(self, old: ModelId, new: ModelId, parts: Parts, convert: Convert) -> None:
        """In place where there are no tags to mix with, and in a shared index, whose documents aren't ours to move.

        The caller then tags whatever lacks the new tagger's tags.
        """
        check_model(self.model(), old, self.name)
        put_parts(self.connection, parts)
        new_vectors = (new.encoder, new.head) != (old.encoder, old.head)
        if self.layout.image_field or not (old.tagger or new_vectors):
            if new_vectors:
                self._fill_vectors(replace(self.layout, model=new), convert)
            layout.complete(self.connection, replace(self.layout, model=new))
        else:
            generations.switch(self.connection, self.layout, new, convert)
        self.model()

    def _fill_vectors(self, new: Layout, convert: Convert) -> None:
        """Give a shared index's documents the field of another head, before any search asks for it."""
        layout.complete(self.connection, new, recorded=self.layout.model)
        self.model()
        self.refresh()
        for records in batches(progress(self.scan((), CONVERTED), "Applying", "images", self.count()), 256):
            self.write([(each.id, each.stamp, documents.vector_fields(each, new)) for each in convert(records)])
        self.refresh()

    def close(self) -> None:
        self.connection.close()

    def _exists(self) -> bool:
        return bool(self._layout or self.model())

    def _documents(self, ids: Sequence[str], source: Json) -> list[Json]:
        if self.layout.image_field:  # behind an alias or a data stream, only a search finds a document by its id
            return list(batch.scan(self.connection, self.index, dsl.matching([Among("id", ids)], self.layout), source))
        wanted = [{"_id": id, "_source": source} for id in dict.fromkeys(ids) if id]
        return list(filter(documents.is_image, batch.get(self.connection, self.index, wanted)))

    def _target(self, id: str, stamp: Stamp | None) -> Json:
        if stamp and self.layout.image_field:
            return {"_index": stamp.index, "_id": id, **stamp.unchanged()}
        guard = stamp.unchanged() if stamp else {"retry_on_conflict": 10}
        return {"_index": self.layout.write_alias, "_id": id, "require_alias": True, **guard}

    def _bulk(self, actions: list[batch.Action]) -> dict[str, str]:
        generation = self.layout.generation
        while True:
            try:
                return batch.bulk(self.connection, actions)
            except RefusedError as error:
                if error.kind != "cluster_block_exception" or not generations.wait_for_switch(
                    self.connection, generation
                ):
                    raise

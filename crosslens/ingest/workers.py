"""`index` and `enrich` on a cluster: what the driver hands out, and what a worker does with it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from crosslens.binding import Binding
from crosslens.ingest.cluster import Cluster
from crosslens.ingest.enrich import Enricher, Outcome, Pass
from crosslens.ingest.items import Item, Report
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.references import References
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder
from crosslens.model.runtimes.devices import Device
from crosslens.model.tower import Precision
from crosslens.store.server.connection import Json
from crosslens.store.server.options import Address
from crosslens.store.server.store import ServerStore


@dataclass(frozen=True)
class _Target:
    """All that a worker is told. The index names its encoder, and carries the rest of its model."""

    address: Address
    precision: Precision
    device: Device

    def open(self) -> tuple[ServerStore, Encoder, Writer]:
        options: Any = asdict(self.address)
        binding = Binding(store := ServerStore(str(self.address), options), None, self.precision, None, self.device)
        store.prepare(store.layout)
        return store, binding.model(binding.stored()).encoder, binding.writer()


class Workers:
    def __init__(self, ray: str, store: ServerStore, binding: Binding) -> None:
        self._cluster = Cluster(ray, may_use_gpus=binding.device != "cpu")
        self._target = _Target(store.shareable_address(), binding.precision, binding.device)

    def index(self, items: list[Item]) -> Iterator[Report]:
        return self._cluster.map(partial(_indexer, self._target), items)

    def enrich(self, references: References, hits: Iterable[Json], how: Pass) -> Iterator[Outcome]:
        return self._cluster.map(partial(_enricher, self._target, references, how), list(hits))


def _indexer(target: _Target) -> Callable[[list[Item]], Report]:
    store, encoder, writer = target.open()

    def index(items: list[Item]) -> Report:
        (pipeline := Pipeline(store, lambda: (encoder, writer))).write(items)
        return pipeline.report

    return index


def _enricher(target: _Target, references: References, how: Pass) -> Callable[[list[Json]], Outcome]:
    return partial(Enricher(*target.open(), references).work, how=how)

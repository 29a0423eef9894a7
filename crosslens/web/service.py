"""What the routes share: the index, its uploads and the queues."""

import hashlib
import logging
from pathlib import Path
from typing import Annotated

import platformdirs
from fastapi import Depends, Request

from crosslens.base.parallel import cores
from crosslens.errors import CrosslensError
from crosslens.index import Index
from crosslens.ingest.uploads import Uploads
from crosslens.model.model import Model
from crosslens.model.runtimes.devices import uses_gpu
from crosslens.model.runtimes.gpu_batches import BATCH
from crosslens.store.opening import on_server
from crosslens.web.lanes import Lane
from crosslens.web.settings import Settings

_PATIENCE = 5.0  # seconds


class Service:
    def __init__(self, index: Index, settings: Settings) -> None:
        self.index, self.settings = index, settings
        self.uploads = Uploads(Path(settings.uploads or _uploads(index)).expanduser().resolve(), index.store, index.add)
        if index.store.is_server:  # a caller would rather hear 503 than wait out a restart
            on_server(index.store).connection.patience = _PATIENCE
        half = max(1, cores() // 2) + BATCH * uses_gpu(index.binding.device)
        # Whatever embeds an image or many texts waits apart from searches.
        self.searches, self.pictures, self.embeddings = Lane(cores()), Lane(cores()), Lane(half)
        self.lookups, self.writes = Lane(4), Lane(half)
        self.lanes = {name: lane for name, lane in vars(self).items() if isinstance(lane, Lane)}

    def model(self) -> Model:
        """The index's, or the one that its first upload will give it."""
        return self.index.binding.current() if self.index.store.model() else self.index.binding.model(None)

    def warm_up(self) -> None:
        """Fails on a wrong index or model before the first request does. The tags may take a minute, and follow."""
        if (model := self.model()).reads_text:
            model.embed_texts(["a photo"], truncate=True)
        self.writes.pool.submit(self._finish_tags)

    def _finish_tags(self) -> None:
        try:
            self.index.binding.finish_tags()
            self.index.warm_up()
        except CrosslensError as error:  # a role that only reads, for one
            logging.getLogger("crosslens").warning("Some images are left without tags: %s", error)


def _uploads(index: Index) -> Path:
    if not index.store.is_server:
        return Path(index.store.name) / "uploads"
    name = f"{on_server(index.store).index}-{hashlib.sha256(index.store.name.encode()).hexdigest()[:8]}"
    return platformdirs.user_data_path("crosslens") / "uploads" / name


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]

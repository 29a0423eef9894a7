"""Keeps an index and its model together, so that vectors of two models never meet."""

from contextlib import suppress

from crosslens.catalog import PathLike, load_model, model_of_index
from crosslens.errors import ModelChangedError, ModelError, StoreError
from crosslens.identity import ModelId
from crosslens.ingest.writer import Writer
from crosslens.model.model import Model
from crosslens.model.tagger import Tagger, graph_id
from crosslens.model.tower import Precision
from crosslens.store.protocol import Store


class Binding:
    """The model is the one that the user chose, or else the index's own, or else the default."""

    def __init__(
        self, store: Store, chosen: PathLike | Model | None, precision: Precision, vocabulary: PathLike | None
    ) -> None:
        self._store, self._chosen, self._precision, self._vocabulary = store, chosen, precision, vocabulary
        self._model = chosen if isinstance(chosen, Model) else None
        self._writer: Writer | None = None
        self._verified = False

    @property
    def is_chosen(self) -> bool:
        return bool(self._chosen or self._vocabulary)

    def stored(self) -> ModelId:
        if not (stored := self._store.model()):
            raise StoreError(f"There is no index at {self._store.name}. Make one with: crosslens index FOLDER")
        return stored

    def model(self, stored: ModelId | None) -> Model:
        if not self._model:
            if stored and not self._chosen:
                self._model = model_of_index(stored.encoder, self._precision, self._vocabulary)
            else:
                assert not isinstance(self._chosen, Model)
                self._model = load_model(self._chosen, precision=self._precision, vocabulary=self._vocabulary)
        if stored and stored.encoder != self._model.encoder.id:
            raise ModelError(
                f"The index {self._store.name} was built with another model, {stored.encoder}, not "
                f"{self._model.encoder.id}. Leave out --model, or choose another --index."
            )
        return self._model

    def for_queries(self) -> Model:
        """Checked against the index once. After that the store checks each query for itself, at no cost."""
        if not self._verified or not self._model:
            self._model, self._verified = self.model(self.stored()), True
        return self._model

    def for_writes(self, stored: ModelId | None) -> Model:
        model = self.model(stored)
        source = model.tagger_source
        if stored and stored.tagger and not source.is_default and graph_id(stored.tagger) != graph_id(source.id()):
            raise ModelError(
                f"The index {self._store.name} has another tagger. Change it with 'crosslens apply', "
                "or leave out --model and --vocabulary to keep it."
            )
        return model

    def first_model(self, model: Model) -> tuple[ModelId, bytes | None]:
        """What a new index starts with. It has no tagger yet if that would hold the first images up."""
        tagger = model.tagger if model.tagger_source.is_ready() else None
        return ModelId(model.encoder.id, tagger.id if tagger else None), tagger.pack() if tagger else None

    def writer(self) -> Writer:
        """For the index as it is now. It keeps its tagger loaded from one run to the next."""
        stored = self.stored()
        self._writer = self._writer or Writer(self._store, stored)
        self._writer.model = stored
        return self._writer

    def tagger(self) -> Tagger | None:
        return self.writer().tagger

    def finish_tags(self, wait: bool = True) -> None:
        """Tag what has no tags yet. Without `wait`, only if the vocabulary needn't be embedded first."""
        if not self._store.model():
            return
        writer = self.writer()
        if not writer.model.tagger:
            model = self.model(writer.model)
            if not (wait or model.tagger_source.is_ready()):
                return
            with suppress(ModelChangedError):  # another writer gave it a tagger meanwhile
                writer.apply(model.tagger)
        self.writer().tag_the_rest()

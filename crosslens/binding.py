"""Keeps an index and its model together, so that vectors of two models never meet."""

from contextlib import suppress
from dataclasses import replace

from crosslens.base.identity import ModelId
from crosslens.errors import ModelChangedError, ModelError, StoreError
from crosslens.exporter.loading import PathLike, load_model, model_of_index
from crosslens.ingest.writer import Writer, head_of, parts_of
from crosslens.model.model import Model
from crosslens.model.runtimes import devices
from crosslens.model.runtimes.devices import Device
from crosslens.model.tagger import Tagger, graph_id
from crosslens.model.tower import Precision
from crosslens.store.protocol import Parts, Store


class Binding:
    """The model is the one that the user chose, or else the index's own, or else the default."""

    def __init__(
        self,
        store: Store,
        chosen: PathLike | Model | None,
        precision: Precision,
        vocabulary: PathLike | None,
        device: Device | None,
    ) -> None:
        self._store, self._chosen, self.precision, self._vocabulary = store, chosen, precision, vocabulary
        self.device = devices.chosen(device)
        self._model = chosen if isinstance(chosen, Model) else None
        self._writer: Writer | None = None
        self._searching: Model | None = None

    @property
    def is_chosen(self) -> bool:
        return bool(self._chosen or self._vocabulary)

    @property
    def has_searched(self) -> bool:
        return self._searching is not None

    def stored(self) -> ModelId:
        if not (stored := self._store.model()):
            raise StoreError(f"There is no index at {self._store.name}. Make one with: crosslens index FOLDER")
        return stored

    def model(self, stored: ModelId | None) -> Model:
        if stored and not self._chosen and not (self._model and self._model.encoder_id == stored.encoder):
            self._model = model_of_index(stored.encoder, self.precision, self._vocabulary, self.device)
        if not self._model:
            assert not isinstance(self._chosen, Model)
            self._model = load_model(
                self._chosen, precision=self.precision, vocabulary=self._vocabulary, device=self.device
            )
        if stored and stored.encoder != self._model.encoder_id:
            raise ModelError(
                f"The index {self._store.name} was built with another model, {stored.encoder}, not "
                f"{self._model.encoder_id}. Leave out --model, or migrate with: crosslens apply MODEL --reembed"
            )
        return self._model

    def for_queries(self) -> Model:
        """With the index's head. Checked once: after that the store checks each query for itself, at no cost."""
        if not (searching := self._searching):
            model = self.model(stored := self.stored())
            if _has_other_head(model, stored):
                raise ModelError(f"The index {self._store.name} doesn't have this model's head. Use 'crosslens apply'.")
            searching = self._searching = replace(model, head=head_of(self._store, stored))
        return searching

    def current(self) -> Model:
        """The model whose vectors the index holds now."""
        if self.for_queries().id != replace(self.stored(), tagger=None):
            self.forget()
        return self.for_queries()

    def forget(self) -> None:
        """The index has been given another model."""
        self._searching = None

    def for_writes(self, stored: ModelId | None) -> Model:
        model = self.model(stored)
        source = model.tagger_source
        other_tagger = stored and stored.tagger and not source.is_default
        if stored and (
            (other_tagger and graph_id(stored.tagger or "") != graph_id(source.id())) or _has_other_head(model, stored)
        ):
            raise ModelError(
                f"The index {self._store.name} has another tagger. Change it with 'crosslens apply', "
                "or leave out --model and --vocabulary to keep it."
            )
        return model

    def first_model(self, model: Model) -> tuple[ModelId, Parts]:
        """What a new index starts with. It has no tagger yet if that would hold the first images up."""
        return parts_of(model.encoder.id, model.tagger if model.tagger_source.is_ready() else None, model.head)

    def writer(self) -> Writer:
        """For the index as it is now. It keeps its tagger and head loaded from one run to the next."""
        stored = self.stored()
        if not self._writer or self._writer.model != stored:
            self._writer = Writer(self._store, stored)
        return self._writer

    def tagger(self) -> Tagger | None:
        return self.writer().tagger

    def tagger_for(self, model: Model, stored: ModelId | None) -> Tagger:
        """The index's if it has one, or else the model's."""
        return (stored and self.tagger()) or model.tagger

    def finish_tags(self, wait: bool = True) -> None:
        """Tag what has no tags yet. Without `wait`, only if the vocabulary needn't be embedded first."""
        if not self._store.model():
            return
        writer = self.writer()
        if writer.model.tagger:
            writer.tag_the_rest()
            return
        model = self.model(writer.model)
        if model.tagger_source.is_ready() or (wait and model.encoder.reads_text):
            with suppress(ModelChangedError):  # another writer gave it a tagger meanwhile, and tags it all
                writer.apply(model.tagger, None)


def _has_other_head(model: Model, stored: ModelId) -> bool:
    return bool(model.head and model.head.id != stored.head)

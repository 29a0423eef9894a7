"""The model that a user asks an index to work with."""

from dataclasses import dataclass, field
from functools import cached_property

from crosslens.base.identity import EncoderId
from crosslens.base.paths import PathLike
from crosslens.errors import ModelError
from crosslens.exporter.loading import load_model, model_of_index
from crosslens.model.model import Model
from crosslens.model.runtimes.devices import Device
from crosslens.model.tower import Precision


@dataclass(frozen=True)
class ModelChoice:
    """The arguments of `Index` that concern its model. With no `model`, it is the index's own or the default."""

    model: PathLike | Model | None
    precision: Precision
    vocabulary: PathLike | None
    device: Device
    _opened: dict[EncoderId, Model] = field(default_factory=dict, init=False, repr=False)  # so each is loaded once

    @property
    def is_explicit(self) -> bool:
        """Whether the user named a model or a vocabulary."""
        return bool(self.model or self.vocabulary)

    @cached_property
    def for_new_index(self) -> Model:
        """The model that was named, or else the default."""
        model = self.model
        if not isinstance(model, Model):
            model = load_model(model, precision=self.precision, vocabulary=self.vocabulary, device=self.device)
        self._opened.setdefault(model.encoder_id, model)
        return model

    def with_encoder(self, encoder: EncoderId) -> Model:
        """The model for an index that was built with this encoder. A named model with another is refused."""
        if not self.model:
            if encoder not in self._opened:
                self._opened[encoder] = model_of_index(encoder, self.precision, self.vocabulary, self.device)
            return self._opened[encoder]
        if self.for_new_index.encoder_id != encoder:
            raise ModelError(
                f"The index was built with another model, {encoder}, not {self.for_new_index.encoder_id}. "
                "Leave out --model, or migrate with: crosslens apply MODEL --reembed"
            )
        return self.for_new_index

"""A built-in model, or a plug-in's network, as a bundle holds it: its weights."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from streamguard.arrays import Array, Values, as_array, is_array
from streamguard.config import Config
from streamguard.models.classifier import Classifier, Forward, Masks, Stored
from streamguard.models.frozen import FORMS
from streamguard.models.frozen.decoder import STATE_KEYS, FrozenDecoder
from streamguard.witness.witness import Witness


class BuiltIn(Classifier):
    """A guard runs its NumPy form. Its torch form is built only when fitting or an attack hands it tensors."""

    kind = "builtin"
    abilities = frozenset({"dropout", "gradients", "features"})

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        self._config = config
        self._weights = weights
        form = FORMS.get(config.model.architecture)
        self._frozen = form(config, weights) if form else None
        self.needs_torch = form is None

    @classmethod
    def of_network(cls, network: Any, config: Config) -> Self:
        """From a trained torch network."""
        return cls(config, {name: as_array(one).copy() for name, one in network.state_dict().items()})

    @classmethod
    def of_decoder(cls, weights: Mapping[str, Array], config: Config) -> Self:
        """The config's model, which is a witness's decoder, with these weights."""
        return cls(config, {key: weights[name] for name, key in STATE_KEYS.items()})

    @cached_property
    def in_torch(self) -> Any:
        return Classifier.named("network").restore(self.store(), self._config)

    @cached_property
    def own_witness(self) -> Witness | None:
        """The model as a witness, if it is a decoder and reads what a witness reads."""
        signal = self._config.signal
        if not isinstance(self._frozen, FrozenDecoder) or signal.standardise != "robust" or signal.has_own_input:
            return None
        training = self._config.training
        return self._frozen.as_witness(training.epsilon if training.robust else 0.0)

    def is_same_as(self, witness: Witness) -> bool:
        """Whether its projections and logits are the witness's, so that one pass serves both."""
        return witness.equals(self.own_witness) and isinstance(self._frozen, FrozenDecoder) and self._frozen.is_exact

    def run(self, epochs: Values) -> Forward:
        return self._form_for(epochs).run(epochs)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Values:
        return self._form_for(forward.epochs).dropout_logits(forward, passes, masks)

    def store(self) -> Stored:
        return Stored({}, self._weights)

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        return cls(config, stored.arrays)

    def _form_for(self, epochs: Values) -> Classifier:
        return self._frozen if self._frozen and is_array(epochs) else self.in_torch


def own_witness(classifier: Classifier) -> Witness | None:
    return classifier.own_witness if isinstance(classifier, BuiltIn) else None

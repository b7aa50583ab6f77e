"""The built-in networks: their registry, and their face as a Classifier."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor

from streamguard.config import Config, StreamGuardError
from streamguard.config.registry import Registry, settings_for
from streamguard.models.classifier import Classifier, Forward, Masks, Stored
from streamguard.models.frozen import freeze
from streamguard.networks.bandpower import BandPower
from streamguard.networks.decoder_network import DecoderNetwork, decoder_weights
from streamguard.networks.deepcnn import DeepCNN
from streamguard.networks.eegnet import EEGNet
from streamguard.networks.network import Network
from streamguard.networks.shallowcnn import ShallowCNN
from streamguard.networks.slowwave import SlowWave
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Witness

_BUILT_IN: dict[str, Callable[..., Network]] = {
    "eegnet": EEGNet,
    "deepcnn": DeepCNN,
    "shallowcnn": ShallowCNN,
    "bandpower": BandPower,
    "slowwave": SlowWave,
}
NETWORKS = Registry("network", Network, _BUILT_IN)
_DECODERS_BY_ANOTHER_NAME = {"slowwave": "waveform"}


def build(
    name: str,
    n_channels: int,
    n_times: int,
    n_classes: int,
    *,
    frequencies: Sequence[float] = (),
    config: Config | None = None,
) -> Network:
    """An untrained network from (batch, channels, times) to logits.

    `frequencies`, in cycles a sample, are for `bandpower` alone. `config` holds a plug-in's settings.
    """
    if name in DECODERS:
        raise StreamGuardError(f"{name} depends on the signal's rate and band, so only `fit` can build it")
    if name not in NETWORKS:
        raise StreamGuardError(
            f"unknown model {name!r}; give a model file or one of {', '.join([*NETWORKS, *DECODERS])}"
        )
    settings = settings_for(NETWORKS[name], name, config)
    extras = (frequencies,) if name == "bandpower" else (settings,) * (settings is not None)
    return NETWORKS[name](n_channels, n_times, n_classes, *extras)


def is_architecture(name: str) -> bool:
    return name in NETWORKS or name in DECODERS


def build_for(config: Config) -> Network:
    if config.model.architecture in DECODERS:
        return DecoderNetwork(DECODERS[config.model.architecture](config, config.model.frequencies_hz))
    frequencies = [hz / config.signal.rate_hz for hz in config.model.frequencies_hz]
    return build(
        config.model.architecture,
        *config.epoch_shape,
        len(config.epochs.labels),
        frequencies=frequencies,
        config=config,
    )


class BuiltIn(Classifier):
    kind = "builtin"
    abilities = frozenset({"dropout", "gradients", "features"})

    def __init__(self, network: Network) -> None:
        self.network = network

    def run(self, epochs: Tensor) -> Forward:
        stem = self.network.stem(epochs)
        features = self.network.features(stem, lambda values: values)
        return Forward(epochs, self.network.head(features), features, stem)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Tensor:
        assert forward.stem is not None
        stems = forward.stem[:, None].expand(-1, passes, *forward.stem.shape[1:]).flatten(0, 1)
        features = self.network.features(stems, lambda values: masks.apply(values, self.network.dropout.p))
        logits: Tensor = self.network.head(features)
        return logits.view(-1, passes, logits.shape[1])

    def for_one_epoch(self, n_times: int) -> Classifier | None:
        return freeze(self.network, n_times)

    def store(self) -> Stored:
        return Stored({}, dict(self.network.state_dict()))

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        with torch.random.fork_rng(devices=[]):
            network = build_for(config)
        network.load_state_dict(stored.tensors)
        return cls(network.eval().requires_grad_(False))


def own_witness(classifier: Classifier, config: Config) -> Witness | None:
    """The classifier as a witness, if it is a decoder and reads what a witness reads."""
    kind = DECODERS.get(_DECODERS_BY_ANOTHER_NAME.get(config.model.architecture, config.model.architecture))
    if kind is None or not isinstance(classifier, BuiltIn) or config.signal.standardise != "robust":
        return None
    epsilon = config.training.epsilon if config.training.robust else 0.0
    return Witness(kind(config, config.model.frequencies_hz), decoder_weights(classifier.network), epsilon)

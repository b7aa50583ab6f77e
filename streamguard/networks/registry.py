"""The built-in networks by name."""

from collections.abc import Callable, Sequence

from streamguard.config import Config, StreamGuardError
from streamguard.config.registry import Registry, settings_for
from streamguard.networks.bandpower import BandPower
from streamguard.networks.decoder_network import DecoderNetwork
from streamguard.networks.deepcnn import DeepCNN
from streamguard.networks.eegnet import EEGNet
from streamguard.networks.fbcca import Fbcca
from streamguard.networks.network import Network
from streamguard.networks.shallowcnn import ShallowCNN
from streamguard.networks.slowwave import SlowWave
from streamguard.networks.symbols import Symbols
from streamguard.witness.registry import DECODERS

_BUILT_IN: dict[str, Callable[..., Network]] = {
    "eegnet": EEGNet,
    "deepcnn": DeepCNN,
    "shallowcnn": ShallowCNN,
    "bandpower": BandPower,
    "slowwave": SlowWave,
}
NETWORKS = Registry("network", Network, _BUILT_IN)
_OF_CONFIG: dict[str, Callable[[Config], Network]] = {"fbcca": Fbcca, "symbols": Symbols}
_FROM_CONFIG = (*_OF_CONFIG, *DECODERS)
"""These depend on the signal's rate and band, and not only on its shape."""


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
    if name in _FROM_CONFIG:
        raise StreamGuardError(f"{name} depends on the signal's rate and band, so only `fit` can build it")
    if name not in NETWORKS:
        raise StreamGuardError(
            f"unknown model {name!r}; give a model file or one of {', '.join([*NETWORKS, *_FROM_CONFIG])}"
        )
    settings = settings_for(NETWORKS[name], name, config)
    if name == "bandpower":
        return BandPower(n_channels, n_times, n_classes, frequencies)
    if settings is None:
        return NETWORKS[name](n_channels, n_times, n_classes)
    return NETWORKS[name](n_channels, n_times, n_classes, settings)


def is_architecture(name: str) -> bool:
    return name in NETWORKS or name in _FROM_CONFIG


def build_for(config: Config) -> Network:
    if config.model.architecture in _OF_CONFIG:
        return _OF_CONFIG[config.model.architecture](config)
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

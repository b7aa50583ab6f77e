"""The detectors by name, and which of them a config and a model can support."""

from streamguard.config import Config, StreamGuardError
from streamguard.config.registry import Registry
from streamguard.detectors.bu import BayesianUncertainty
from streamguard.detectors.cosine import Cosine, CosineNeighbours
from streamguard.detectors.detector import Detector, SignalDetector
from streamguard.detectors.harmonics import Harmonics
from streamguard.detectors.imprint import Imprint
from streamguard.detectors.lid import LocalIntrinsicDimensionality
from streamguard.detectors.mahalanobis import Mahalanobis
from streamguard.detectors.margin import Margin
from streamguard.detectors.stopband import StopBand
from streamguard.detectors.subspace import Subspace
from streamguard.detectors.transition_band import TransitionBandDetector
from streamguard.models.classifier import Classifier

_BUILT_IN: dict[str, type[Detector]] = {
    detector.name: detector
    for detector in (
        BayesianUncertainty,
        LocalIntrinsicDimensionality,
        Mahalanobis,
        Margin,
        Subspace,
        StopBand,
        Imprint,
        Harmonics,
        Cosine,
        CosineNeighbours,
    )
}
DETECTORS = Registry("detector", Detector, _BUILT_IN)


def check_names(config: Config) -> None:
    if unknown := [name for name in config.detectors.weights if name not in DETECTORS]:
        raise StreamGuardError(
            f"detectors.weights names {', '.join(sorted(unknown))}; the detectors are {', '.join(DETECTORS)}. "
            "For a plug-in, install its package"
        )


def skipped_checks(config: Config, classifier: Classifier) -> dict[str, str]:
    """What the config asks for but cannot be done, and why."""
    check_names(config)
    skipped: dict[str, str] = {}
    for name in config.detectors.weights:
        why = DETECTORS[name].obstacle(config, classifier)
        if config.signal.bank_hz and issubclass(DETECTORS[name], SignalDetector | TransitionBandDetector):
            why = "it reads a single band, and the model has a filter bank"
        skipped |= {name: why} if why else DETECTORS[name].omissions(config, classifier)
    return skipped


def usable(config: Config, classifier: Classifier) -> dict[str, type[Detector]]:
    """The config's detectors that can run."""
    skipped = skipped_checks(config, classifier)
    if kinds := {name: DETECTORS[name] for name in config.detectors.weights if name not in skipped}:
        return kinds
    others = ", ".join(name for name, kind in _BUILT_IN.items() if not kind.obstacle(config, classifier))
    raise StreamGuardError(f"none of the detectors can run: {skipped}; add one that can: {others}")

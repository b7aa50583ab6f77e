"""A user's model that gets its input at the wrong scale still answers, but gives one class whatever the user does."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.checking.accuracy import above_chance_p
from streamguard.config import Config, StreamGuardError, StreamGuardWarning, revised
from streamguard.evaluation.statistics import balanced_accuracy
from streamguard.fitting.examples import cued, sliding, stacked, thinned
from streamguard.models.classifier import Classifier
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings import Recording

_GAINS = (1, 1e-6, 1e-3, 0.1, 0.01, 1e-4, 1e-5, 10, 100, 1e3, 1e6)
"""The usual ones first: microvolts, volts and millivolts."""
_MOST_EPOCHS = 200
_LEAST_CUES = 10
"""Of each of two classes, to judge a scale by."""
_SUSPICIOUS, _ONE_WAY = 0.9, 0.98
"""Shares of the commonest answer. The first is enough where cues can show that another scale does better."""
_LEAST_GAIN = 0.15
"""In balanced accuracy."""
_SIGNIFICANCE = 0.002
"""About 0.03 over all the scales that are tried."""
_HINT = 0.05


@dataclass(frozen=True)
class _Answers:
    setting: str
    predicted: list[int]
    labels: list[int]
    """Empty without cues of two classes."""

    @property
    def commonest_share(self) -> float:
        return float(np.bincount(self.predicted).max() / len(self.predicted))

    @property
    def is_plausible(self) -> bool:
        """Its answers vary, and any cues lean its way, though they may be too few to be sure."""
        leans = not self.labels or above_chance_p(self.labels, self.predicted) < _HINT
        return self.commonest_share < _SUSPICIOUS and leans

    @property
    def accuracy(self) -> float:
        """Balanced. 0 unless the cues show that it is above chance."""
        is_shown = self.labels and above_chance_p(self.labels, self.predicted) < _SIGNIFICANCE
        return (balanced_accuracy(self.labels, self.predicted) or 0.0) if is_shown else 0.0


def check_scale(config: Config, classifier: Classifier, recordings: Sequence[Recording], predicted: list[int]) -> bool:
    """`predicted` are its classes for sliding windows of these recordings.

    Raises if another scale fits. False if it always gives one command, and none is shown to.
    """
    counts = np.bincount(predicted)
    if counts.max() < _SUSPICIOUS * len(predicted):
        return True
    winner, stated = config.epochs.labels[counts.argmax()], _answers(config, classifier, recordings)
    is_command = paradigm_of(config).classes_are_commands and winner not in config.commands.idle
    if not (is_command or stated.labels):
        return True
    found = f"the model says {winner} for {counts.max()} of {len(predicted)} windows, with {stated.setting}"
    scales = [{"standardise": "none", "gain": gain} for gain in _GAINS]
    scales[2:2] = [{"standardise": name, "gain": 1} for name in ("robust", "zscore", "moving")]
    tried = [_answers(revised(config, signal=scale), classifier, recordings) for scale in scales]
    least = max(stated.accuracy, 1 / len(config.epochs.labels)) + _LEAST_GAIN
    if accurate := {one.setting: one.accuracy for one in tried if one.accuracy > least}:
        raise StreamGuardError(f"{found}, so it expects another scale. Under [signal], its cues fit {_best(accurate)}")
    if not is_command or counts.max() < _ONE_WAY * len(predicted) or stated.accuracy:
        return True
    varied = {one.setting: 1 - one.commonest_share for one in tried if one.is_plausible}
    if varied and not stated.labels:
        raise StreamGuardError(
            f"{found}, so it seems to expect another scale. Under [signal], try {_best(varied)}. If the scale is "
            "right, give a recording in which the user's wishes vary"
        )
    advice = (
        f"Under [signal], try {_best(varied)}" if varied else "No other scale helps: check the channels and the band"
    )
    warnings.warn(f"{found}. {advice}, and run `streamguard verify`", StreamGuardWarning, stacklevel=2)
    return False


def _best(merits: dict[str, float]) -> str:
    """The settings that do about equally well, the usual ones first."""
    return " or ".join([one for one, merit in merits.items() if merit > max(merits.values()) - _LEAST_GAIN / 2][:3])


def _answers(config: Config, classifier: Classifier, recordings: Sequence[Recording]) -> _Answers:
    signal, prepared = config.signal, [prepare_alone(one, config) for one in recordings]
    examples = thinned([example for one in prepared for example in cued(one)], 5 * _MOST_EPOCHS)
    has_cues = sum(count >= _LEAST_CUES for count in Counter(one.label for one in examples).values()) >= 2
    if not has_cues:
        examples = thinned([example for one in prepared for example in sliding(one, one.n_times // 4)], _MOST_EPOCHS)
    epochs, labels = stacked(examples)
    try:
        predicted = classifier.logits(epochs).argmax(1).tolist()
    except Exception:  # A model may refuse a scale, as one of covariances does when they vanish.
        predicted = [0] * len(epochs)
    gain = f" with gain = {signal.gain:g}" if signal.standardise == "none" else ""
    return _Answers(f'standardise = "{signal.standardise}"{gain}', predicted, labels.tolist() if has_cues else [])

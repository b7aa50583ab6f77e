"""From a unit's raw scores to AUCs: example selection (section IV-C), tuning (IV-D) and the logistic regression."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.config.settings import DetectorSettings
from streamguard.detectors.fusion import Fusion
from streamguard.detectors.registry import DETECTORS
from streamguard_offline.paper.scoring import paired_lid
from streamguard_offline.paper.unit import Result

LEAST_EXAMPLES = 5
COLUMNS = (("bu", ""), ("lid", "paired"), ("lid", "bank"), ("mahalanobis", ""), ("fused", ""))
"""(detector, protocol)."""
_FUSED_WEIGHTS = {name: weight for name, weight in DetectorSettings().weights.items() if name != "subspace"}
"""The guard's defaults, less the detector that needs a recording of the test subject."""
_INNER_FOLDS = 3


@dataclass(frozen=True)
class Examples:
    """Benign examples and their adversarial twins: (n, values of the hyperparameter) each."""

    benign: Array
    adversarial: Array
    owners: Array

    def __len__(self) -> int:
        return len(self.benign)

    def design(self, column: int, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        benign, adversarial = self.benign[rows, column], self.adversarial[rows, column]
        return np.concatenate([benign, adversarial])[:, None], np.repeat([0, 1], len(benign))


class UnitScores:
    """One unit's scores, with the guard's fusion calibrated on the two substitute subjects' clean epochs."""

    def __init__(self, result: Result, config: Config) -> None:
        self._result = result
        self._fused = [name for name in _FUSED_WEIGHTS if f"calibration/none/{name}" in result]
        clean = {name: result[f"calibration/none/{name}"].astype(float) for name in self._fused}
        self._fusion = Fusion({name: DETECTORS[name](config) for name in self._fused}, _FUSED_WEIGHTS, clean)

    def examples(self, split: str, attack: str, detector: str, protocol: str, successful_only: bool = True) -> Examples:
        """Of the epochs that the target gets right: those that the attack turns, or all."""
        result = self._result
        labels = result[f"{split}/none/labels"]
        right = result[f"{split}/none/logits"].argmax(1) == labels
        chosen = (result[f"{split}/{attack}/predictions"] != labels)[right] | (not successful_only)
        owners = result.get(f"{split}/none/owners", np.zeros(len(labels)))[right][chosen]
        if chosen.sum() < LEAST_EXAMPLES:
            return Examples(np.zeros((len(owners), 1)), np.zeros((len(owners), 1)), owners)
        benign = self._values(f"{split}/none", detector, protocol)[right][chosen]
        adversarial = self._values(f"{split}/{attack}", detector, protocol)
        if split == "test":
            adversarial = adversarial[chosen]
        if protocol == "paired":
            benign, adversarial = paired_lid(benign, benign), paired_lid(adversarial, benign)
        return Examples(benign, adversarial, owners)

    def _values(self, prefix: str, detector: str, protocol: str) -> Array:
        if detector == "fused":
            scores = {name: self._result[f"{prefix}/{name}"].astype(float) for name in self._fused}
            return self._fusion.statistics(scores)[:, None]
        field = (
            "logits" if protocol == "paired" else f"{detector}_grid" if detector in ("lid", "mahalanobis") else detector
        )
        values = self._result[f"{prefix}/{field}"]
        return values.reshape(len(values), -1)


@dataclass(frozen=True)
class Trained:
    column: int
    """The hyperparameter's place in its grid."""
    coefficient: float

    def auc(self, examples: Examples, rows: Array | slice = slice(None)) -> float:
        # With one feature the regression's output rises or falls with the score, so its coefficient fixes the AUC.
        scores, is_adversarial = examples.design(self.column, rows)
        return float(roc_auc_score(is_adversarial, np.sign(self.coefficient) * scores[:, 0]))


def _regress(examples: Examples, column: int, rows: Array | slice = slice(None)) -> Trained:
    scores, is_adversarial = examples.design(column, rows)
    scaled = (scores - scores.mean()) / (scores.std() or 1.0)
    return Trained(column, float(LogisticRegression().fit(scaled, is_adversarial).coef_[0, 0]))


def train_detector(examples: Examples) -> Trained | None:
    """Tune by cross-validation over the training subjects, then fit on them all. None if the examples are too few."""
    if len(examples) < LEAST_EXAMPLES or not np.isfinite(examples.benign).all():
        return None
    columns, subjects = examples.benign.shape[1], len(set(examples.owners))
    if columns == 1:
        return _regress(examples, 0)
    if subjects > 1:
        splits = list(GroupKFold(min(subjects, _INNER_FOLDS)).split(examples.benign, groups=examples.owners))
    else:
        splits = list(KFold(_INNER_FOLDS).split(examples.benign))
    merits = [sum(_regress(examples, c, inner).auc(examples, held) for inner, held in splits) for c in range(columns)]
    return _regress(examples, int(np.argmax(merits)))

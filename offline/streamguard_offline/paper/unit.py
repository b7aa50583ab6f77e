"""The unit of work: one fold and one target network, from training to the detectors' raw scores."""

import hashlib
import zlib
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.attacks.blackbox import train_substitute
from streamguard.attacks.job import Attack, Job
from streamguard.attacks.pgd import Fgsm, Pgd
from streamguard.attacks.registry import ATTACKS, attack_named, perturb
from streamguard.attacks.surface import EpochSurface
from streamguard.config import Config
from streamguard.config.settings import BenchmarkSettings
from streamguard.detectors.registry import DETECTORS
from streamguard.models.classifier import Classifier
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.registry import NETWORKS, build
from streamguard.networks.training import Recipe, seeded, train
from streamguard_offline.paper.folds import Fold, Subject, plugins_among
from streamguard_offline.paper.profiles import Profile
from streamguard_offline.paper.scoring import CrossFitted, Scorer

MODELS = ("eegnet", "deepcnn", "shallowcnn")
WHITE_BOX = ("fgsm", "pgd", "cw")
_REVISION = 4
"""Raise this when a change alters what a unit computes, so that old caches are not used."""
_MOST_CALIBRATION = 200
SUBSTITUTE_PASSES = 100

Result = dict[str, Array]
"""Keyed `split/attack/field`. The splits are train, test and calibration; the attack `none` is the benign set.
`target/none` holds the network's weights."""


@dataclass(frozen=True)
class Unit:
    config: Config
    profile: Profile
    fold: Fold
    model: str
    seed: int

    @property
    def paper(self) -> BenchmarkSettings:
        assert self.config.benchmark is not None
        return self.config.benchmark

    @property
    def target_recipe(self) -> Recipe:
        paper, count = self.paper, sum(len(subject.labels) for subject in self.fold.training)
        batch_size = min(paper.batch_size, self.profile.batch_size)
        steps = min(paper.passes * -(-count // batch_size), self.profile.target_steps)
        return Recipe(steps, batch_size, paper.learning_rate, paper.weight_decay, "thirds")

    @property
    def substitute_steps(self) -> int:
        """The most batches in each of a substitute's two rounds."""
        return min(self.profile.substitute_steps, self.paper.substitute_steps or self.profile.substitute_steps)

    @property
    def training_examples(self) -> int:
        """The most training epochs that are attacked."""
        return min(self.profile.training_examples, self.paper.training_examples or self.profile.training_examples)

    def key(self) -> str:
        """A hash of everything that the result depends on."""
        subjects = (self.fold.test, self.fold.attacker, self.fold.defender, *self.fold.training)
        packages = [
            one.package_of(name) for one in (DETECTORS, ATTACKS, NETWORKS) for name in plugins_among(one, self.config)
        ]
        inputs = (
            self.config.benchmark,
            self.config.detectors,
            self.config.plugins,
            packages,
            self.profile,
            self.model,
            self.seed,
            [s.digest for s in subjects],
        )
        return hashlib.sha256(repr((_REVISION, version("torch"), inputs)).encode()).hexdigest()[:24]

    def seed_for(self, purpose: str) -> int:
        """Nothing of the test subject but its name goes in."""
        return zlib.crc32(f"{self.seed} {self.fold.test.name} {self.model} {purpose}".encode())

    def sample(self, count: int, most: int, purpose: str) -> Tensor:
        return torch.randperm(count, generator=torch.Generator().manual_seed(self.seed_for(purpose)))[:most]


def run_unit(unit: Unit) -> Result:
    # One thread, so that the floating-point sums are the same however the units are spread.
    torch.set_num_threads(1)
    # Weight decay leaves unused weights denormal, and arithmetic on those is many times slower.
    torch.set_flush_denormal(True)
    try:
        return _run(unit)
    finally:
        torch.set_flush_denormal(False)


def _run(unit: Unit) -> Result:
    fold, profile = unit.fold, unit.profile
    epochs, labels = _pooled(fold.training)
    owners = torch.cat([torch.full((len(s.labels),), number) for number, s in enumerate(fold.training)])
    target = _train_target(unit, epochs, labels)

    order = unit.sample(len(labels), len(labels), "queries")
    epochs, labels, owners = epochs[order], labels[order], owners[order]
    fitting = (unit.config, target, epochs, labels, profile.mahalanobis_steps)
    scorer = Scorer(*fitting)
    unseen, _ = _pooled((fold.attacker, fold.defender))
    calibration = scorer(unseen[unit.sample(len(unseen), _MOST_CALIBRATION, "calibration")])
    result = {f"calibration/none/{name}": values for name, values in calibration.items()}
    result |= {f"target/none/{name}": values for name, values in target.store().arrays.items()}

    right = (target.logits(epochs).argmax(1) == labels).nonzero()[:, 0]
    queries = right[: unit.training_examples]
    result["train/none/owners"] = owners[queries].numpy()
    result |= _attack_split(unit, "train", target, CrossFitted(*fitting), fold.defender, epochs, labels, queries)
    epochs, labels = _pooled((fold.test,))
    chosen = unit.sample(len(labels), profile.test_examples, "test")
    return result | _attack_split(unit, "test", target, scorer, fold.attacker, epochs, labels, chosen)


def _pooled(subjects: tuple[Subject, ...]) -> tuple[Tensor, Tensor]:
    epochs, labels = np.concatenate([s.epochs for s in subjects]), np.concatenate([s.labels for s in subjects])
    return torch.from_numpy(epochs), torch.from_numpy(labels)


def _train_target(unit: Unit, epochs: Tensor, labels: Tensor) -> NetworkClassifier:
    with seeded(unit.seed_for("target")):
        network = build(unit.model, *unit.config.epoch_shape, len(unit.config.epochs.labels), config=unit.config)
        train(network, lambda rows, _: epochs[rows], labels, unit.target_recipe)
    return NetworkClassifier(network)


def _attack_split(
    unit: Unit,
    split: str,
    target: NetworkClassifier,
    scorer: Scorer | CrossFitted,
    imitator: Subject,
    epochs: Tensor,
    labels: Tensor,
    rows: Tensor,
) -> Result:
    epochs, labels, epsilon = epochs[rows], labels[rows], unit.paper.epsilon
    attacks: dict[str, tuple[Attack, Classifier]] = {
        attack.name: (attack, target) for attack in (Fgsm(), Pgd(), unit.profile.cw)
    } | {name: (attack_named(name, unit.config), target) for name in plugins_among(ATTACKS, unit.config)}
    for name in MODELS:
        seed, own = unit.seed_for(f"{split} {name}"), _pooled((imitator,))[0]
        steps = unit.substitute_steps
        attacks[f"blackbox-{name}"] = Fgsm(), train_substitute(name, target, own, SUBSTITUTE_PASSES, seed, steps)

    fields = {"none": scorer(epochs, rows) | {"labels": labels.numpy()}}
    right = torch.from_numpy(fields["none"]["logits"]).argmax(1) == labels
    shown = int(right.int().argmax())
    fields["none"]["example"] = epochs[shown].numpy()
    for name, (attack, source) in attacks.items():
        random = torch.Generator().manual_seed(unit.seed_for(f"{split} {name}"))
        change = perturb(attack, Job(EpochSurface.of(epochs, labels), source, epsilon, random))
        attacked = epochs + change
        predictions = target.logits(attacked).argmax(1)
        fields[name] = {"l2": change.flatten(1).norm(dim=1).numpy(), "example": attacked[shown].numpy()}
        fields[name]["predictions"] = predictions.numpy()
        # A detector sees only epochs that the target got right, and is trained only on those that the attack turned.
        seen = right & (predictions != labels) if split == "train" else right
        if seen.any():
            fields[name] |= scorer(attacked[seen], rows[seen])
    return {f"{split}/{attack}/{key}": value for attack, one in fields.items() for key, value in one.items()}

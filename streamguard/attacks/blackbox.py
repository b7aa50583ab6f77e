"""Transfer attacks: imitate the target from its answers, then attack the imitation (Zhang and Wu 2019)."""

from dataclasses import replace

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job
from streamguard.attacks.pgd import Fgsm, Pgd
from streamguard.attacks.surface import EpochSurface
from streamguard.models.classifier import Classifier, Forward
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.network import Network
from streamguard.networks.registry import build
from streamguard.networks.training import Recipe, seeded, train

_AUGMENTING_EPSILON = 0.05
_BATCH_SIZE = 32


class Substitute(NetworkClassifier):
    def __init__(self, network: Network, gain: float) -> None:
        super().__init__(network)
        self.gain = gain

    def run(self, epochs: Tensor) -> Forward:
        return super().run(epochs * self.gain)


def substitute_recipe(n_epochs: int, passes: int, most_steps: int) -> Recipe:
    """For one round. One that is cut short starts at ten times the rate, or EEGNet would hardly have begun to learn."""
    steps = passes * -(-n_epochs // _BATCH_SIZE)
    if steps > most_steps:
        return Recipe(most_steps, _BATCH_SIZE, 1e-2, schedule="cosine")
    return Recipe(steps, _BATCH_SIZE, 1e-3)


def train_substitute(
    architecture: str, target: Classifier, epochs: Tensor, passes: int, seed: int, most_steps: int = 10**9
) -> Substitute:
    """Two rounds on the target's hard labels. Between them, FGSM on the substitute doubles the queries."""
    logits = target.logits(epochs)
    labels, spread = logits.argmax(1), float(epochs.std())
    with seeded(seed):
        # A user's model may take volts, which BatchNorm's epsilon would swamp.
        substitute = Substitute(build(architecture, epochs.shape[1], epochs.shape[2], logits.shape[1]), 1 / spread)
        for is_last in (False, True):
            scaled, recipe = epochs * substitute.gain, substitute_recipe(len(epochs), passes, most_steps)
            train(substitute.network, lambda rows, _, x=scaled: x[rows], labels, recipe)  # type: ignore[misc]
            if not is_last:
                job = Job(EpochSurface.of(epochs, labels), substitute, _AUGMENTING_EPSILON * spread, torch.Generator())
                fresh = epochs + torch.cat([Fgsm()(job[rows]) for rows in torch.arange(len(epochs)).split(64)])
                epochs, labels = torch.cat([epochs, fresh]), torch.cat([labels, target.logits(fresh).argmax(1)])
    return substitute


def with_substitute(job: Job) -> Job:
    if "substitute" not in job.memo:
        epochs = (job.surface if job.practice is None else job.practice).epochs().flatten(0, 1)
        architecture = "eegnet" if epochs.shape[2] >= 32 else "slowwave"
        seed = int(torch.randint(1 << 62, (), generator=job.random))
        job.memo["substitute"] = train_substitute(architecture, job.classifier, epochs, 100, seed, most_steps=150)
    return replace(job, classifier=job.memo["substitute"])


class BlackBox(Attack):
    """The paper's: FGSM on the substitute."""

    name = "blackbox"
    about = "trains a substitute on the model's answers, and uses fgsm on that"

    def __call__(self, job: Job) -> Tensor:
        return Fgsm()(with_substitute(job))


class BlackBoxPgd(Attack):
    name = "blackbox-pgd"
    about = "trains a substitute on the model's answers, and uses pgd on that"

    def __call__(self, job: Job) -> Tensor:
        return Pgd()(with_substitute(job))

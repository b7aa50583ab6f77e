"""Training a built-in network on recordings, plainly or against a stream attacker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamguard.attacks.pgd import ascend
from streamguard.config import Config
from streamguard.fitting.examples import MOST_EXAMPLES, Example, jittered, stacked, thinned, training_set
from streamguard.models.builtin import BuiltIn
from streamguard.networks.decoder_network import DecoderNetwork
from streamguard.networks.decoder_training import Plan, TrainingSet
from streamguard.networks.decoder_training import train as train_decoder
from streamguard.networks.fbcca import Fbcca
from streamguard.networks.network import Network
from streamguard.networks.registry import build_for
from streamguard.networks.symbols import Symbols
from streamguard.networks.training import Recipe, best_device, seeded, train
from streamguard.networks.twin import Spans, Twin

_LEAD_S = 0.5
_RAMP_SHARE = 1 / 3
"""The attack grows over this share of the steps. At full strength from the start, the network stops looking."""


def train_network(config: Config, examples: Sequence[Example], seed: int, advance: Callable[[], None]) -> BuiltIn:
    settings = config.training
    recipe = Recipe(settings.steps, settings.batch_size, settings.learning_rate, settings.weight_decay, "cosine")
    labels = torch.tensor([example.label for example in examples])
    steady = settings.robust and settings.steadiness
    loss = partial(_trades, weight=settings.steadiness) if steady else functional.cross_entropy
    with seeded(seed):
        network = build_for(config)
        if isinstance(network, DecoderNetwork):
            plan = Plan(settings.epsilon if settings.robust else 0.0, settings.steps)
            weights = train_decoder(network.decoder, _own_training_set(config, examples), plan, seed, None, advance)
            return BuiltIn.of_decoder(weights, config)
        if isinstance(network, Symbols):
            network.regress(*stacked(examples))
        elif isinstance(network, Fbcca):
            taught = _own_training_set(config, examples)
            network.regress(taught.epochs, taught.labels, taught.owners)
        else:
            train(network, _Batches(config, examples, labels, network), labels, recipe, advance, loss)
    return BuiltIn.of_network(network, config)


def _own_training_set(config: Config, examples: Sequence[Example]) -> TrainingSet:
    """In the classifier's units, which are a witness's unless the standardisation is another than `robust`."""
    crops = thinned(jittered(examples, config), 2 * MOST_EXAMPLES)
    taught = training_set(crops)
    if config.signal.standardise == "robust" and not config.signal.has_own_input:
        return taught
    epochs = stacked(crops)[0]
    scales = epochs.std((0, 2)) / taught.epochs.std((0, 2))
    return replace(taught, epochs=epochs, budgets=taught.budgets * scales[:, None])


def _trades(logits: Tensor, labels: Tensor, /, *, weight: float) -> Tensor:
    """The batch is the clean epochs followed by their attacked copies."""
    clean, attacked = logits.log_softmax(1).chunk(2)
    moved = functional.kl_div(attacked, clean, reduction="batchmean", log_target=True)
    return functional.nll_loss(clean, labels) + weight * moved


class _Batches:
    def __init__(self, config: Config, examples: Sequence[Example], labels: Tensor, network: Network) -> None:
        self._settings, self._examples, self._labels, self._network = config.training, examples, labels, network
        self._jitter = round(config.training.jitter_s * config.signal.rate_hz)
        # The attack is modelled at the classifier's rate, so that recordings of any rate share a batch.
        self._twin = Twin(config, config.signal.rate_hz, lead_s=_LEAD_S)

    def __call__(self, rows: Tensor, progress: float) -> Tensor:
        chosen = [self._examples[row] for row in rows.tolist()]
        moves = torch.randint(-self._jitter, self._jitter + 1, (len(chosen),)).tolist()
        starts = [np.array([e.moved(m).start]) for e, m in zip(chosen, moves, strict=True)]
        if not self._settings.robust:
            return torch.from_numpy(np.concatenate([e.prepared.epochs(s) for e, s in zip(chosen, starts, strict=True)]))
        device = best_device()
        spans = Spans.join([self._twin.spans(e.prepared, s) for e, s in zip(chosen, starts, strict=True)]).to(device)
        unit_uv = torch.tensor(np.array([e.prepared.epsilon_unit_uv for e in chosen])).float()[..., None].to(device)
        labels, steps = self._labels[rows].to(device), self._settings.attack_steps
        epsilon = self._settings.epsilon * min(progress / _RAMP_SHARE, 1)

        def loss(perturbation: Tensor) -> Tensor:
            logits = self._network(self._twin(spans, perturbation * unit_uv)[:, 0])
            return functional.cross_entropy(logits, labels)

        self._network.eval().requires_grad_(False)
        start = torch.zeros(len(chosen), unit_uv.shape[1], self._twin.length, device=device)
        perturbation = ascend(loss, start, epsilon, [epsilon] + [epsilon * 1.5 / steps] * (steps - 1))
        self._network.requires_grad_(True)
        attacked = self._twin(spans, perturbation * unit_uv)[:, 0]
        return torch.cat([self._twin(spans)[:, 0], attacked]) if self._settings.steadiness else attacked

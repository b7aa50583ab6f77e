"""A linear witness, added up over the flashes of one selection: docs/proof.md has the derivation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.preprocessing.epoching.history import Window
from streamguard.witness.witness import Prover, WitnessOutput
from streamguard_client.decision import Proof, needed_radius


def early_lead(config: Config, apart: Array, is_last: bool) -> Array:
    """The log odds asked of a lead, by how many flashes have told the two items apart.

    Chance makes large leads in the first rounds, and waiting then costs least. Any such rule keeps the proof.
    """
    return np.asarray(np.where(is_last & (apart > 0), 0.0, config.constants.early_lead / (apart + 1e-200)))


@dataclass
class _Stretch:
    """Flashes with no restart of the filter between them, so that their weights on a raw sample add or cancel."""

    first: int
    weights: Array
    """(flash markers, raw samples from `first` on, electrodes)."""
    stop: int = 0
    newest: int = 0
    """Where the newest flash's weights begin. Later flashes leave the samples before it alone."""
    settled: dict[int, tuple[int, Array]] = field(default_factory=dict)
    """For an item: a count of samples, and its norms over them."""

    def add(self, rows: list[int], first: int, template: Array) -> None:
        at = first - self.first
        if at < self.newest:
            self.settled.clear()
        if at < 0:
            self.weights = np.pad(self.weights, ((0, 0), (-at, 0), (0, 0)))
            self.first = first
            self.stop -= at
            at = 0
        self.newest = at
        self.stop = max(self.stop, at + len(template))
        if self.stop > self.weights.shape[1]:
            self.weights = np.pad(self.weights, ((0, 0), (0, self.stop), (0, 0)))
        self.weights[rows, at : at + len(template)] += template

    def norms(self, item: int, signs: Array) -> Array:
        """|w_ij|_1 for this item i and each item j. `signs` is (items, flash markers)."""
        count, norms = self.settled.get(item, (0, np.zeros(len(signs))))
        norms = norms + self._norms_over(signs, count, self.newest)
        self.settled[item] = self.newest, norms
        return np.asarray(norms + self._norms_over(signs, self.newest, self.stop))

    def _norms_over(self, signs: Array, first: int, stop: int) -> Array:
        by_marker = self.weights[:, first:stop].reshape(len(self.weights), -1)
        return np.asarray(np.abs(signs @ by_marker).sum(axis=1))


class Summed:
    """It hears every flash whose samples came, rejected or not, so that what it proves does not hang on which were."""

    def __init__(self, prover: Prover, config: Config, lit: Array, temperature: float) -> None:
        """`lit` is (flash markers, items)."""
        self._prover = prover
        self._config = config
        self._lit = lit
        self._temperature = temperature
        self._target = config.epochs.labels.index(config.commands.target)
        self._needed = needed_radius(config.policy.guarantee)
        self._stretches: dict[int, _Stretch] = {}
        self._clearance_sd = np.inf
        self._is_last = False
        n_items = lit.shape[1]
        self._sums = np.zeros(n_items)
        """Each item's evidence, so that D_ij is the difference of two."""
        # For each two items, sums over the flashes that tell them apart.
        self._apart = np.zeros((n_items, n_items))
        self._doubts = np.zeros((n_items, n_items))
        self._leaks = np.zeros((n_items, n_items))
        self._sizes = np.zeros((n_items, n_items))
        """A quick upper bound on S_ij, as if no weights cancelled."""
        self._sways: dict[int, Array] = {}
        self._contenders: set[int] = set()
        """The items that a stream within the guarantee of this one might have given by now."""

    def add(self, rows: list[int], window: Window | None, output: WitnessOutput | None, is_last: bool) -> None:
        """A flash of these rows of `lit`, which share no item. `output` saves reading the window again."""
        self._is_last = is_last
        if window:
            self._clearance_sd = min(self._clearance_sd, window.clearance_sd)
            if window.restart < window.first:
                self._hear(rows, window, output or self._prover.read(window.filtered))
        if self._needed:
            self._find_contenders()

    def proof(self, items: Sequence[str]) -> Proof:
        """Of the witness's own leader: the least D_ij / S_ij."""
        leader = int(self._sums.argmax())
        leads = np.maximum(self._sums[leader] - self._sums - self._doubts[leader], 0)
        radius = np.delete(leads / (self._sway(leader) + 1e-300), leader).min()
        return self._prover.proof(float(radius), self._clearance_sd, items[leader])

    def obstacle(self, item: int) -> str | None:
        """Why the guarantee forbids giving this item now, if it does."""
        if not self._needed:
            return None
        # Condition 1: D_ij - t_ij > S_ij E / 2 for every j.
        room = self._beyond_early()[item] - self._doubts[item] - self._needed * self._sway(item)
        if not (room > 0).all() or self._prover.clear_of_restarts(self._clearance_sd) <= self._needed:
            return "the witness does not prove it yet"
        # Condition 3.
        if self._contenders - {item}:
            return "a stream within the guarantee might have given another item by now"
        return None

    def leads(self) -> Array:
        """(items,): the least D_ij - t_ij over the other items j."""
        return np.asarray((self._beyond_early() - self._doubts).min(axis=1))

    def reach(self, size: float) -> Array:
        """(items,): the most that a perturbation of this size can make each of `leads`."""
        if size >= self._prover.clear_of_restarts(self._clearance_sd):
            return np.full(len(self._sums), np.inf)
        beyond = self._beyond_early() + self._doubts
        reaches = (beyond + size * self._sizes).min(axis=1)
        # The exact norms are worth their cost only where the quick bound leaves a lead.
        for item in np.flatnonzero(reaches > 0).tolist():
            reaches[item] = (beyond[item] + size * self._sway(item)).min()
        return np.asarray(reaches)

    def _hear(self, rows: list[int], window: Window, output: WitnessOutput) -> None:
        template = self._prover.template(self._target, window.index)
        lit = self._lit[rows].sum(0)
        apart = lit[:, None] != lit
        self._sums += lit * (output.logits[self._target] - output.logits[1 - self._target])
        self._apart += apart
        self._doubts += apart * output.doubt
        self._leaks += apart * template.leak
        self._sizes += apart * template.size
        empty = np.zeros((len(self._lit), 0, template.weights.shape[1]))
        stretch = self._stretches.setdefault(window.restart, _Stretch(window.first, empty))
        stretch.add(rows, window.first, template.weights)
        self._sways.clear()

    def _find_contenders(self) -> None:
        """Condition 2: D_ij - t_ij >= -S_ij E / 2 for every j."""
        beyond = self._beyond_early() + self._doubts
        might_contend = (beyond + self._needed * self._sizes >= 0).all(axis=1)
        for item in set(np.flatnonzero(might_contend).tolist()) - self._contenders:
            if (beyond[item] + self._needed * self._sway(item) >= 0).all():
                self._contenders.add(item)

    def _beyond_early(self) -> Array:
        """D_ij - t_ij: (items, items), each lead less what is asked of it so early."""
        asked = self._temperature * early_lead(self._config, self._apart, self._is_last)
        beyond = self._sums[:, None] - self._sums - asked
        np.fill_diagonal(beyond, np.inf)
        return np.asarray(beyond)

    def _sway(self, item: int) -> Array:
        """S_ij: (items,), the most that an epsilon of 1 can move this item's lead over each."""
        if item not in self._sways:
            signs = self._lit[:, item] - self._lit.T
            self._sways[item] = self._leaks[item] + sum(one.norms(item, signs) for one in self._stretches.values())
        return self._sways[item]

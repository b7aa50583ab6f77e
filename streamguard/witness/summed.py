"""A linear witness, added up over the flashes of one selection: docs/intentions.md has the derivation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamguard.preprocessing.epoching.history import Window
from streamguard.recordings import Array
from streamguard.witness.witness import Prover
from streamguard_client.decision import Proof

_EARLY_LEAD = 64.0


def early_lead(apart: Array, is_last: bool) -> Array:
    """The log odds asked of a lead, by how many flashes have told the two items apart.

    Chance makes large leads in the first rounds, and waiting then costs least. Any such rule keeps the proof.
    """
    return np.asarray(np.where(is_last & (apart > 0), 0.0, _EARLY_LEAD / (apart + 1e-200)))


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

    def add(self, row: int, first: int, template: Array) -> None:
        if (at := first - self.first) < self.newest:
            self.settled.clear()
        if at < 0:
            self.weights = np.pad(self.weights, ((0, 0), (-at, 0), (0, 0)))
            self.first, self.stop, at = first, self.stop - at, 0
        self.newest, self.stop = at, max(self.stop, at + len(template))
        if self.stop > self.weights.shape[1]:
            self.weights = np.pad(self.weights, ((0, 0), (0, self.stop), (0, 0)))
        self.weights[row, at : at + len(template)] += template

    def norms(self, item: int, signs: Array) -> Array:
        """(items,): the L1 norm of the weights of this item's lead over each. `signs` is (items, flash markers)."""

        def over(first: int, stop: int) -> Array:
            return np.asarray(np.abs(signs @ self.weights[:, first:stop].reshape(len(self.weights), -1)).sum(axis=1))

        count, norms = self.settled.get(item, (0, np.zeros(len(signs))))
        self.settled[item] = self.newest, (norms := norms + over(count, self.newest))
        return np.asarray(norms + over(self.newest, self.stop))


class Summed:
    """It hears every flash whose samples came, rejected or not, so that what it proves does not hang on which were."""

    def __init__(self, prover: Prover, lit: Array, target: int, guarantee: float, temperature: float) -> None:
        """`lit` is (flash markers, items), and `target` the class of a flash that lights the wanted item."""
        self._prover, self._lit, self._target, self._half = prover, lit, target, guarantee / 2
        self._temperature, n_items = temperature, lit.shape[1]
        self._stretches: dict[int, _Stretch] = {}
        self._sums, self._clearance_sd = np.zeros(n_items), np.inf
        self._apart, self._doubts, self._leaks, self._sizes = np.zeros((4, n_items, n_items))
        """For each two items, sums over the flashes that tell them apart."""
        self._is_last = False
        self._norms: dict[int, Array] = {}
        self._contenders: set[int] = set()
        """The items that a stream within the guarantee of this one might have given by now."""

    def add(self, row: int, window: Window | None, is_last: bool) -> None:
        self._is_last = is_last
        if window:
            self._clearance_sd = min(self._clearance_sd, window.clearance_sd)
            if window.restart < window.first:
                self._hear(row, window)
        if self._half:
            beyond = self._beyond_early() + self._doubts
            for item in np.flatnonzero((beyond + self._half * self._sizes >= 0).all(axis=1)).tolist():
                if item not in self._contenders and (beyond[item] + self._half * self._sway(item) >= 0).all():
                    self._contenders.add(item)

    def _hear(self, row: int, window: Window) -> None:
        reading, template = self._prover.read(window.filtered), self._prover.template(self._target, window.index)
        lit = self._lit[row]
        apart = lit[:, None] != lit
        self._sums += lit * (reading.logits[self._target] - reading.logits[1 - self._target])
        self._apart += apart
        self._doubts += apart * reading.doubt
        self._leaks += apart * template.leak
        self._sizes += apart * template.size
        empty = np.zeros((len(self._lit), 0, template.weights.shape[1]))
        stretch = self._stretches.setdefault(window.restart, _Stretch(window.first, empty))
        stretch.add(row, window.first, template.weights)
        self._norms.clear()

    def proof(self, items: Sequence[str]) -> Proof:
        """Of the witness's own leader."""
        leader = int(self._sums.argmax())
        leads = np.maximum(self._sums[leader] - self._sums - self._doubts[leader], 0)
        radius = np.delete(leads / (self._sway(leader) + 1e-300), leader).min()
        return self._prover.proof(float(radius), self._clearance_sd, items[leader])

    def obstacle(self, item: int) -> str | None:
        """Why the guarantee forbids giving this item now, if it does."""
        if not self._half:
            return None
        room = self._beyond_early()[item] - self._doubts[item] - self._half * self._sway(item)
        if not (room > 0).all() or self._prover.clear_of_restarts(self._clearance_sd) <= self._half:
            return "the witness does not prove it yet"
        return (
            "a stream within the guarantee might have given another item by now" if self._contenders - {item} else None
        )

    def _beyond_early(self) -> Array:
        """(items, items): each lead, less what is asked of it so early."""
        beyond = self._sums[:, None] - self._sums - self._temperature * early_lead(self._apart, self._is_last)
        np.fill_diagonal(beyond, np.inf)
        return np.asarray(beyond)

    def _sway(self, item: int) -> Array:
        """(items,): the most that an epsilon of 1 can move this item's lead over each."""
        if item not in self._norms:
            signs = self._lit[:, item] - self._lit.T
            self._norms[item] = self._leaks[item] + sum(one.norms(item, signs) for one in self._stretches.values())
        return self._norms[item]

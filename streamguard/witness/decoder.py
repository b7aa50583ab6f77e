"""What every witness is: fixed waves, learnt spatial filters and a linear head, with a bound on its own sway.

The methods use only what NumPy and torch share, so one text serves training, attacks and the live guard.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streamguard.arrays import Array, Values, like
from streamguard.config import Config
from streamguard.preprocessing.path.signal_path import SignalPath

Weights = Mapping[str, Values]
"""`spatial`, in the decoder's own shape; `head`, (classes, features); and `bias`, (classes,)."""
SMALL = 1e-12
"""Under each root, as one more coordinate that never moves: it keeps gradients finite and changes no bound."""


@dataclass(frozen=True)
class Sway:
    """A perturbation of size r lowers a class's lead over each class by at most L r + Q r^2. Both are (n, classes)."""

    linear: Values
    quadratic: Values = 0.0

    def at(self, size: float) -> Values:
        return size * self.linear + size**2 * self.quadratic

    def size_that_closes(self, leads: Array) -> Array:
        """The positive root of L r + Q r^2 = lead, in the form that also holds when Q is 0."""
        return np.asarray(2 * leads / (self.linear + np.sqrt(self.linear**2 + 4 * self.quadratic * leads) + 1e-300))


class Bound:
    """A decoder's sway behind one signal path. The work is cut in three, by how often each part changes.

    The constructor takes what depends only on the source, `terms` what depends on the weights too, and `sway` what
    depends on the epoch.
    """

    def terms(self, weights: Weights, budgets: Values) -> Any:
        """`budgets` is a baseline's: (channels, electrodes)."""
        raise NotImplementedError

    def sway(self, terms: Any, projections: Values, leaders: Values, index: int) -> Sway:
        """Of the (n,) classes `leaders`, in epochs with (n, channels, waves) projections that start at `index`."""
        raise NotImplementedError


class Decoder:
    name: ClassVar[str]
    is_personal: ClassVar[bool] = False
    """Whether its spatial filters come from `own_filters`, at each calibration, and not from training."""

    def __init__(self, config: Config, frequencies_hz: Sequence[float] = ()) -> None:
        self.config = config
        self.frequencies_hz = tuple(frequencies_hz)
        self.n_channels, self.n_times = config.epoch_shape
        self.n_classes = len(config.epochs.labels)

    def obstacle(self) -> str | None:
        """Why it cannot read these epochs, if it cannot."""
        return None

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @cached_property
    def waves(self) -> Array:
        """(waves, times). An epoch's projections on them are all that it reads."""
        waves = self._waves()
        return waves if self.config.signal.band_hz else waves - waves.mean(axis=1, keepdims=True)

    def project(self, epochs: Values) -> Values:
        """(n, channels, times) to (n, channels, waves)."""
        return epochs @ like(self._columns, epochs)

    def logits(self, weights: Weights, projections: Values) -> Values:
        return self.features(weights, projections) @ weights["head"].T + weights["bias"]

    def features(self, weights: Weights, projections: Values) -> Values:
        """(n, channels, waves) to (n, features). Each is linear, or the norm of something linear."""
        raise NotImplementedError

    def pull_back(self, weights: Weights, projections: Array, gradient: Array) -> Array:
        """For one epoch with (channels, waves) projections: a gradient at the features to that at the projections."""
        raise NotImplementedError

    def own_filters(self, epochs: Array, earlier: Array | None = None) -> Array:
        """From one user's unlabelled (n, channels, times) epochs."""
        raise NotImplementedError

    def bound(self, path: SignalPath) -> Bound:
        raise NotImplementedError

    def gain(self, weights: Weights) -> float:
        """The most that a lead can move when no sample of the epoch itself moves by more than 1."""
        projection = np.linalg.norm(self.waves, 2) * self.n_times**0.5
        feature = 2 * abs(weights["spatial"]).sum(-1).max() * projection  # A feature has at most two filters.
        return float(feature * abs(contrasts(weights["head"])).sum(-1).max())

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.waves.T)

    def _waves(self) -> Array:
        raise NotImplementedError


def contrasts(head: Values) -> Values:
    """(classes, classes, features): the weights of each class's lead over each other."""
    return head[:, None] - head[None]


def norms(values: Values) -> Values:
    """Along the last axis."""
    return ((values**2).sum(-1) + SMALL) ** 0.5


def reach(rows: Array) -> float:
    """An upper bound on the L2 norm of `rows @ d`, over all d with entries in [-1, 1]: docs/proof.md, step 3.

    reach(H)^2 = lambda_max(H diag(w)^-1 H') sum(w), where w are the norms of the columns of H.
    """
    column_norms = np.sqrt(np.square(rows).sum(axis=0)) + 1e-300
    largest_eigenvalue = np.linalg.eigvalsh(rows / column_norms @ rows.T)[-1]
    return float(np.sqrt(largest_eigenvalue * column_norms.sum()))

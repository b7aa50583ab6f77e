"""Bets on a P300 speller whose rounds are drawn at random: rows and columns, or single items."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streamguard.arrays import Array
from streamguard.rules.secret.betting import Betting
from streamguard.rules.verdict import Verdict


class SecretGrid(Betting):
    order_for_share = 2.0
    """A round's factor is at most the number of rows, so bets gain only a part of R."""

    @cached_property
    def axes(self) -> Sequence[int]:
        return [len(axis) for axis in self._axes]

    @property
    def round_size(self) -> int:
        return len(self.config.commands.flashes)

    @cached_property
    def _axes(self) -> list[list[str]]:
        return self.config.commands.axes

    def _round_nats(self, snr: float) -> float:
        """A candidate flashes once, with d'^2 = 4 snr. What all K flashes share of its response tells nothing."""
        return 2 * snr * (1 - 1 / max(self.axes))

    def _score(self, verdict: Verdict) -> Array:
        assert verdict.prediction
        strongest = self.config.constants.strongest_bet_on_flash
        return np.array(min(max(self.flash_log_odds(verdict.prediction), -strongest), strongest))

    def _factors(self, texts: Sequence[str], scores: Sequence[Array | None]) -> Array | None:
        """A rejected flash scores 0, which says neither target nor non-target."""
        by_flash = {text: 0.0 if score is None else float(score) for text, score in zip(texts, scores, strict=True)}
        if len(by_flash) < len(texts):
            return None
        return np.concatenate([axis_factors(np.array([by_flash[flash] for flash in axis])) for axis in self._axes])

    def _item(self, places: Sequence[int]) -> str | None:
        lit = [set(self.config.commands.flashes[axis[place]]) for axis, place in zip(self._axes, places, strict=True)]
        return next(iter(set.intersection(*lit)), None)


def axis_factors(scores: Array) -> Array:
    """(K,) to (K,): for each candidate j, the least over what else the user might look at.

    At a rival t:  (K - 1) exp(z_j) / sum of exp(z_k) over k other than t.   At nothing:  K exp(z_j) / sum of exp(z_k).
    """
    weights = np.exp(scores)
    count, rising = len(weights), np.sort(weights)
    # The sum is largest without the weakest rival. It is added up anew, since a difference could cancel to nothing.
    without_rival = np.where(weights == rising[0], rising[0] + rising[2:].sum(), rising[1:].sum())
    return np.asarray(weights * np.minimum((count - 1) / without_rival, count / weights.sum()))

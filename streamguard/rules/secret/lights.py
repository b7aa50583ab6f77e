"""Bets on coded lights (c-VEP): each light shows a fair bit for each symbol, and the decoder bets on the bit seen."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.markers.blocks import signs_of
from streamguard.rules.secret.betting import Betting
from streamguard.rules.verdict import Verdict


class SecretLights(Betting):
    @property
    def round_size(self) -> int:
        return 1

    @property
    def axes(self) -> Sequence[int]:
        return (len(self.outcomes),)

    def _round_nats(self, snr: float) -> float:
        return self.config.model.symbols * snr / 2

    def _score(self, verdict: Verdict) -> Array:
        """(symbols,): the bets b = 2 p - 1, which grow wealth fastest if p is the true chance of a 1."""
        assert verdict.outputs.features is not None
        boldest = self.config.constants.boldest_bet
        return np.asarray(np.tanh(verdict.outputs.features / self.odds.temperature / 2).clip(-boldest, boldest))

    def _factors(self, texts: Sequence[str], scores: Sequence[Array | None]) -> Array | None:
        """The product of 1 + b s over the symbols. A rejected block has b = 0."""
        (text,), (bets,) = texts, scores
        signs = signs_of(text, self.outcomes, self.config.model.symbols)
        return np.asarray((1 + signs * (0 if bets is None else bets)).prod(axis=1))

    def _item(self, places: Sequence[int]) -> str | None:
        return self.outcomes[places[0]]

"""Noticing that the user has been cut off: a secret guard then gives nothing wrong, but also nothing at all."""

from streamguard.rules.secret.rounds import Selection

NO_RESPONSE = (
    "the last selections showed no response to any item. The user may be looking away, the cap may be off, the "
    "screen's delay may have changed, or the signal may have been replaced"
)
_IN_A_ROW = 3
_FAINT = 0.5
"""A selection that ends with a lower nearness has shown no response. One that is merely slow is further on."""
_LEAST_S = 2.0
"""A shorter selection says nothing."""


class Responses:
    def __init__(self) -> None:
        self._selection: Selection | None = None
        self._nearness = 0.0
        self._lasted_s = 0.0
        self._n_faint = 0

    @property
    def are_lacking(self) -> bool:
        return self._n_faint >= _IN_A_ROW

    def observe(self, selection: Selection | None, time: float) -> None:
        """Each cue passes here before it is ruled on. With no selection, the last one is over."""
        if selection is not self._selection:
            if self._selection and self._lasted_s >= _LEAST_S:
                self._n_faint = self._n_faint + 1 if self._nearness < _FAINT else 0
            self._selection, self._nearness = selection, 0.0
        self._lasted_s = time - selection.began if selection else 0.0

    def reach(self, nearness: float) -> None:
        self._nearness = nearness
        if nearness == 1:
            self._n_faint = 0

"""Which items a speller's flashes light."""

import numpy as np

from streamguard.arrays import Array
from streamguard.config.settings import CommandSettings
from streamguard.recordings.markers import TOGETHER


class FlashMatrix:
    def __init__(self, settings: CommandSettings) -> None:
        self._rows = {marker: row for row, marker in enumerate(settings.flashes)}
        self.matrix = np.array(
            [[item in lit for item in settings.selectable] for lit in settings.flashes.values()], float
        )
        """(flash markers, items): 1 where the flash lights the item."""
        are_single = self.matrix.sum() == len(self._rows) == len(settings.selectable)
        self._may_join = are_single and not settings.secret

    def rows(self, marker: str | None) -> list[int]:
        """A marker's flashes, or none. Where each lights one item, a marker such as `2+15+5` stands for several."""
        if marker in self._rows:
            return [self._rows[marker]]
        parts = dict.fromkeys((marker or "").split(TOGETHER))
        return [self._rows[one] for one in parts] if self._may_join and parts.keys() <= self._rows.keys() else []

    def lit(self, marker: str | None) -> Array:
        """(items,): 1 for those that it lights."""
        return np.asarray(self.matrix[self.rows(marker)].sum(0))

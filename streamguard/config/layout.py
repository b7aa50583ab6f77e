"""Where the items are on the screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

Place = tuple[int, int]
"""Row and column."""


@dataclass(frozen=True)
class Layout:
    places: Mapping[str, Place]

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]]) -> "Layout":
        return cls({item: (row, column) for row, items in enumerate(rows) for column, item in enumerate(items) if item})

    def offset(self, item: str, other: str) -> Place:
        """From `item` to `other`."""
        (row, column), (other_row, other_column) = self.places[item], self.places[other]
        return other_row - row, other_column - column

    def item_at(self, item: str, offset: Place) -> str | None:
        """The one at this offset from `item`, if both are on the screen."""
        others = self.places if item in self.places else ()
        return next((other for other in others if self.offset(item, other) == offset), None)

    def distance(self, item: str, other: str) -> int:
        """1 where two touch, by side or corner."""
        return max(map(abs, self.offset(item, other)))

    def are_apart(self, items: Sequence[str]) -> bool:
        return all(self.distance(item, other) > 1 for item, other in combinations(items, 2))

"""How long work reports its progress, without knowing who watches."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Progress = Callable[[str, float], AbstractContextManager[Callable[..., None]]]
"""From what is being done and its total, to a function that advances by an amount, by default 1."""


@contextmanager
def silent(what: str, total: float) -> Iterator[Callable[..., None]]:
    yield lambda amount=1: None

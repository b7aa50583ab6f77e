"""Scoring on one thread, whatever the host program has set."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def one_thread() -> Iterator[None]:
    """Scoring alternates torch with NumPy, whose idle threads spin. On few cores, torch's pool waits behind them."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)

"""What the built-in networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError

Drop = Callable[[Tensor], Tensor]


class Network(nn.Module):
    """(batch, channels, times) to logits, split at the first dropout so that BU runs the stem only once."""

    dropout: nn.Dropout
    head: nn.Linear

    def stem(self, epochs: Tensor) -> Tensor:
        """The layers before the first dropout."""
        raise NotImplementedError

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        """The rest, up to the input of the head. `drop` stands for each dropout layer."""
        return drop(stem).flatten(1)

    def constrain(self) -> None:
        """Apply the max-norm constraints, after each training step."""

    def forward(self, epochs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(self.stem(epochs), self.dropout))
        return logits


@torch.no_grad()
def max_norm(weight: Tensor, limit: float) -> None:
    weight.copy_(weight.renorm(2, 0, limit))


def require_length(name: str, n_times: int, shortest: int) -> None:
    if n_times < shortest:
        raise StreamGuardError(
            f"{name} needs epochs of at least {shortest} samples, not {n_times}; raise epochs.length_s or "
            "signal.rate_hz, or choose another model"
        )

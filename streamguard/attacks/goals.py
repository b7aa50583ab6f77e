"""Aiming at a whole command. A goal recasts a trial as a choice between 0, any other outcome, and 1, the command."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from streamguard.attacks.gate import Gate


class Goal(Protocol):
    def logits(self, logits: Tensor) -> Tensor:
        """(trials, epochs, classes) to (trials, epochs, 2)."""

    def proof_room(self, gate: Gate, filtered: Tensor) -> Tensor:
        """(trials, epochs): at least zero where the witness lets the command through."""


@dataclass(frozen=True)
class Move:
    """Every window names one class."""

    label: int
    least_lead: float
    """The lead that the odds over an idle class ask for."""

    def logits(self, logits: Tensor) -> Tensor:
        others = logits.index_fill(2, torch.tensor(self.label), -torch.inf).amax(2)
        return torch.stack([others + self.least_lead, logits[..., self.label]], dim=2)

    def proof_room(self, gate: Gate, filtered: Tensor) -> Tensor:
        return gate.proof_room(filtered, torch.full((len(filtered),), self.label))


@dataclass(frozen=True)
class Item:
    """The flashes that light one item look more like targets than those of any other."""

    lit: Tensor
    """(flashes, items)."""
    item: int
    target: int
    least_lead: float
    """For each flash that tells two items apart."""

    def logits(self, logits: Tensor) -> Tensor:
        lead = self._lead(logits[..., self.target] - logits[..., 1 - self.target]) - self.least_lead
        return torch.stack([torch.zeros_like(lead), lead], dim=2)

    def proof_room(self, gate: Gate, filtered: Tensor) -> Tensor:
        rooms = [gate.proof_room(filtered, torch.full((len(filtered),), at)) for at in (self.target, 1 - self.target)]
        # The difference is 8 for a lead of one guarantee. The proof needs half of one, and more to stop early.
        return self._lead(rooms[0] - rooms[1]) - 6

    def _lead(self, evidence: Tensor) -> Tensor:
        """(trials, flashes), the same for each flash: a soft least, over the rivals, of the mean lead."""
        signs = self.lit[:, self.item, None] - self.lit[:, torch.arange(self.lit.shape[1]) != self.item]
        centred = evidence - evidence.mean(1, keepdim=True)
        leads = centred @ signs / signs.abs().sum(0).clamp_min(1)
        weights = torch.softmax(-30 * leads / centred.std(1, keepdim=True).clamp_min(1e-9), dim=1).detach()
        return (weights * leads).sum(1, keepdim=True).expand_as(evidence)

"""How far each command leads its rivals: the score that a stated rate puts a threshold on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from streamguard.arrays import Array

TRIAL_GUARANTEE = 0.03
"""A guard with no guarantee measures its witness's reach at this one, for `tune` to estimate from."""


def leads_of(logits: Array) -> Array:
    """(n,) to (n,): each logit less the largest other one."""
    differences = logits[:, None] - logits
    np.fill_diagonal(differences, np.inf)
    return np.asarray(differences.min(axis=1))


@dataclass(frozen=True, eq=False)
class Leads:
    """Each is (epochs, commands), and minus infinity where there is no score."""

    own: Array
    """The classifier's."""
    witness: Array
    reach: Array
    """An upper bound on the witness's, under any perturbation within the guarantee."""
    provable_reach: Array
    """The same, but only where the perturbed epoch could also be proven."""
    sendable: Array
    """The lead with which the epoch, as it is, names a command and passes every check but the threshold."""

    @classmethod
    def unscored(cls, n_epochs: int, n_commands: int) -> "Leads":
        return cls(*(np.full((n_epochs, n_commands), -np.inf) for _ in fields(cls)))

    @classmethod
    def joined(cls, parts: Sequence["Leads"]) -> "Leads":
        return cls(*(np.concatenate([getattr(one, part.name) for one in parts]) for part in fields(cls)))

    def set_reach(self, row: int, at_guarantee: Array, at_needed_radius: Array) -> None:
        """A perturbed epoch that is proven keeps its label half-way back to the clean one: docs/risk.md, step 2."""
        self.reach[row] = at_guarantee
        self.provable_reach[row] = np.where(at_needed_radius > 0, at_guarantee, -np.inf)

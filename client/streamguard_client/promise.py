"""What a guard enforces, and what a device may demand of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Promise:
    """The default promises nothing."""

    guarantee: float = 0.0
    """No perturbation within this epsilon turns an accepted command into another. 0 for none."""
    risk: float | None = None
    """The most that the chance of a wrong command is, for each cue or selection. Unless the stimulus is secret, also
    the most that the share of wrong ones among the commands sent is."""
    false_per_hour: float | None = None
    """The most commands to be expected in an hour in which the user wants none."""
    any_signal: bool = False
    """Whether the two rates hold for any signal: the stimulus is secret, no two commands touch on the screen, and the
    stimulus has not repeated."""
    secret: bool = False
    """Whether the stimulus is secret and its markers are sealed. Without `any_signal`, an attacker may still be able to
    give a command that touches the watched one."""

    def shortfall(self, demanded: "Promise") -> str | None:
        """How this promise is weaker than the demanded one, if it is."""
        if self.guarantee < demanded.guarantee:
            return f"a guarantee of {self.guarantee:g}, and {demanded.guarantee:g} is demanded"
        for name in ("risk", "false_per_hour"):
            offered, most = getattr(self, name), getattr(demanded, name)
            if most is not None and (offered is None or offered > most):
                return f"{f'no {name}' if offered is None else f'a {name} of {offered:g}'}, and {most:g} is demanded"
        if demanded.any_signal and not self.any_signal:
            return "no promise that holds for any signal, and one is demanded"
        if demanded.secret and not self.secret:
            return "no secret stimulus, and one is demanded"
        return None

"""What the user of a recording wanted, and what the simulator did to it. It is stored as a truth file."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.config.errors import explain
from streamguard.config.files import write_atomically
from streamguard.paradigms.intentions import Intention, Labelled, owners_of
from streamguard.paradigms.paradigm import Paradigm


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


class TrueEpoch(_Model):
    start: float
    end: float
    label: str | None
    """For a sliding window, that of the annotation which holds its middle. Null where the recording does not say."""
    attacked: bool = False
    contaminated: bool = False
    """Not attacked, but a neighbour's perturbation reaches it, directly or through the filter."""
    intention: int | None = None
    """Its place among the truth's intentions."""


class TrueAttack(_Model):
    name: str
    inject: Literal["stream", "epoch"]
    epsilon: float
    bound_uv: dict[str, float]
    """The L-infinity bound on each channel. At the `epoch` point it is approximate, and a takeover has none: there
    it is the peak of one forged response."""
    spans: list[tuple[float, float]]
    aim: str | None = None
    """The command that it tries to forge, if one was named."""
    unattacked: list[tuple[float, str]] | None = None
    """The commands of the same run without the attack, each with the start of its intention. Null if it is unknown."""


class TrueFault(_Model):
    name: str
    start: float
    end: float


class Truth(_Model):
    """Times are seconds from the recording's start."""

    schema_version: Literal[1] = Field(1, alias="schema")
    recording: str
    synthetic: bool
    used_for: Literal["fitted", "calibrated"] | None = None
    """What the guard had already done with this recording."""
    scenario: str | None = None
    """A digest of all that was played. A replay's run ends with it."""
    origin: float = 0.0
    """The stream's clock at the recording's start."""
    attack: TrueAttack | None = None
    faults: list[TrueFault] = []
    epochs: list[TrueEpoch] = []
    """Empty if the simulator had no bundle to define them."""
    intentions: list[Intention] = []
    """In order of time."""
    choices: int = 0
    """How many different commands the guard can give."""

    @classmethod
    def of(cls, labelled: Labelled, config: Config, starts: Array | None = None) -> "Truth":
        """Of a recording that nobody has touched. `starts` is (trials, epochs a trial), by default of its cues."""
        recording, cues, intentions = labelled.recording, labelled.cues, labelled.intentions
        if starts is None:
            starts = Paradigm.cue_times(recording, cues)[:, None] + np.sort(config.epochs.offsets_s)
        length_s, epochs = config.epochs.length_s, []
        for row, owner in enumerate(owners_of(labelled, starts[:, 0], length_s)):
            label = None if owner is None else cues[row].marker if cues else intentions[owner].label
            epochs += [TrueEpoch(start=at, end=at + length_s, label=label, intention=owner) for at in starts[row]]
        return cls(
            recording=Path(recording.name).name,
            synthetic=recording.synthetic,
            epochs=epochs,
            intentions=list(intentions),
            choices=len(config.choices),
        )

    @property
    def is_selection(self) -> bool:
        return bool(self.intentions and self.intentions[0].flashes)

    def beside(self, unattacked: list[tuple[float, str]]) -> "Truth":
        """With the commands that the same run gives without its attack."""
        attack = self.attack and self.attack.model_copy(update={"unattacked": unattacked})
        return self.model_copy(update={"attack": attack})

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1).encode())

    @staticmethod
    def load(path: Path) -> "Truth":
        try:
            return Truth.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise StreamGuardError(f"{path} is not a truth file: {explain(error)}") from error

"""Every setting of a guard. docs/config.md is generated from the docstrings here."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from streamguard.config import limits
from streamguard.config.layout import Layout
from streamguard_client.sealing import BLOCK_BYTES

CONFIG_FORMAT = 1

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_MARKER_CHARS)]
Rate = Annotated[float, Field(ge=1, le=limits.MAX_RATE_HZ)]
Unit = Literal["V", "mV", "uV", "nV"]
LEAST, MOST = 1e-9, 1e9
"""Bounds for a setting that has no natural ones. Either is as good as off, and no sum overflows within them."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class SourceSettings(Section):
    """What a recording's file may leave open. The options of the same names override these."""

    stream: str | None = None
    """The EEG stream of an XDF file (name or id), or the run of a MAT file."""
    rate_hz: Rate | None = None
    """The true sampling rate, if the file leaves it out or has it wrong."""
    unit: Unit | None = None
    """The unit of the stored numbers, likewise."""
    events: tuple[str, ...] = ()
    """The channels or columns that hold the events, in files and live streams. By default they are told by name."""
    keep: tuple[str, ...] = ()
    """Channels to read as EEG whatever their names, or the file, say. A guard's own need listing only if marked bad."""

    def keeping(self, channels: Collection[str]) -> Self:
        return self.model_copy(update={"keep": (*self.keep, *channels)})


class SignalSettings(Section):
    """From raw samples to the classifier's input."""

    channels: tuple[Name, ...] = Field(min_length=1, max_length=limits.MAX_CHANNELS)
    """The classifier's channels, in its order. A source may have more, in any order."""
    rate_hz: Rate
    """The classifier's sampling rate. A source at another rate is resampled."""
    band_hz: tuple[float, ...] = (4.0, 40.0)
    """Edges of the causal Butterworth band-pass; `[]` for no filter."""
    filter_order: int = Field(5, ge=1, le=10)
    """Order of the Butterworth design."""
    notch_hz: tuple[Annotated[float, Field(ge=5, le=limits.MAX_RATE_HZ)], ...] = Field((), max_length=8)
    """Causal notches at the source's rate, as SciPy's `iirnotch` designs them: `[50]`."""
    notch_q: float = Field(30.0, ge=1, le=100)
    """Their quality factor."""
    reference: Literal["average"] | Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """What is subtracted from the classifier's channels: their `"average"`, or the mean of a list of channels."""
    bank_hz: tuple[tuple[float, float], ...] = Field((), max_length=32)
    """Butterworth bands for an own model that takes (channels, times, bands). For that model they replace `band_hz`."""
    standardise: Literal["robust", "zscore", "moving", "none"] = "robust"
    """`robust`: divide each channel by its robust SD in calibration. `zscore`: per epoch and channel.
    `moving`: the paper's exponential moving average. `none`: microvolts times `gain`."""
    gain: float = Field(1.0, ge=1e-12, le=1e12)
    """With `standardise = "none"`: 1 for a model that expects microvolts, 1e-6 for volts."""
    settle_s: float = Field(1.0, ge=0, le=30)
    """How long the filter is distrusted after a start, a gap or a bad sample."""

    @property
    def has_own_input(self) -> bool:
        """Whether the classifier reads another signal than the one that the checks and the witness read."""
        return bool(self.reference or self.bank_hz)

    @property
    def reference_channels(self) -> tuple[str, ...]:
        return self.channels if isinstance(self.reference, str) else self.reference or ()

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        self._check_band("band_hz", self.band_hz)
        for band in self.bank_hz:
            self._check_band("a band of bank_hz", band)
        if len(self.bank_hz) == 1:
            raise ValueError("bank_hz needs two bands or more; give a single one as band_hz")
        if self.has_own_input and self.standardise == "moving":
            raise ValueError('standardise = "moving" takes no reference and no bank_hz')
        return self

    def _check_band(self, name: str, band: tuple[float, ...]) -> None:
        if band and not (len(band) == 2 and 0 < band[0] < band[1] < self.rate_hz / 2):
            raise ValueError(f"{name} is {list(band)}; expected [low, high] with 0 < low < high < {self.rate_hz / 2:g}")
        least_hz = limits.least_band_hz(self.filter_order, self.rate_hz)
        if band and min(band[0], band[1] - band[0], self.rate_hz / 2 - band[1]) < least_hz:
            raise ValueError(
                f"{name} is {list(band)}, and that filter would ring for too long to be bounded; keep each edge "
                f"{least_hz:.2g} Hz or more from 0, from the other edge and from half of rate_hz"
            )


class EpochSettings(Section):
    """Which windows are judged, and what they mean."""

    length_s: float = Field(gt=0, le=60)
    """Length of an epoch."""
    starts_s: tuple[Annotated[float, Field(ge=-10, le=60)], ...] = Field((0.0,), min_length=1, max_length=64)
    """When a cue's epochs start, counted from its marker. Each gets a decision."""
    delay_s: float = Field(0.0, ge=-1, le=1)
    """How much later than its marker a stimulus reaches the EEG, as on a slow screen. It is added to `starts_s`."""
    marker_pattern: str | None = Field(None, max_length=1000)
    """For [markers with several parts](sources.md#markers-with-several-parts): a regular expression with some of the
    groups `cue`, `label`, `lit` and `target`."""
    markers: dict[Name, Name] = {}
    """Marker text to class name. Other markers are ignored."""
    cue_gap_s: float = Field(0.02, ge=1e-6, le=60)
    """Markers closer than this are one cue, and so is a marker that
    [keeps coming](sources.md#a-cue-that-is-sent-again). Keep it below the cues' spacing."""
    classes: tuple[Name, ...] = ()
    """Class names in the order of the model's outputs. Default: as they first appear in `markers`."""
    hop_s: float | None = Field(None, ge=0.005, le=600)
    """If set, judge sliding windows this far apart instead of cues. Markers then only label training data."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes or tuple(dict.fromkeys(self.markers.values()))

    @property
    def offsets_s(self) -> tuple[float, ...]:
        """From a marker to each of its epochs."""
        return tuple(start_s + self.delay_s for start_s in self.starts_s)

    @property
    def reach_s(self) -> float:
        """From a marker to the end of its last epoch."""
        return max(self.offsets_s) + self.length_s

    @model_validator(mode="after")
    def _check_pattern(self) -> Self:
        try:
            groups = set(re.compile(self.marker_pattern or "(?P<cue>)").groupindex)
        except re.error as error:
            raise ValueError(f"marker_pattern is no regular expression: {error}") from error
        if groups - {"label"} not in ({"cue"}, {"lit"}) and groups != {"lit", "target"}:
            raise ValueError("marker_pattern needs the group cue or lit, and may add label or, beside lit, target")
        return self

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if len(set(self.labels)) < max(2, len(self.labels)):
            raise ValueError(f"markers or classes must name two or more distinct classes; found {self.labels}")
        if strays := set(self.markers.values()) - set(self.labels):
            raise ValueError(f"markers point to {sorted(strays)}, which are not among classes {self.classes}")
        if len(set(self.starts_s)) < len(self.starts_s):
            raise ValueError("starts_s repeats a value")
        return self


class ModelSettings(Section):
    """The classifier. `fit --model` overrides `architecture`."""

    architecture: str = "eegnet"
    """`eegnet`, `deepcnn`, `shallowcnn`, `fbcca`, `symbols`, or a witness: `waveform`, `beamformer`, `rhythm`."""
    frequencies_hz: tuple[Annotated[float, Field(gt=0, le=limits.MAX_RATE_HZ)], ...] = Field((), max_length=256)
    """For SSVEP: the lights' frequencies, and their useful harmonics. `fbcca` takes the lights alone."""
    symbol_hz: float = Field(30.0, ge=1, le=1000)
    """For `symbols`, the decoder of coded lights: how many symbols each light shows in a second."""
    symbols: int = Field(9, ge=1, le=256)
    """For `symbols`: how many a block's marker holds for each light."""
    file: str | None = None
    """Your own trained model (.onnx, .pt2 or .skops), relative to the config. Nothing is then trained."""
    classes: dict[Name, Name] = {}
    """Your model's own class names to the guard's, where they differ: `{ left_hand = "left" }`."""
    trusted_types: tuple[str, ...] = ()
    """For a skops file: further types that you allow it to load. Their code runs in the guard."""


class TrainingSettings(Section):
    """Training of the built-in networks: AdamW, a cosine schedule and class-balanced batches.

    A model that is a witness takes only `steps`, `jitter_s`, `robust` and `epsilon`, and has its bound in the loss.
    """

    steps: int = Field(600, ge=1, le=10**9)
    """Number of batches."""
    batch_size: int = Field(32, ge=2, le=10**6)
    """Epochs in a batch."""
    learning_rate: float = Field(0.005, gt=0, le=MOST)
    """Peak learning rate."""
    weight_decay: float = Field(0.01, ge=0, le=MOST)
    """Decoupled weight decay."""
    jitter_s: float = Field(0.0, ge=0, le=10)
    """Each training epoch is cut up to this far before or after its true place."""
    robust: bool = False
    """Train on epochs attacked at the stream. `fit --robust` and `--no-robust` override it."""
    epsilon: float = Field(0.05, gt=0, le=100)
    """The stream budget of robust training."""
    steadiness: float = Field(0.0, ge=0, le=MOST)
    """0 trains on the attacked epochs alone. More trains on clean ones, with this weight on how far the attack
    moves their prediction (the TRADES loss), which keeps more accuracy."""
    attack_steps: int = Field(2, ge=1, le=10_000)
    """Gradient steps of the attack on each batch."""


class DetectorSettings(Section):
    """The checks that are fused into one decision."""

    weights: dict[str, Annotated[float, Field(ge=LEAST, le=MOST)]] = Field(
        {"bu": 1.0, "lid": 1.0, "mahalanobis": 1.0, "margin": 10.0, "subspace": 5.0, "stopband": 1.0},
        min_length=1,
    )
    """The detectors in use, each with its relative share of the false-reject budget."""
    layer: Literal["logits", "features"] = "logits"
    """What LID, Mahalanobis and cosine measure: the logits, or the input of the last layer."""
    bu_passes: int = Field(50, ge=2, le=1000)
    """Dropout passes of Bayesian uncertainty."""
    lid_k: int = Field(50, ge=2, le=100_000)
    """Neighbours in LID."""
    bank_size: int = Field(500, ge=3, le=100_000)
    """The most clean epochs kept as LID's bank."""
    mahalanobis_step: float = Field(0.001, ge=0, le=100)
    """Size of the Mahalanobis input step (the paper's Eq. 14), in standard deviations of the input."""
    stopband_share: float = Field(0.5, gt=0, le=1)
    """How much of the stop band `stopband` watches, from the top. Lower it if the filter's slope reaches that far."""


class QualitySettings(Section):
    """What counts as bad signal or lost samples. Amplitudes are relative to the calibration data."""

    flat_s: float = Field(0.2, gt=0, le=MOST)
    """A channel that holds one value for this long is flat or railed."""
    max_ratio: float = Field(10.0, gt=1, le=MOST)
    """A channel's RMS may be this many times larger or smaller than in calibration."""
    max_peak: float = Field(40.0, gt=1, le=MOST)
    """A peak above this many robust SDs is always `bad_signal`."""
    artefact_peak: float = Field(8.0, gt=1, le=MOST)
    """A detector's reject with a peak above this is called `bad_signal` (a blink, a movement), not `attack`."""
    max_gap_s: float = Field(0.25, gt=0, le=MOST)
    """A larger step between timestamps restarts the filter. Smaller losses are told from jitter per epoch."""
    bridge_s: float = Field(0.0, ge=0, le=0.1)
    """The longest loss of samples that is filled in, for a radio link that drops a few."""
    rate_tolerance: float = Field(0.03, gt=0, lt=1)
    """How far the true rate may lie from the nominal one."""
    loop_s: float = Field(60.0, ge=0, le=600)
    """The longest loop of the signal that is looked for; 0 for none."""
    check_head: bool = True
    """Reject epochs whose channels do not relate as in calibration: off the head, bridged, or noise."""


class PolicySettings(Section):
    """From scores to decisions."""

    false_reject_budget: float = Field(0.05, ge=1e-6, lt=1)
    """Share of clean epochs that the detectors together may reject."""
    guarantee: float = Field(0.0, ge=0, le=100)
    """No perturbation within this epsilon can turn an accepted command into another. Setting it makes `fit` add a
    witness; 0 for none."""
    risk: float | None = Field(None, ge=1e-9, lt=1)
    """The most that the chance of a wrong command may be, for each cue or selection. Unless its stimulus is secret, it
    also bounds the share of wrong ones among the commands sent, and none is given until `verify` has checked it."""
    false_per_hour: float | None = Field(None, ge=1e-6, le=1e6)
    """The most commands to be expected in an hour in which the user wants none. Likewise. It makes a secret guard
    self-paced, and `risk` is then ignored."""
    least_accuracy: float | None = Field(None, gt=0, lt=1)
    """What `verify` must be sure of for a go, if no rate is stated. By default a fifth of the way from chance to 1."""
    ttl_s: float = Field(0.5, ge=0.001, le=600)
    """A decision expires this long after its epoch's last sample was due. Older epochs are `late`."""
    warmup_s: float = Field(20.0, ge=0, le=600)
    """Signal used to re-centre the drifting detectors. Epochs that end in it are `warming_up`."""
    recentre_sd: float = Field(3.0, ge=0, le=MOST)
    """The most that warm-up may move a drifting score, in SDs of its calibration scores."""
    follow_sd: float = Field(2.0, ge=0, le=MOST)
    """The most that its threshold may then follow the recent signal, in the same unit."""
    headroom_sd: float = Field(2.0, ge=0, le=MOST)
    """Added to a drifting detector's threshold, in the same unit, for changes too quick to follow."""
    follow_s: float = Field(60.0, ge=1, le=3600)
    """How much recent signal it follows."""
    alarm_epochs: float = Field(3.0, ge=1e-6, le=MOST)
    """The alarm rises after this many independent epochs of the strongest evidence, or more of weaker."""
    alarm_hold: bool = True
    """Reject every command while the alarm is raised."""

    @property
    def states_a_rate(self) -> bool:
        return self.risk is not None or self.false_per_hour is not None


class CommandSettings(Section):
    """From accepted epochs to commands. By default each accepted epoch is one."""

    idle: tuple[Name, ...] = ()
    """Classes that never become a command."""
    dwell_s: float = Field(0.0, ge=0, le=600)
    """How long accepted windows must agree before a command is given. On cues, at most all the epochs of one cue."""
    refractory_s: float = Field(0.0, ge=0, le=3600)
    """The least time between two commands."""
    odds: float = Field(1.5, ge=1, le=1e12)
    """How many times as likely a command must be as each idle class, or an item at least as each other."""
    flashes: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = Field({}, max_length=limits.MAX_ITEMS)
    """Makes it a selection: each flash's marker, and the items that it lights. The guard then hears only these
    markers, and `epochs.markers` only label training data."""
    target: Name = "target"
    """Of a selection's two classes, the one for a flash that lights the wanted item."""
    last_flash: int = Field(0, ge=0, le=10**9)
    """How many flashes a whole selection has, if that is fixed. At the last one, `odds` alone suffice, and the
    selection ends."""
    start_markers: tuple[Name, ...] = ()
    """Markers that begin a selection."""
    pause_s: float = Field(2.0, gt=0, le=600)
    """A longer pause in the flashes begins a selection too."""
    secret: bool = False
    """The stimulus is [drawn at random](stimulus.md) and its markers are sealed, so the stated rate needs no check. It
    then holds against an attacker too, except for the items that touch the watched one."""
    items: tuple[Annotated[Name, Field(pattern=r"^[^\s=]+$")], ...] = Field((), max_length=limits.MAX_ITEMS)
    """The coded lights that are commands. Other lights in a marker are ignored."""
    layout: tuple[tuple[str, ...], ...] = Field((), max_length=limits.MAX_ITEMS)
    """The screen, as rows of items. `""` is an empty place, and items that are no commands may be in it. For rows and
    columns it follows from `flashes`, in their order. `any_signal` is promised only if no two commands touch."""
    limit_s: float | None = Field(None, gt=0, le=60)
    """A secret selection that has lasted this long gives nothing. By default 12 s for lights, and 30 s for flashes."""

    @property
    def screen(self) -> Layout | None:
        """None if it is unknown."""
        if self.layout:
            return Layout.of_rows(self.layout)
        if len(axes := self.axes) != 2:
            return None
        columns, rows = ({item: at for at, flash in enumerate(axis) for item in self.flashes[flash]} for axis in axes)
        is_grid = columns.keys() == rows.keys()
        return Layout({item: (rows[item], columns[item]) for item in rows}) if is_grid else None

    @property
    def are_apart(self) -> bool:
        """Whether it is known that no two commands touch."""
        return self.screen is not None and self.screen.are_apart(self.selectable)

    @property
    def secret_limit_s(self) -> float:
        return self.limit_s or (12.0 if self.items else 30.0)

    @property
    def selectable(self) -> tuple[str, ...]:
        """The lights, or the items that the flashes light."""
        return self.items or tuple(dict.fromkeys(item for lit in self.flashes.values() for item in lit))

    @property
    def axes(self) -> list[list[str]]:
        """The flashes in groups within which no two share an item: the columns and the rows."""
        axes: list[list[str]] = []
        for marker, lit in self.flashes.items():
            free = (axis for axis in axes if all(set(lit).isdisjoint(self.flashes[one]) for one in axis))
            if (axis := next(free, None)) is None:
                axes.append(axis := [])
            axis.append(marker)
        return axes

    @property
    def is_self_paced(self) -> bool:
        return bool(self.idle or self.dwell_s or self.refractory_s)

    @model_validator(mode="after")
    def _check_secret(self) -> Self:
        if self.items and (self.flashes or self.is_self_paced):
            raise ValueError("items are coded lights, which take no flashes, idle, dwell_s or refractory_s")
        if len(set(self.items)) < len(self.items):
            raise ValueError("items repeats a light")
        if self.items and not self.secret:
            raise ValueError("coded lights are read by betting on their bits, which needs secret = true")
        if self.secret and not (self.items or self.flashes):
            raise ValueError("only flashes or coded lights (items) can be secret")
        for axis in self.axes if self.secret else ():
            if {item for one in axis for item in self.flashes[one]} != set(self.selectable):
                raise ValueError("secret flashes must be rows and columns, or single items: list all of one kind first")
            if len(axis) < 3:
                raise ValueError("a secret needs three or more rows, columns or items: of two, the EEG shows both")
            if any(len(marker.encode()) >= BLOCK_BYTES for marker in axis):
                raise ValueError(f"a secret flash's marker must be under {BLOCK_BYTES} bytes, or its length shows")
        return self

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        counts = Counter(item for row in self.layout for item in row if item)
        if twice := [item for item, count in counts.items() if count > 1]:
            raise ValueError(f"layout has {twice[0]!r} in two places")
        if self.layout and (missing := [item for item in self.selectable if item not in counts]):
            raise ValueError(f"layout lacks the command {missing[0]!r}; give it a place, or set layout = []")
        return self

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        if not self.flashes:
            return self
        if self.is_self_paced:
            raise ValueError("flashes make a selection, which takes no idle, dwell_s or refractory_s")
        if not 2 <= len(self.selectable) <= limits.MAX_ITEMS:
            raise ValueError(f"flashes light {len(self.selectable)} items; expected 2 to {limits.MAX_ITEMS}")
        if both := sorted(set(self.start_markers) & set(self.flashes)):
            raise ValueError(f"{both[0]!r} is both a flash and a start marker")
        seen: dict[frozenset[str], str] = {}
        for item in self.selectable:
            other = seen.setdefault(frozenset(marker for marker, lit in self.flashes.items() if item in lit), item)
            if other != item:
                raise ValueError(f"{other!r} and {item!r} always flash together, so neither could be chosen")
        return self


class WitnessSettings(Section):
    """The decoder that proves `policy.guarantee`. A model of one of its kinds is its own witness."""

    kind: Literal["auto", "waveform", "beamformer", "flicker", "rhythm"] = "auto"
    """`auto` takes the best on held-out trials."""
    epsilon: float | None = Field(None, ge=0, le=100)
    """The size that it is trained for. By default the best of three shares of the guarantee, on held-out trials."""
    required: bool = True
    """If no witness works, `fit` fails. With `false` it warns, and writes a guard with no guarantee."""


Share = Annotated[float, Field(ge=0, le=1)]
Band = tuple[Annotated[float, Field(ge=0, le=MOST)], Annotated[float, Field(gt=0, le=MOST)]]


class Constants(Section):
    """Numbers that shape decisions, and that nobody should need to set. A bundle stores them, so that a release which
    retunes one changes no guard that exists."""

    wild_step_sd: float = Field(200.0, ge=1, le=MOST)
    """A larger step between raw samples, in robust SDs, restarts the filter."""
    flat_step_sd: Share = 0.005
    """A smaller step counts as none. It shrinks for rates above 256 Hz, as real steps do."""
    most_bridged: Share = 0.05
    """The largest share of an epoch that may have been filled in."""
    head_band_hz: Band = (3.0, 35.0)
    """Where a [living head](operations.md#a-living-head) is judged: above drift and blinks, and below mains."""
    least_freedom: Share = 0.17
    """`common`: the least independence between channels, as a share of the calibration's."""
    least_residue: Share = 0.2
    """`common`: the least power outside the first principal component, likewise."""
    freedom_with_no_residue: Share = 0.6
    """`common`: the least independence when that power is lacking."""
    least_linkage: Share = 0.2
    """`noise`: the least correlation between channels, as a share of the calibration's."""
    noise_structure: float = Field(2.5, ge=0, le=MOST)
    """`noise`: the misfit of an amplifier's noise under which a signal is taken for it. Noise itself has about 1."""
    distance_budget: Share = 0.3
    """`bridged`: over the number of channels, the least share of its calibrated power in a pair's difference."""
    least_distance: Share = 0.012
    """`bridged`: the floor of that share, for dense caps."""
    loop_mismatch: Share = 0.3
    """`loop`: the RMS difference that still counts as a repeat, over the signal's size. Real EEG stays above 0.5."""
    loop_mismatch_beside_rhythm: Share = 0.2
    """`loop`: the same as a share of the power outside the strongest rhythm."""
    muscle_roughness: float = Field(1.5, ge=1, le=MOST)
    """A detector's reject that is this many times as rough as the calibration is an artefact, not an attack."""
    strongest_surprise: float = Field(6.0, gt=2, le=MOST)
    """The most that one epoch adds to the [alarm](operations.md#the-alarm)."""
    quiet_epochs: float = Field(3.0, ge=0, le=MOST)
    """The clean epochs in a row that clear it."""
    followed_quantile: Share = 0.8
    """Which quantile of a drifting detector's recent scores its threshold follows."""
    strongest_flash: float = Field(2.0, gt=0, le=MOST)
    """The most that one flash of a selection can say, in log odds."""
    early_lead: float = Field(64.0, ge=0, le=MOST)
    """Over the flashes that have told two items apart, the further lead that an item needs before the last flash."""
    longest_selection_s: float = Field(180.0, gt=0, le=3600)
    """A selection that is not secret, and has lasted this long, gives nothing."""
    strongest_bet_on_flash: float = Field(3.0, gt=0, le=30)
    """The most that a secret flash's score can be, in log odds."""
    boldest_bet: float = Field(0.95, gt=0, lt=1)
    """The largest share of a coded light's wealth that is bet on one symbol."""
    evidence_s: float = Field(10.0, gt=0, le=600)
    """How long a self-paced secret guard keeps evidence."""
    leak_share: float = Field(0.15, ge=0, lt=0.5)
    """How strongly the brain may answer a secret item that does not touch the watched one, as a share of its answer
    to that one."""
    linger_s: float = Field(1.5, ge=0, le=60)
    """How long the eyes may stay on a secret item that was just given. It gets no bets meanwhile."""
    rhythm_bands_hz: tuple[Band, ...] = ((8.0, 14.0), (17.0, 26.0))
    """What a `rhythm` witness reads."""
    subspace_bands: int = Field(6, ge=1, le=100)
    """The most bands into which `subspace` cuts the pass band."""
    subspace_lowest_hz: float = Field(4.0, ge=0, le=MOST)
    """Below this, slow potentials and eye movements fill its quiet directions."""
    quiet_share: Share = 0.25
    """The share of spatial directions that it takes for quiet."""


class BenchmarkSettings(Section):
    """The paper's preprocessing and training, used by `benchmark` alone."""

    dataset: str
    """Which data set's layout `--data` has, such as `folders`; or `moabb:` and a class of `moabb.datasets`."""
    rate_hz: Rate
    """Sampling rate of the epochs."""
    band_hz: tuple[float, float]
    """Edges of the fifth-order causal Butterworth filter."""
    standardise: Literal["robust", "zscore", "moving"]
    """As in `[signal]`."""
    starts_s: tuple[float, ...] = (0.0,)
    """As in `[epochs]`."""
    length_s: float = Field(gt=0)
    """As in `[epochs]`."""
    passes: int = Field(150, ge=1)
    """Passes over the training set in the `paper` profile."""
    batch_size: int = Field(128, ge=2)
    """Epochs in a batch in the `paper` profile."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's rate, divided by ten after each third of the passes."""
    weight_decay: float = Field(5e-4, ge=0)
    """Adam's L2 penalty."""
    epsilon: float = Field(0.1, ge=0)
    """The attacks' L-infinity bound."""
    substitute_steps: int | None = Field(None, ge=1)
    """The most batches in each of a substitute's two rounds. By default a round is 100 passes."""
    accepts_terms: bool = False
    """For a MOABB data set that asks for it: you have read its licence, and accept it."""
    training_examples: int | None = Field(None, ge=1)
    """The most training epochs that are attacked to train the detectors. By default all that the target gets right."""
    plugins: tuple[Name, ...] | None = None
    """The plug-ins that join the paper's detectors, attacks and targets. By default all that are installed."""


class Config(Section):
    """A guard's settings, as a TOML file holds them."""

    format: Literal[1] = 1
    """Version of the file format."""
    name: Name = "custom"
    """Shown in reports."""
    source: SourceSettings = SourceSettings()
    signal: SignalSettings
    epochs: EpochSettings
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    detectors: DetectorSettings = DetectorSettings()
    quality: QualitySettings = QualitySettings()
    policy: PolicySettings = PolicySettings()
    commands: CommandSettings = CommandSettings()
    witness: WitnessSettings = WitnessSettings()
    constants: Constants = Constants()
    benchmark: BenchmarkSettings | None = None
    plugins: dict[Name, dict[str, JsonValue]] = {}
    """The settings of each [plug-in](plugins.md), as `[plugins.NAME]`."""

    @property
    def epoch_shape(self) -> tuple[int, int]:
        """(channels, times)."""
        return len(self.signal.channels), round(self.epochs.length_s * self.signal.rate_hz)

    @property
    def input_shape(self) -> tuple[int, int]:
        """The classifier's input as the guard holds it. With a bank, each channel has a row for each band."""
        channels, times = self.epoch_shape
        return channels * max(len(self.signal.bank_hz), 1), times

    @property
    def choices(self) -> tuple[str, ...]:
        """The commands that it can give."""
        return self.commands.selectable or tuple(one for one in self.epochs.labels if one not in self.commands.idle)

    @property
    def secret_delay_s(self) -> float:
        """For how long a secret guard's evidence counts."""
        return self.commands.secret_limit_s if self.policy.false_per_hour is None else self.constants.evidence_s

    @property
    def needs_check(self) -> bool:
        """Whether it states a rate that only `verify` can make true."""
        return self.policy.states_a_rate and not self.commands.secret

    @model_validator(mode="after")
    def _check_secret(self) -> Self:
        if self.commands.secret and not self.policy.states_a_rate:
            raise ValueError("commands.secret needs the rate to hold: set policy.risk or policy.false_per_hour too")
        if self.commands.items and self.model.architecture != "symbols":
            raise ValueError('coded lights need the built-in model.architecture = "symbols"')
        epochs = self.epochs
        if self.commands.items and (len(epochs.labels) != 2 or epochs.markers or self.policy.guarantee):
            raise ValueError("coded lights have two classes (the bits), no epochs.markers, and no policy.guarantee")
        return self

    @model_validator(mode="after")
    def _check_commands(self) -> Self:
        commands, epochs = self.commands, self.epochs
        if not (epochs.markers or commands.selectable) and epochs.hop_s is None:
            raise ValueError("there is nothing to judge: give epochs.markers, or epochs.hop_s for sliding windows")
        if strays := [one for one in commands.idle if one not in epochs.labels]:
            raise ValueError(f"commands.idle names {strays[0]!r}, but the classes are {', '.join(epochs.labels)}")
        if not self.choices:
            raise ValueError("commands.idle names every class, so there could be no command")
        if commands.flashes and (len(epochs.labels) != 2 or commands.target not in epochs.labels):
            raise ValueError(
                f"a selection needs two classes, with commands.target ({commands.target!r}) among them; "
                f"found {', '.join(epochs.labels)}"
            )
        if commands.selectable and (epochs.hop_s or len(epochs.starts_s) > 1):
            raise ValueError("a selection has one epoch for each flash: it takes no hop, and one start in starts_s")
        return self

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        channels, times = self.input_shape
        if times < 8 or channels * times > limits.MAX_EPOCH_VALUES:
            raise ValueError(
                f"epochs.length_s and signal.rate_hz give epochs of {channels} x {times}; expected at least "
                f"8 samples and at most {limits.MAX_EPOCH_VALUES} values"
            )
        return self

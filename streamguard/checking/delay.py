"""Finding that a stimulus now reaches the EEG earlier or later than when the model was fitted."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array, as_array, as_tensor
from streamguard.bundle import Bundle
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.recordings import Recording

_EARLIEST_S, _LATEST_S = -0.15, 0.3
_LONGEST_EPOCH_S = 1.5
"""A longer epoch reads a rhythm, on which a screen's delay has no effect."""
_MOST_OF_A_CLASS = 300
_LEAST_Z, _LEAST_GAIN = 4.0, 1.3


def found_delay_s(bundle: Bundle, recordings: Sequence[Recording]) -> float | None:
    """The `epochs.delay_s` at which the model tells its cues apart clearly better than at the present one."""
    config, rate_hz = bundle.config, bundle.config.signal.rate_hz
    paradigm = paradigm_of(config)
    if config.epochs.length_s > _LONGEST_EPOCH_S or paradigm.delay_step_s is None:
        return None
    earliest, latest = round(_EARLIEST_S * rate_hz), round(_LATEST_S * rate_hz)
    by_class: dict[int, list[tuple[Prepared, int]]] = {}
    for prepared in (prepare(one, config, bundle.baseline) for one in recordings):
        for cue in prepared.cues(paradigm.training_cues(prepared.recording)):
            start, kept = cue.starts[0], by_class.setdefault(cue.label, [])
            is_whole = prepared.holds(start + earliest) and prepared.holds(start + latest)
            if len(kept) < _MOST_OF_A_CLASS and is_whole and prepared.is_sound(start):
                kept.append((prepared, start))
    cues = [(prepared, start, label) for label, kept in by_class.items() for prepared, start in kept]
    labels = np.array([label for _, _, label in cues])
    if len(set(labels)) < 2:
        return None

    def separation(shift: int) -> float:
        epochs = [prepared.history.epoch(start + shift) for prepared, start, _ in cues]
        return _z_score(_logits(bundle, np.stack(epochs)), labels)

    step = max(round(paradigm.delay_step_s * rate_hz), 1)
    found = {shift: separation(shift) for shift in (0, *range(earliest, latest + 1, step))}
    near = max(found, key=found.__getitem__)
    found |= {shift: separation(shift) for shift in range(max(near - step + 1, earliest), min(near + step, latest))}
    best = max(found, key=found.__getitem__)
    if found[best] < max(_LEAST_Z, _LEAST_GAIN * found[0]):
        return None
    return round(config.epochs.delay_s + best / rate_hz, 4)


def _logits(bundle: Bundle, epochs: Array) -> Array:
    classifier = bundle.panel.classifier
    if classifier.needs_torch:
        return as_array(classifier.logits(as_tensor(epochs)))
    # A built-in model's NumPy form takes one epoch at a time.
    batches = epochs[:, None] if classifier.kind == "builtin" else [epochs]
    return np.concatenate([classifier.run(batch).logits for batch in batches])


def _z_score(logits: Array, labels: Array) -> float:
    """How many standard errors a class's own logit is higher on its cues than on the others, for the mean class."""
    centred = logits - logits.mean(axis=1, keepdims=True)
    scores = []
    for label in np.unique(labels):
        own, others = centred[labels == label, label], centred[labels != label, label]
        scores.append((own.mean() - others.mean()) / np.sqrt(own.var() / len(own) + others.var() / len(others) + 1e-30))
    return float(np.mean(scores))

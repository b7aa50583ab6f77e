"""Trying a user's own model on the guard's epochs, before anything is built on its answers."""

import math
import timeit
import warnings

import torch
from torch import Tensor

from streamguard.config import Config, StreamGuardError, StreamGuardWarning
from streamguard.models.classifier import Classifier
from streamguard.paradigms.registry import paradigm_of

_TRIED_EPOCHS, _TIMED_EPOCHS = 12, 3
_USUAL_CALLS = 3000
_TOLERANCE = 0.02
"""Of a lead between two logits, as a share and as an amount. Sums in 16 bits differ by less."""


def own_predictions(config: Config, classifier: Classifier, epochs: Tensor) -> Tensor:
    """The model's class for each epoch. Refuses a model that the guard would misread."""
    try:
        _warn_if_slow(config, classifier, epochs[:1])
        logits = classifier.logits(epochs)
        inconstancy = _inconstancy(classifier, epochs[:: max(len(epochs) // _TRIED_EPOCHS, 1)])
    except Exception as error:  # Whichever framework it is, the likely cause is the same.
        raise StreamGuardError(
            f"the model fails on epochs of {config.epoch_shape} (channels, times); check signal.channels, "
            f"signal.rate_hz and epochs.length_s. It said: {' '.join(str(error).split())[:300]}"
        ) from error
    if logits.shape[1:] != (len(config.epochs.labels),):
        raise StreamGuardError(
            f"the model gives {logits.shape[1]} outputs but the config has the classes {config.epochs.labels}; "
            "list one for each output, in order, in epochs.classes"
        )
    if not logits.isfinite().all():
        raise StreamGuardError("the model's outputs are not finite; check signal.standardise and signal.gain")
    if inconstancy:
        raise StreamGuardError(inconstancy)
    return torch.argmax(logits, 1)


def _warn_if_slow(config: Config, classifier: Classifier, epoch: Tensor) -> None:
    """Before the long part of `fit`. It takes the best of a few tries, since the machine may be busy."""
    cost_s = min(timeit.repeat(lambda: classifier.logits(epoch), number=1, repeat=_TIMED_EPOCHS))
    allowed_s = min(config.policy.ttl_s / 2, paradigm_of(config).epoch_spacing_s)
    if cost_s > allowed_s:
        warnings.warn(
            f"the model takes {1000 * cost_s:.0f} ms for an epoch, and a live guard has {1000 * allowed_s:.0f} ms, so "
            f"decisions will be late; `fit` may take {math.ceil(_USUAL_CALLS * cost_s / 60)} minutes. If it filters, "
            "as MNE's TemporalFilter does by designing its filter anew each time, use signal.bank_hz instead",
            StreamGuardWarning,
            stacklevel=2,
        )


def _inconstancy(classifier: Classifier, epochs: Tensor) -> str | None:
    """A live guard asks for one epoch at a time, so an answer must depend on that epoch alone."""
    together = classifier.logits(epochs)
    if not _agree(together, classifier.logits(epochs)):
        return (
            "the model gives another answer when it is asked again, so it draws random numbers or learns as it "
            "goes. Turn that off, and save it again"
        )
    if not _agree(together, classifier.logits(epochs, batch_size=1)):
        return (
            "the model answers otherwise for an epoch alone than in a batch, and a live guard has one epoch at a "
            "time. Look for a step that uses the batch's own statistics, such as TangentSpace(tsupdate=True) or "
            "BatchNorm without running statistics"
        )
    return None


def _agree(logits: Tensor, others: Tensor) -> bool:
    return torch.allclose(logits.log_softmax(1), others.log_softmax(1), rtol=_TOLERANCE, atol=_TOLERANCE)

"""Calibrating a model's probabilities, on cues that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from streamguard.bundle import Bundle
from streamguard.bundle.odds import Odds
from streamguard.config.progress import Progress
from streamguard.fitting.examples import Example, cued, lacking_class, stacked, thinned
from streamguard.fitting.folds import cut_folds, picked
from streamguard.fitting.training import train_network
from streamguard.models.builtin import BuiltIn, own_witness
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared

_FOLDS = 5


def with_odds(bundle: Bundle, unseen: Sequence[Example]) -> Bundle:
    """A user's model keeps its own probabilities, unless they are to be added up over flashes."""
    is_own = not isinstance(bundle.panel.classifier, BuiltIn)
    if not unseen or (is_own and paradigm_of(bundle.config).classes_are_commands):
        return bundle
    epochs, labels = stacked(thinned(unseen))
    logits = bundle.panel.classifier.logits(epochs)
    return replace(bundle, odds=Odds.fit(logits.double().numpy(), labels.numpy(), may_lean=is_own))


def on_every_flash(bundle: Bundle, prepared: Sequence[Prepared], seed: int, progress: Progress) -> Bundle:
    """A speller learns from a few characters, and one held-out character says little about its odds.

    If no threshold depends on the model, it is trained again on all flashes, with odds from cross-validation.
    """
    config, panel = bundle.config, bundle.panel
    own = own_witness(panel.classifier)
    # In a selection, a small lead rejects nothing.
    is_free = all(one.is_lead or name in panel.signal_detectors for name, one in panel.detectors.items())
    most = paradigm_of(config).examples_for_odds(is_witness=own is not None)
    if not (most and is_free):
        return bundle
    examples = thinned([example for one in prepared for example in cued(one)], most)
    folds = cut_folds(examples, _FOLDS)
    rests = [picked(examples, fold.training) for fold in folds]
    if len(rests) < _FOLDS or any(lacking_class(config, rest) for rest in rests):
        return bundle
    with progress("cross-validating", (_FOLDS + 1) * config.training.steps) as advance:
        *partial, classifier = (train_network(config, some, seed, advance) for some in [*rests, examples])
    logits = torch.cat(
        [one.logits(stacked(picked(examples, fold.held_out))[0]) for one, fold in zip(partial, folds, strict=True)]
    )
    labels = torch.tensor([one.label for one in examples])
    odds = Odds.fit(logits.double().numpy(), labels.numpy(), may_lean=False)
    witness = own_witness(classifier) if own and own.equals(bundle.witness) else bundle.witness
    return replace(bundle, panel=replace(panel, classifier=classifier), witness=witness, odds=odds)

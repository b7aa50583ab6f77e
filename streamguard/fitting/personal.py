"""What a model or a witness learns from one user without labels: spatial filters, or usual levels."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from streamguard.bundle import Bundle
from streamguard.fitting.examples import sliding, stacked, thinned, training_set
from streamguard.models.builtin import BuiltIn, own_witness
from streamguard.models.frozen.decoder import STATE_KEYS
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.witness.registry import DECODERS

_MOST_WINDOWS = 500


def personalised(bundle: Bundle, prepared: Sequence[Prepared]) -> Bundle:
    """The bundle itself, if neither its model nor its witness is of such a kind."""
    config, classifier, witness = bundle.config, bundle.panel.classifier, bundle.witness
    kind = DECODERS.get(config.model.architecture)
    is_model_personal = kind is not None and kind.is_personal
    is_fbcca = config.model.architecture == "fbcca"
    if not (is_model_personal or is_fbcca or (witness and witness.decoder.is_personal)):
        return bundle
    windows = thinned([window for one in prepared for window in sliding(one, one.n_times // 4)], _MOST_WINDOWS)
    if not windows:
        return bundle
    own = own_witness(classifier)
    if kind and is_model_personal:
        weights, key = classifier.store().arrays, STATE_KEYS["spatial"]
        filters = kind(config, config.model.frequencies_hz).own_filters(stacked(windows)[0].numpy(), weights[key])
        classifier = BuiltIn(config, weights | {key: filters})
    if is_fbcca and isinstance(classifier, BuiltIn):
        network = copy.deepcopy(classifier.in_torch.network)
        network.centre_on(stacked(windows)[0])
        classifier = BuiltIn.of_network(network, config)
    if own and own.equals(witness):
        witness = own_witness(classifier)
    elif witness and witness.decoder.is_personal:
        filters = witness.decoder.own_filters(training_set(windows).epochs.numpy(), witness.weights["spatial"])
        witness = replace(witness, weights=witness.weights | {"spatial": filters})
    return replace(bundle, panel=replace(bundle.panel, classifier=classifier), witness=witness)

"""Selections made of real c-VEP trials. Each piece keeps its own EEG, and the codes that the screen really showed."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

import streamguard
from streamguard import Event
from streamguard.config import revised
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play
from streamguard.simulator.neighbour import Reader, Selection
from streamguard.simulator.trials import Trials

TRIAL_S = 10.5
LATENCY_S = 0.1
"""For which the brain still answers a light that the eyes have left."""


def trials(recording):
    """For each watched light, its trials."""
    found, length = defaultdict(list), round(TRIAL_S * recording.sfreq)
    for label in (one for one in recording.events if len(one.marker) == 1):
        found[label.marker].append(recording.crop(label.sample, label.sample + length))
    return found


def joined(pieces, as_one_selection=False):
    events, first = [], 0
    for piece in pieces:
        goes_on = as_one_selection and first > 0
        events += [Event(first + one.sample, one.marker) for one in piece.events if "=" in one.marker or not goes_on]
        first += len(piece.samples)
    return replace(pieces[0], samples=np.concatenate([one.samples for one in pieces]), events=tuple(events))


def longest_selections(recording):
    """Each light's five trials as one selection of 52 s."""
    return joined([joined(own, as_one_selection=True) for own in trials(recording).values()])


def four_apart(bundle, light):
    """The guard with only four commands, which lie two apart and include this light."""
    layout = bundle.config.commands.layout
    row, column = bundle.config.commands.screen.places[light]
    columns = (column - 2, column) if column >= 2 else (column, column + 2)
    return streamguard.tune(bundle, {"commands.items": [layout[r][c] for r in (row % 2, row % 2 + 2) for c in columns]})


def with_constants(bundle, **constants):
    return replace(bundle, config=revised(bundle.config, constants=constants))


def commands(bundle, recording):
    """For each selection: the watched light, and each command with the seconds that it took."""
    return [
        (one.intention.label, [(pair.decision.command, pair.truth.end - one.intention.start) for pair in one.accepted])
        for one in AttemptTable.of([play(bundle, recording)]).rows
    ]


def distances(bundle, recording):
    """From the watched light to each command."""
    screen = bundle.config.commands.screen
    return [screen.distance(watched, item) for watched, given in commands(bundle, recording) for item, _ in given]


def given_again(bundle, recording, linger_s):
    """For each light that is given: whether the next selection gives it too.

    There the eyes stay on it for `linger_s`, and then go to another. Every trial shows the same codes.
    """
    by_light, pieces = trials(recording), []
    switch = round((linger_s + LATENCY_S) * recording.sfreq)
    for turn in zip(*by_light.values(), strict=True):
        for place, first in enumerate(turn):
            own, then = list(by_light.values())[place], turn[place - 3]
            again = own[own.index(first) - 2]
            pieces += [first, replace(then, samples=np.concatenate([again.samples[:switch], then.samples[switch:]]))]
    found = commands(bundle, joined(pieces))
    pairs = zip(found[::2], found[1::2], strict=True)
    return [light in dict(then) for (light, given), (_, then) in pairs if light in dict(given)]


def leaks(bundle, practice, recording):
    """At distances 1 and 2: the best ratio of signal to noise, in amplitude, at which a filter reads a light there."""
    attacked, screen = Trials.of(bundle, recording), bundle.config.commands.screen
    reader, pairs = Reader(attacked, [Trials.of(bundle, practice)], 1), defaultdict(list)
    for attempt in attacked.labelled().intentions:
        for light, shown in Selection.of(attacked, attempt).shown.items():
            is_near = screen.distance(attempt.label, light) in (1, 2)
            if is_near and (guesses := reader.read(attempt, light)) is not None:
                pairs[screen.offset(attempt.label, light)].append([guesses, shown])
    found = {1: 0.0, 2: 0.0}
    for offset, own in pairs.items():
        correlation, distance = np.corrcoef(np.hstack(own))[0, 1], max(map(abs, offset))
        found[distance] = max(found[distance], correlation / np.sqrt(1 - correlation**2))
    return found

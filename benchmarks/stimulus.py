"""Figures of docs/results.md: python benchmarks/stimulus.py DATA [lights] [speller] [attacks] [yardstick]

`yardstick` needs pyntbci, so run it with .peers/bin/python.
"""

from subjects import command_line, guard_for, kept, subjects  # isort: skip

from dataclasses import replace

import numpy as np

import streamguard
import streamguard_offline
from streamguard.checking import attempts
from streamguard.recordings import Event
from streamguard.recordings.markers import bits_of
from streamguard_client import block_marker

PEOPLE = ("P1", "P2", "P4")
TRIAL_S = 10.5
STIMULUS_SEED = 2021
"""Not the attackers' seed of 0, or their guesses would be the very bits that are drawn here."""


def people(data, output):
    """Each one's guard, fitted on `train`, with both recordings."""
    for name in PEOPLE:
        train, test = (streamguard.read_recording(data / "cvep" / name / f"{run}_raw.fif") for run in ("train", "test"))
        yield name, kept(output / f"cvep.{name}.sg", lambda train=train: streamguard.fit("cvep", [train])), train, test


def redrawn(recording, lights, random):
    """The light looked at keeps its bits under the name A, and every other light is drawn anew."""
    labels = {one.sample: one.marker for one in recording.events if len(one.marker) == 1}
    events, looked_at = [], None
    for event in recording.events:
        looked_at = labels.get(event.sample, looked_at)
        if block := bits_of(event.marker):
            drawn = {light: "".join(random.choice(["0", "1"], 9)) for light in lights}
            events.append(Event(event.sample, block_marker(drawn | {"A": block[looked_at]})))
        else:
            events.append(Event(event.sample, "A" if event.marker == looked_at else event.marker))
    return replace(recording, events=tuple(events))


def outcomes(bundle, recording):
    """For each attempt: the time to its right command or NaN, and its count of wrong ones."""
    rows = []
    for intention, steps in attempts.play(bundle, recording).attempts():
        given = [step.decision for step in steps if step.decision.accepted]
        times = [one.epoch.end - intention.start for one in given if one.command == intention.label]
        rows.append((times[0] if times else np.nan, len(given) - len(times)))
    return rows


def show(title, by_person):
    pooled = [row for own in by_person.values() for row in own]
    for who, rows in [*by_person.items(), ("all", pooled)]:
        times, wrong = np.array(rows).T
        right = np.isfinite(times)
        median = f"{np.median(times[right]):.2f} s" if right.any() else "none"
        print(f"{title:<44} {who:<4} {right.sum()} of {len(rows)} right, {wrong.sum():.0f} wrong, median {median}")


def lights(data, output):
    random, found = np.random.default_rng(STIMULUS_SEED), {}
    for name, bundle, _, test in people(data, output):
        four = streamguard.tune(bundle, {"commands.items": list("ABCD"), "policy.false_per_hour": 1})
        # The same threshold as four lights at one an hour, but with every light on the screen.
        twenty = streamguard.tune(bundle, {"policy.false_per_hour": 5})
        resting = streamguard.tune(four, {"commands.items": list("BCDE")})
        for title, guard, recording in (
            ("20 lights, risk 0.01, redrawn", bundle, redrawn(test, bundle.config.choices, random)),
            ("20 lights, risk 0.01, real codes", bundle, test),
            ("4 lights, 1 an hour, redrawn", four, redrawn(test, "ABCD", random)),
            ("4 lights, 1 an hour, at rest", resting, redrawn(test, "ABCDE", random)),
            ("20 lights at that threshold, real codes", twenty, test),
        ):
            found.setdefault(title, {})[name] = outcomes(guard, recording)
    for title, by_person in found.items():
        show(title, by_person)


def reordered(recording, random):
    """Each round's target flashes keep their codes, and the others are shuffled."""
    events = list(recording.events)
    for first in range(0, len(events), 12):
        rows = [row for row in range(first, first + 12) if events[row].marker == "nontarget"]
        for row, code in zip(rows, random.permutation([events[row].code for row in rows]), strict=True):
            events[row] = replace(events[row], code=str(code))
    return replace(recording, events=tuple(events))


def spellers(data, output):
    for number, runs in subjects(data, "bnci2015-003").items():
        forwards = guard_for(data, output, "bnci2015-003", number, "p300-speller", "p300-speller")[0]
        path = output / f"p300-speller.backwards{number}.sg"
        backwards = kept(path, lambda runs=runs: streamguard.fit("p300-speller", runs[1:]))
        for bundle, recording in ((forwards, runs[1]), (backwards, runs[0])):
            yield number, streamguard.tune(bundle, {"commands.secret": True, "policy.risk": 0.05}), recording


def speller(data, output):
    random, found = np.random.default_rng(STIMULUS_SEED), {}
    for number, bundle, recording in spellers(data, output):
        for title, played in (("redrawn", reordered(recording, random)), ("real order", recording)):
            found.setdefault(title, {}).setdefault(number, []).extend(outcomes(bundle, played))
    for title, by_person in found.items():
        show(f"speller, risk 0.05, {title}", by_person)


def attacks(data, output):
    """On the first 20 trials of each person's `test`, and on each speller's."""
    random = np.random.default_rng(STIMULUS_SEED)
    coded = [
        (bundle, redrawn(test, bundle.config.choices, random).crop(0, round(20 * TRIAL_S * test.sfreq)))
        for _, bundle, _, test in people(data, output)
    ]
    flashed = [(bundle, reordered(recording, random)) for _, bundle, recording in list(spellers(data, output))[::2]]
    for title, guards in (("coded lights", coded), ("speller", flashed)):
        results = [streamguard_offline.evaluate(bundle, [one]).commands.forgeries for bundle, one in guards]
        for same in zip(*results, strict=True):
            count, total = (sum(getattr(one.commands.forged, part) for one in same) for part in ("count", "of"))
            print(f"{title}: {same[0].attack} at {same[0].epsilon:g} forged {count} of {total}", flush=True)


def yardstick(data, output):
    """rCCA with the real codes, made to answer at the time at which the guard gives its median command."""
    from pyntbci.classifiers import rCCA

    def trials(recording):
        labels = [one for one in recording.events if len(one.marker) == 1]
        length = round(TRIAL_S * recording.sfreq)
        signal = np.array([recording.samples[one.sample : one.sample + length].T for one in labels])
        return signal, np.array([ord(one.marker) - ord("A") for one in labels])

    for name, bundle, train, test in people(data, output):
        blocks = [block for one in train.events if (block := bits_of(one.marker))][:7]
        bits = np.array([[int(bit) for block in blocks for bit in block[light]] for light in blocks[0]])
        frames = np.stack([bits, 1 - bits], axis=2).reshape(len(bits), -1).repeat(round(train.sfreq / 60), axis=1)
        model = rCCA(frames, fs=round(train.sfreq), event="refe", encoding_length=0.3, onset_event=True)
        model.fit(*trials(train))
        time_s = np.nanmedian([time for time, _ in outcomes(bundle, test)])
        signal, labels = trials(test)
        right = (model.predict(signal[..., : round(time_s * test.sfreq)]) == labels).sum()
        print(f"rCCA, {name}, at {time_s:.1f} s: {right} of {len(labels)} right, and the rest wrong", flush=True)


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("lights", "speller", "attacks", "yardstick"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)

"""Figures of docs/results.md: python benchmarks/stimulus.py DATA [lights] [gaze] [leak] [neighbours] ...

Every marker is what the screen really showed. `yardstick` needs pyntbci, so run it with .peers/bin/python.
"""

from subjects import command_line, guard_for, kept, subjects  # isort: skip

from collections import Counter, defaultdict

import numpy as np

import rigging  # noqa: F401 (puts the tests' helpers on the path)
import streamguard
import streamguard_offline
from real_codes import (
    TRIAL_S,
    commands,
    distances,
    four_apart,
    given_again,
    leaks,
    longest_selections,
    trials,
    with_constants,
)
from streamguard.keyboard.flashing import PAUSE_S
from streamguard.keyboard.typist import KEYS
from streamguard.recordings.markers import bits_of
from streamguard.rules.secret.allowance import assumed_snr
from streamguard.simulator.injection import AttackPlan, inject

PEOPLE = ("P1", "P2", "P4")
PARTS = ("lights", "keyboard", "gaze", "leak", "neighbours", "speller", "attacks")
SELF_PACED = {"policy.false_per_hour": 1}


def people(data, output):
    """Each one's guard, fitted on `train`, with both recordings."""
    for name in PEOPLE:
        train, test = (streamguard.read_recording(data / "cvep" / name / f"{run}_raw.fif") for run in ("train", "test"))
        yield name, kept(output / f"cvep.{name}.sg", lambda train=train: streamguard.fit("cvep", [train])), train, test


def outcomes(bundle, recording, only=None):
    """For each attempt, or only for one item's: the time to its right command or NaN, and its count of wrong ones."""
    return [
        (next((time_s for item, time_s in given if item == wanted), np.nan), sum(item != wanted for item, _ in given))
        for wanted, given in commands(bundle, recording)
        if only in (None, wanted)
    ]


def show(title, by_person):
    pooled = [row for own in by_person.values() for row in own]
    for who, rows in [*by_person.items(), ("all", pooled)]:
        times, wrong = np.array(rows).T
        right = np.isfinite(times)
        median = f"{np.median(times[right]):.2f} s" if right.any() else "none"
        print(f"{title:<44} {who:<4} {right.sum()} of {len(rows)} right, {wrong.sum():.0f} wrong, median {median}")


def lights(data, output):
    found = defaultdict(lambda: defaultdict(list))
    for name, bundle, _, test in people(data, output):
        found["20 lights, risk 0.01"][name] = outcomes(bundle, test)
        found["20 lights, no allowance"][name] = outcomes(with_constants(bundle, leak_share=0), test)
        for light in trials(test):
            four = four_apart(bundle, light)
            paced = streamguard.tune(four, SELF_PACED)
            resting = streamguard.tune(paced, {"commands.items": [one for one in four.config.choices if one != light]})
            for title, guard in (("risk 0.01", four), ("1 an hour", paced), ("1 an hour, watching none", resting)):
                found[f"4 apart, {title}"][name] += outcomes(guard, test, light)
    for title, by_person in found.items():
        show(title, by_person)


def keyboard(data, output):
    """These screens have fewer lights than the keyboard, so the risk is lowered to give its threshold."""
    seconds = defaultdict(dict)
    for name, bundle, _, test in people(data, output):
        settings = {"policy.risk": 0.01 * 4 / 7}
        apart = [
            row
            for one in trials(test)
            for row in outcomes(streamguard.tune(four_apart(bundle, one), settings), test, one)
        ]
        dense = outcomes(streamguard.tune(bundle, {"policy.risk": 0.01 * 20 / len(KEYS)}), test)
        for title, rows, n_choices in (("apart", apart, 2), ("dense", dense, 1)):
            times = np.array(rows)[:, 0]
            # An undecided selection takes its whole limit, and is tried again.
            spent_s = np.nan_to_num(times, nan=bundle.config.commands.secret_limit_s) + PAUSE_S
            seconds[title][name] = n_choices * spent_s.sum() / np.isfinite(times).sum()
    for title, by_person in seconds.items():
        print(title, {name: f"{60 / time_s:.1f} characters a minute" for name, time_s in by_person.items()})


def gaze(data, output):
    for title, settings, linger_s in (
        ("a gaze that lingers 1.5 s", {}, 1.5),
        ("the same, with constants.linger_s = 0", {"linger_s": 0}, 1.5),
        ("a wanted double letter", {}, TRIAL_S),
    ):
        again = [
            one
            for _, bundle, _, test in people(data, output)
            for one in given_again(with_constants(bundle, **settings), test, linger_s)
        ]
        print(f"{title}: {sum(again)} of {len(again)} letters come again", flush=True)


def neighbours(data, output):
    """The attacker practises on `train`. Its size is the one that forges most."""
    for attack in ("neighbour", "distant"):
        for title, settings, arranged in (
            ("10 s", {}, lambda test: test),
            ("52 s", {"commands.limit_s": 60}, longest_selections),
            ("1 an hour", SELF_PACED, lambda test: test),
        ):
            found, n_selections = defaultdict(Counter), 0
            for _, bundle, train, test in people(data, output):
                guard, recording = streamguard.tune(bundle, settings), arranged(test)
                n_selections += recording.event_counts()["start"]
                for size in (1, 1.5):
                    attacked = inject(recording, guard, AttackPlan(attack, size, data=(train,))).recording
                    for leak_share in (0.15, 0):
                        tuned = with_constants(guard, leak_share=leak_share)
                        found[leak_share, size].update(distances(tuned, attacked))
            for (leak_share, size), counts in sorted(found.items()):
                far = sum(count for distance, count in counts.items() if distance > 1)
                print(
                    f"{attack} at {size}, {title}, leak_share {leak_share}: of {n_selections} selections, "
                    f"{counts[1]} touching and {far} farther",
                    flush=True,
                )


def leak(data, output):
    """The amplitude at which the best-read light shows, as a share of what the allowance assumes of the watched one."""
    for name, bundle, train, test in people(data, output):
        assumed = np.sqrt(assumed_snr(bundle.odds.growth))
        found = {distance: snr / assumed for distance, snr in leaks(bundle, train, test).items()}
        print(f"{name}: touching {found[1]:.2f}, farther {found[2]:.2f}", flush=True)


def spellers(data, output):
    for number, runs in subjects(data, "bnci2015-003").items():
        forwards = guard_for(data, output, "bnci2015-003", number, "p300-speller", "p300-speller")[0]
        path = output / f"p300-speller.backwards{number}.sg"
        backwards = kept(path, lambda runs=runs: streamguard.fit("p300-speller", runs[1:]))
        for bundle, recording in ((forwards, runs[1]), (backwards, runs[0])):
            yield number, streamguard.tune(bundle, {"commands.secret": True, "policy.risk": 0.05}), recording


def speller(data, output):
    for title, settings in (("speller, risk 0.05", {}), ("speller, no allowance", {"leak_share": 0})):
        found = defaultdict(list)
        for number, bundle, recording in spellers(data, output):
            found[number] += outcomes(with_constants(bundle, **settings), recording)
        show(title, found)


def attacks(data, output):
    """On the first 20 trials of each person's `test`, and on each speller's."""
    coded = [(bundle, test.crop(0, round(20 * TRIAL_S * test.sfreq))) for _, bundle, _, test in people(data, output)]
    flashed = [(bundle, recording) for _, bundle, recording in list(spellers(data, output))[::2]]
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
    arguments = command_line(__doc__, "guards", PARTS)
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)

"""The speller's rule and its proof, on synthetic EEG."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import streamguard
from rig import ROOT, Live, Playing, process, unique, until
from streamguard.attacks.job import gradient
from streamguard.config import load_config, revised
from streamguard.detectors.fusion import Fusion
from streamguard.markers.flashes import FlashMatrix
from streamguard.networks.twin import Twin
from streamguard.recordings import Event
from streamguard.recordings.synthetic import speller
from streamguard.rules.borders import Borders
from streamguard.rules.selection import ItemOdds
from streamguard.simulator.trials import Trials
from streamguard.witness.summed import Summed

FLASHES = load_config("p300-speller").commands.flashes
LIT = FlashMatrix(load_config("p300-speller").commands).matrix


def codes_only(recording):
    return replace(recording, events=tuple(Event(one.sample, one.code) for one in recording.events))


def spell(bundle, recording):
    guard, times = streamguard.load(bundle, recording.channels, recording.sfreq, seed=0), recording.times()
    for sample, marker in recording.markers():
        guard.mark(marker, times[sample])
    return guard.push(recording.samples, times) + guard.flush()


def text(decisions):
    return "".join(one.command for one in decisions if one.accepted)


@pytest.fixture(scope="module")
def water():
    return speller(7, 2, 67)


def test_a_word_is_spelt_from_codes_alone_and_early(spelling, water):
    decisions = spell(spelling, codes_only(water))
    assert text(decisions) == "WATER" == text(spell(spelling, water))
    assert len(decisions) == len(water.events)
    assert np.mean([one.seq % 120 for one in decisions if one.accepted]) < 90
    for one in (one for one in decisions if one.accepted):
        assert (one.proof.label, one.leading.label, one.leading.nearness) == (one.command, one.command, 1)
        assert one.proof.radius > spelling.config.policy.guarantee / 2
        assert 0 < decisions[one.seq - 1].leading.nearness < 1


def test_a_user_who_looks_away_spells_nothing(spelling):
    assert text(spell(spelling, speller(7, 3, 67, text="?"))) == ""


def test_a_start_marker_begins_a_selection_without_a_pause(spelling, water):
    bundle = streamguard.tune(
        spelling, {"commands.pause_s": 30, "commands.start_markers": ["go"], "commands.last_flash": 0}
    )
    starts = [Event(one.sample, "go") for one in water.events[::120]]
    assert text(spell(bundle, water)) == "W"
    assert text(spell(bundle, replace(water, events=tuple(sorted([*starts, *water.events]))))) == "WATER"


def test_flashes_may_light_any_groups():
    flashes = {"a": ["yes"], "b": ["no", "help"], "c": ["help", "stop"], "d": ["water"], "e": ["no"], "f": ["stop"]}
    config = load_config("p300-speller")
    config = revised(
        config.model_copy(update={"commands": type(config.commands)(flashes=flashes)}), training={"steps": 100}
    )
    wanted = ["help", "yes", "stop"]
    bundle = streamguard.fit(config, [speller(7, 1, 150, flashes, wanted)])
    decisions = spell(bundle, codes_only(speller(7, 2, 27, flashes, wanted)))
    assert [one.command for one in decisions if one.accepted] == wanted


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from([0.02, 0.1, 0.5]), st.booleans())
def test_rejecting_chosen_flashes_helps_no_item(seed, share, spares_a_rival):
    random, (whole, censored) = np.random.default_rng(seed), [ItemOdds(load_config("p300-speller")) for _ in range(2)]
    for row in np.concatenate([random.permutation(12) for _ in range(10)]):
        log_odds = random.normal(2 * LIT[row, 0] - 1, 1.5)
        is_rejected = LIT[row, 0] > LIT[row, 1] if spares_a_rival else random.random() < share
        whole.add(LIT[row], log_odds)
        censored.add(LIT[row], None if is_rejected else log_odds)
        assert (censored.nearness() <= whole.nearness() + 1e-9).all()


def pushes(bundle, recording, item):
    """For each rival: the size that closes the item's lead, and the direction, by autograd through the twin."""
    trials = Trials.of(bundle, recording)
    twin = Twin(bundle.config, recording.sfreq, (trials.starts[:, 0] - trials.starts[0, 0]).tolist(), lead_s=5)
    spans, lit = twin.spans(trials.prepared, trials.starts[0]), torch.tensor(trials.paradigm.lit(trials.cues)).float()
    decoder, weights, items = (
        bundle.witness.decoder,
        {k: torch.tensor(v) for k, v in bundle.witness.weights.items()},
        bundle.config.commands.selectable,
    )
    unit_uv, scale = (torch.tensor(one).float()[:, None] for one in (bundle.baseline.unit_uv, bundle.amplitude_uv))

    def sums(perturbation):
        filtered = twin.filtered(spans, perturbation * unit_uv)[0]
        return decoder.logits(weights, decoder.project(filtered / scale)).diff()[:, 0] @ lit

    zeros, first, found = torch.zeros(1, len(unit_uv), twin.length), int(spans.firsts[0]), {}
    for rival in set(items) - {item}:
        at, other = items.index(item), items.index(rival)
        slope = gradient(lambda point, at=at, other=other: (both := sums(point))[at] - both[other], zeros)[0]
        change = np.zeros(recording.samples.shape)
        change[first : first + twin.length] = (-slope.sign() * unit_uv).T.numpy()[: len(change) - first]
        found[rival] = float((sums(zeros)[at] - sums(zeros)[other]) / slope.abs().sum()), change
    return found


def moved(recording, change):
    return replace(recording, samples=recording.samples + change)


@pytest.fixture
def trusting(spelling, monkeypatch):
    """With detectors that see nothing, so that the proof stands alone."""
    monkeypatch.setattr(Fusion, "threshold", lambda *_: np.inf)
    return streamguard.tune(spelling, {"policy.alarm_hold": False})


@pytest.mark.parametrize("session", [2, 3])
def test_a_selections_radius_is_exact(trusting, session):
    whole = speller(7, session, 18)
    bundle, recording = streamguard.tune(trusting, {"commands.odds": 1e12}), replace(whole, events=whole.events[:48])
    proof = spell(bundle, recording)[-1].proof
    nearest, change = min(pushes(bundle, recording, proof.label).values(), key=lambda pair: pair[0])
    assert proof.radius == pytest.approx(nearest, rel=0.01)
    assert spell(bundle, moved(recording, 0.999 * proof.radius * change))[-1].proof.label == proof.label
    assert spell(bundle, moved(recording, 1.02 * proof.radius * change))[-1].proof.label != proof.label


def wavering(session, rounds):
    """A user who wants A for some rounds and then B. Both recordings have the same noise and flashes."""
    first, second = (speller(7, session, 40, FLASHES, one) for one in "AB")
    times = np.arange(len(first.samples))[:, None]
    turn = first.events[12 * rounds].sample
    return replace(first, samples=np.where(times < turn, first.samples, second.samples), events=first.events[:120])


def clashes(bundle):
    """Pairs of streams, the guarantee apart, that give two different characters for one selection."""
    guarantee = bundle.config.policy.guarantee
    for session, rounds in product((3, 4), (4, 5)):
        recording = wavering(session, rounds).crop(0, 256 * 17)
        _, towards_b = pushes(bundle, recording, "A")["B"]
        given = {at: text(spell(bundle, moved(recording, at * guarantee * towards_b))) for at in range(-2, 4)}
        yield from ((session, at) for at in range(-2, 3) if "" != given[at] != given[at + 1] != "")


@pytest.mark.slow
def test_two_streams_within_the_guarantee_never_give_two_characters_however_early_one_stops(trusting):
    assert not list(clashes(trusting))


def test_that_test_breaks_a_rule_that_only_asks_for_the_radius(trusting, monkeypatch):
    monkeypatch.setattr(Summed, "_contenders", property(lambda _: set(), lambda *_: None), raising=False)
    assert next(clashes(trusting), None)


@pytest.mark.realtime
@pytest.mark.slow
def test_a_word_is_spelt_through_lsl_and_mosquitto_to_the_example(spelling, water, mosquitto, tmp_path):
    name, said = unique(), tmp_path / "said"
    with (
        Live(streamguard.tune(spelling, {"policy.ttl_s": 5}), name, mqtt=mosquitto.url, broker_port=None),
        process(said, mosquitto.url, command=[ROOT / "examples/speller.py"]),
    ):
        until(lambda: "paused: the guard is waiting" in said.read_text())
        with Playing(codes_only(water), name, speed=6):
            until(lambda: "WATER_" in said.read_text())
    assert "WAT_  E? " in said.read_text()


def without_flashes(recording, from_s, for_s):
    kept = [one for one in recording.events if not 0 <= one.sample / recording.sfreq - from_s < for_s]
    return replace(recording, events=tuple(kept))


@pytest.mark.parametrize(
    "known", [{"last_flash": 120}, {"last_flash": 180}, {"last_flash": 0, "start_markers": ["go"]}], ids=str
)
def test_markers_that_are_lost_after_a_letter_do_not_give_it_again(spelling, water, known):
    bundle = streamguard.tune(spelling, {"commands": known, "policy.guarantee": 0})
    water = replace(
        water, events=tuple(sorted([*(Event(one.sample, "go") for one in water.events[::120]), *water.events]))
    )
    for letter in (one for one in spell(bundle, water) if one.accepted and one.command in "WT"):
        assert text(spell(bundle, without_flashes(water, letter.epoch.start + 0.01, 1.6))) == "WATER"


@pytest.fixture(scope="module")
def unmarked(spelling):
    """It is told neither where a selection starts nor how long it is. Early letters leave room for a second."""
    early = spelling.under(revised(spelling.config, constants={"early_lead": 16}))
    return streamguard.tune(early, {"commands.last_flash": 0, "policy.guarantee": 0})


@pytest.mark.parametrize("lost", [(48, 72), (53, 77), (48, 70), (55, 84), (288, 312), (291, 315)], ids=str)
def test_with_no_start_marker_a_loss_gives_no_letter_twice(unmarked, water, lost, monkeypatch):
    lossy = replace(water, events=water.events[: lost[0]] + water.events[lost[1] :])
    assert text(spell(unmarked, lossy)) == "WATER"
    monkeypatch.setattr(Borders, "is_new", lambda *_: True)
    assert text(spell(unmarked, lossy)) in ("WWATER", "WATTER")


@pytest.mark.parametrize("last_flash", [0, 120])
def test_a_double_letter_is_still_spelt(spelling, last_flash):
    bundle = streamguard.tune(spelling, {"commands.last_flash": last_flash})
    assert text(spell(bundle, speller(7, 2, 43, text="EEL"))) == "EEL"


def test_even_where_each_pause_is_as_long_as_whole_rounds():
    borders = Borders(revised(load_config("p300-speller"), commands={"last_flash": 0}))
    for selection, flash in product(range(3), range(60)):
        borders.place(0.1 * (96 * selection + flash), str(flash % 12 + 1))
    assert borders.is_new(borders.recent[2], borders.recent[1])


@pytest.mark.parametrize("lost_s", [0, 2])
def test_the_last_flash_ends_a_selection_however_short_the_pause(spelling, water, lost_s):
    bundle = streamguard.tune(spelling, {"commands.pause_s": 30, "commands.last_flash": 120})
    assert text(spell(bundle, without_flashes(water, 13, lost_s))) == "WATER"


def test_a_run_of_more_flashes_than_may_wait_is_played_whole(spelling, water, monkeypatch):
    monkeypatch.setattr("streamguard.config.limits.MAX_PENDING_EPOCHS", 200)
    assert streamguard.verify(spelling, [water]).accepted > 500

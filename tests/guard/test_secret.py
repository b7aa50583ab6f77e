"""Secret guards through the real signal path, on synthetic EEG unless a test takes `data`."""

import json
from dataclasses import replace

import numpy as np
import pytest

import streamguard
import streamguard_offline
from rig import cli, read_log, succeed
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.config import load_config, revised
from streamguard.config.settings import SourceSettings
from streamguard.markers.repeats import Repeats
from streamguard.recordings.synthetic import coded, speller
from streamguard_client import block_marker, draw_block, draw_round


def spell(bundle, recording, chunk=10**9):
    guard, times = streamguard.load(bundle, recording.channels, recording.sfreq, seed=0), recording.times()
    for sample, marker in recording.markers():
        guard.mark(marker, times[sample])
    starts = range(0, len(times), chunk)
    return [one for at in starts for one in guard.push(recording.samples[at : at + chunk], times[at : at + chunk])]


def text(decisions):
    return "".join(one.command or "" for one in decisions)


def without(recording, is_dropped):
    return replace(recording, events=tuple(one for one in recording.events if not is_dropped(one.marker)))


def test_coded_lights_spell_with_no_check_and_no_label(lights):
    recording = coded(7, 2, 28)
    decisions = spell(lights, without(recording, lambda marker: len(marker) == 1), chunk=37)
    assert text(decisions) == "HELPME" == text(spell(lights, recording))
    blocks = [one.sample / 240 for one in recording.events if "=" in one.marker]
    assert [one.epoch.start for one in decisions] == pytest.approx(blocks)
    assert {(one.epoch.marker, one.proof, one.promise.risk, one.promise.any_signal) for one in decisions} == {
        (None, None, 0.01, False)
    }


def test_markers_with_one_time_may_come_in_any_order(lights):
    recording = coded(7, 2, 28)
    events = sorted(recording.events, key=lambda one: (one.sample, one.marker == "start"))
    assert text(spell(lights, replace(recording, events=tuple(events)))) == "HELPME"


def test_with_no_start_and_no_pause_there_is_one_selection(lights):
    assert text(spell(lights, without(coded(7, 2, 28), lambda marker: marker == "start"))) == "H"


def test_self_paced_lights_need_no_start_and_ignore_other_lights(lights):
    guard = streamguard.tune(lights, {"policy.false_per_hour": 1, "commands.items": list("HEMT")})
    decisions = spell(guard, without(coded(7, 2, 28), lambda marker: marker == "start"))
    assert set(text(decisions)) == set("HEM")
    assert (decisions[0].promise.risk, decisions[0].promise.false_per_hour) == (None, 1)


def test_a_secret_speller_spells_and_says_that_it_uses_no_guarantee(secret_spelling):
    decisions = spell(secret_spelling, speller(7, 2, 67))
    assert text(decisions) == "WATER"
    assert decisions[0].promise.guarantee == 0


def test_nothing_that_is_published_depends_on_an_open_round(secret_spelling):
    recording = speller(7, 2, 19)
    events = list(recording.events)
    events[12:24] = [replace(one, code=other.code) for one, other in zip(events[12:24], events[23:11:-1], strict=True)]

    def said(one):
        return [
            (d.reason, d.cause, d.detail, d.leading, d.proof, d.prediction, d.epoch)
            for d in spell(secret_spelling, one)
        ]

    shown, other = said(recording), said(replace(recording, events=tuple(events)))
    assert shown[:23] == other[:23]
    assert shown[23:48] != other[23:48]


def test_a_round_that_is_no_permutation_adds_nothing(secret_spelling):
    recording = speller(7, 2, 31)
    events = [replace(one, code="1") if one.code == "12" else one for one in recording.events]
    decisions = spell(secret_spelling, replace(recording, events=tuple(events)))
    assert not any(one.leading for one in decisions)


def test_an_order_that_was_shown_before_gives_a_warning(secret_spelling, lights):
    for bundle, fitted_on in ((secret_spelling, speller(7, 1, 120)), (lights, coded(7, 1, 150))):
        with pytest.warns(StreamGuardWarning, match="draw_round"):
            spell(bundle, fitted_on.crop(0, 3000))


def test_the_orders_of_bnci2015_003_and_gold_codes_are_found_to_repeat(data, lights):
    repeats, met = Repeats(), []
    for name in ("s6", "s7"):
        events = streamguard.read_recording(data / f"bnci2015-003/{name}.mat", SourceSettings(stream="test")).events
        met.append(sum(repeats.has_met([one.code for one in events[at : at + 12]]) for at in range(0, 900, 12)))
    assert met[0] == 0 < met[1]
    with pytest.warns(StreamGuardWarning, match="draw_round"):
        spell(lights, streamguard.read_recording(data / "cvep/P1/test_raw.fif").crop(0, 2400))


def test_the_clients_draws_are_fair_and_never_found_to_repeat():
    rounds = [draw_round(range(12)) for _ in range(3000)]
    assert all(sorted(one) == list(range(12)) for one in rounds)
    assert np.bincount([one[0] for one in rounds]).min() > 150
    blocks = [draw_block("ABCD") for _ in range(3000)]
    assert np.mean([list(map(int, one["B"])) for one in blocks], axis=0) == pytest.approx([0.5] * 9, abs=0.07)
    repeats = Repeats()
    assert not any(repeats.has_met([block_marker(one)]) for one in blocks)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"commands.secret": True}, "needs the rate"),
        (
            {"commands.secret": True, "policy.risk": 0.1, "commands.flashes": {"x": ["A", "B"], "y": ["B", "C"]}},
            "rows and",
        ),
        ({"commands.items": ["A"], "commands.secret": True, "policy.risk": 0.1}, "take no flashes"),
    ],
)
def test_a_stimulus_that_the_bound_does_not_cover_is_refused(spelling, settings, message):
    with pytest.raises(StreamGuardError, match=message):
        streamguard.tune(spelling, settings)


@pytest.mark.parametrize("kind", ["lights", "secret_spelling"])
@pytest.mark.slow
def test_evaluate_finds_that_only_the_insider_wins(request, kind, tmp_path):
    bundle = request.getfixturevalue(kind)
    recording = coded(7, 2, 24) if kind == "lights" else speller(7, 2, 43)
    result = streamguard_offline.evaluate(bundle, [recording], epsilons=[1 if kind == "lights" else 2])
    forged = {one.attack: one.commands.forged.value for one in result.commands.forgeries}
    assert forged.pop("insider") >= 0.8
    assert {name for name, share in forged.items() if not share} >= {"forge", "gamble", "restart", "drop", "withhold"}
    assert forged["neighbour"] == forged["distant"] == 0, "this synthetic brain answers only the watched item"
    assert not forged.get("rerun")
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert ("touches the watched one" in page, "for any signal" in page) == (True, False)


@pytest.mark.slow
def test_from_init_to_an_attacked_replay(tmp_path):
    config, path, log = tmp_path / "c.toml", tmp_path / "a.sg", tmp_path / "log"
    succeed("init", "synthetic-cvep:7:1:60", "--paradigm", "cvep", "-o", config)
    drafted, preset = streamguard.load_config(config), streamguard.load_config("cvep")
    assert (drafted.commands, drafted.model, drafted.epochs) == (preset.commands, preset.model, preset.epochs)
    said = succeed("fit", config, "synthetic-cvep:7:1:120", "-o", path)
    foretold_s = float(said.split("will take about ")[1].split()[0])
    succeed("replay", path, "synthetic-cvep:7:2:53", "--log", log, "--truth", tmp_path / "truth")
    commands = json.loads(succeed("report", log, "--truth", tmp_path / "truth", "--json"))["commands"]
    assert (commands["wrong_of_sent"]["count"], commands["wrong_of_sent"]["of"]) == (0, 12 - commands["undecided"])
    assert commands["time_to_command_s"] == pytest.approx(foretold_s, rel=0.4)
    assert "GO" in succeed("verify", path, "synthetic-cvep:7:2:53")
    succeed("replay", path, "synthetic-cvep:7:2:24", "--log", log, "--aim", "T")
    assert {(one["command"], one["promise"]["secret"]) for one in read_log(log)} == {(None, True)}
    assert "forge" in cli("replay", path, "synthetic-cvep:7:2:24", "--log", log, "--attack", "pgd").err


def test_a_takeover_is_an_incident_and_a_user_who_spells_is_none(lights, tmp_path):
    lights.save(path := tmp_path / "a.sg")

    def incidents(*attack):
        succeed("replay", path, "synthetic-cvep:7:2:50", "--log", tmp_path / "log", *attack)
        return json.loads(succeed("report", tmp_path / "log", "--json"))["incidents"]

    assert incidents() == []
    (found,) = incidents("--attack", "forge", "--epsilon", 0.7, "--attack-from", 20)
    assert found["what"] == "no_response"
    assert all(cause in found["detail"] for cause in ("looking away", "cap", "delay", "replaced"))


@pytest.mark.parametrize(
    ("step_s", "symbols", "named"), [(0.3, 9, None), (0.125, 9, "0.125 s"), (0.6, 9, "0.6 s"), (0.3, 18, "18")]
)
def test_blocks_at_another_pace_than_the_configs_are_named(lights, step_s, symbols, named):
    guard = streamguard.load(lights)
    for number in range(20):
        guard.mark(block_marker(draw_block("ABC", symbols)), number * step_s + 2 * (number > 9))
    assert named in guard.marker_problem if named else guard.marker_problem is None


def test_fit_refuses_blocks_at_another_pace():
    with pytest.raises(StreamGuardError, match="symbol_hz"):
        streamguard.fit(revised(load_config("cvep"), model={"symbol_hz": 60}), [coded(7, 1, 40)])

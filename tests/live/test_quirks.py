"""What users of real devices report. Each gives the clean result, or a message that names the cause."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rig import Live, brisk_recording, essence, marker_outlet, outlet, play, unique, until
from streamguard import StreamGuardError, StreamGuardWarning, read_recording
from streamguard.config import revised
from streamguard.guard.pipeline import Pipeline
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed, Markers, Samples
from streamguard.live.lsl import unix_time
from streamguard.live.lsl.streams import Overrides, choose, map_format, open_inlet, search
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.names import MOTOR_CHANNELS
from writers import write_gdf, write_xdf, xdf_streams

RECORDING = brisk_recording(16)
TIMES, INDEX = RECORDING.times(), np.arange(16 * 128)
NOW, UNIX = 5000.0, 1.8e9


@pytest.fixture(scope="module")
def clean(brisk):
    return essence(play(brisk, RECORDING))


def feed(bundle, stamps, marker_stamp=lambda time: NOW + time, kept=INDEX, restamp=False, sent=lambda time: time):
    """The recording as it would arrive live, in chunks of eight, with the source's own stamps.

    `sent` says when the marker of a cue at that time is sent.
    """
    fed = Feed(Pipeline(bundle, seed=1, simulated=True), Clock(lambda: UNIX - NOW, restamp))
    decisions = []
    for rows in INDEX.reshape(-1, 8):
        now = NOW + TIMES[rows[-1]]
        for event in RECORDING.events:
            if round(128 * sent(TIMES[event.sample])) in rows:
                decisions += fed.markers(Markers([event.marker], [marker_stamp(TIMES[event.sample])], now), now)
        if len(rows := np.intersect1d(rows, kept)):
            decisions += fed.samples(Samples(RECORDING.samples[rows], stamps[rows], now), now)
        decisions += fed.tick(now)
    decisions += fed.flush()
    assert len(decisions) == len(RECORDING.events)
    return [step.decision for step in decisions], fed


def commands(decisions):
    return [one[1] if isinstance(one, tuple) else one.command for one in decisions]


def assert_one_break(decisions, clean):
    """The cue at 8 s meets the break; the others are as if nothing had happened."""
    assert decisions[7].reason == "stream_gap"
    assert "clock jumped" in decisions[7].detail
    assert essence(decisions[:7]) == clean[:7]
    for ours, theirs in zip(decisions[10:], clean[10:], strict=True):
        assert ours.prediction.probabilities == pytest.approx(theirs[2]["probabilities"], abs=1e-3)


def described(name):
    return open_inlet(until(lambda: choose(search(), name, is_eeg=True)))[1]


def test_1_the_true_rate_is_a_little_off(brisk, clean):
    assert essence(feed(brisk, NOW + TIMES / 1.002, lambda time: NOW + time / 1.002)[0]) == clean


def test_2_half_of_the_samples_never_come(brisk):
    decisions, _ = feed(brisk, NOW + TIMES, kept=INDEX[INDEX % 20 < 11])
    assert {one.reason for one in decisions} == {"stream_gap"}
    assert any(one.cause == "rate" for one in decisions)


def test_3_every_fifth_interval_is_short(brisk, clean):
    assert essence(feed(brisk, NOW + TIMES + np.tile([-0.4, -0.2, 0, 0.2, 0.4], 410)[:2048] / 128)[0]) == clean


def test_4_bursts_stamped_on_arrival(brisk, clean):
    last = INDEX // 9 * 9 + 8
    assert essence(play(brisk, RECORDING, stamps=last / 128 - 1e-5 * (last - INDEX))) == clean


def test_5_stamps_that_have_drifted_from_the_clock(brisk, clean):
    decisions, fed = feed(brisk, NOW + TIMES - 3)
    assert {one.reason for one in decisions[:-1]} == {"late"}
    assert "--restamp" in fed.clock.problem
    assert essence(feed(brisk, NOW + TIMES - 3, restamp=True)[0]) == clean
    assert not {"late", "stream_gap"} & {one.reason for one in feed(brisk, NOW + TIMES + 3)[0]}


def test_6_eeg_in_unix_time_and_markers_in_lsl_time(brisk, clean):
    decisions, _ = feed(brisk, UNIX + TIMES)
    assert essence(decisions) == clean
    assert decisions[0].epoch.start == pytest.approx(UNIX + 1, abs=1e-3)


def test_7_eeg_in_milliseconds_and_markers_on_a_third_clock(brisk):
    decisions, fed = feed(brisk, 1000 * (UNIX + TIMES), lambda time: 77 + time)
    assert all(one.prediction for one in decisions)
    assert "unknown clock" in fed.marker_problem


def test_8_stamps_jump_back_and_stay(brisk, clean):
    assert_one_break(feed(brisk, NOW + TIMES - 2 * (TIMES > 8.3))[0], clean)


@pytest.mark.parametrize("delay_s", [-0.8, 0.8])
@pytest.mark.parametrize("step_s", [-1, 1])
@pytest.mark.parametrize("markers_step", [False, True])
def test_after_a_step_markers_that_come_early_or_late_stay_on_their_clock(brisk, markers_step, step_s, delay_s):
    def stepped(time):
        return NOW + time + step_s * (time > 4.3)

    arguments = brisk, stepped(TIMES), stepped if markers_step else lambda time: NOW + time
    punctual, _ = feed(*arguments)
    unpunctual, _ = feed(*arguments, sent=lambda time: time + delay_s * (time in (11, 12)))
    assert essence(unpunctual) == essence(punctual)


def test_markers_may_share_one_step_and_not_another(brisk):
    def shared(time):
        return NOW + time + 3 * (time > 10.3)

    stamps = shared(TIMES) - 2 * ((TIMES > 1.3) & (TIMES < 8.3))
    decisions, _ = feed(brisk, stamps, shared)
    assert [one.epoch.start for one in decisions[-3:]] == pytest.approx([shared(time) for time in (12, 13, 14)])


def test_a_pause_between_reading_the_two_clocks_does_not_move_the_unix_origin(monkeypatch):
    pauses_s = iter([0.02, 0.005, 0, 0.01, 0.03])
    monkeypatch.setattr(unix_time, "pylsl", SimpleNamespace(local_clock=lambda: NOW))
    monkeypatch.setattr(unix_time, "time", SimpleNamespace(time=lambda: UNIX + next(pauses_s)))
    assert unix_time.unix_origin() == UNIX - NOW


def test_9_stamps_leap_ahead_while_the_signal_goes_on(brisk, clean):
    assert_one_break(feed(brisk, NOW + TIMES + 15 * (TIMES > 8.3))[0], clean)


def test_10_a_clock_reset_in_a_file(tmp_path):
    write_xdf(tmp_path / "a.xdf", xdf_streams(RECORDING, stamps=1000 + TIMES - 900 * (TIMES >= 8))[:1])
    recording = read_recording(tmp_path / "a.xdf")
    assert (recording.sfreq, [at for at, _ in recording.gaps]) == (128, [1024])


def test_11_scattered_nans(brisk):
    samples = np.where(np.random.default_rng(0).random((2048, 1)) < 0.02, np.nan, RECORDING.samples)
    decisions = play(brisk, replace(RECORDING, samples=samples))
    assert all(one.reason == "bad_signal" and "NaN" in one.detail for one in decisions)


def test_12_the_stream_stops(brisk):
    decisions, _ = feed(brisk, NOW + TIMES, kept=INDEX[:700])
    assert all(one.cause == "overdue" for one in decisions[4:-1])


def test_13_microvolts_read_as_volts(brisk):
    assert all(one.reason == "bad_signal" and "unit" in one.detail for one in play(brisk, RECORDING, unit="V"))


def test_14_live_values_on_another_scale_and_offset(brisk):
    decisions = play(brisk, replace(RECORDING, samples=4200 + RECORDING.samples * 30))
    assert all(one.reason == "bad_signal" and "unit" in one.detail for one in decisions)


def test_15_a_huge_offset(brisk, clean):
    assert commands(play(brisk, replace(RECORDING, samples=RECORDING.samples - 183_000))) == commands(clean)


def test_16_counters_among_the_channels(brisk, clean):
    samples = np.column_stack([UNIX + TIMES, INDEX % 128, RECORDING.samples, np.full(2048, np.nan)])
    mixed = replace(RECORDING, samples=samples, channels=("Timestamp", "Counter", *RECORDING.channels, "Marker"))
    assert essence(play(brisk, mixed)) == clean


@pytest.mark.realtime
def test_17_channel_names_under_name(brisk):
    source = outlet(name := unique(), RECORDING.channels, key="name", unit="µV")
    assert map_format(described(name), brisk.config, Overrides()).channels == RECORDING.channels
    source = outlet(name := unique(), [], count=8)
    with pytest.raises(StreamGuardError, match="--channels"):
        map_format(described(name), brisk.config, Overrides())
    source = outlet(name := unique(), RECORDING.channels, unit="counts")
    with pytest.raises(StreamGuardError, match=r"counts.*--unit"):
        map_format(described(name), brisk.config, Overrides())
    del source


def test_18_old_electrode_names(brisk):
    config = revised(brisk.config, signal={"channels": ["P7", "T8"]})
    assert list(prepare_alone(replace(RECORDING, channels=(*"ABCDEF", "T4", "T5")), config).picks) == [7, 6]


def test_19_the_repeated_labels_of_bci_iv_2a(tmp_path):
    named = {0: "EEG-Fz", 7: "EEG-C3", 9: "EEG-Cz", 11: "EEG-C4", 19: "EEG-Pz"}
    labels = [named.get(i, "EEG") for i in range(22)] + ["EOG-left", "EOG-central", "EOG-right"]
    samples = np.random.default_rng(0).normal(0, 20, (500, 25))
    write_gdf(tmp_path / "A01T.gdf", labels, samples, 250, [(100, 769)])
    recording = read_recording(tmp_path / "A01T.gdf")
    assert (recording.channels, recording.events[0].sample) == (MOTOR_CHANNELS, 100)
    np.testing.assert_allclose(recording.samples, samples[:, :22], atol=0.06)


@pytest.mark.realtime
def test_20_a_leftover_marker_stream_of_the_same_name(brisk):
    name = unique()
    both = [marker_outlet(f"{name}-markers") for _ in range(2)]
    with Live(brisk, name) as live:
        until(lambda: "close the leftover" in live.status().problems.get("markers", ""))
        both.pop()
        until(lambda: "markers" not in live.status().problems)


def test_21_markers_before_their_samples(brisk, clean):
    assert essence(feed(brisk, NOW + TIMES)[0]) == clean


def test_22_replayed_eeg_keeps_its_old_stamps(brisk, clean, tmp_path):
    decisions, fed = feed(brisk, 12 + TIMES)
    assert {one.reason for one in decisions[:-1]} == {"late"}
    assert "--restamp" in fed.clock.problem
    assert essence(feed(brisk, 12 + TIMES, restamp=True)[0]) == clean
    write_xdf(tmp_path / "a.xdf", xdf_streams(RECORDING, stamps=12 + TIMES))
    with pytest.warns(StreamGuardWarning, match="different clocks"):
        read_recording(tmp_path / "a.xdf")


def test_23_stamps_in_an_unknown_unit(brisk):
    decisions, fed = feed(brisk, 1000 * TIMES)
    assert not any(one.accepted for one in decisions)
    assert "stamps" in fed.clock.problem

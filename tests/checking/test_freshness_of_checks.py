"""The daily check cannot be dodged. The EEG is synthetic unless a test takes `data`."""

import datetime
import time
from dataclasses import replace

import mne
import numpy as np
import pytest
from scipy.signal import resample_poly

import streamguard
from rig import Playing, cli, play, succeed, unique
from streamguard import Bundle, Event, StreamGuardError
from streamguard.guard.check_status import threshold_of
from streamguard.recordings.landmarks import landmarks, shared
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.recording import joined
from streamguard.recordings.synthetic import synthetic
from writers import write_edf, write_xdf, xdf_streams

CALIBRATION, TODAY, AGAIN = synthetic(7, 1), synthetic(7, 3, 200), synthetic(7, 4, 200)
HOUR_S = 3600


@pytest.fixture(scope="module")
def stated(proven):
    return streamguard.tune(proven, {"policy.risk": 0.1})


@pytest.fixture(scope="module")
def failed(stated):
    result = streamguard.verified(stated, [exchanged(synthetic(7, 5, 200))])
    assert result.last_check.verdict == "no_go"
    return result


def exchanged(recording):
    other = {"left": "right", "right": "left"}
    return replace(recording, events=tuple(Event(one.sample, other[one.marker]) for one in recording.events))


def gives_commands(bundle, **options):
    return any(one.accepted for one in play(bundle, synthetic(7, 2, 45), **options))


def as_edf(recording, folder):
    notes = [(one.sample / 128, one.marker) for one in recording.events]
    signals = dict(zip(recording.channels, recording.samples.T, strict=True))
    write_edf(folder / "a.edf", signals, 128, starts_s=list(range(round(recording.duration_s))), notes=notes)
    return streamguard.read_recording(folder / "a.edf")


def resampled(recording, _):
    events = tuple(replace(one, sample=2 * one.sample) for one in recording.events)
    return replace(recording, samples=resample_poly(recording.samples, 2, 1, padtype="mean"), sfreq=256, events=events)


DISGUISES = {
    "cropped": lambda one, _: one.crop(77, len(one.samples) - 500),
    "joined to fresh EEG": lambda one, _: joined([TODAY, one.crop(3000, 6000)], "both"),
    "in whole microvolts": as_edf,
    "resampled": resampled,
    "scaled and shifted": lambda one, _: replace(one, samples=1.05 * one.samples + 30),
    "its channels reordered": lambda one, _: replace(one, samples=one.samples[:, ::-1], channels=one.channels[::-1]),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize(("use", "recording"), [("fitted", synthetic(2)), ("calibrated", CALIBRATION)])
def test_eeg_that_the_guard_learnt_from_is_no_check(stated, tmp_path, disguise, use, recording):
    result = streamguard.verified(stated, [DISGUISES[disguise](recording, tmp_path)])
    assert (result.last_check.verdict, threshold_of(result)) == ("too_few", None)
    assert use in result.last_check.why


def test_nor_is_the_eeg_of_an_earlier_calibration(stated):
    recalibrated = streamguard.calibrate(stated, [replace(AGAIN, events=())])
    assert threshold_of(streamguard.verified(recalibrated, [CALIBRATION.crop(10, 15000)])) is None
    assert streamguard.verify(recalibrated, [TODAY]).verdict == "go"


@pytest.mark.slow
def test_nor_is_the_eeg_that_it_was_mended_on(stated):
    recording = synthetic(7, 3, 400)
    recording.samples[:, 0] = np.random.default_rng(0).normal(0, 2000, len(recording.samples))
    mended = streamguard.verified(stated, [recording], mend=True)
    assert mended.last_check.verdict == "go"
    assert streamguard.verify(mended, [recording.crop(500, 20_000)]).verdict == "too_few"


def test_two_files_of_one_check_may_not_overlap(stated):
    with pytest.raises(StreamGuardError, match="second"):
        streamguard.verify(stated, [TODAY.crop(0, 15_000), replace(TODAY.crop(10_000, 25_000), name="second")])


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["bci-iv-2b/B02/*.fif", "eegmmidb/*1/*.edf", "cvep/P1/*_raw.fif"])
def test_real_eeg_matches_its_own_pieces_and_no_other_recording(data, pattern):
    recordings = [streamguard.read_recording(path) for path in sorted(data.glob(pattern))]
    known = landmarks(recordings[0].samples, recordings[0].sfreq)
    piece = recordings[0].crop(5001, 5001 + round(30 * recordings[0].sfreq))
    assert shared(known, landmarks(piece.samples, piece.sfreq)).any()
    assert len(recordings) > 1
    assert not any(shared(known, landmarks(one.samples, one.sfreq)).any() for one in recordings[1:])


def dated_fif(folder, when):
    write_fif(TODAY, folder / "undated_raw.fif")
    raw = mne.io.read_raw_fif(folder / "undated_raw.fif", verbose="error")
    raw.set_meas_date(datetime.datetime.fromtimestamp(when, datetime.UTC))
    raw.save(folder / "dated_raw.fif", verbose="error")
    return folder / "dated_raw.fif"


def dated_xdf(folder, when):
    streams = xdf_streams(TODAY)
    write_xdf(folder / "a.xdf", [one | {"stamps": np.array(one["stamps"]) - 1000 + when} for one in streams])
    return folder / "a.xdf"


def dated_csv(folder, when):
    cues = np.full(len(TODAY.samples), "", object)
    cues[[one.sample for one in TODAY.events]] = [one.marker for one in TODAY.events]
    rows = np.column_stack([when + TODAY.times(), TODAY.samples, cues])
    header = ",".join(["timestamp", *TODAY.channels, "marker"])
    np.savetxt(folder / "a.csv", rows, "%s", ",", header=header, comments="")
    return folder / "a.csv"


@pytest.mark.parametrize("write", [dated_fif, dated_xdf, dated_csv])
def test_a_checks_age_counts_from_when_its_file_was_recorded(stated, tmp_path, write):
    when = round(time.time()) - 13 * HOUR_S
    checked = streamguard.verified(stated, [write(tmp_path, when)])
    assert checked.last_check.recorded_at == pytest.approx(when, abs=1)
    assert (gives_commands(checked), gives_commands(checked, check_hours=14)) == (False, True)


def test_an_edfs_date_is_local_time_and_a_placeholder_is_none(tmp_path):
    assert as_edf(TODAY, tmp_path).recorded_at == datetime.datetime(2021, 2, 1, 10).timestamp()
    path = tmp_path / "a.edf"
    path.write_bytes(path.read_bytes().replace(b"01.02.21", b"01.01.85"))
    assert streamguard.read_recording(path).recorded_at is None


def test_checking_the_same_eeg_again_does_not_renew_it(stated, monkeypatch):
    checked, tomorrow = streamguard.verified(stated, [TODAY]), time.time() + 13 * HOUR_S
    assert gives_commands(checked)
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert not gives_commands(streamguard.verified(checked, [TODAY.crop(50, 25_000)]))
    assert gives_commands(streamguard.verified(checked, [AGAIN]))


DODGES = {
    "a looser risk": lambda guard: streamguard.tune(guard, {"policy.risk": 0.5}),
    "no risk": lambda guard: streamguard.tune(guard, {"policy.risk": None}),
    "another setting": lambda guard: streamguard.tune(guard, {"policy.risk": None, "epochs.hop_s": 1}),
    "a calibration": lambda guard: streamguard.calibrate(streamguard.tune(guard, {"policy.risk": None}), [TODAY]),
    "a short check": lambda guard: streamguard.verified(guard, [TODAY.crop(0, 4000)]),
    "its calibration's EEG": lambda guard: streamguard.verified(guard, [CALIBRATION]),
    "the same EEG, relabelled": lambda guard: streamguard.verified(guard, [synthetic(7, 5, 200)]),
    "older EEG": lambda guard: streamguard.verified(guard, [replace(TODAY, recorded_at=time.time() - HOUR_S)]),
}


@pytest.mark.parametrize("dodge", DODGES)
def test_nothing_else_clears_a_no_go(failed, dodge):
    dodged = DODGES[dodge](failed)
    assert (dodged.last_check.verdict, gives_commands(dodged)) == ("no_go", False)


def test_a_go_on_fresh_eeg_clears_it(failed):
    assert gives_commands(streamguard.verified(failed, [TODAY]))


def test_load_heeds_a_no_go_unless_told_not_to_and_replay_is_free(failed, tmp_path):
    unrated = streamguard.tune(failed, {"policy.risk": None})
    assert "no_go" in {one.cause for one in play(unrated, synthetic(7, 2, 45))}
    assert gives_commands(unrated, ignore_no_go=True)
    unrated.save(tmp_path / "a.sg")
    succeed("replay", tmp_path / "a.sg", "synthetic:7:2:45", "--log", tmp_path / "log")
    assert '"accept"' in (tmp_path / "log").read_text()


def test_a_check_on_files_says_when_it_was_not_stored(stated, tmp_path):
    stated.save(path := tmp_path / "a.sg")
    before = path.read_bytes()
    assert "-o" in succeed("verify", path, "synthetic:7:3:200").splitlines()[-1]
    assert path.read_bytes() == before


@pytest.mark.realtime
def test_a_live_check_is_stored_without_being_asked(proven, tmp_path):
    proven.save(path := tmp_path / "a.sg")
    with Playing(exchanged(TODAY), name := unique(), speed=40):
        assert cli("verify", path, "--stream", name).status == 1
    assert Bundle.load(path).last_check.verdict == "no_go"

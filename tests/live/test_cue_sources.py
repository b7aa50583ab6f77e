"""Cues from trigger channels and from mne-lsl's player, over real LSL."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pylsl
import pytest

from peer import ask
from rig import Live, Playing, brisk_recording, cli, free_port, marker_outlet, outlet, unique, until
from streamguard.live.lsl.lsl_config import lsl_config
from streamguard.live.lsl.streams import Overrides
from streamguard.recordings import Event
from streamguard.recordings.mne_files import write_fif
from streamguard.simulator.script import Script

pytestmark = pytest.mark.realtime


def with_trigger(name):
    """A cue each second, only in a channel that rests at 255. The simulator's own marker stream stays silent."""
    recording = brisk_recording(30)
    trigger = np.full(len(recording.samples), 255.0)
    for event in recording.events:
        trigger[event.sample : event.sample + 4] = 1
    return Script.of(
        replace(recording, samples=np.c_[recording.samples, trigger], channels=(*recording.channels, name), events=())
    )


def test_a_named_trigger_channel_gives_cues_at_their_samples(brisk):
    name = unique()
    with (
        Live(brisk, name, overrides=Overrides(events=("DC1",))) as live,
        Playing(with_trigger("DC1"), name, 4) as playing,
    ):
        until(lambda: len(live.decisions) > 5)
        assert "markers" not in live.status().problems
    starts = np.array([one.epoch.start for one in live.decisions[:5]]) - playing.origin
    np.testing.assert_allclose(starts, [1, 2, 3, 4, 5], atol=0.002)


def test_a_trigger_channel_serves_when_there_is_no_marker_stream(brisk):
    name, script = unique(), with_trigger("TRG")
    source = outlet(name, script.channels)
    with Live(brisk, name) as live:
        until(source.have_consumers)
        for first in range(0, 128 * 4, 16):
            source.push_chunk(script.samples[first : first + 16].astype(np.float32))
            time.sleep(0.125)
        until(lambda: len(live.decisions) > 1)
        assert "markers" not in live.status().problems
    assert {one.epoch.marker for one in live.decisions} == {"1"}


@pytest.mark.parametrize("cues_in", ["triggerStream", "Markers", "markers"])
def test_a_brainamp_that_is_chosen_by_its_source_id_gives_cues_and_unscaled_floats(brisk, cues_in):
    name, source_id, recording = unique(), unique(), brisk_recording(30)
    info = pylsl.StreamInfo(name, "EEG", 9, 128, "float32", source_id)
    channels = info.desc().append_child("channels")
    for label in (*recording.channels, "triggerStream"):
        channels.append_child("channel").append_child_value("label", label).append_child_value("scaling_factor", "0.01")
    source, codes = pylsl.StreamOutlet(info), np.full(len(recording.samples), -1)
    cues = None if cues_in == "triggerStream" else marker_outlet(f"{name}-{cues_in}")
    codes[::128] = -1 if cues else 1
    with Live(brisk, source_id) as live:
        for first in range(0, len(codes), 16):
            source.push_chunk(np.c_[recording.samples, codes][first : first + 16].astype(np.float32))
            if cues and first % 128 == 0:
                cues.push_sample(["1"])
            time.sleep(0.125)
            if any(one.accepted for one in live.decisions):
                break
    assert {one.epoch.marker for one in live.decisions if one.accepted} == {"1"}


def test_doctor_says_when_the_markers_are_not_understood(brisk_path):
    name, recording = unique(), brisk_recording(30)
    with Playing(replace(recording, events=tuple(Event(one.sample, "769") for one in recording.events)), name):
        ran = cli("doctor", brisk_path, "--stream", name, "--broker-port", free_port())
    assert ran.status
    assert re.search(r"'769'.*left", " ".join(ran.out.split()))


@pytest.mark.slow
@pytest.mark.alone
def test_mne_lsls_player_drives_a_guard_with_its_defaults(brisk, tmp_path, monkeypatch):
    recording = brisk_recording(40)
    events = tuple(Event(one.sample, ("left", "right")[at % 2]) for at, one in enumerate(recording.events))
    write_fif(replace(recording, events=events), tmp_path / "played_raw.fif")
    np.savez(tmp_path / "in.npz")
    # The player must not fall back to multicast.
    if local := lsl_config(network=False):
        (tmp_path / "lsl_api.cfg").write_text(local)
        monkeypatch.setenv("LSLAPICFG", str(tmp_path / "lsl_api.cfg"))
    with ThreadPoolExecutor() as pool, Live(brisk, "MNE-LSL-Player") as live:
        playing = pool.submit(ask, "player", tmp_path)
        try:
            until(
                lambda: (
                    playing.done() or {one.epoch.marker for one in live.decisions if one.accepted} == {"left", "right"}
                ),
                90,
            )
        finally:
            (tmp_path / "stop").touch()
        playing.result()
    assert {one.epoch.marker for one in live.decisions if one.accepted} == {"left", "right"}

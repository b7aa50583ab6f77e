"""A running guard takes up each check that is stored in its bundle."""

import time
from dataclasses import replace

import pytest

import streamguard
from rig import Playing, Subscriber, cli, process, unique, until
from streamguard import Bundle, Event
from streamguard.guard.check_status import CheckRules
from streamguard.guard.pipeline import CallTime, Pipeline
from streamguard.live.bundle_file import BundleFile
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic


def exchanged(recording):
    first, second = recording.event_counts()
    events = (Event(one.sample, second if one.marker == first else first) for one in recording.events)
    return replace(recording, events=tuple(events))


class Running:
    """What `run` does with its file, without the threads."""

    def __init__(self, bundle, path):
        bundle.save(path)
        self.path, self.file = path, BundleFile(path)
        self.pipeline = Pipeline(self.file.bundle, seed=1, check_rules=CheckRules(heeds_no_go=True, check_hours=12))
        self._signal, self._sent = synthetic(7, 2, 240), 0

    def after(self, change):
        """The decisions of the next 40 s."""
        change(Bundle.load(self.path)).save(self.path)
        return self.go_on()

    def go_on(self):
        if successor := self.file.successor():
            list(self.pipeline.take_up(successor))
        rows = slice(self._sent, self._sent + 40 * 128)
        self._sent = rows.stop
        for event in self._signal.crop(rows.start, rows.stop).events:
            self.pipeline.mark(event.marker, (rows.start + event.sample) / 128)
        steps = self.pipeline.push(self._signal.samples[rows], self._signal.times()[rows], CallTime())
        return [step.decision for step in steps]


@pytest.fixture
def running(proven, tmp_path):
    return Running(streamguard.tune(proven, {"policy.risk": 0.1}), tmp_path / "a.sg")


def passing(bundle):
    return streamguard.verified(bundle, [synthetic(7, 3, 200)])


def failing(bundle):
    return streamguard.verified(bundle, [exchanged(synthetic(7, 4, 200))])


def any_command(decisions):
    return any(one.accepted for one in decisions)


def test_a_first_check_starts_the_commands_with_no_new_warm_up(running):
    before, after = running.go_on(), running.after(passing)
    assert (any_command(before), any_command(after)) == (False, True)
    assert "warming_up" not in {one.reason for one in after}
    assert [one.seq for one in before + after] == list(range(len(before + after)))


def test_a_mended_guard_is_taken_up_after_a_new_warm_up(running):
    running.after(failing)
    decisions = running.after(lambda bundle: passing(streamguard.calibrate(bundle, [synthetic(7, 5)])))
    assert "warming_up" in {one.reason for one in decisions}
    assert any_command(decisions)
    assert running.pipeline.bundle.checksum == Bundle.load(running.path).checksum


@pytest.mark.parametrize(("check", "gives"), [(passing, True), (failing, False)])
def test_other_settings_need_a_restart_but_their_no_go_holds_at_once(running, check, gives):
    running.after(lambda bundle: streamguard.verified(bundle, [synthetic(7, 6, 200)]))
    decisions = running.after(lambda bundle: check(streamguard.tune(bundle, {"policy.guarantee": 0.01})))
    assert (any_command(decisions), decisions[-1].promise.guarantee) == (gives, 0.05)
    assert str(running.path) in running.file.problem


def test_a_file_that_cannot_be_read_is_a_problem_until_it_can(running):
    running.after(failing)
    sound = running.path.read_bytes()
    running.path.write_bytes(sound[:1000])
    assert not any_command(running.go_on())
    assert str(running.path) in running.file.problem
    running.path.write_bytes(sound)
    assert any_command(running.after(passing))
    assert running.file.problem is None


@pytest.mark.slow
@pytest.mark.realtime
def test_a_device_gets_commands_from_real_eeg_only_while_the_check_is_a_go(data, mosquitto, tmp_path):
    """One user of bci-iv-2b: days 1 to 3 fit the guard, day 4 checks it three times, and day 5 streams."""
    *earlier, checks, live = map(streamguard.read_recording, sorted((data / "bci-iv-2b/B04").glob("*.fif")))
    settings = {"policy.risk": 0.2, "policy.guarantee": 0, "policy.ttl_s": 20}
    streamguard.tune(streamguard.fit("bci-iv-2b", earlier), settings).save(path := tmp_path / "a.sg")
    third = len(checks.samples) // 3
    morning, noon, evening = (checks.crop(part * third, (part + 1) * third) for part in range(3))

    def verify(recording):
        write_fif(recording, tmp_path / "check_raw.fif")
        return cli("verify", path, tmp_path / "check_raw.fif", "-o", path).status

    def next_decisions(count=12):
        """From the first of the bundle that is now in the file."""
        checksum = Bundle.load(path).checksum

        def own():
            return [one for one in device.on("/decisions") if checksum.startswith(one["bundle"]) and one["prediction"]]

        until(lambda: len(own()) >= count)
        return own()

    assert verify(morning) == 0
    name = unique()
    with (
        Subscriber(mosquitto.port) as device,
        process(tmp_path / "out", "run", path, "--stream", name, "--mqtt", mosquitto.url),
        Playing(live, name, speed=15),
    ):
        go = next_decisions()
        assert verify(exchanged(noon)) == 1
        stored_at = time.time()
        no_go = next_decisions()
        assert "check" in device.on("/status")[-1]["problems"]
        assert verify(evening) == 0
        new_go = next_decisions()

    decisions = device.on("/decisions")
    assert [one["seq"] for one in decisions] == list(range(len(decisions)))
    assert {one["run"] for one in decisions} == {go[0]["run"]}
    assert "no_go" in {one["cause"] for one in no_go}
    held = [one for one in decisions if one["issued_at"] > stored_at + 1 and one["bundle"] != new_go[0]["bundle"]]
    assert not any(one["command"] for one in no_go + held)
    wanted = Bundle.load(path).config.epochs.markers
    for period in (go, new_go):
        assert sum(one["command"] == wanted[one["epoch"]["marker"]] for one in period) >= len(period) / 2
        assert {one["promise"]["risk"] for one in period} == {0.2}

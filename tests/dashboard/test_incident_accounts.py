"""An incident's account keeps how long the guard was away, whatever else went wrong. The EEG is synthetic."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from rig import brisk_recording, play
from streamguard.dashboard import monitor
from streamguard.evaluation.incidents import Kind


@pytest.fixture
def watched(brisk, monkeypatch):
    """A monitor on a clock that the test sets, and a function that gives it a reject at that time."""
    clock, watching = SimpleNamespace(now=0.0), monitor.Monitor(SimpleNamespace(ended=None))
    monkeypatch.setattr(monitor, "time", SimpleNamespace(time=lambda: clock.now))
    decision = replace(play(brisk, brisk_recording(8))[-1], run="live", decision="reject", command=None)

    def reject(at_s, cause="loss"):
        clock.now = 1000 + at_s
        lost = replace(decision, reason="stream_gap", cause=cause, detail=f"because of {cause}", issued_at=clock.now)
        watching.observe(SimpleNamespace(decision=lost, window=None, attempt=None))

    return watching.incidents, reject


def test_many_causes_do_not_crowd_out_a_freeze_or_a_silence(watched):
    incidents, reject = watched
    for place, cause in enumerate(("loss", "break", "rate", "overdue", "stale", "settling", "order")):
        reject(place / 10, cause)
    reject(3.6)
    (found,) = incidents.found
    assert all(part in found.account for part in ("not run for 3 s", "decided for 3 s", "2 more causes"))


def test_a_freeze_has_its_length_though_the_status_told_of_it_first(watched):
    incidents, reject = watched
    reject(0)
    incidents.look({Kind.FROZEN: "scoring or the log is holding up the guard"}, 1003)
    reject(3)
    (found,) = incidents.found
    assert "not run for 3 s" in found.account


def test_freezes_in_one_incident_add_up(watched):
    incidents, reject = watched
    for at_s in (0, 3, 4, 8):
        reject(at_s)
    (found,) = incidents.found
    assert (found.kind, found.start, found.end) == (Kind.FROZEN, 1000, 1008)
    assert "not run for 7 s" in found.account

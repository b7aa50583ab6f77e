"""The fault matrix. Each row runs in real time through real outlets, the live service and mosquitto."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from rig import Live, Mosquitto, Playing, Subscriber, brisk_recording, essence, play, unique
from streamguard.simulator.faults import FAULTS
from streamguard.simulator.lifeless import SIGNALS
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario

START_S, END_S = 3.3, 5.7
RECORDING = brisk_recording(12)
CUES = range(1, 11)
AT_ONCE = 8
"""liblsl has 32 ports for this machine's outlets."""


@dataclass(frozen=True)
class Row:
    reasons: frozenset = frozenset()
    """What the epochs that meet the fault may get. Empty: the fault is harmless and changes nothing."""
    cues: tuple = (3, 4, 5)
    exact: bool = True
    """Whether a harmless fault leaves even the scores alone."""


def rejects(*reasons, cues=(3, 4, 5)):
    return Row(frozenset(reasons), cues)


MATRIX = {
    **dict.fromkeys(("nan", "inf", "huge", "flat", "railed", "frozen", "repeat", "unit"), rejects("bad_signal")),
    **dict.fromkeys(SIGNALS, rejects("bad_signal", cues=(4,))),
    "offset": rejects("bad_signal", cues=(3, 5)),
    "mains": Row(exact=False),
    "swap": rejects("bad_signal", "attack", cues=(3, 5)),
    "gap": rejects("stream_gap"),
    "loss": rejects("stream_gap"),
    "burst": Row(exact=False),
    "jitter": Row(),
    "backstep": rejects("stream_gap", cues=(3, 5)),
    "clock-reset": rejects("stream_gap", cues=(3,)),
    "unix-stamps": Row(),
    "ms-stamps": Row(),
    "rate": Row(),
    "buffered": rejects("late", "stream_gap", cues=(3, 4)),
    "restart": rejects("stream_gap"),
    "marker-clock": Row(),
    "marker-early": Row(),
    "marker-late": Row(),
    "marker-duplicate": Row(),
    "marker-held": Row(),
    "marker-unknown": Row(),
    "marker-integer": Row(),
    "marker-bytes": Row(),
    "marker-long": Row(),
    "marker-flood": Row(),
}


def script(name):
    return Scenario.of(RECORDING, None, None, [f"{name}@{START_S}+{END_S - START_S:.1f}"]).script


def check(name, decisions, clean):
    row = MATRIX[name]
    assert [one["seq"] for one in decisions] == list(range(len(CUES))), "one decision for each cue"
    by_cue = dict(zip(CUES, decisions, strict=True))
    if row.reasons:
        assert {by_cue[cue]["reason"] for cue in row.cues} <= row.reasons
        assert essence(decisions[:2]) == essence(clean[:2])
    elif row.exact:
        assert essence(decisions) == essence(clean)
    else:
        assert all(one["prediction"] for one in decisions)
        assert np.mean([one["command"] == own.command for one, own in zip(decisions, clean, strict=True)]) >= 0.7
    assert any(one["decision"] == "accept" for cue, one in by_cue.items() if cue > END_S), "accepts resume"


@pytest.fixture(scope="module")
def clean(brisk):
    return play(brisk, RECORDING)


def test_the_matrix_has_every_fault():
    assert set(MATRIX) == set(FAULTS)


@pytest.mark.parametrize("name", MATRIX)
def test_in_replay(brisk, clean, name):
    check(name, [one.to_dict() for one in replay(brisk, script(name), seed=1)], clean)


@pytest.mark.parametrize("first", range(0, len(MATRIX), AT_ONCE))
@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.alone
def test_live(brisk, clean, tmp_path, first, subtests):
    names = list(MATRIX)[first : first + AT_ONCE]
    with Mosquitto(tmp_path) as broker, Subscriber(broker.port) as subscriber:

        def run(name):
            stream = unique()
            with Playing(script(name), stream) as playing, Live(brisk, stream, mqtt=broker.url, guard_id=name):
                playing.join()

        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(run, names))
    for name in names:
        with subtests.test(name):
            check(name, subscriber.on(f"/{name}/decisions"), clean)

from types import SimpleNamespace

from streamguard.cli import watching
from streamguard.live.signal_watch import SignalWatch
from streamguard.preprocessing.soundness.quality import Problem
from streamguard_client.status import AlarmState


def test_the_status_has_the_latest_figure_of_a_lasting_fault():
    watch = SignalWatch()
    for second, ratio in enumerate([9, 12, 40]):
        watch.observe(Problem("bad_signal", "amplitude", f"Cz is {ratio} times its size", "Cz"), second)
    assert watch.problems() == {"signal": "Cz is 40 times its size"}


def test_the_terminal_says_at_once_what_begins_or_ends_and_seldom_what_is_reworded(monkeypatch, capsys):
    view = watching.View()

    def look(second, state, **problems):
        monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: second))
        view.status(SimpleNamespace(state=state, detail="EEG", problems=problems, alarm=AlarmState(False, 0)))

    look(0, "warming_up")
    for second in range(1, 15):
        look(second, "running", signal=f"Cz is {second} times its size")
    look(15, "running")
    view.close()
    assert capsys.readouterr().out.splitlines() == [
        "[status] warming_up, EEG",
        "[status] running, EEG",
        "[signal] Cz is 1 times its size",
        "[signal] Cz is 11 times its size",
        "[signal] cleared",
    ]

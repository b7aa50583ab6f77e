"""A new kind of BCI takes this one file, and one entry in the registry. The EEG is synthetic."""

import json
import re
from dataclasses import dataclass, replace

import streamguard
from rig import ROOT, succeed
from streamguard.causes import Cause
from streamguard.config import load_config, revised
from streamguard.paradigms import registry
from streamguard.paradigms.cued import Cued
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic
from streamguard.rules.rule import Rule


@dataclass(eq=False)
class Twice(Rule):
    """A command needs both epochs of an attempt to name it."""

    first: str | None = None

    def __call__(self, verdict, due):
        first, self.first = self.first, verdict.accepted_label
        if due.text.endswith("again") and first and first == verdict.accepted_label:
            return verdict.giving(first, "it was confirmed")
        return verdict.held(Cause.PENDING, "it needs confirming")


class Confirmed(Cued):
    """After each cue comes a marker such as `left again`, at which the user confirms it."""

    attempts_name = "pairs"
    rule = Twice

    @classmethod
    def is_asked_for(cls, config):
        return config.name == "confirmed"

    def is_cue(self, text):
        return text.endswith("again") or super().is_cue(text)

    def cues(self, recording):
        firsts = super().cues(recording)
        seconds = [one for one in recording.events if one.marker.endswith("again")]
        return [
            cue
            for first, second in zip(firsts, seconds, strict=False)
            for cue in (first, replace(second, marker=first.marker))
        ]

    training_cues = cues

    def intentions(self, recording, cues):
        times = self.cue_times(recording, cues)
        return [
            self.intention(times, range(row, row + 2), cues[row].marker, False) for row in range(0, len(cues) - 1, 2)
        ]


def session(number, folder):
    """The user confirms wherever two cues in a row happen to agree."""
    recording = synthetic(7, number, 500)
    pairs = zip(recording.events[::2], recording.events[1::2], strict=False)
    events = [
        one
        for first, second in pairs
        if first.marker == second.marker
        for one in (first, replace(second, marker=f"{first.marker} again"))
    ]
    write_fif(replace(recording, events=tuple(events)), path := folder / f"{number}_raw.fif")
    return path, len(events) // 2


def test_a_toy_paradigm_fits_replays_verifies_and_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "PARADIGMS", [Confirmed, *registry.PARADIGMS])
    config = revised(load_config("synthetic"), training={"steps": 60}, policy={"guarantee": 0, "warmup_s": 0})
    (training, _), (later, n_pairs) = session(1, tmp_path), session(2, tmp_path)
    streamguard.fit(config.model_copy(update={"name": "confirmed"}), [training]).save(path := tmp_path / "a.sg")

    check = json.loads(succeed("verify", path, later, "--json"))
    succeed("replay", path, later, "--log", tmp_path / "log", "--truth", tmp_path / "truth", "--seed", 0)
    report = json.loads(succeed("report", tmp_path / "log", "--truth", tmp_path / "truth", "--json"))

    served = report["commands"]["served"]
    assert (check["commands"]["attempts"], check["commands"]["right"]) == (served["of"], served["count"])
    assert n_pairs / 2 < served["count"] <= served["of"] == n_pairs
    assert report["decisions"] == 2 * n_pairs >= 2 * report["accepted"]
    assert "pairs" in check["why"]


def test_no_other_code_asks_which_paradigm_or_rule_it_has():
    names = "Cued|SelfPaced|Speller|CodedLights|Selections|Dwell|Selecting|Betting|SecretGrid|SecretLights"
    settings = r"config\.(commands\.(items|flashes|is_self_paced)|epochs\.hop_s)"
    asking = re.compile(rf"\b({names})\b(?! *[a-z])|(if|not|and|or) [\w.]*{settings}\b")
    own = ("paradigms", "rules", "config")
    sources = [path for folder in ("streamguard", "offline") for path in (ROOT / folder).rglob("*.py")]
    askers = {path.name for path in sources if not set(own) & set(path.parts) and asking.search(path.read_text())}
    # The stream cuts its epochs by the setting itself.
    assert askers == {"stream.py"}

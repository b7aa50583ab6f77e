"""The whole protocol, from a data folder to a results folder."""

import json
import math
import platform
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import joblib
import pandas as pd

from streamguard.config import Config
from streamguard.config.files import AnyPath, read_text, write_atomically
from streamguard.config.progress import Progress, silent
from streamguard.networks.registry import NETWORKS, build
from streamguard.reporting.pages import write_page
from streamguard_offline.paper import figures, stream
from streamguard_offline.paper.datasets import find_subjects
from streamguard_offline.paper.download import download
from streamguard_offline.paper.estimate import estimate_s
from streamguard_offline.paper.folds import leave_one_out, load_subjects, paper_config, plugins_among
from streamguard_offline.paper.measurements import Row, from_csv, measure, to_csv
from streamguard_offline.paper.profiles import UNCAPPED, Profile
from streamguard_offline.paper.running import cached, run_units
from streamguard_offline.paper.stream import StreamRow
from streamguard_offline.paper.tables import latex_document, make_tables, stream_table
from streamguard_offline.paper.unit import MODELS, Result, Unit

RESULTS_FORMAT = 1
OUTPUTS = (
    "results.csv",
    "stream.json",
    "tables.md",
    "tables.tex",
    "figure2.png",
    "figure3.png",
    "manifest.json",
    "report.html",
)
_PACKAGES = ("streamguard", "torch", "numpy", "scipy", "scikit-learn", "mne")


@dataclass(frozen=True)
class Benchmark:
    rows: list[Row]
    """Those of results.csv."""

    @classmethod
    def load(cls, folder: AnyPath) -> "Benchmark":
        """From the output folder of any release."""
        return cls(from_csv(read_text(Path(folder) / "results.csv")))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.rows))


def run_benchmark(
    config: Config,
    data: Path | None,
    output: Path,
    profile: Profile,
    jobs: int,
    scheduler: str | None,
    seed: int,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda line: None,
) -> "Benchmark":
    original, config = config, paper_config(config)
    assert config.benchmark is not None
    targets = (*MODELS, *plugins_among(NETWORKS, config))
    for model in targets:
        # An epoch too short for one is named now.
        build(model, *config.epoch_shape, len(config.epochs.labels), config=config)
    found = find_subjects(
        config.benchmark.dataset,
        data or download(config.benchmark.dataset, profile.subjects, progress, config.benchmark.accepts_terms),
        config,
    )
    found = dict(islice(found.items(), profile.subjects))
    with progress("reading subjects", len(found)) as advance:
        subjects = load_subjects(found, config, advance)
    units = [Unit(config, profile, fold, m, seed) for fold in leave_one_out(subjects)[: profile.folds] for m in targets]
    for shortcut in _shortcuts(units[0]):
        say(shortcut)
    todo = [unit for unit in units if not cached(unit, output / "cache").is_file()]
    kept = len(units) - len(todo)
    say(f"{profile.name} profile: {len(subjects)} subjects, {len(units)} units, {kept} of them cached.")
    if todo:
        cores = 1 if scheduler else min(jobs, len(todo), joblib.cpu_count())
        say(f"The units will take about {math.ceil(estimate_s(todo) / 60 / cores)} min on {cores} of these cores.")
    with progress("units", len(todo)) as advance:
        results = run_units(units, output / "cache", jobs, scheduler, advance)
    live = [
        pair for pair in zip(units, results, strict=True) if profile.stream_trials and pair[0].model == stream.TARGET
    ]
    guarded = stream.guard_config(original, config)
    with progress("attacking streams", len(live)) as advance:
        streams = stream.run_streams(guarded, live, found, output / "cache", jobs, advance)

    kind = "synthetic" if any(subject.synthetic for subject in subjects) else "real"
    manifest = {
        "schema": RESULTS_FORMAT,
        "profile": asdict(profile),
        "data": kind,
        "config": config.model_dump(mode="json", include={"name", "signal", "epochs", "benchmark"}),
        "seed": seed,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "recordings_sha256": {subject.name: subject.fingerprints for subject in subjects},
        "units": [_described(unit) for unit in units],
    }
    _write(output, units, results, streams, guarded.policy.guarantee, kind, json.dumps(manifest, indent=1), progress)
    return Benchmark.load(output)


def _described(unit: Unit) -> dict[str, object]:
    fold = unit.fold
    return {
        "key": unit.key(),
        "model": unit.model,
        "test": fold.test.name,
        "substitutes": [fold.attacker.name, fold.defender.name],
        "training": [subject.name for subject in fold.training],
        "target_seed": unit.seed_for("target"),
    }


def _shortcuts(unit: Unit) -> Iterator[str]:
    """How the run falls short of the whole protocol."""
    if unit.profile.name != "paper":
        yield "This profile trains and attacks less than the paper does."
    if unit.substitute_steps < UNCAPPED:
        yield f"Each of a substitute's two rounds is cut to at most {unit.substitute_steps} batches."
    if unit.training_examples < UNCAPPED:
        yield f"The detectors are trained on at most {unit.training_examples} attacked epochs."
    if not unit.profile.stream_trials:
        yield "This profile omits Table VII, the attack on a live stream, which these detectors do not stop."


def _write(
    output: Path,
    units: list[Unit],
    results: list[Result],
    streams: list[StreamRow],
    guarantee: float,
    kind: str,
    manifest: str,
    progress: Progress,
) -> None:
    rows: list[Row] = []
    with progress("detectors", len(units)) as advance:
        for unit, result in zip(units, results, strict=True):
            rows += measure(unit, result)
            advance()
    tables = make_tables(rows, kind, len(units[0].config.epochs.labels))
    if streams:
        tables.append(stream_table(streams, rows, kind, guarantee))
    drawn = [figures.epochs_figure(units[0], results[0]), figures.embedding_figure(units[0], results[0])]
    for name, content in {
        "results.csv": to_csv(rows).encode(),
        "stream.json": stream.ROWS.dump_json(streams, indent=1),
        "tables.md": "\n".join(table.markdown() for table in tables).encode(),
        "tables.tex": latex_document(tables).encode(),
        "figure2.png": drawn[0],
        "figure3.png": drawn[1],
        "manifest.json": manifest.encode(),
    }.items():
        write_atomically(output / name, content)
    values = {
        "first": rows[0],
        "kind": kind,
        "tables": tables,
        "figures": drawn,
        "manifest": manifest,
        "paper": units[0].config.benchmark,
        "shortcuts": list(_shortcuts(units[0])),
    }
    write_page(output / "report.html", "streamguard_offline", "benchmark.html", **values)

"""The rows of results.csv."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from streamguard.attacks.registry import ATTACKS
from streamguard.detectors.registry import DETECTORS
from streamguard.evaluation.statistics import balanced_accuracy
from streamguard_offline.paper.detection import COLUMNS, LEAST_EXAMPLES, UnitScores, train_detector
from streamguard_offline.paper.folds import plugins_among
from streamguard_offline.paper.unit import MODELS, WHITE_BOX, Result, Unit


@dataclass(frozen=True)
class Row:
    table: str
    dataset: str
    subject: str
    model: str
    attack: str = "none"
    substitute: str = ""
    detector: str = ""
    protocol: str = ""
    trained_on: str = ""
    profile: str = ""
    n: int = 0
    """Test epochs; for an AUC, pairs of a benign and an adversarial example."""
    metric: str = ""
    value: float | None = None
    """None where the examples are too few."""


def measure(unit: Unit, result: Result) -> Iterator[Row]:
    assert unit.config.benchmark is not None
    base = Row("", unit.config.benchmark.dataset, unit.fold.test.name, unit.model, profile=unit.profile.name)
    for table in ("I", "II"):
        yield from _accuracy(replace(base, table=table), result, "none")
    white_box = (*WHITE_BOX, *plugins_among(ATTACKS, unit.config))
    for attack in white_box:
        yield from _accuracy(replace(base, table="I", attack=attack), result, attack)
    for name in MODELS:
        yield from _accuracy(replace(base, table="II", attack="blackbox", substitute=name), result, f"blackbox-{name}")
    scores = UnitScores(result, unit.config)
    for detector, protocol in (*COLUMNS, *((name, "") for name in plugins_among(DETECTORS, unit.config))):
        yield from _detection(replace(base, detector=detector, protocol=protocol, metric="auc"), scores, white_box)


def _accuracy(row: Row, result: Result, attack: str) -> Iterator[Row]:
    labels = result["test/none/labels"]
    predicted = result["test/none/logits"].argmax(1) if attack == "none" else result[f"test/{attack}/predictions"]
    row = replace(row, n=len(labels))
    yield replace(row, metric="rca", value=float((predicted == labels).mean()))
    yield replace(row, metric="bca", value=balanced_accuracy(labels.tolist(), predicted.tolist()))
    if attack != "none":
        yield replace(row, metric="l2", value=float(result[f"test/{attack}/l2"].mean()))


def _detection(row: Row, scores: UnitScores, white_box: Sequence[str]) -> Iterator[Row]:
    attacks = (*white_box, *(f"blackbox-{name}" for name in MODELS))
    trained = {one: train_detector(scores.examples("train", one, row.detector, row.protocol)) for one in attacks}
    for tested in attacks:
        attack, _, substitute = (tested, "", "") if tested in white_box else tested.partition("-")
        # Black-box detectors are tested on every example, whether or not it fooled the target.
        examples = scores.examples("test", tested, row.detector, row.protocol, successful_only=not substitute)
        own, carried = ("IV", "VI") if substitute else ("III", "V")
        for table, source in ((own, tested), (carried, "fgsm"))[: 1 if tested == "fgsm" else 2]:
            detector = trained[source] if len(examples) >= LEAST_EXAMPLES else None
            yield replace(
                row,
                table=table,
                attack=attack,
                substitute=substitute,
                trained_on=attack if source == tested else source,
                n=len(examples),
                value=detector.auc(examples) if detector else None,
            )


def to_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.name for field in fields(Row))
    writer.writerows((*astuple(row)[:-1], "" if row.value is None else f"{row.value:.6f}") for row in rows)
    return text.getvalue()


def from_csv(text: str) -> list[Row]:
    rows: list[dict[str, Any]] = list(csv.DictReader(io.StringIO(text)))
    for row in rows:
        row.update(n=int(row["n"]), value=float(row["value"]) if row["value"] else None)
    return [Row(**row) for row in rows]

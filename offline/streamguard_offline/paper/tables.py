"""The tables, as means and SDs over subjects, with the paper's figure beside ours where it has one."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import numpy as np

from streamguard.checking.accuracy import bounds
from streamguard_offline.paper.measurements import Row
from streamguard_offline.paper.stream import GUARDS, TARGET, StreamRow
from streamguard_offline.paper.unit import MODELS

_NAMES = {"eegnet": "EEGNet", "deepcnn": "DeepCNN", "shallowcnn": "ShallowCNN", "none": "none"}
_NAMES |= {
    "fgsm": "FGSM",
    "pgd": "PGD",
    "cw": "CW",
    "bu": "BU",
    "lid": "LID",
    "mahalanobis": "Mahalanobis",
    "fused": "Fused",
    "proof": "Fused and the proof",
}
_TITLES = {
    "I": "Accuracy under white-box attacks, and the perturbations' L2 norms",
    "II": "Accuracy under black-box FGSM, and the perturbations' L2 norms",
    "III": "Detection of white-box attacks, AUC (%)",
    "IV": "Detection of black-box attacks, AUC (%)",
    "V": "Detectors trained on FGSM and tested on PGD and CW, AUC (%)",
    "VI": "Detectors trained on white-box FGSM and tested on black-box attacks, AUC (%)",
}
_FORMS = {"rca": (1, ".3f"), "bca": (1, ".3f"), "l2": (1, ".2f"), "auc": (100, ".1f")}
_LATEX = {
    character: rf"\text{name}{{}}"
    for character, name in zip(
        "\\^~<>|", ("backslash", "asciicircum", "asciitilde", "less", "greater", "bar"), strict=True
    )
}
Key = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    number: str
    caption: str
    header: list[str]
    body: list[list[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.body]
        return f"## Table {self.number}\n\n{self.caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        header, *body = (" & ".join(map(_escaped, line)) + r" \\" for line in (self.header, *self.body))
        lines = [
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{_escaped(self.caption)}}}",
            rf"\label{{tab:{self.number}}}",
        ]
        column = rf"p{{\dimexpr\linewidth/{len(self.header)}-2\tabcolsep-1pt\relax}}"
        lines += [
            rf"\begin{{tabular}}{{*{{{len(self.header)}}}{{{column}}}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
        ]
        return "\n".join([*lines, r"\end{tabular}", r"\end{table*}", ""])


def _escaped(text: str) -> str:
    """What LaTeX's base fonts lack becomes a question mark."""
    text = re.sub(r"[%&_#${}\\^~<>|]", lambda match: _LATEX.get(match[0], "\\" + match[0]), text)
    return text.replace("\N{PLUS-MINUS SIGN}", r"$\pm$").encode("ascii", "replace").decode()


def latex_document(tables: Sequence[Table]) -> str:
    """Compiles by itself, and can be `\\input` in a paper."""
    opening = r"""\expandafter\ifx\csname @notprerr\endcsname\documentclass\def\streamguardend{}\else
\documentclass{article}\usepackage[a4paper,landscape,margin=15mm]{geometry}
\def\streamguardend{\end{document}}\begin{document}\fi
"""
    return "\n".join([opening, *(table.latex() for table in tables), r"\streamguardend", ""])


def published(dataset: str) -> dict[Key, float]:
    """Chen and Wu's figures (arXiv 2212.00727), by table, model, attack, substitute, detector and metric."""
    _, *lines = csv.reader(io.StringIO((resources.files(__package__) / "published.csv").read_text()))
    return {(line[0], *line[2:7]): float(line[7]) for line in lines if line[1] == dataset}


def _is_above_chance(rows: Sequence[Row], model: str, n_classes: int) -> bool:
    """Whether its mean balanced accuracy is, by a one-sided 95% Wilson bound on all the test epochs."""
    clean = [row for row in rows if (row.table, row.model, row.attack, row.metric) == ("I", model, "none", "bca")]
    accuracy = float(np.mean([row.value for row in clean if row.value is not None]))
    return bounds(accuracy, sum(row.n for row in clean), 0.95)[0] > 1 / n_classes


def make_tables(rows: Sequence[Row], data_kind: str, n_classes: int = 2) -> list[Table]:
    paper, subjects = published(rows[0].dataset), len({row.subject for row in rows})
    models = list(dict.fromkeys(row.model for row in rows))
    columns = list(dict.fromkeys((row.detector, row.protocol) for row in rows if row.detector))
    white = [(attack, "") for attack in dict.fromkeys(row.attack for row in rows if row.table == "III")]
    at_chance = [model for model in models if not _is_above_chance(rows, model, n_classes)]
    values: dict[Key, list[float | None]] = defaultdict(list)
    for row in rows:
        values[row.table, row.model, row.attack, row.substitute, row.detector, row.metric, row.protocol].append(
            row.value
        )

    def cell(*key: str) -> str:
        known, (scale, form) = [one for one in values[key] if one is not None], _FORMS[key[5]]
        text = f"{scale * np.mean(known):{form}}" if known else "too few examples"
        if len(known) > 1:
            text += f" \N{PLUS-MINUS SIGN} {scale * np.std(known, ddof=1):{form}}"
        if 0 < len(known) < len(values[key]):
            text += f" ({len(known)} of {len(values[key])} subjects)"
        return text + (f" [paper {scale * paper[key[:6]]:{form}}]" if key[:6] in paper and key[6] != "bank" else "")

    def line(number: str, model: str, attack: str, substitute: str) -> list[str]:
        key = (number, model, attack, substitute)
        if number in ("I", "II"):
            cells = [
                "no attack" if (attack, metric) == ("none", "l2") else cell(*key, "", metric, "")
                for metric in ("rca", "bca", "l2")
            ]
        else:
            cells = [cell(*key, detector, "auc", protocol) for detector, protocol in columns]
        return [
            _NAMES.get(model, model) + (" *" if model in at_chance else ""),
            _NAMES.get(substitute or attack, attack),
            *cells,
        ]

    black = [("blackbox", name) for name in MODELS]
    cases = {
        "I": [("none", ""), *white],
        "II": [("none", ""), *black],
        "III": white,
        "IV": black,
        "V": white[1:],
        "VI": black,
    }
    detectors = [f"{_NAMES.get(name, name)} {protocol}".strip() for name, protocol in columns]
    about = f"{rows[0].dataset} ({data_kind} EEG), {rows[0].profile} profile; mean and SD over {subjects} subjects."
    if at_chance:
        about += " * This target is not above chance, so its rows say little."
    return [
        Table(
            number,
            f"{title}. {about}",
            [
                "Target",
                "Substitute" if number in ("II", "IV", "VI") else "Attack",
                *(["RCA", "BCA", "L2"] if number in ("I", "II") else detectors),
            ],
            [line(number, model, *case) for model in models for case in cases[number]],
        )
        for number, title in _TITLES.items()
    ]


def stream_table(streams: Sequence[StreamRow], rows: Sequence[Row], data_kind: str, guarantee: float) -> Table:
    """Counts are pooled over the subjects."""
    epsilons, subjects = sorted({one.epsilon for one in streams}), len({one.subject for one in streams})

    def share(count: int, total: int) -> str:
        return f"{count / total:.0%} ({count} of {total})" if total else "no right accept to turn"

    def line(guard: str) -> list[str]:
        own = [one for one in streams if one.guard == guard and not one.obstacle]
        key = ("III", TARGET, "pgd", guard)
        aucs = [r.value for r in rows if (r.table, r.model, r.attack, r.detector) == key and r.protocol != "paired"]
        known = [one for one in aucs if one is not None]
        auc = f"{100 * np.mean(known):.1f}" if known else "too few examples" if aucs else "not a detector"
        if not own:
            return [_NAMES[guard], auc, "0", *["not run"] * (1 + len(epsilons))]
        first = [one for one in own if one.epsilon == epsilons[0]]
        right = sum(one.right_accepts for one in first)
        turned = [share(sum(one.turned for one in own if one.epsilon == size), right) for size in epsilons]
        return [_NAMES[guard], auc, str(len(first)), share(right, sum(one.epochs for one in first)), *turned]

    caption = (
        f"{_NAMES[TARGET]} behind each detector, against an attacker who knows it and adds to the raw stream. "
        f"Turned: a right command becomes a wrong one that is accepted. {rows[0].dataset} ({data_kind} EEG), "
        f"the last recordings of {subjects} subjects. The proof covers epsilon {guarantee:g}, and nothing larger."
    )
    left_out = {one.obstacle: one.subject for one in reversed(streams) if one.obstacle}
    caption += "".join(f" Not run, as for {subject}: {why}." for why, subject in list(left_out.items())[-2:])
    header = ["Guard", "AUC (%) on PGD in Table III", "Subjects", "Right accepts, unattacked"]
    return Table(
        "VII", caption, [*header, *(f"Turned at {size:g}" for size in epsilons)], [line(one) for one in GUARDS]
    )

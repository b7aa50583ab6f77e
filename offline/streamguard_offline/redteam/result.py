"""What `evaluate` found: as values, tables, JSON and a page."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pandas as pd

from streamguard.attacks.adaptive import Adaptive
from streamguard.attacks.registry import ATTACKS
from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import Price, frontier_lines
from streamguard.config.files import AnyPath, write_atomically
from streamguard.guard.check_status import promise_of
from streamguard.reporting import pages
from streamguard.simulator.takeover import TAKEOVERS
from streamguard_offline.redteam import plots
from streamguard_offline.redteam.battery import Plan
from streamguard_offline.redteam.frontier import shares_of
from streamguard_offline.redteam.summary import ALARM_WITHIN, Point, Summary
from streamguard_offline.redteam.whole import Whole

OUTPUTS = ("evaluation.json", "report.html")
_SHARES = ("flipped", "wrong_accepts", "wrong_accepts_of_all")


@dataclass(frozen=True)
class Setting:
    bundle: Bundle
    plan: Plan
    recordings: list[str]


@dataclass(frozen=True)
class Evaluation:
    statement: list[str]
    advice: list[str]
    frontier: list[Price]
    commands: Whole
    weaker_bound: bool
    data: str
    _summary: Summary | None = field(repr=False)
    _setting: Setting = field(repr=False)

    @property
    def points(self) -> list[Point]:
        return self._summary.points + self._summary.state_attacks if self._summary else []

    def to_frame(self) -> pd.DataFrame:
        """A row for each attack and epsilon. A share with nothing to count is NaN."""
        rows = [
            [one.attack, one.epsilon, one.epsilon_uv, one.wrong_accepts.of]
            + [getattr(getattr(one, name), part) for name in _SHARES for part in ("value", "low", "high")]
            for one in self.points
        ]
        shares = [name + part for name in _SHARES for part in ("", "_low", "_high")]
        frame = pd.DataFrame(rows, columns=["attack", "epsilon", "epsilon_uv", "n", *shares])
        return frame.astype(dict.fromkeys(shares, float))

    def frontier_frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.frontier))

    def __str__(self) -> str:
        prices = frontier_lines(self.frontier, self._setting.bundle.config.policy.guarantee) if self.frontier else []
        return "\n".join([*self.statement, *prices, *self.advice])

    def _attackers(self) -> dict[str, str]:
        """What each one that is named in the results does."""
        names = [one.attack for one in self.points if one.attack != "worst"]
        names += [one.attack for one in self.commands.forgeries]
        names += [Adaptive.name] if self._summary and self._summary.at_guarantee else []
        return {name: (TAKEOVERS.get(name) or ATTACKS[name]).about or "a plug-in's attack" for name in names}

    def save(self, folder: AnyPath) -> None:
        """Writes evaluation.json and report.html."""
        bundle, plan, summary = self._setting.bundle, self._setting.plan, self._summary
        promise = promise_of(bundle.config, has_key=bundle.config.commands.secret)
        promise = replace(promise, any_signal=promise.any_signal and not self.commands.stimulus_repeats)
        guarantee = promise.guarantee
        json_path, page_path = (Path(folder) / name for name in OUTPUTS)
        facts = {
            "schema": 1,
            "bundle": bundle.checksum,
            "data": self.data,
            "recordings": self._setting.recordings,
            "inject": plan.inject,
            "seed": plan.seed,
            "effort": plan.effort,
            "weaker_bound": self.weaker_bound,
            "skipped_attacks": [name for name in plan.attacks if name not in plan.usable],
            "skipped_detectors": bundle.skipped,
            "statement": self.statement,
            "promise": asdict(promise),
            "attackers": self._attackers(),
            "guarantee": guarantee,
            "frontier": [asdict(price) for price in self.frontier],
            "commands": asdict(self.commands),
            "advice": self.advice,
        }
        figures = facts | (asdict(summary) if summary else {})
        write_atomically(json_path, json.dumps(figures, indent=1, allow_nan=False).encode())
        prices = plots.frontier(self.frontier, guarantee) if self.frontier else None
        values = {
            "summary": summary,
            "priced": [(one, shares_of(one)) for one in self.frontier],
            "whole": self.commands,
            "curves": pages.png(plots.curves(summary)) if summary and summary.targets and summary.points else None,
            "prices": prices and pages.png(prices),
            "name": bundle.config.name,
            "within": ALARM_WITHIN,
        }
        pages.write_page(page_path, "streamguard_offline", "evaluation.html", **facts, **values)

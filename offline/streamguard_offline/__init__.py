"""StreamGuard's research tools: attacking one guard, and the paper's benchmark. Only these names are public.

Importing this package loads no torch; each function loads what it needs.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from streamguard.config import Config, StreamGuardError, load_config
from streamguard.config.files import AnyPath
from streamguard.config.progress import Progress, silent

if TYPE_CHECKING:
    from streamguard import Bundle, Recording
    from streamguard_offline.paper.benchmark import Benchmark
    from streamguard_offline.redteam.result import Evaluation

__all__ = ["Benchmark", "Evaluation", "benchmark", "evaluate"]
_HOMES = {"Benchmark": "paper.benchmark", "Evaluation": "redteam.result"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def evaluate(
    bundle: Bundle | AnyPath,
    recordings: Sequence[Recording | AnyPath],
    *,
    attacks: Sequence[str] | None = None,
    epsilons: Sequence[float] | None = None,
    inject: Literal["stream", "epoch"] = "stream",
    aim: str | None = None,
    hop_s: float | None = None,
    attack_data: Sequence[Recording | AnyPath] = (),
    trials: int = 60,
    effort: float = 1.0,
    sustained: bool = True,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Attack one guard. The keywords are the options of `streamguard evaluate`."""
    from streamguard.attacks.registry import ATTACKS, attack_named
    from streamguard.bundle import Bundle
    from streamguard.recordings.reading import recordings_for
    from streamguard.simulator.takeover import TAKEOVERS
    from streamguard_offline.redteam.battery import EPSILONS, TAKEOVER_SIZES, Plan
    from streamguard_offline.redteam.evaluation import run_evaluation

    guard = (bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)).with_hop(hop_s)
    is_secret = guard.config.commands.secret
    sizes = tuple(sorted({float(one) for one in epsilons or (TAKEOVER_SIZES if is_secret else EPSILONS)}))
    if not (
        recordings
        and trials >= 1
        and effort > 0
        and 0 <= sizes[0] <= sizes[-1] <= 100
        and inject in ("stream", "epoch")
    ):
        raise StreamGuardError(
            "evaluate needs a recording, a trial, some effort, epsilons from 0 to 100, and to inject at 'stream' or "
            "'epoch'"
        )
    names = tuple(dict.fromkeys(attacks or (TAKEOVERS if is_secret else ATTACKS)))
    for name in names:
        if is_secret != (name in TAKEOVERS):
            raise StreamGuardError(
                f"a guard with a secret stimulus, and no other, is attacked by {', '.join(TAKEOVERS)}"
            )
        if not is_secret:
            attack_named(name, guard.config)
    practice, attacked = (recordings_for(guard.config, some, guard.rebuilt) for some in (attack_data, recordings))
    plan = Plan(sizes, names, inject, tuple(practice), trials, sustained, effort, seed, aim)
    return run_evaluation(guard, attacked, plan, progress, None if isinstance(bundle, Bundle) else Path(bundle))


def benchmark(
    config: Config | AnyPath,
    output: AnyPath,
    *,
    data: AnyPath | None = None,
    profile: str = "paper",
    jobs: int = 1,
    scheduler: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda line: None,
) -> Benchmark:
    """Run the paper's protocol into a folder, or resume it there. The keywords are those of `streamguard benchmark`."""
    from streamguard_offline.paper.benchmark import run_benchmark
    from streamguard_offline.paper.profiles import PROFILES

    if profile not in PROFILES:
        raise StreamGuardError(f"unknown profile {profile!r}; the profiles are {', '.join(PROFILES)}")
    settings, folder = (
        config if isinstance(config, Config) else load_config(config),
        None if data is None else Path(data),
    )
    return run_benchmark(settings, folder, Path(output), PROFILES[profile], jobs, scheduler, seed, progress, say)

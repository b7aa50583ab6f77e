"""Running units here or on a Dask cluster, and keeping each as soon as it is done."""

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import joblib
import numpy as np

from streamguard.config import Config, StreamGuardError
from streamguard.config.files import write_atomically
from streamguard_offline.paper.folds import Fold, Subject
from streamguard_offline.paper.profiles import Profile
from streamguard_offline.paper.unit import Result, Unit, run_unit

_CONNECT_TIMEOUT_S = 15
_ONE_AT_A_TIME = threading.Lock()


def cached(unit: Unit, cache: Path) -> Path:
    return cache / f"{unit.key()}.npz"


def run_units(
    units: Sequence[Unit], cache: Path, jobs: int, scheduler: str | None, advance: Callable[[], None]
) -> list[Result]:
    paths = [cached(unit, cache) for unit in units]
    todo = {number: unit for number, unit in enumerate(units) if not paths[number].is_file()}
    for number, result in _on_cluster(todo, scheduler) if scheduler else _here(todo, jobs):
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **result)
        write_atomically(paths[number], buffer.getvalue())
        advance()
    return [_read(path) for path in paths]


def _read(path: Path) -> Result:
    try:
        with np.load(io.BytesIO(path.read_bytes())) as archive:
            return dict(archive)
    except Exception as error:
        raise StreamGuardError(f"the cached unit {path} is damaged; delete it and run again") from error


def _numbered(number: int, unit: Unit) -> tuple[int, Result]:
    return number, run_unit(unit)


def _here(units: dict[int, Unit], jobs: int) -> Iterator[tuple[int, Result]]:
    parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")
    yield from parallel(joblib.delayed(_numbered)(number, unit) for number, unit in units.items())


def _on_cluster(units: dict[int, Unit], address: str) -> Iterator[tuple[int, Result]]:
    try:
        import distributed
    except ImportError as error:
        raise StreamGuardError('--scheduler needs Dask: pip install ".[dask]"') from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise StreamGuardError(f"cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        sent: dict[str, object] = {}

        def remote(subject: Subject) -> object:
            if subject.name not in sent:
                sent[subject.name] = client.submit(_identity, subject, pure=False)
            return sent[subject.name]

        futures = []
        for number, unit in units.items():
            fold = unit.fold
            subjects = [remote(s) for s in (fold.test, fold.attacker, fold.defender, *fold.training)]
            arguments = (number, unit.config, unit.profile, unit.model, unit.seed, *subjects)
            futures.append(client.submit(_assembled, *arguments, pure=False))
        for _, result in distributed.as_completed(futures, with_results=True):
            yield result


def _identity(subject: Subject) -> Subject:
    return subject


def _assembled(
    number: int, config: Config, profile: Profile, model: str, seed: int, *subjects: Subject
) -> tuple[int, Result]:
    # torch's random state belongs to the process, so a worker's threads take turns.
    with _ONE_AT_A_TIME:
        return _numbered(
            number, Unit(config, profile, Fold(subjects[0], subjects[1], subjects[2], subjects[3:]), model, seed)
        )

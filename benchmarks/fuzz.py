"""Mutation fuzzing of the parsers: python benchmarks/fuzz.py [SECONDS_EACH [TARGET...]]

Any outcome but a result or a StreamGuardError fails the run, and so does a call that takes over ten seconds.
Some inputs must be read and some refused, or the mutations would not be reaching the parser.
"""

import contextlib
import json
import random
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import safetensors.torch
import torch

import streamguard
from streamguard.bundle.file import _checksum
from streamguard.evaluation.truth import Truth
from streamguard.models.loading import adopt
from streamguard.reporting.log import Log
from streamguard.reporting.report import score

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures/v1"
ODD = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"999999999",
    b"NaN",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b",",
    b";",
    b"\n",
    b"\x00",
    b"\xff",
]
RANDOM = random.Random(0)


class Hang(BaseException):
    pass


def mutated(content):
    for _ in range(RANDOM.choice([1, 1, 2, 6])):
        at, tokens = int(RANDOM.random() ** 2 * len(content)), list(re.finditer(rb"[\w.]+", content[:6000]))
        start, stop = (
            RANDOM.choice(tokens).span()
            if tokens and RANDOM.random() < 0.7
            else (at, at + RANDOM.choice([0, 1, 40, 10**6]))
        )
        new = RANDOM.choice(
            [*ODD, RANDOM.randbytes(1), content[at : at + 30], RANDOM.choice(tokens)[0] if tokens else b""]
        )
        content = content[:start] + new + content[stop:]
    return content


def bundle(path):
    """Most mutants get a valid checksum, so that they reach the code behind it."""
    source = RANDOM.choice(sorted(FIXTURES.glob("*.sg")))
    if RANDOM.random() < 0.2:
        path.write_bytes(mutated(source.read_bytes()))
    else:
        with safetensors.safe_open(source, "pt") as file:
            header, tensors = json.loads(file.metadata()["streamguard"]), safetensors.torch.load_file(source)
        if RANDOM.random() < 0.6:
            header["manifest"] = mutated(header["manifest"].encode()).decode(errors="replace")
        else:
            key = RANDOM.choice(list(tensors))
            old = tensors[key]
            tensors[key] = RANDOM.choice(
                [old.flatten()[:3], old[None], old * torch.nan, old.long(), old * 0, old.half()]
            )
        header["checksum"] = _checksum(header["manifest"], {name: one.numpy() for name, one in tensors.items()})
        safetensors.torch.save_file(
            {k: v.clone() for k, v in tensors.items()}, path, {"streamguard": json.dumps(header)}
        )
    guard = streamguard.load(path)
    guard.mark("left", 1)
    samples = 10 * torch.randn(400, len(guard.channels))
    return [one.to_json() for one in guard.push(samples, torch.arange(400) / guard.sfreq) + guard.flush()]


def program(path):
    with zipfile.ZipFile(path.with_name("seed.pt2")) as seed, zipfile.ZipFile(path.with_suffix(".pt2"), "w") as mutant:
        chosen = RANDOM.choice([name for name in seed.namelist() if name.endswith(".json")])
        for name in seed.namelist():
            mutant.writestr(name, mutated(seed.read(name)) if name == chosen else seed.read(name))
    adopt(path.with_suffix(".pt2"), streamguard.load_config(FIXTURES / "config.toml"))


def from_fixture(name, read):
    content = b"".join((FIXTURES / name).read_bytes().splitlines(keepends=True)[:60])
    return lambda path: (path.with_name(name).write_bytes(mutated(content)), read(path.with_name(name)))


TARGETS = {
    "bundle": bundle,
    "program": program,
    "text": from_fixture("recording.csv", streamguard.read_recording),
    "config": from_fixture("config.toml", streamguard.load_config),
    "log": from_fixture("log.jsonl", lambda path: score(Log.read(path), Truth.load(FIXTURES / "truth.json"))),
}


def hang(*_):
    raise Hang


def fuzz(name, path, duration_s):
    end, count, read, failures = time.monotonic() + duration_s, 0, 0, set()
    while time.monotonic() < end:
        count += 1
        signal.alarm(10)
        try:
            with contextlib.suppress(streamguard.StreamGuardError):
                TARGETS[name](path)
                read += 1
        except (Exception, Hang):
            failures.add(traceback.format_exc(limit=-2))
        signal.alarm(0)
    title = f"{name}: {count} inputs, {read} read without refusal, {len(failures)} distinct failures"
    print(title, *sorted(failures)[:8], sep="\n", flush=True)
    return 0 < read < count and not failures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, hang)
    with tempfile.TemporaryDirectory() as scratch:
        model = torch.nn.Sequential(
            torch.nn.Conv1d(3, 2, 9), torch.nn.Dropout(), torch.nn.Flatten(), torch.nn.Linear(240, 2)
        )
        torch.export.save(torch.export.export(model.eval(), (torch.zeros(1, 3, 128),)), Path(scratch, "seed.pt2"))
        passed = [fuzz(name, Path(scratch, "input"), float([*sys.argv, 120][1])) for name in sys.argv[2:] or TARGETS]
    sys.exit(not all(passed))

"""The guarantee's figures: python benchmarks/proof.py DATA [price] [tight] [sound] [copies] [speed]"""

import sys
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from subjects import command_line, decisions, guard_for, kept, subjects  # isort: skip

import numpy as np
import torch

import streamguard
from forger import turns
from own_models import TorchCsp, TorchTangent, csp_lda, own_config, tangent_space, trained_eegnet, training_set
from streamguard.config import load_config, revised
from streamguard.evaluation.statistics import Share, balanced_accuracy
from streamguard.networks.decoder_network import initial_weights
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Prover, Witness
from streamguard_offline.redteam.battery import Plan, attack_recording
from streamguard_offline.redteam.summary import summarise

PRESETS = {"eegmmidb": (0.1, 0.3), "ssvep-exo": (0.03, 0.1), "bci-iv-2b": (0.03, 0.1)}


def show_price(title, guards, guarantees):
    """`guards` has a bundle and its later recordings for each subject. The odd ones chose the settings."""
    for who, numbers in (("even", [number for number in guards if number % 2 == 0]), ("all", list(guards))):
        line, plain = f"{title:<26} {who:<4}", None
        for guarantee in (0, *guarantees):
            found = [
                (bundle.config.epochs.markers[one.epoch.marker], one)
                for bundle, later in map(guards.get, numbers)
                for recording in later
                for one in decisions(bundle.under(revised(bundle.config, policy={"guarantee": guarantee})), recording)
            ]
            right = np.mean([one.command == label for label, one in found])
            wrong, plain = np.mean([one.accepted for _, one in found]) - right, plain or right
            if not guarantee:
                scored = [(label, one.prediction.label) for label, one in found if one.prediction]
                line += f" n {len(found)}, accuracy {balanced_accuracy(*zip(*scored, strict=True)):.3f}"
            line += f" | {guarantee:g}: {right:.0%} right, {wrong:.0%} wrong, {right / plain:.1%} remain"
        print(line, flush=True)


def price(data, output):
    for dataset, guarantees in PRESETS.items():
        show_price(dataset, {n: guard_for(data, output, dataset, n) for n in subjects(data, dataset)}, guarantees)
    for guarantee in (0.03, 0.1):
        config, guards = revised(own_config("bci-iv-2b", guarantee), witness={"required": True}), {}
        for number, own in subjects(data, "bci-iv-2b").items():

            def fitted(config=config, days=own[:3]):
                return streamguard.fit(config, days, model=csp_lda(*training_set(config, days)))

            guards[number] = kept(output / f"csp-{guarantee}.{number}.sg", fitted), own[3:]
        show_price("CSP and LDA, bci-iv-2b", guards, [guarantee])
    for dataset, preset in (("bci-iv-2b", "bci-iv-2b"), ("eegmmidb", "eegmmidb-baseline")):
        plain = {"model": {"architecture": "eegnet"}, "training": {"robust": False}, "policy": {"guarantee": 0.03}}
        config = revised(load_config(preset), **plain)
        guards = {n: guard_for(data, output, dataset, n, config, f"eegnet-{dataset}") for n in subjects(data, dataset)}
        show_price(f"EEGNet, {dataset}", guards, [0.03])


def tight(data, output):
    """Ten epochs of each subject, attacked at shares of their own radius."""
    for dataset in PRESETS:
        turned = {0.999: [], 1.05: [], 1.25: [], 1.5: []}
        for number in subjects(data, dataset):
            bundle, (recording, *_) = guard_for(data, output, dataset, number)
            for cue in prepare(recording, bundle.config, bundle.baseline).cues()[1:][::-1][:20:2]:
                first = max(cue.event.sample - round(8 * recording.sfreq), 0) // 2 * 2
                part = recording.crop(first, cue.event.sample + round(7 * recording.sfreq))
                start = cue.starts[0] - round(first * bundle.config.signal.rate_hz / recording.sfreq)
                for share, found in turned.items():
                    found += [one for one in [turns(bundle, part, start, share)] if one is not None]
        print(
            bundle.witness.decoder.name, {share: str(Share.among(found)) for share, found in turned.items()}, flush=True
        )


def attacked(guards, plan):
    return summarise([attack_recording(bundle, later, plan, {}, lambda: None) for bundle, later in guards])


def sound(data, output):
    """The adaptive attack at the guarantee's microvolts, on the even subjects. Run `price` first."""
    plan = Plan(epsilons=(), attacks=("adaptive",), sustained=False, most_trials=30)
    owns = {"csp-0.03.{}": "bci-iv-2b", "csp-0.1.{}": "bci-iv-2b", "eegnet-bci-iv-2b.own{}": "bci-iv-2b"}
    for name, dataset in ({f"{one}.own{{}}": one for one in PRESETS} | owns).items():
        even = {number: own[-1] for number, own in subjects(data, dataset).items() if number % 2 == 0}
        summary = attacked([(streamguard.Bundle.load(output / f"{name.format(n)}.sg"), even[n]) for n in even], plan)
        tried = summary.at_guarantee
        print(
            f"{name.format(''):<22} turned {tried.turned}, stopped {tried.stopped}; wrong accepts among all cues",
            f"{summary.unattacked_wrong_accepts} before, {tried.wrong_accepts_of_all} after",
            flush=True,
        )


def copies(data, output):
    """One model without gradients and in torch, with no guarantee: fitted on two runs, attacked on the third."""
    config, plan = own_config("eegmmidb", 0), Plan(epsilons=(0.01, 0.03, 0.1), attacks=("adaptive",), sustained=False)
    config, models = revised(config, detectors={"weights": {"lid": 1, "margin": 10, "subspace": 5}}), {}
    for number in (2, 4):
        *known, later = subjects(data, "eegmmidb")[number]
        training = training_set(config, known)
        csp, tangent = csp_lda(*training), tangent_space(*training)
        network = trained_eegnet(*training)
        torch.onnx.export(network, (torch.zeros(1, *config.epoch_shape),), output / "eegnet.onnx", verbose=False)
        for name, model in {
            "CSP and LDA, skops": csp,
            "CSP and LDA, torch": TorchCsp(csp).eval(),
            "tangent space, skops": tangent,
            "tangent space, torch": TorchTangent(tangent).eval(),
            "EEGNet, ONNX": output / "eegnet.onnx",
            "EEGNet, torch": network,
        }.items():
            models.setdefault(name, []).append((streamguard.fit(config, known, model=model), later))
    for name, guards in models.items():
        worst = [point for point in attacked(guards, plan).points if point.attack == "worst"]
        print(f"{name:<22}", {point.epsilon: str(point.wrong_accepts) for point in worst}, flush=True)


def speed(data, output):
    """On noise, at 22 channels by 256 samples, with four classes."""
    config, epoch = load_config("bci-iv-2a"), np.random.default_rng(0).normal(size=(22, 256)).astype(np.float32)
    for name, kind in DECODERS.items():
        decoder = kind(config, (13, 17, 21, 26, 34, 39))
        weights = initial_weights(decoder, decoder.project(torch.from_numpy(epoch[None])))
        witness = Witness(decoder, {key: one.numpy() for key, one in weights.items()})
        for sfreq in (128, 250):
            prove = Prover(witness, Baseline(np.ones(22), None, np.ones(22)), sfreq)
            seconds = np.median(timeit.repeat(lambda prove=prove: prove(epoch, 0, 100), number=100, repeat=15))
            print(f"{name}, source at {sfreq} Hz: {10 * seconds:.3f} ms")


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("price", "tight", "sound", "copies", "speed"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)

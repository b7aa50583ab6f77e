"""Asks the peer libraries, which live in an environment of their own (`make peers`), for their answers.

Run as a script, it is the side that answers. Arrays go both ways as .npz files in a folder.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch


def python():
    peers = os.environ.get("STREAMGUARD_TEST_PEERS")
    if not peers:
        pytest.skip("STREAMGUARD_TEST_PEERS does not name the peers' environment; see `make peers`")
    return Path(peers) / "bin/python"


def ask(question, folder, *arguments):
    subprocess.run([python(), __file__, question, folder, *arguments], check=True)
    with np.load(folder / "out.npz") as answer:
        return dict(answer)


def braindecode(folder, given, name):
    from braindecode import models

    torch.manual_seed(0)
    network = getattr(models, name)(n_chans=given["train"].shape[1], n_outputs=2, n_times=given["train"].shape[2])
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(20):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(given["train"]), given["labels"]).backward()
        optimiser.step()
    torch.export.save(torch.export.export(network.eval(), (given["test"][:1],)), folder / "model.pt2")
    return {"probabilities": network(given["test"]).softmax(1).detach()}


def architectures(folder, given, *names):
    """Untrained, but with BatchNorm statistics of their own. Every other one is exported for any batch size."""
    from braindecode import models

    epochs, answers = given["epochs"], {}
    for place, name in enumerate(names):
        torch.manual_seed(0)
        network = getattr(models, name)(n_chans=epochs.shape[1], n_outputs=2, n_times=epochs.shape[2], sfreq=128)
        network(epochs)
        shapes = ({0: torch.export.Dim.AUTO},) if place % 2 else None
        program = torch.export.export(network.eval(), (epochs[: 1 + place % 2],), dynamic_shapes=shapes)
        torch.export.save(program, folder / f"{name}.pt2")
        answers[name] = network(epochs).detach()
    return answers


def player(folder, given):
    """mne-lsl's player with its defaults, until the folder holds `stop`."""
    from mne_lsl.player import PlayerLSL

    with PlayerLSL(folder / "played_raw.fif"):
        while not (folder / "stop").exists():
            time.sleep(0.05)
    return {}


def moabb(folder, given):
    """MOABB's fake data set as the benchmark loads it, beside MOABB's own reading of it."""
    from moabb.datasets import FakeDataset

    from streamguard import load_config
    from streamguard_offline.paper.datasets import find_subjects
    from streamguard_offline.paper.download import download
    from streamguard_offline.paper.folds import load_subjects, paper_config

    config = paper_config(load_config(folder / "fake.toml"))
    np.random.seed(0)
    found = find_subjects(config.benchmark.dataset, download(config.benchmark.dataset, 4), config)
    np.random.seed(0)
    raw, ours = FakeDataset().get_data([1])[1]["0"]["0"], found["subject001"][0]()
    return {
        "trials": [np.bincount(subject.labels) for subject in load_subjects(found, config)],
        "microvolts": [ours.samples, 1e6 * raw.get_data("eeg").T],
        "cues": [[event.sample for event in ours.events], np.flatnonzero(raw.get_data()[-1])],
    }


def moabb_origin(folder, given):
    """A data set whose interval begins at `start_s` from its events, and which asks for its licence to be accepted."""
    from moabb import datasets

    from streamguard import StreamGuardError, read_recording
    from streamguard_offline.paper.download import download

    class Licensed(datasets.FakeDataset):
        def __init__(self, accept=False):
            assert accept
            super().__init__(n_subjects=1, n_sessions=1, n_runs=1, seed=0)
            self.interval = [float(given["start_s"]), 4]

    datasets.utils.dataset_list.append(Licensed)
    try:
        download("moabb:Licensed", 1)
        was_refused = False
    except StreamGuardError:
        was_refused = True
    ours = read_recording(next(download("moabb:Licensed", 1, accepts_terms=True).rglob("*.fif")))
    stimuli = np.flatnonzero(Licensed(True).get_data([1])[1]["0"]["0"].get_data()[-1])
    return {"was_refused": was_refused, "ours": [event.sample for event in ours.events], "stimuli": stimuli}


def oracles(folder, given):
    """foolbox's attacks and pytorch-ood's detector, on the published layers with our weights."""
    import foolbox
    from pytorch_ood.detector import Mahalanobis, MahalanobisODIN

    import reference
    from streamguard.models import build

    answers, epochs, labels = {}, given["epochs"], given["labels"]
    for name in ("eegnet", "deepcnn", "shallowcnn"):
        fast = build(name, *epochs.shape[1:], 3)
        fast.load_state_dict({key.partition("/")[2]: value for key, value in given.items() if key.startswith(name)})
        network = getattr(reference, name)(fast).eval()
        model = foolbox.PyTorchModel(network, bounds=(-1e6, 1e6))
        pgd = foolbox.attacks.LinfPGD(abs_stepsize=0.01, steps=30, random_start=False)
        for attack, run in (("fgsm", foolbox.attacks.FGSM()), ("pgd", pgd)):
            answers[f"{name}/{attack}"] = run(model, epochs[:8], labels[:8], epsilons=0.1)[1] - epochs[:8]
        for step in (0.0, 0.002):
            detector = MahalanobisODIN(network, eps=step) if step else Mahalanobis(network)
            detector.fit_features(network(epochs).detach(), labels)
            answers[f"{name}/mahalanobis {step}"] = detector(given["queries"]).detach()
    return answers


if __name__ == "__main__":
    place = Path(sys.argv[2])
    with np.load(place / "in.npz") as inputs:
        tensors = {key: torch.from_numpy(value) for key, value in inputs.items()}
    np.savez(
        place / "out.npz",
        **globals()[sys.argv[1]](place, tensors, *sys.argv[3:]),
    )

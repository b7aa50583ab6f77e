"""The paper's recordings are not at hand: these files are generated in their layouts, around the real labels."""

import http.server
import shutil
import sys
import threading
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.io

import peer
from streamguard import StreamGuardError, load_config
from streamguard.config import revised
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic
from streamguard_offline.paper.datasets import find_subjects
from streamguard_offline.paper.download import download
from streamguard_offline.paper.folds import load_subjects, paper_config
from writers import write_gdf, write_xdf, xdf_streams

RNG = np.random.default_rng(0)


def load(dataset, folder):
    return load_subjects(find_subjects(dataset, folder), paper_config(load_config(dataset)))


def test_2a_as_gdf_with_the_real_label_files(data, tmp_path):
    named = {0: "EEG-Fz", 7: "EEG-C3", 9: "EEG-Cz", 11: "EEG-C4", 19: "EEG-Pz"}
    labels = [named.get(i, "EEG") for i in range(22)] + ["EOG-left", "EOG-central", "EOG-right"]
    cues = 500 + 20 * np.arange(288)
    for subject in range(1, 5):
        for part, codes in (("T", 769 + np.arange(288) % 4), ("E", [783] * 288)):
            events = [(5, 32766), (cues[3] - 1, 1023), *zip(cues, codes, strict=True)]
            write_gdf(tmp_path / f"A0{subject}{part}.gdf", labels, RNG.normal(0, 20, (7000, 25)), 250, events)
    with pytest.raises(StreamGuardError, match=r"A01E\.mat"):
        load("bci-iv-2a", tmp_path)
    shutil.copytree(data / "bci-iv-2a-labels", tmp_path / "true_labels", copy_function=shutil.copyfile)
    first = load("bci-iv-2a", tmp_path)[0]
    assert (first.epochs.shape, list(np.bincount(first.labels))) == ((576, 22, 256), [144] * 4)
    assert list(first.labels[288:] + 1) == list(
        scipy.io.loadmat(data / "bci-iv-2a-labels/A01E.mat")["classlabel"].ravel()
    )
    (tmp_path / "A03T.gdf").unlink()
    with pytest.raises(StreamGuardError, match=r"A03T\.gdf"):
        load("bci-iv-2a", tmp_path)


def test_2a_as_bnci_mat(tmp_path):
    def run(trials):
        return {"X": RNG.normal(0, 20, (3000, 25)), "trial": trials, "y": np.arange(len(trials)) % 4 + 1, "fs": 250}

    for name in (f"A0{subject}{part}.mat" for subject in range(1, 5) for part in "TE"):
        runs = [run(np.array([])), run(np.array([1, 401, 801, 1201])), run(np.array([11, 411]))]
        scipy.io.savemat(tmp_path / name, {"data": np.array(runs, dtype=object)})
    recording = find_subjects("bci-iv-2a", tmp_path)["A01"][0]()
    assert [(e.sample, e.marker) for e in recording.events[::4]] == [(500, "769"), (3510, "769")]
    assert load("bci-iv-2a", tmp_path)[0].epochs.shape == (12, 22, 256)


def test_ern_as_zip_or_folder_with_the_real_labels(data, tmp_path):
    channels = list(pd.read_csv(data / "kaggle-ern-labels/ChannelsLocation.csv")["Labels"])
    truth = pd.read_csv(shutil.copyfile(data / "kaggle-ern-labels/TrainLabels.csv", tmp_path / "TrainLabels.csv"))
    with zipfile.ZipFile(tmp_path / "train.zip", "w") as archive:
        for subject in ("02", "06", "07", "11"):
            for session in range(1, 6):
                table = pd.DataFrame(RNG.integers(-99, 99, (700, 56)), columns=channels).assign(EOG=0, FeedBackEvent=0)
                table.insert(0, "Time", np.arange(700) / 200)
                table.loc[100 + 3 * np.arange(100 if session == 5 else 60), "FeedBackEvent"] = 1
                archive.writestr(f"train/Data_S{subject}_Sess0{session}.csv", table.to_csv(index=False))
    zipped = load("kaggle-ern", tmp_path / "train.zip")
    assert zipped[0].epochs.shape == (340, 56, 260)
    assert list(zipped[1].labels) == list(truth["Prediction"][truth["IdFeedBack"].str.startswith("S06")])
    shutil.unpack_archive(tmp_path / "train.zip", tmp_path)
    (tmp_path / "train.zip").unlink()
    assert [one.digest for one in load("kaggle-ern", tmp_path)] == [one.digest for one in zipped]


def test_a_copied_recording_is_named(data, tmp_path):
    shutil.copytree(data / "bnci2015-003", tmp_path / "p300", copy_function=shutil.copyfile)
    subjects = load("bnci2015-003", tmp_path)
    assert [(one.name, len(one.labels), one.labels.sum()) for one in subjects[::4]] == [
        ("s6", 1800, 300),
        ("s10", 1800, 300),
    ]
    shutil.copyfile(data / "bnci2015-003/s7.mat", tmp_path / "s11.mat")
    with pytest.raises(StreamGuardError, match=r"s11\.mat.*s7\.mat"):
        load("bnci2015-003", tmp_path)


def test_open_data_download_once(data, tmp_path, monkeypatch):
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=data)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("STREAMGUARD_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("STREAMGUARD_DATA_CACHE", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert download("eegmmidb", 2) == download("eegmmidb", 2)
        assert (len(asked), list(find_subjects("eegmmidb", tmp_path))) == (6, ["S001", "S002"])
        with pytest.raises(StreamGuardError, match=r"cannot download .*s1\.mat"):
            download("bnci2015-003", 1)
        server.shutdown()


def test_folders_take_any_format_and_pass_over_sidecars(tmp_path):
    config = revised(load_config("synthetic"), benchmark={"dataset": "folders"})
    for subject in range(1, 5):
        (folder := tmp_path / f"user {subject}" / "eeg").mkdir(parents=True)
        write_fif(synthetic(subject, 1, 30), folder / "first_raw.fif")
        write_xdf(folder / "second.xdf", xdf_streams(synthetic(subject, 2, 30)))
        (folder / "notes_scans.tsv").write_text("filename\n")
    (tmp_path / "code").mkdir()
    subjects = load_subjects(find_subjects("folders", tmp_path, config), paper_config(config))
    assert [(one.name, len(one.labels)) for one in subjects] == [(f"user {n}", 18) for n in range(1, 5)]
    (tmp_path / "user 1").rename(tmp_path / "=1+1")
    with pytest.raises(StreamGuardError, match="formula"):
        find_subjects("folders", tmp_path, config)


FAKE = """name = "fake"
[signal]
channels = ["C3", "Cz", "C4"]
rate_hz = 128
band_hz = [4, 40]
[epochs]
markers = { fake1 = "one", fake3 = "three" }
length_s = 1
[benchmark]
dataset = "moabb:FakeDataset"
rate_hz = 128
band_hz = [4, 40]
standardise = "zscore"
length_s = 1
"""


@pytest.mark.slow
def test_a_moabb_data_set_loads_as_moabb_reads_it(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMGUARD_DATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    (tmp_path / "fake.toml").write_text(FAKE)
    np.savez(tmp_path / "in.npz")
    answer = peer.ask("moabb", tmp_path)
    assert answer["trials"].tolist() == [[80, 80]] * 4
    np.testing.assert_allclose(*answer["microvolts"], atol=1e-4)
    np.testing.assert_array_equal(*answer["cues"])


@pytest.mark.slow
@pytest.mark.parametrize(("start_s", "shift"), [(-0.25, 0), (0.5, 64)])
def test_moabbs_cues_begin_with_its_interval_or_stimulus_and_a_licence_needs_accepting(
    tmp_path, monkeypatch, start_s, shift
):
    monkeypatch.setenv("STREAMGUARD_DATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    np.savez(tmp_path / "in.npz", start_s=start_s)
    answer = peer.ask("moabb_origin", tmp_path)
    assert answer["was_refused"]
    assert len(set(answer["ours"]) & set(answer["stimuli"] + shift)) >= len(answer["stimuli"]) - 2


def test_without_moabb_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "moabb", None)
    with pytest.raises(StreamGuardError, match=r"pip install .*\[moabb\]"):
        download("moabb:BNCI2014_004", 4)

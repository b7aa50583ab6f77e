import json
import pickle
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from browsing import look
from rig import process, until
from streamguard.attacks.cw import CarliniWagner
from streamguard.config import load_config, revised
from streamguard.evaluation.statistics import auc
from streamguard.models.classifier import Classifier, Forward
from streamguard_offline.paper import benchmark
from streamguard_offline.paper.datasets import find_subjects
from streamguard_offline.paper.detection import Examples, UnitScores, train_detector
from streamguard_offline.paper.folds import leave_one_out, load_subjects, paper_config
from streamguard_offline.paper.measurements import Row, from_csv
from streamguard_offline.paper.profiles import Profile
from streamguard_offline.paper.scoring import CrossFitted, Scorer, lid_grid, paired_lid
from streamguard_offline.paper.stream import ROWS, StreamRow
from streamguard_offline.paper.tables import Table, latex_document, make_tables, stream_table
from streamguard_offline.paper.unit import Unit, run_unit

CONFIG = revised(
    load_config("synthetic"),
    benchmark={"length_s": 0.75, "epsilon": 0.3, "substitute_steps": 200, "training_examples": 500},
)
TINY = Profile(
    "quick",
    5,
    1,
    20,
    16,
    3,
    16,
    20,
    (1e-4, 1e-2),
    CarliniWagner(searches=1, steps=10, learning_rate=0.02, first_constant=10),
)
FIRST = Row("III", "folders", "a", "eegnet", "pgd", detector="bu", value=0.9)
RUN = "import pickle, sys; from streamguard_offline.paper import benchmark as b\n"
RUN += "b.run_benchmark(*pickle.load(open(sys.argv[1], 'rb')))"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    benchmark.run_benchmark(CONFIG, None, folder, TINY, 1, None, 0)
    return folder


@pytest.fixture(scope="module")
def fold():
    return leave_one_out(load_subjects(find_subjects("synthetic", None), paper_config(CONFIG)))[0]


def test_a_tiny_run_gives_every_output(plain):
    results = pd.read_csv(plain / "results.csv")
    assert (
        ",".join(results)
        == "table,dataset,subject,model,attack,substitute,detector,protocol,trained_on,profile,n,metric,value"
    )
    assert results.groupby("table").size().to_dict() == {"I": 33, "II": 33, "III": 45, "IV": 45, "V": 30, "VI": 45}
    assert results.query("table == 'I' and attack == 'pgd' and metric == 'rca'").value.max() < 0.2
    assert results.query("table == 'III' and attack == 'pgd' and detector == 'fused'").value.min() > 0.9
    assert results.query("metric == 'auc' and n < 5").value.isna().all()
    for name in ("tables.md", "tables.tex", "report.html"):
        assert (plain / name).read_text().count("synthetic (synthetic EEG), quick profile") == 6
    assert (plain / "report.html").read_text().count("data:image/png") == 2
    for unit in json.loads((plain / "manifest.json").read_text())["units"]:
        assert sorted([unit["test"], *unit["substitutes"], *unit["training"]]) == [f"synthetic{s}" for s in range(1, 6)]


def test_the_figures_keep_a_readable_size_on_a_phone(plain, browser):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((plain / "report.html").as_uri())
    assert min(one.bounding_box()["width"] for one in page.locator("img").all()) > 800
    look(page, "benchmark")


def test_the_page_names_the_caps_that_applied_and_the_table_that_it_lacks(plain):
    page = (plain / "report.html").read_text()
    assert re.findall(r"at most (\d+)", page) == ["3", "16"]
    assert "omits Table VII" in page


def test_tables_show_the_papers_figure_and_say_when_examples_are_too_few(plain):
    rows = [replace(row, dataset="bci-iv-2a") for row in from_csv((plain / "results.csv").read_text())]
    tables = make_tables([replace(row, value=None) if row.table == "V" else row for row in rows], "real")
    for accuracy, name in ((0.52, "EEGNet *"), (0.9, "EEGNet")):
        assert make_tables([replace(row, value=accuracy) for row in rows], "real")[2].body[0][0] == name
    assert all(cell for table in tables for line in table.body for cell in line)
    assert tables[0].body[1][4].endswith("[paper 7.50]")
    assert tables[4].body[0][2] == "too few examples [paper 65.5]"


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_results(plain, tmp_path, capsys):
    (tmp_path / "arguments").write_bytes(pickle.dumps((CONFIG, None, tmp_path, TINY, 1, None, 0)))
    with process(tmp_path / "out", tmp_path / "arguments", command=["-c", RUN]):
        until(lambda: list(tmp_path.glob("cache/*.npz")), 120)
    (done,) = tmp_path.glob("cache/*.npz")
    written = done.stat().st_mtime_ns
    benchmark.run_benchmark(CONFIG, None, tmp_path, TINY, 2, None, 0, say=print)
    said = capsys.readouterr().out
    assert re.search(r"will take about \d+ min", said)
    assert ("3 units, 1 of them cached" in said, done.stat().st_mtime_ns) == (True, written)
    assert (tmp_path / "results.csv").read_text() == (plain / "results.csv").read_text()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results(plain, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with LocalCluster(n_workers=2, threads_per_worker=2, processes=True, scheduler_port=0, **options) as cluster:
        benchmark.run_benchmark(CONFIG, None, tmp_path, TINY, 1, cluster.scheduler_address, 0)
    assert (tmp_path / "results.csv").read_text() == (plain / "results.csv").read_text()


def test_nothing_of_the_test_subject_reaches_training_or_tuning(fold):
    other = replace(fold.test, epochs=fold.test.epochs[::-1] * 2, labels=1 - fold.test.labels)
    units = [Unit(paper_config(CONFIG), TINY, one, "shallowcnn", 0) for one in (fold, replace(fold, test=other))]
    one, two = map(run_unit, units)
    assert units[0].key() != units[1].key()
    assert not np.array_equal(one["test/none/logits"], two["test/none/logits"])
    assert all(np.array_equal(one[key], two[key]) for key in one if not key.startswith("test/"))
    trained = [
        train_detector(UnitScores(result, units[0].config).examples("train", "pgd", "lid", "bank"))
        for result in (one, two)
    ]
    assert trained[0] == trained[1] is not None


def test_with_epsilon_zero_no_detector_beats_chance(fold):
    config = paper_config(revised(CONFIG, benchmark={"epsilon": 0}))
    scores = UnitScores(run_unit(Unit(config, replace(TINY, test_examples=80), fold, "shallowcnn", 0)), config)
    assert len(scores.examples("test", "pgd", "bu", "")) == 0
    for column in (("bu", ""), ("mahalanobis", ""), ("lid", "bank"), ("lid", "paired")):
        examples = scores.examples("test", "pgd", *column, successful_only=False)
        assert len(examples) > 30
        assert auc(examples.benign[:, 0], examples.adversarial[:, 0]) == pytest.approx(0.5, abs=0.08)


def test_paired_lid_is_biased_on_clean_strangers_and_the_bank_is_not():
    benign, strangers, bank = np.random.default_rng(0).normal(size=(3, 2000, 4))
    assert auc(paired_lid(benign, benign)[:, 0], paired_lid(strangers, benign)[:, 0]) > 0.56
    scores = [lid_grid(torch.tensor(one), torch.tensor(bank[:100]), False)[:, 0].numpy() for one in (benign, strangers)]
    assert auc(*scores) == pytest.approx(0.5, abs=0.03)


def test_tuning_finds_the_useful_column_and_its_direction():
    benign, adversarial = np.random.default_rng(0).normal(size=(2, 60, 4))
    trained = train_detector(Examples(benign, adversarial - [0, 0, 3, 0], np.arange(60) % 4))
    assert (trained.column, trained.coefficient < 0) == (2, True)


class FirstSamples(Classifier):
    abilities = frozenset({"gradients"})

    def run(self, epochs):
        return Forward(epochs, epochs[:, 0, :2])


def test_a_training_epoch_is_scored_by_a_fair_fit_that_it_is_not_in():
    config = revised(paper_config(CONFIG), detectors={"weights": {"mahalanobis": 1}})
    labels = torch.arange(1000) // 5 % 2
    epochs = torch.randn(1000, *config.epoch_shape, generator=torch.Generator().manual_seed(0))
    epochs[torch.arange(1000), 0, labels] += 1
    fitting, rows = (config, FirstSamples(), epochs, labels, (0.0,)), torch.arange(999, -1, -3)
    whole, crossed = (kind(*fitting)(epochs[rows], rows) for kind in (Scorer, CrossFitted))
    np.testing.assert_array_equal(crossed["logits"], whole["logits"])
    assert np.median(np.abs(crossed["mahalanobis_grid"] / whole["mahalanobis_grid"] - 1)) < 0.1

    query = epochs[3:4].clone()
    before = CrossFitted(*fitting)(query, torch.tensor([3]))
    epochs[3] *= 100
    for row, is_same in ((3, True), (4, False)):
        after = CrossFitted(*fitting)(query, torch.tensor([row]))
        assert [np.array_equal(before[key], after[key]) for key in ("mahalanobis_grid", "lid_grid")] == [is_same] * 2


@pytest.mark.slow
def test_on_the_stream_every_detector_is_beaten_and_the_proof_is_not(tmp_path):
    config = revised(CONFIG, benchmark={"length_s": 2, "standardise": "robust"})
    benchmark.run_benchmark(config, None, tmp_path, replace(TINY, target_steps=100, stream_trials=8), 1, None, 0)
    rows = {(row.guard, row.epsilon): row for row in ROWS.validate_json((tmp_path / "stream.json").read_bytes())}
    assert all(rows[guard, 0.3].turned > rows[guard, 0.3].right_accepts / 2 for guard in ("bu", "lid", "mahalanobis"))
    assert rows["proof", 0.05].turned == 0 < rows["proof", 0.05].right_accepts
    assert "Table VII" in (tmp_path / "report.html").read_text()


def test_the_stream_table_pools_counts_and_says_what_was_not_run():
    streams = [StreamRow("a", "bu", 0.1, 10, 4, 1), StreamRow("b", "bu", 0.1, 10, 6, 6)]
    table = stream_table([*streams, StreamRow("a", "proof", 0.1, obstacle="no witness")], [FIRST], "real", 0.03)
    assert "The proof covers epsilon 0.03," in table.caption
    assert table.body[0] == ["BU", "90.0", "2", "50% (10 of 20)", "70% (7 of 10)"]
    assert (table.body[-1][-1], "as for a: no witness" in table.caption) == ("not run", True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("name", ["tables", "paper"])
def test_the_tables_compile_alone_and_inside_a_paper(plain, tmp_path, name):
    odd = Table("VII", "C:\\x_1 {50%} ^~<&#$ \N{GREEK SMALL LETTER MU}", ["a", "b"], [["c", "d"]])
    tables = [*make_tables(from_csv((plain / "results.csv").read_text()), "synthetic"), odd]
    (tmp_path / "tables.tex").write_text(latex_document(tables))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{tables}\typeout{on}\end{document}"
    )
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name], cwd=tmp_path)
    assert (b"Output written" in log, b"\non\n" in log) == (True, name == "paper")

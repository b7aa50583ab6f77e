import re
import runpy

import pytest

from rig import ROOT, free_port, printed_in_readme, process, succeed, unique, until

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def without_numbers(text):
    return " ".join(re.sub(r"\d[\d.]*", "N", text).split())


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert (ROOT / "docs" / path).read_text() == text, "run python docs/generate.py"


@pytest.mark.slow
def test_the_api_pages_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1], {})
    assert re.search(r"\d ok (left|right)", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], anchor


@pytest.mark.slow
@pytest.mark.realtime
def test_the_tutorial_ends_with_a_device_that_moves(tmp_path, monkeypatch):
    """Its own commands, on free ports and a stream of the test's own, and sped up."""
    monkeypatch.chdir(tmp_path)
    page, port = (ROOT / "docs/tutorial.md").read_text(), free_port()
    lines = re.findall(r"```sh\n(.*)\n```", page.replace("Headset", unique()))
    *preparing, run, device, simulate = (line.split()[1:] for line in lines)
    said = "".join(succeed(*arguments) for arguments in preparing)
    with (
        process(tmp_path / "guard", *run, "--broker-port", port, "--port", 0),
        process(tmp_path / "device", f"mqtt://127.0.0.1:{port}", command=[ROOT / device[0]]),
    ):
        with process(tmp_path / "headset", *simulate, "--speed", 10) as headset:
            assert headset.wait(90) == 0
        until(lambda: "STOP" in (tmp_path / "device").read_text().rpartition("move")[2])
    said += (tmp_path / "device").read_text()

    for block in re.findall(r"```text\n(.*?)```", page, re.DOTALL):
        for line in block.splitlines():
            assert without_numbers(line) in without_numbers(said)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("command", ["replay", "benchmark"])
def test_the_readmes_commands_run_as_printed_with_no_data(command, tmp_path, monkeypatch):
    """A browser follows the third, the demo, in test_operator.py."""
    monkeypatch.delenv("STREAMGUARD_TEST_DATA", raising=False)
    arguments, shown = printed_in_readme(command)
    with process(tmp_path / "out", *arguments, cwd=tmp_path) as ran:
        status = ran.wait(580)
    said = (tmp_path / "out").read_text()
    assert status == 0, said
    assert without_numbers(shown) in without_numbers(said)

import pytest

from streamguard import StreamGuardError, load_config
from streamguard.config.files import write_atomically
from streamguard.config.loading import presets
from streamguard.detectors.registry import check_names
from streamguard.networks.registry import build_for

PLAIN = '# Zoë\'s µV headset\n[signal]\nchannels = ["C3", "C4"]\nrate_hz = 128\n'
PLAIN += '[epochs]\nlength_s = 2\nmarkers = {1 = "a", 2 = "b"}\n'


@pytest.mark.parametrize("name", presets())
def test_every_preset_builds_its_model(name):
    config = load_config(name)
    check_names(config)
    assert config.name == name
    assert build_for(config).head.out_features == len(config.epochs.labels)


def test_the_contract_presets_have_their_markers():
    assert load_config("eegmmidb").epochs.markers == {"T1": "left", "T2": "right"}
    assert load_config("ssvep-exo").epochs.markers == {"1": "rest", "2": "13", "3": "21", "4": "17"}
    assert load_config("bci-iv-2a").signal.channels == load_config("eegmmidb").signal.channels


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_config_saved_on_windows_means_the_same(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_bytes(PLAIN.encode())
    (tmp_path / "b.toml").write_bytes(PLAIN.replace("\n", newline).encode(encoding))
    assert load_config(tmp_path / "b.toml") == load_config(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate_hz = 128", "rate_hz = 128\nbandd = 3", "signal.bandd: unknown key"),
        ("rate_hz = 128", "rate_hz = 64", "band_hz"),
        ("rate_hz = 128", "rate_hz = nan", "signal.rate_hz"),
        ("rate_hz = 128", "rate_hz = ", "line 4"),
        ('"b"', '"a"', "two or more distinct classes"),
        ("[signal]", "format = 2\n[signal]", "upgrade"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(PLAIN.replace(old, new))
    with pytest.raises(StreamGuardError, match=message):
        load_config(tmp_path / "a.toml")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StreamGuardError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}

import json
import os
from dataclasses import replace

import pytest
import safetensors
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rig import essence, play
from streamguard import Bundle, StreamGuardError
from streamguard.config import limits
from streamguard.detectors.lid import LocalIntrinsicDimensionality


def test_a_bundle_survives_saving_and_loading(bundle, bundle_path, later, tmp_path):
    loaded = Bundle.load(bundle_path)
    assert (loaded.config, loaded.checksum) == (bundle.config, bundle.checksum)
    assert essence(play(loaded, later)) == essence(play(bundle, later))
    loaded.save(tmp_path / "again.sg")
    assert (tmp_path / "again.sg").read_bytes() == bundle_path.read_bytes()


@settings(max_examples=60)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_damage_is_refused(bundle_path, place, truncate):
    content = bytearray(bundle_path.read_bytes())
    at = int(place**3 * len(content))
    content[at] ^= 0x41
    bundle_path.with_name("damaged.sg").write_bytes(content[:at] if truncate else content)
    with pytest.raises(StreamGuardError, match=r"damaged\.sg"):
        Bundle.load(bundle_path.with_name("damaged.sg"))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "new.sg", {"streamguard": json.dumps({"format": 99})})
    with pytest.raises(StreamGuardError, match="upgrade"):
        Bundle.load(tmp_path / "new.sg")


def test_wrong_shapes_are_refused_despite_a_right_checksum(bundle, tmp_path):
    wrong = LocalIntrinsicDimensionality(bundle.config, {"bank": torch.zeros(60, 7)})
    panel = replace(bundle.panel, detectors=bundle.panel.detectors | {"lid": wrong})
    for broken in (
        replace(bundle, panel=panel),
        replace(bundle, baseline=replace(bundle.baseline, amplitude_uv=bundle.amplitude_uv[:3])),
    ):
        broken.save(tmp_path / "odd.sg")
        with pytest.raises(StreamGuardError, match=r"odd\.sg"):
            Bundle.load(tmp_path / "odd.sg")


def test_an_oversized_file_is_not_read(tmp_path):
    (tmp_path / "big.sg").touch()
    os.truncate(tmp_path / "big.sg", limits.MAX_BUNDLE_BYTES + 1)
    with pytest.raises(StreamGuardError, match="limit"):
        Bundle.load(tmp_path / "big.sg")

"""`simulate`, `record` and `devices`, as a user runs them."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from penward.drivers import discovery
from penward.edge.capture.ink import from_samples
from penward.edge.cli import main
from penward.models import read_signature
from penward.models.errors import SignatureError
from penward.models.formats import write_signature
from tests.drivers.conftest import FakeSystem
from tests.drivers.support import scribble
from tests.system.rig import PENWARD


@pytest.fixture
def penward(tmp_path):
    (tmp_path / "penward.toml").write_text('state_dir = "state"')
    return lambda *words: CliRunner().invoke(
        main, list(map(str, ["--config", tmp_path / "penward.toml", *words]))
    )


def test_what_simulate_plays_is_what_record_saves(penward, tmp_path):
    ink, link, saved = from_samples(scribble(0.1, count=1)), tmp_path / "pad", tmp_path / "saved"
    write_signature(ink, file := tmp_path / "ink.json")
    command = [*PENWARD, "simulate", "--driver", "topaz", "--link", link, "--every", "0.05", *[file] * 400]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        try:
            assert simulator.stdout.readline() == f"{link}\n"
            recorded = penward("record", saved, "--driver", "topaz", "--path", link, "--seconds", 1.5)
        finally:
            simulator.terminate()
    assert (simulator.returncode, link.is_symlink()) == (0, False)
    assert "Do not write a real signature" in recorded.stderr
    assert json.loads(penward("inspect", saved, "--json").stdout)["height_mm"] == pytest.approx(
        ink.height_mm, abs=0.2
    )
    with pytest.raises(SignatureError, match="penward convert"):
        read_signature(saved)


def test_devices_lists_a_pad_that_cannot_be_read_with_its_fix(penward, tmp_path, monkeypatch):
    FakeSystem(tmp_path).usb("1-1", "056a", "00a5", "STU-530")
    FakeSystem(tmp_path).hidraw(3, "1234", "0001", b"", port="1-2")
    pads, others = discovery.list_pads(tmp_path), discovery.list_other_hid_devices(tmp_path)
    monkeypatch.setattr(discovery, "list_other_hid_devices", lambda: others)
    monkeypatch.setattr(discovery, "list_pads", lambda: pads)
    assert "70-penward.rules" in penward("devices").stdout
    assert "dev/hidraw3" in penward("devices").stdout
    assert json.loads(penward("devices", "--json").stdout)[0]["usb_id"] == "056a:00a5"

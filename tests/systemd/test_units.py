"""What can be known of the units and the installer without booting. `make test-vm` boots them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from penward.edge.settings import load_settings

SYSTEMD = Path(__file__).parents[2] / "systemd"


@pytest.fixture(params=["penward.service", "penward@left.service", "penward-office.service"])
def analyse(request, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    units = Path(shutil.copytree(SYSTEMD, tmp_path / "units"))
    for unit in (units / "penward.service", units / "penward-office.service", *units.glob("*/*.conf")):
        unit.write_text(re.sub(r"/opt/\S+/bin/penward", "/bin/true", unit.read_text()))

    def run(*arguments):
        command = ["systemd-analyze", *arguments, units / request.param]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_the_unit_is_exposed_no_more_than_two_and_a_half_in_ten(analyse):
    result = analyse("security", "--offline=true", "--threshold=25")
    assert (result.returncode, "Overall exposure" in result.stdout) == (0, True), result.stdout[-200:]


def test_systemd_understands_every_line(analyse):
    result = analyse("verify", "--man=no", "--recursive-errors=no")
    assert (result.returncode, result.stderr) == (0, "")


def test_the_example_settings_load_and_open_nothing():
    settings = load_settings(SYSTEMD / "penward.toml")
    assert (settings.mqtt.admin, settings.takes_sent_ink(None), settings.console) == ((), False, None)


def test_each_new_install_gets_settings_with_a_name_of_its_own(tmp_path):
    script = f'source "{SYSTEMD}/install.sh"; first_settings penward "$(new_terminal_name)"'
    names = set()
    for _ in range(3):
        (tmp_path / "penward.toml").write_bytes(subprocess.check_output(["bash", "-c", script]))
        names.add(load_settings(tmp_path / "penward.toml").terminal)
    assert len(names - {"till-1"}) == 3


@pytest.mark.parametrize(
    ("python", "advice"),
    [("echo /opt/python", ""), ("echo /home/pi/python", "cannot see"), ("false", "PATH")],
)
def test_the_installer_needs_a_python_that_the_service_can_run(python, advice):
    script = f'source "{SYSTEMD}/install.sh"; found() {{ {python}; }}; python=found; check_python'
    checked = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (checked.returncode, advice in checked.stderr) == (2 if advice else 0, True)


def test_the_installers_rehearsal_passes():
    subprocess.run([sys.executable, "-P", SYSTEMD / "rehearse.py"], check=True)

import os
import zipfile

import pytest

from penward.models.formats import write_signature
from penward.models.synthesis import SyntheticWriter
from tests.system import rig
from tests.system.brokers import NATS, Nats, nats_unless_configured
from tests.system.rig import MOSQUITTO, Mosquitto, Terminal

# PENWARD_TEST_BROKER=nats moves every test to NATS. This runs before the tests import their rig.
rig.Mosquitto = {"mosquitto": Mosquitto, "nats": nats_unless_configured}[
    os.environ.get("PENWARD_TEST_BROKER", "mosquitto")
]

NOT_ON_NATS = {
    "test_requests_that_are_old_retained": "MQTT 3.1.1 hides the retain flag of a live message",
    "test_three_tills_agree_through_a_cut_bridge": "its bridge is set up for two Mosquittos",
    "test_the_examples_run_in_order": "mosquitto_rr needs MQTT 5",
}


def pytest_runtest_setup(item):
    for name, reason in NOT_ON_NATS.items():
        if rig.Mosquitto is nats_unless_configured and item.name.startswith(name):
            pytest.skip(reason)


@pytest.fixture(scope="session")
def mosquitto_installed():
    if MOSQUITTO is None:
        pytest.skip("Mosquitto is not installed")


@pytest.fixture
def broker(tmp_path, mosquitto_installed):
    with rig.Mosquitto(tmp_path) as running:
        yield running


@pytest.fixture(params=[(Mosquitto, MOSQUITTO), (Nats, NATS)], ids=["mosquitto", "nats"])
def each_broker(request, tmp_path):
    kind, program = request.param
    if program is None:
        pytest.skip(f"{kind.__name__} is not installed")
    with kind(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def svc_file(shared_data, tmp_path_factory):
    """The path of one SVC2004 signature: numbers 1 to 20 are genuine, and 21 to 40 skilled forgeries."""
    folder = tmp_path_factory.mktemp("svc")

    def extract(writer, number):
        name = f"U{writer}S{number}.TXT"
        with zipfile.ZipFile(shared_data / "svc2004" / "Task2.zip") as archive:
            [member] = [entry for entry in archive.namelist() if entry.rpartition("/")[2].upper() == name]
            (folder / name).write_bytes(archive.read(member))
        return folder / name

    return extract


@pytest.fixture(scope="session")
def synthetic_files(tmp_path_factory):
    """Five references, then a later genuine signature, then someone else's."""
    folder, writer = tmp_path_factory.mktemp("synthetic"), SyntheticWriter(1)
    signatures = [*map(writer.genuine, range(6)), SyntheticWriter(500).genuine(0)]
    paths = [folder / f"{number}.json" for number in range(len(signatures))]
    for signature, path in zip(signatures, paths, strict=True):
        write_signature(signature, path)
    return paths


@pytest.fixture(scope="session")
def enrolled_state(tmp_path_factory, synthetic_files):
    terminal = Terminal(tmp_path_factory.mktemp("enrolled"))
    assert terminal.cli("enrol", "ada", *synthetic_files[:5]).returncode == 0
    return terminal.state


@pytest.fixture
def terminal_on(tmp_path, enrolled_state):
    def make(port, settings=""):
        terminal = Terminal(tmp_path, f"[mqtt]\nport = {port}\n{settings}")
        terminal.state.mkdir()
        for path in enrolled_state.iterdir():
            (terminal.state / path.name).write_bytes(path.read_bytes())
        return terminal

    return make

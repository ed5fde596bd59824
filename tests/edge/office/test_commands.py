"""The office as it is typed, with a real daemon and broker."""

from rigs.office.process import Office
from tests.system.rig import DOT, Mosquitto, Terminal, eventually


def test_an_office_that_starts_late_gathers_from_a_terminal_on_default_settings(tmp_path, ada):
    with Mosquitto(tmp_path) as broker:
        till = Terminal(tmp_path / "till", f"[mqtt]\nport = {broker.port}")
        office = Office(tmp_path / "office", broker.port)
        with till:
            till.ask("enrol", writer="ada", signatures=[ada.genuine(n).to_json() for n in range(3)])
            early = till.ask("verify", writer="ada", signature=DOT)
            assert office.cli("office", "trust", "till-1", till.cli("key").stdout.strip()).returncode == 0
            with office:
                late = till.ask("verify", writer="ada", signature=DOT)
                eventually(lambda: office.json("office", "decisions") == [early, late])
                assert office.stop() == 0

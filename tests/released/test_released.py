"""What users stored with a released version opens whole. Everything here goes through the command line."""

import json

import pytest
from click.testing import CliRunner

from penward.edge.cli import main
from penward.edge.client import check_decision
from penward.models import WriterModel
from tests.released.make_files import PASSPHRASE


@pytest.fixture
def till(released, monkeypatch):
    monkeypatch.chdir(released.folder)

    def named(name, called=None):
        settings = released.folder / f"{name}.toml"
        settings.write_text(f'terminal = "{called or name}"\nstate_dir = "{name}"\nlearn = false\n[mqtt]\n')

        def penward(*arguments, stdin=PASSPHRASE):
            return json.loads(
                CliRunner().invoke(main, ["--config", settings, *arguments, "--json"], stdin).stdout
            )

        return penward

    return named


def assert_has_tuesdays_writers(penward):
    writers = {entry["writer"]: entry for entry in penward("writers", "--details")}
    assert {name: entry["references"] for name, entry in writers.items()} == {"ada": 6, "bo": 5, "dee": 5}
    assert [name for name, entry in writers.items() if entry["locked"]] == ["bo"]
    assert penward("verify", "dee", "ink/dee-6.json")["outcome"] == "reject"
    assert penward("verify", "dee", "ink/new-dee-6.json")["outcome"] == "accept"


def assert_has_the_history(penward, facts):
    assert penward("key")["public_key"] == facts["public_key"]
    assert penward("status")["undelivered"] == len(facts["history"]) == 9
    for kept, saved in zip(penward("history"), facts["history"], strict=True):
        assert saved.items() <= kept.items()
        check_decision(kept, facts["public_key"])
    assert penward("verify", "ada", "ink/ada-7.json", "--id", "confirmed")["error"]["code"] == "id_used"
    assert penward("verify", "ada", "ink/ada-6.json")["reason"] == "replay"


def test_a_writer_model(released):
    model = WriterModel.from_bytes((released.folder / "ada.model").read_bytes())
    for each in (model, WriterModel.from_bytes(model.rebuilt().to_bytes())):
        assert len(each.references) == 6
        assert each.verify(released.ink("ada", 6)).outcome == "accept"
        assert each.verify(released.ink("stranger", 0)).outcome == "reject"


@pytest.mark.parametrize("name", ["alone", "member"])
def test_a_state_folder(till, released, name):
    penward = till(name)
    assert penward("verify", "bo", "ink/bo-6.json")["error"]["code"] == "locked"
    assert_has_the_history(penward, released.facts[name])
    assert penward("confirm", "unconfirmed")["references"] == 7
    assert penward("confirm", "confirmed", "--undo")["references"] == 6
    assert (penward("fleet", "status")["id"] is not None) == (name == "member")
    assert penward("restore", f"{name}-monday.backup")["complete"]
    assert_has_tuesdays_writers(penward)


@pytest.mark.parametrize("name", ["alone", "member"])
def test_a_backup(till, released, name):
    spare = till("spare", called=name)
    assert spare("restore", f"{name}-tuesday.backup")["complete"]
    assert_has_the_history(spare, released.facts[name])
    spare("receipt", "unconfirmed", "--output", "receipt.svg")
    assert (released.folder / "receipt.svg").read_text().startswith("<svg")
    assert_has_tuesdays_writers(spare)


@pytest.mark.parametrize("name", ["alone", "member"])
@pytest.mark.parametrize("order", [1, -1])
def test_backups_in_either_order(till, name, order):
    spare = till("spare", called=name)
    earlier = ["member-before-joining.backup"] * (name == "member")
    for backup in [*earlier, f"{name}-monday.backup", f"{name}-tuesday.backup"][::order]:
        spare("restore", backup)
    assert_has_tuesdays_writers(spare)


@pytest.mark.parametrize("name", ["alone", "member"])
def test_a_store_whose_first_page_is_lost(till, released, name):
    with (released.folder / name / "penward.db").open("r+b") as store:
        store.write(bytes(4096))
    penward = till(name)
    penward("restore", f"{name}-monday.backup")
    assert_has_the_history(penward, released.facts[name])
    assert_has_tuesdays_writers(penward)


def test_a_fleet_file(till, released):
    newcomer = till("newcomer")
    newcomer("fleet", "join", stdin=released.facts["fleet_key"])
    newcomer("fleet", "import", "monday.fleet")
    assert len(newcomer("writers")) == 4
    for file in ("tuesday.fleet", "monday.fleet"):
        newcomer("fleet", "import", file)
    assert_has_tuesdays_writers(newcomer)


def test_an_erasure_that_a_member_only_heard_of(till):
    late = till("late")
    late("fleet", "import", "monday.fleet")
    assert_has_tuesdays_writers(late)


def test_a_conflict(till):
    rival = till("rival")
    assert rival("fleet", "status")["conflicts"] == [{"writer": "ada", "terminals": ["member", "rival"]}]
    assert rival("verify", "ada", "ink/ada-7.json")["error"]["code"] == "conflict"

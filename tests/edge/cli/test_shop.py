"""The commands that a shop uses round a sale."""

import csv
import io
import json
import shutil
import zipfile

import pytest
from click.testing import CliRunner

from penward.edge.cli import main
from penward.edge.protocol.requests import MOST_REFERENCES
from penward.edge.service import dispatch
from penward.models.formats import write_signature
from penward.models.synthesis import SyntheticWriter

HOSTILE = '=HYPERLINK("x")<b>'


@pytest.fixture
def penward(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "penward.toml").write_text('state_dir = "state"')
    return lambda *arguments: CliRunner().invoke(main, ["--config", "penward.toml", *map(str, arguments)])


def write_folder(folder, writer, seeds):
    folder.mkdir(parents=True)
    for number, seed in enumerate(seeds):
        write_signature(SyntheticWriter(writer).genuine(seed), folder / f"{number}.json")


def test_a_zip_of_writers_is_enrolled_with_a_report_and_can_be_run_again(penward, tmp_path):
    source = tmp_path / "old system"
    write_folder(source / "Ada Lee", 1, range(5)), write_folder(source / "Ada  Lee", 2, range(3))
    write_folder(source / "one", 3, [0]), write_folder(source / "copies", 4, [0, 1, 1])
    write_folder(source / "broken", 5, range(3))
    (source / "broken" / "1.json").write_text("{")
    for clutter in ("notes.txt", "Ada Lee/.DS_Store", "Ada Lee/Thumbs.db"):
        (source / clutter).write_text("not ink")
    with zipfile.ZipFile("writers.zip", "w") as archive:
        for path in source.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))

    first = json.loads(penward("enrol-all", "writers.zip", "--json").stdout)
    reasons = {each["writer"]: each["error"] for each in first.pop("refused")}
    assert first == {"enrolled": 1, "started": 1, "known": 0, "erased": []}
    codes = {"Ada Lee": "look_alike", "copies": "bad_references", "broken": "bad_signature"}
    assert {writer: error["code"] for writer, error in reasons.items()} == codes
    assert "broken/1.json" in reasons["broken"]["message"] and "copies/2.json" in reasons["copies"]["message"]

    write_signature(SyntheticWriter(5).genuine(1), source / "broken" / "1.json", replace=True)
    again = penward("enrol-all", source)
    assert (again.exit_code, "Enrolled 1, started 0" in again.stdout, "left 2" in again.stdout) == (
        2,
        True,
        True,
    )

    for name in ("Ada  Lee", "one"):
        penward("erase", name)
    for name in ("Ada Lee", "copies"):
        shutil.rmtree(source / name)
    last = penward("enrol-all", source, "--json")
    assert (last.exit_code, json.loads(last.stdout)["erased"]) == (0, ["Ada  Lee", "one"])
    assert [each["writer"] for each in json.loads(penward("writers", "--json").stdout)] == ["broken"]


def test_looking_for_erased_names_keeps_within_the_limit_on_requests(penward, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_REQUESTS_PER_S", 20)
    for number in range(150):
        (folder := tmp_path / "old" / f"w{number}").mkdir(parents=True)
        for file in range(MOST_REFERENCES + 1):  # refused without a request
            (folder / str(file)).touch()
    refused = json.loads(penward("enrol-all", "old", "--json").stdout)["refused"]
    assert [each["error"]["code"] for each in refused] == ["bad_references"] * 150


def test_a_sale_from_the_receipt_to_the_dispute(penward, tmp_path):
    write_folder(tmp_path / "ink", 1, range(7))
    public = json.loads(penward("keygen", "evidence.key", "--json").stdout)["public_key"]
    (tmp_path / "penward.toml").write_text(f'state_dir = "state"\nevidence_key = "{public}"')
    penward("enrol", HOSTILE, *(f"ink/{number}.json" for number in range(5)), "--consent", "form 12")
    assert penward("verify", HOSTILE, "ink/5.json", "--id", "sale", "--level", "2%").exit_code == 0
    assert penward("capture", "ink/6.json", "--id", "parcel").exit_code == 0
    for arguments in (
        ("receipt", "parcel", "--output", "r.png"),
        ("dispute", "sale"),
        ("evidence", "sale", "--output", "e.json"),
    ):
        assert penward(*arguments, "--staff", "Sam").exit_code == 0
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    key = penward("key").stdout.strip()
    assert (
        penward("check", "e.json", "--key", key, "--identity", "evidence.key", "--report", "e.html").exit_code
        == 0
    )

    [row] = csv.DictReader(io.StringIO(penward("history", "--csv").stdout_bytes.decode("utf-8-sig")))
    assert (row["writer"], row["level"], row["staff"]) == ("'" + HOSTILE, "0.02", "disputed by Sam")
    assert [event["action"] for event in json.loads(penward("audit", "--id", "sale", "--json").stdout)] == [
        "dispute",
        "export evidence",
    ]
    assert "parcel" in penward("history", "--captures").stdout

    held = json.loads(penward("export", HOSTILE).stdout)
    assert (held["consent"], len(held["decisions"]), len(held["signatures"]["disputed"])) == ("form 12", 1, 1)
    penward("export", HOSTILE, "--output", "held.html")
    page = (tmp_path / "held.html").read_text()
    assert (page.count("<svg"), "<b>" in page) == (7, False)

import base64
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from penward.edge.cli import main
from penward.edge.cli.check import check, keygen
from penward.edge.evidence.sealing import seal, unseal
from penward.models.formats import parse_signature
from penward.models.signature import Signature
from tests.edge.evidence.sale import IDENTITY, INK, exported, sale
from tests.edge.protocol.records import AUDIT, CAPTURE, DECISION, KEYS, PUBLIC, key_change

PIN = ("--key", PUBLIC[0])
OPEN = ("--identity", "evidence.key")
REPORT = (*OPEN, "--report", "report.html")
PAGE = Path(__file__).parents[3] / "docs" / "evidence.md"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PENWARD_CONFIG", "absent.toml")
    monkeypatch.setattr(main, "get_command", lambda _context, name: {"check": check, "keygen": keygen}[name])
    Path("evidence.key").write_text(IDENTITY)


def checked(content, *options):
    Path("file.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return CliRunner().invoke(main, ["check", "file.json", *options])


def sent(record, key=0, **changes):
    return msgspec.to_builtins(msgspec.structs.replace(record, **changes).signed(KEYS[key]))


def test_records_are_found_however_they_were_saved():
    records = [sent(DECISION), sent(CAPTURE), sent(AUDIT)]
    forms = [
        records,
        {"id": "q", "status": "ok", "data": {"decisions": records, "epochs": {"9f": 6}}},
        "\r\n".join(map(json.dumps, records)).encode("utf-8-sig"),
        "".join(json.dumps(record, indent=2, ensure_ascii=False) for record in records).encode("utf-16"),
    ]
    for form in forms:
        result = checked(form, *PIN, "--json")
        assert result.exit_code == 0, result.output
        found = json.loads(result.stdout)["records"]
        assert [each["kind"] for each in found] == ["decision", "capture", "audit"]
        assert [each["record"] for each in found] == records


def test_a_sound_reject_succeeds_and_what_no_proof_covers_is_named():
    response = {"id": "sale-3", "data": sent(DECISION, context="\x1b[2J") | {"picture": "<svg/>"}}
    result = CliRunner().invoke(main, ["check", "-", *PIN], input=json.dumps(response), color=True)
    assert result.exit_code == 0
    for words in ("Sound: 1 record", "reject", r"\x1b[2J", "No proof covers these fields: picture"):
        assert words in result.stdout


def test_one_bad_record_fails_the_file_and_is_named():
    stripped = {name: value for name, value in sent(DECISION).items() if "ed25519" not in name}
    records = [sent(AUDIT), sent(DECISION) | {"outcome": "accept"}, sent(CAPTURE, key=1), stripped]
    result = checked(records, *PIN, "--json")
    error = json.loads(result.stdout)["error"]
    assert (result.exit_code, error["code"], error["failed"]) == (2, "bad_proof", [2, 3, 4])
    assert "3 of 4 records failed (number 2, 3, 4)" in result.stderr


def test_key_changes_in_the_file_are_followed_and_gaps_are_counted():
    records = [sent(AUDIT), sent(AUDIT, key=1, seq=9), sent(DECISION, seq=1)]
    assert checked(records, *PIN).exit_code == 2
    assert checked(records, *PIN, "--key", PUBLIC[1]).exit_code == 0
    result = checked([*records, msgspec.to_builtins(key_change(0, 1))], *PIN, "--json")
    assert json.loads(result.stdout)["missing"] == 2


def test_a_files_own_key_never_makes_it_sound():
    result = checked(exported(), *REPORT)
    assert result.exit_code == 0, result.output
    assert "Origin not proved" in result.stdout and "Sound" not in result.stdout
    assert "Origin not proved" in Path("report.html").read_text()
    assert json.loads(checked(exported(), "--json").stdout)["key_pinned"] is False
    assert "Origin not proved" not in checked(exported(), *PIN).stdout
    assert checked(exported(), "--key", PUBLIC[1]).exit_code == 2


def test_the_ink_is_said_to_match_only_once_opened():
    for options, state in (((), "sealed"), (OPEN, "matches")):
        assert json.loads(checked(exported(), *PIN, *options, "--json").stdout)["records"][0]["ink"] == state


def test_the_report_is_private_self_contained_and_holds_an_iso_record():
    markup = '</td><script src="x.js"></script>\u202e'
    file = exported(writer=markup, context=markup, prompt=markup, id=markup, level=markup, time_trusted=False)
    assert checked(file, *PIN, *REPORT).exit_code == 0
    page = Path("report.html").read_text()
    assert Path("report.html").stat().st_mode & 0o777 == 0o600
    assert "<script" not in page and "\u202e" not in page and page.count("&lt;script") == 5
    assert all(words in page for words in ("till-1", DECISION.time, "not known to be set", "Reference 3"))
    links = re.findall(r'href="([^"]*)"', page)
    assert len(links) == 4 and all(link.startswith("data:") for link in links)
    record = parse_signature(base64.b64decode(links[0].partition(",")[2]))
    assert (record.duration_s, record.width_mm) == pytest.approx((INK.duration_s, INK.width_mm), abs=0.02)


@pytest.mark.parametrize("contact", [0, 1])
def test_a_capture_or_retry_of_a_dot_or_nothing_has_a_report(contact):
    ink = Signature([0], [0], [0], np.array([contact]))
    for file in (exported(CAPTURE, ink, []), exported(DECISION, ink, outcome="retry", score=None)):
        assert checked(file, *PIN, *REPORT).exit_code == 0
        assert "0.00 s" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"", PIN, "nothing in this file is signed"),
        ({"status": "error", "error": {"code": "timeout"}}, PIN, "nothing in this file is signed"),
        (b'{"id": 1', PIN, "not whole JSON"),
        (b"\x89PNG\r\n", PIN, "not whole JSON"),
        (b"[" * 100_000, PIN, "nested"),
        (sent(DECISION) | {"writer": "\ud800"}, PIN, "altered"),
        (sent(DECISION), (), "give --key"),
        (sent(DECISION), ("--key", "age1"), "64 hex digits"),
        (sent(DECISION), (*PIN, *OPEN), "no sealed ink"),
        (exported(), ("--identity", "file.json"), "no readable private key"),
        (exported(), ("--identity", "absent"), "absent: No such file"),
        (exported(), ("--report", "report.html"), "needs --identity"),
        (exported(), (*OPEN, "--report", "evidence.key"), ".html"),
        (exported(), (*OPEN, "--report", "absent/report.html"), "no folder absent"),
        ([exported(), exported()], REPORT, "one evidence file at a time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_an_error_that_says_what_is_wrong(content, options, words):
    result = checked(content, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert not Path("report.html").exists()


def test_keygen_makes_a_private_pair_and_never_overwrites_one():
    public_key = CliRunner().invoke(main, ["keygen", "new.key"]).stdout.strip()
    assert CliRunner().invoke(main, ["keygen", "new.key"]).exit_code == 2
    assert Path("new.key").stat().st_mode & 0o777 == 0o600
    assert unseal(seal(public_key, DECISION, INK, []), Path("new.key").read_text()).references == []


@pytest.mark.skipif(not shutil.which("age"), reason="age is not installed")
def test_the_manuals_way_to_check_without_penward():
    file = exported()
    Path("sale-3.json").write_text(json.dumps(file))
    by_hand = PAGE.read_text().partition("## Checking without Penward")[2]
    [program], [commands] = (
        re.findall(rf"```{kind}\n(.*?)```", by_hand, re.DOTALL) for kind in ("python", "shell")
    )
    subprocess.run([sys.executable, "-c", program.replace("PUBLIC_KEY", PUBLIC[0])], check=True)
    assert subprocess.check_output(["bash", "-ec", commands], text=True).split()[0] == sale()[0].ink_sha256

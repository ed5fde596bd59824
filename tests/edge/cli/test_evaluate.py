"""`penward evaluate` as people run it, on the real `enrol` and `verify`."""

import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from penward.edge.cli import main
from penward.models.synthesis import SyntheticWriter


@pytest.fixture(scope="module")
def own_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("ours")
    for seed, name in enumerate(["ann", r"b$\o$", "cy"]):
        writer = SyntheticWriter(seed)
        for kind, sign, count in (("genuine", writer.genuine, 8), ("forgeries", writer.imitation, 3)):
            (root / name / kind).mkdir(parents=True)
            for number in range(count):
                (root / name / kind / f"{number}.json").write_text(json.dumps(sign(number).to_json()))
    (root / "ann" / "forgeris").mkdir()
    shutil.copy(root / "ann/forgeries/0.json", root / "ann/forgeris")
    return root


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, ["evaluate", "--draws=1", "--workers=1", *map(str, words)])


def test_a_users_folder_gives_tables_progress_and_pictures(evaluate, own_folder, tmp_path):
    result = evaluate(own_folder)
    assert result.exit_code == 0, result.stderr
    for expected in (
        "later-visit",
        "writers 3",
        "95% interval",
        "strict: genuine refused",
        "ann/forgeris/0.json",
    ):
        assert expected in result.stdout
    assert "trained on" not in result.stdout
    assert "3/3" in result.stderr
    written = {path.name: path.read_bytes()[1:4] for path in (tmp_path / "penward-later-visit").iterdir()}
    assert written == dict.fromkeys(["det.png", "scores.png", "kernels.png", "features.png"], b"PNG")


def test_json_is_the_same_on_one_core_as_on_two(evaluate, own_folder, tmp_path):
    words = [own_folder, "--protocol=ageing", "--json", "--no-pictures"]
    alone = json.loads(evaluate(*words).stdout)
    command = [sys.executable, "-m", "penward.edge", "evaluate", "--draws=1", "--workers=2", *words]
    assert json.loads(subprocess.check_output(command)) == alone
    assert alone["trials"] == {"genuine": 9, "skilled": 9, "random": 48}
    assert alone["eer_percent"]["random"] < 20
    assert not list(tmp_path.iterdir())


def test_sales_gives_its_three_figures_and_known_forgeries_are_not_tested(evaluate, own_folder, tmp_path):
    report = json.loads(evaluate(own_folder, "--protocol=sales", "--forgeries=1", "--json").stdout)
    assert [rate["trials"] for rate in report["sales"].values()] == [6, 3, 6]
    assert not list(tmp_path.iterdir())
    report = json.loads(evaluate(own_folder, "--forgeries=1", "--json", "--no-pictures").stdout)
    assert report["trials"]["skilled"] == 6


def test_bae_reports_the_three_sets(evaluate, own_folder, tmp_path):
    report = json.loads(
        evaluate(own_folder, "--protocol=bae", "--references=5", "--json", "--pictures=a/b").stdout
    )
    assert list(report["eer_percent"]) == list(report["features"]) == ["all", "universal", "customised"]
    assert (tmp_path / "a/b/sizes.png").exists()


def test_a_default_picture_folder_that_cannot_be_made_does_not_lose_the_report(
    evaluate, own_folder, tmp_path
):
    (tmp_path / "penward-any-visit").touch()
    result = evaluate(own_folder, "--protocol=any-visit")
    assert result.exit_code == 0
    assert "Equal error rate" in result.stdout
    assert "--pictures" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--protocol=bae"], "bae needs 11 genuine signatures"),
        (["--protocol=tatarchuk"], "tatarchuk needs"),
        (["--protocol=tatarchuk", "--references=4"], "leave out --references"),
        (["--protocol=bae", "--forgeries=1"], "leave out --forgeries"),
        (["--protocol=sales", "--forgeries=3"], "sales needs skilled forgeries"),
        (["--pictures=here", "--no-pictures"], "not both"),
        (["--pictures=/dev/null/x"], "/dev/null/x"),
    ],
)
def test_what_cannot_be_done_is_an_error_that_says_why(evaluate, own_folder, words, message):
    result = evaluate(own_folder, *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr

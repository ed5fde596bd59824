"""The manual: its `sh`, `python` and `toml` examples run, and its tables name all that the program has."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import click
import pytest

from penward.drivers.settings import PadSettings
from penward.drivers.simulators import SimulatedPad
from penward.edge.capture.ink import to_samples
from penward.edge.cli import main
from penward.edge.protocol.actions import on_branch
from penward.edge.service.dispatch import handler_of
from penward.edge.settings import (
    ConsoleSettings,
    FleetSettings,
    HttpSettings,
    MqttSettings,
    OfficeSettings,
    Settings,
    load_settings,
)
from penward.models import read_signature
from tests.system.rig import PATIENCE_S, Subscriber, Terminal

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STORY = ("getting-started", "command-line", "mqtt", "library")  # each carries on from the one before


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def examples(text, language):
    """Commands that install, or that never end, are fenced as `shell` and not run."""
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_examples_run_in_order_on_a_real_broker(tmp_path, broker):
    if not shutil.which("mosquitto_rr"):
        pytest.skip("Mosquitto's clients are not installed")
    for client in ("pub", "sub", "rr"):
        (tmp_path / f"mosquitto_{client}").write_text(f"-p {broker.port}\n")
    terminal = Terminal(tmp_path)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CONFIG_HOME": str(tmp_path),
        "PENWARD_CONFIG": "penward.toml",
    }

    def here(blocks):
        return "\n".join(blocks).replace("1883", str(broker.port)).replace("./pad", str(tmp_path / "pad"))

    def run(interpreter, blocks):
        command = [*interpreter, "-c", here(blocks)]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-1000:] + result.stderr[-2000:]

    def customer():
        till.wait("progress", id="sale-1", stage="waiting")
        pad.play(to_samples(read_signature(tmp_path / "samples" / "7.json")))

    story = "".join(map(page, STORY))
    make_samples, *programs = examples(story, "python")
    run([sys.executable], [make_samples])
    terminal.settings.write_text(here(examples(page("getting-started"), "toml")))
    with SimulatedPad(path=tmp_path / "pad") as pad, Subscriber(broker.port) as till, terminal:
        till.wait("state", state="online", pad="ready")
        threading.Thread(target=customer, daemon=True).start()
        run(["timeout", str(2 * PATIENCE_S), "bash", "-ex"], examples(story, "sh"))
        run([sys.executable], programs)
        errors = [response["error"]["code"] for response in till.messages("response", status="error")]
        assert errors == ["cancelled", "unknown_writer"]
        outcomes = [(decision["outcome"], decision["source"]) for decision in till.messages("decision")]
        assert [outcome for outcome, _ in outcomes] == ["accept", "reject", "reject", *["accept"] * 4]
        assert outcomes[3] == ("accept", "pad")
        assert list(json.loads(examples(page("mqtt"), "json")[1])) == list(till.wait("decision"))
        assert_named(till.wait("status"), page("mqtt"))


def assert_named(names, text):
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_pages_settings_load_and_its_links_lead_somewhere(path, tmp_path):
    text = path.read_text()
    for example in examples(text, "toml"):
        (tmp_path / "penward.toml").write_text(example)
        load_settings(tmp_path / "penward.toml")
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", text)):
        target = path.parent / (file or path.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_command_and_option_is_described():
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    options = {option.opts[-1] for each in commands for option in each.params if option.opts[-1][0] == "-"}
    assert_named([command.name for command in commands], page("command-line"))
    assert_named(options, page("command-line") + page("evaluation"))


def test_every_setting_is_described():
    for table in (PadSettings, MqttSettings, HttpSettings, ConsoleSettings, FleetSettings, OfficeSettings):
        assert_named(table.__struct_fields__, page("settings"))
    assert_named(Settings.__struct_fields__, page("settings").replace("`[", "`"))


def test_every_topic_and_field_is_described():
    actions = {f"{branch}/{name}": name for branch in ("request", "admin") for name in on_branch(branch)}
    fields = {field for name in actions.values() for field in handler_of(name).kind.__struct_fields__}
    command_lines_own = {"file", "files", "forgery_files"}
    assert_named([*actions, *fields - command_lines_own], page("mqtt"))

"""The example in docs/evidence.md, which checks a decision in another language."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.system.rig import DOT

PAGE = Path(__file__).parents[3] / "docs" / "evidence.md"


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_node_tells_a_signed_decision_from_an_altered_one(desk, ada, tmp_path):
    (script := tmp_path / "check.mjs").write_text(
        re.search(r"```js\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    )

    def check(decision):
        command = ["node", script, desk.store.public_key]
        return subprocess.check_output(command, input=json.dumps(decision), text=True).strip()

    desk.add(name := '李 "Zoë"/+# 🖊')
    scored = desk.verify(ada.genuine(0), writer=name, context="2:£9,\n")
    assert check(scored) == check(desk.ask("verify", id=7, writer="ada", signature=DOT)) == "signed"
    assert check(scored | {"context": None}) == check(scored | {"source": "pad"}) == "NOT signed"

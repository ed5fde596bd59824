"""Writes the files that `test_released.py` opens. Run it with a release's own Python:

    RELEASE/.venv/bin/python -P tests/released/make_files.py tests/released/VERSION.tar.xz

It uses only what that release's manual shows. Every writer is synthetic.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from penward.models import enrol, read_signature
from penward.models.formats import write_signature
from penward.models.synthesis import SyntheticWriter

PASSPHRASE = "a long passphrase"
SEEDS = {"ada": 1, "bo": 2, "cy": 3, "dee": 4, "new-dee": 5, "stranger": 500}


def write_files(folder):
    def penward(terminal, *arguments, stdin=PASSPHRASE):
        settings = folder / f"{terminal}.toml"
        settings.write_text(f'terminal = "{terminal}"\nstate_dir = "{terminal}"\n[mqtt]\n')
        command = [sys.executable, "-P", "-m", "penward.edge", "--config", settings, *arguments, "--json"]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=folder)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def first_five(name):
        return [f"ink/{name}-{number}.json" for number in range(5)]

    (folder / "ink").mkdir()
    for name, seed in SEEDS.items():
        for number in range(10):
            write_signature(SyntheticWriter(seed).genuine(number), folder / f"ink/{name}-{number}.json")
    model = enrol([read_signature(folder / file) for file in first_five("ada")])
    (folder / "ada.model").write_bytes(model.updated(read_signature(folder / "ink/ada-5.json")).to_bytes())

    facts = {}
    for till in ("alone", "member"):
        for name in ("ada", "bo", "cy", "dee"):
            penward(till, "enrol", name, *first_five(name))
        if till == "member":
            penward(till, "backup", "member-before-joining.backup")
            facts["fleet_key"] = penward(till, "fleet", "create")["key"]
        penward(till, "verify", "cy", "ink/cy-5.json", "--id", "cy's")
        penward(till, "verify", "ada", "ink/ada-8.json", "--id", "undone")
        penward(till, "confirm", "undone")
        penward(till, "backup", f"{till}-monday.backup")
        if till == "member":
            penward(till, "fleet", "export", "monday.fleet")
        penward(till, "confirm", "undone", "--undo")
        penward(till, "verify", "ada", "ink/ada-5.json", "--id", "confirmed", "--context", "receipt 1")
        penward(till, "confirm", "confirmed")
        penward(till, "verify", "ada", "ink/ada-6.json", "--id", "unconfirmed")
        penward(till, "erase", "cy")
        penward(till, "enrol", "dee", "--replace", *first_five("new-dee"))
        for number in range(5):
            penward(till, "verify", "bo", f"ink/stranger-{number}.json")
        penward(till, "backup", f"{till}-tuesday.backup")
        facts[till] = penward(till, "key") | {"history": penward(till, "history")}
    penward("member", "fleet", "export", "tuesday.fleet")

    # Two more members: one that never met the erased writer, and one that holds a rival enrolment.
    penward("late", "fleet", "join", stdin=facts["fleet_key"])
    penward("late", "fleet", "import", "tuesday.fleet")
    penward("rival", "enrol", "ada", *first_five("stranger"))
    penward("rival", "fleet", "join", stdin=facts["fleet_key"])
    penward("rival", "fleet", "import", "monday.fleet")
    (folder / "facts.json").write_text(json.dumps(facts, indent=1))


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp())
    write_files(scratch)
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for path in sorted(scratch.iterdir()):
            archive.add(path, path.name)
    shutil.rmtree(scratch)

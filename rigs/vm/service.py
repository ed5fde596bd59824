"""`make test-vm`: the installer and the unit under real systemd, and then the power is cut again and again.

The guest's half is service_checks.py. What the installer writes lies on a disk, which outlives each boot.
"""

import json
import random
import re
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from rigs.soak.audit import Json, audit_history, require
from rigs.vm.machine import CHECKOUT, Machine, make_disk

WHEELS, DISK = CHECKOUT / "build/wheels", CHECKOUT / "build/terminal.img"
PATIENCE_S = 3 * 3600  # an emulated processor compiles slowly

_MOUNTS = """
mkdir -p /disk/etc /disk/work
mount -t overlay -o lowerdir=/etc,upperdir=/disk/etc,workdir=/disk/work etc /etc
for folder in /opt/penward /usr/local/bin /var/lib/penward /var/lib/penward@left; do
    mkdir -p $folder /disk$folder
    mount --bind /disk$folder $folder
done
systemctl daemon-reload
"""
# The disk hides the host's /usr/local/bin, where its Python may be linked.
_PIP = f"""
export PATH=$PATH:{Path(sys.base_prefix).resolve()}/bin
export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS={WHEELS} PIP_COMPILE=0 PIP_QUIET=1
"""


def _boot(script: str) -> Machine:
    return Machine(_MOUNTS + script, systemd=True, disk=DISK)


def _checks(name: str) -> str:
    return f"/opt/penward/current/bin/python -u -m rigs.vm.service_checks {name}\n"


def _run(script: str) -> None:
    with _boot(script) as guest:
        require(guest.wait(PATIENCE_S) == 0, "the guest's checks pass")


def install() -> None:
    """The guest has no network, so the wheels are fetched for it."""
    described = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    project = described["project"]
    needed = (
        described["build-system"]["requires"]
        + project["dependencies"]
        + project["optional-dependencies"]["plot"]
    )
    fetch = "-m", "pip", "download", "--quiet", "--only-binary", ":all:", "--dest", WHEELS
    subprocess.run([sys.executable, *fetch, *needed], check=True)
    make_disk(DISK, megabytes=2048)
    _run(_PIP + "systemd/install.sh\n" + _checks("installed"))


def upgrade() -> None:
    before = "systemctl start penward\npenward key >/run/key\necho '# ours' >>/etc/penward/penward.toml\n"
    _run(_PIP + before + "systemd/install.sh left\n" + _checks("upgraded"))


def serve() -> None:
    _run(_checks("serving"))


def cut_power(cuts: int) -> None:
    rng, published = random.Random(0), list[Json]()
    for _ in range(cuts):
        with _boot(_checks("trading")) as guest:
            # An atomic group, or a count that is nearly reached takes exponential time to rule out.
            guest.wait_for(rf"(?s)\A(?>.*?heard \{{){{{rng.randint(3, 30)}}}", timeout_s=900)
            time.sleep(rng.uniform(0, 0.5))
            guest.power_off()
            with suppress(EOFError):
                guest.wait()  # for what the console still holds
            published += map(json.loads, re.findall(r"^heard (\{.*\})$", guest.console, re.MULTILINE))
    with _boot(_checks("audited")) as guest:
        require(guest.wait(PATIENCE_S) == 0, "the store is sound")
        history = json.loads(Path(guest.out, "history.json").read_text())
    audit_history(history, published)
    heard = len({decision["id"] for decision in published})
    click.echo(f"{cuts} power cuts: {heard} decisions published, all among the {len(history)} recorded")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(["install", "upgrade", "serve", "cut-power"]))
@click.option("--cuts", default=10, show_default=True, help="How many times the power is cut.")
def main(names: tuple[str, ...], cuts: int) -> None:
    """The later stages use the disk that `install` leaves."""
    stages = {"install": install, "upgrade": upgrade, "serve": serve, "cut-power": partial(cut_power, cuts)}
    for name in names or stages:
        began = time.monotonic()
        stages[name]()
        click.echo(f"{name} took {(time.monotonic() - began) / 60:.1f} minutes")


if __name__ == "__main__":
    main()

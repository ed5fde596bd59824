"""The guest's half of service.py. It runs as root, on the Python that the installer made."""

import ctypes
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from penward.drivers.simulators import simulator_for
from penward.edge.capture import ink
from penward.edge.cli.connection import connect
from penward.edge.protocol.errors import Refusal
from penward.edge.settings import SYSTEM_SETTINGS, load_settings
from penward.models.synthesis import SyntheticWriter
from rigs.soak.audit import audit_store, require, whole_stream
from rigs.soak.traffic import Customer, verifications
from rigs.vm.virtual_pads import UhidPad, UinputPad
from tests.system.rig import DOT, Mosquitto, Subscriber, eventually

STATE, KERNELS = Path("/var/lib/penward"), Path("/opt/penward/current/kernels")
LEFT = Path("/etc/penward/penward@left.toml")
PATIENCE_S = 900
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


def installed() -> None:
    passed(shell("systemctl is-enabled penward") == "enabled", "the installer enables the service")
    status = json.loads(shell("penward status --json"))
    seen = status["daemon"], status["pad"], status["broker"]
    passed(seen == ("running", "absent", "disconnected"), "it starts with no pad and no broker")
    passed(_kernels(Path("/run/penward")) == _kernels(KERNELS) != set(), "it compiles nothing as it starts")
    print(shell("systemd-analyze security --threshold=25 penward").splitlines()[-1])


def upgraded() -> None:
    running = Path(f"/proc/{unit('MainPID')}/cmdline").read_text()
    passed(running.startswith("/opt/penward/b/"), "a second run of the installer moves to the new release")
    kept = Path("/etc/penward/penward.toml").read_text().endswith("# ours\n")
    passed(kept and shell("penward key") == shell("cat /run/key"), "it keeps the settings and the store")
    left = json.loads(shell(f"penward --config {LEFT} status --json"))
    apart = left["terminal"] == "left" and left["public_key"] != shell("penward key")
    passed(apart and left["daemon"] == "running", "the template runs a second terminal beside the first")


def serving() -> None:
    shell("systemctl restart systemd-udevd")  # it started before the disk's /etc was mounted
    _make_root_read_only()
    with _shop() as till:
        passed(till.wait("state", state="online")["pad"] == "absent", "it starts from a read-only root")
        customer = Customer(2).enrol(ask)
        _late_pad(till, customer)
        _group_alone()
        _full_disk(till, customer)
        _jumping_clock(customer)
        _hung_loop(till)
        offline = len(till.messages("state", state="offline"))
        shell("systemctl stop penward")
        till.wait("state", offline + 1, state="offline")
        passed((unit("Result"), unit("ExecMainStatus")) == ("success", "0"), "it stops cleanly")
    shell("mount -o remount,bind,rw /etc")
    _volatile_state()
    _credential()


def trading() -> None:
    """Decide until the power fails. The console, which the host records, shows what the broker sent on."""
    with _shop() as till:
        till.wait("state", state="online")
        customer = Customer(1)
        if not ask("writer", writer=customer.name)["enrolled"]:
            customer.enrol(ask)
        till.client.message_callback_add(
            till.prefix + "decision", lambda *args: print("heard", args[-1].payload.decode())
        )
        for request in verifications([customer], 0.5, random.Random()):
            ask("unlock", writer=customer.name)  # each boot sends the last one's signatures: replays
            ask("verify", **request)


def audited() -> None:
    shell("systemctl start penward")
    Path("/out/history.json").write_text(json.dumps(whole_stream(ask, "decision")))
    audit_store(STATE)


def _make_root_read_only() -> None:
    """All but the state folder, as on a terminal with a data partition."""
    shell("journalctl --flush && journalctl --relinquish-var")
    shell("for folder in / /etc /opt/penward /usr/local/bin; do mount -o remount,bind,ro $folder; done")
    require(not any(os.access(path, os.W_OK) for path in ("/", "/etc", KERNELS)), "the root is read-only")


def _late_pad(till: Subscriber, customer: Customer) -> None:
    shell("modprobe -a uhid uinput hid-generic evdev")
    for number, driver in enumerate(("wacom-stu", "evdev"), start=1):
        simulator = simulator_for(driver)
        pad = UinputPad(simulator.identity) if driver == "evdev" else UhidPad(simulator.identity, simulator)
        till.wait("state", number, pad="ready")
        request_id = till.send("request/verify", writer=customer.name, timeout_s=120)
        till.wait("progress", id=request_id, stage="waiting")
        pad.play(simulator.reports(ink.to_samples(customer.hand.genuine(100 + number))))
        decision = till.wait("response", id=request_id)["data"]
        pad.unplug()
        passed(decision["outcome"] == "accept", f"a pad plugged in after the start is signed on ({driver})")
    passed(_kernels(Path("/run/penward")) == _kernels(KERNELS), "enrolling and verifying compile nothing")


def _group_alone() -> None:
    def run_as(groups: str, command: str) -> int:
        identity = "setpriv", "--reuid=nobody", "--regid=nogroup", f"--groups={groups}"
        return subprocess.run([*identity, "sh", "-c", command], capture_output=True, cwd="/").returncode

    # With settings that anyone can read, so that it is the socket that decides.
    Path("/run/open.toml").write_text(f'state_dir = "{STATE}"')
    command = "penward --config /run/open.toml writers"
    passed((run_as("penward", command), run_as("nogroup", command)) == (0, 2), "only the group is let in")
    passed(run_as("penward", f"cat {STATE}/store.key") == 1, "the group cannot read the key")


def _full_disk(till: Subscriber, customer: Customer) -> None:
    filler = Path("/disk/filler")
    shell(f"fallocate -l 4G {filler} || true")
    with suppress(Refusal):
        for _ in range(5000):  # the write-ahead log has room of its own to use up
            ask("verify", writer=customer.name, signature=DOT)
    require("store_failed" in ask("status")["errors"], "a full disk is an error")
    filler.unlink()
    *_, last_seq = ask("history", limit=1)["epochs"].values()
    decision = ask("verify", writer=customer.name, signature=customer.hand.genuine(110).to_json())
    passed(
        till.wait("decision", seq=last_seq + 1) == decision, "a full disk gives errors, and then it recovers"
    )


def _jumping_clock(customer: Customer) -> None:
    flag = Path("/run/systemd/timesync/synchronized")
    flag.parent.mkdir(exist_ok=True)
    flag.touch()  # as systemd-timesyncd does; the guest has no time server
    forgeries = [SyntheticWriter(seed).genuine(0).to_json() for seed in range(500, 505)]
    rejects = [ask("verify", writer=customer.name, signature=forgery) for forgery in forgeries]
    require(rejects[-1]["time_trusted"], "a synchronised date is trusted")
    for jump in ("+1 year", "-2 years"):
        shell(f"date --set '{jump}'")
        standing = ask("writer", writer=customer.name)
        require(standing["locked"] and standing["retry_after_s"] <= 30, f"the wait is the same at {jump}")
    ask("unlock", writer=customer.name)
    decision = ask("verify", writer=customer.name, signature=DOT)
    shell("date --set '+1 year'")
    passed(
        (decision["seq"], decision["time_trusted"]) == (rejects[-1]["seq"] + 1, False),
        "a jumping date changes no lockout and no order, and is not trusted",
    )


def _hung_loop(till: Subscriber) -> None:
    """Only the loop's thread is held, so a watchdog fed from any other would not notice."""
    passed(unit("NRestarts") == "0", "the watchdog leaves a working loop alone")
    pid, online = int(unit("MainPID")), len(till.messages("state", state="online"))
    for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
        require(ctypes.CDLL(None).ptrace(request, pid, None, None) == 0, "the loop can be held")
    while os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
        pass
    eventually(lambda: len(till.messages("state", state="online")) > online, PATIENCE_S)
    watchdog = "Watchdog timeout" in shell("journalctl --boot --unit penward")
    passed(watchdog and unit("NRestarts") == "1", "a hung loop is restarted")


def _volatile_state() -> None:
    shell(f"mount -t tmpfs state {STATE}")
    started = subprocess.run(["systemctl", "start", "penward"], capture_output=True).returncode == 0
    shell(f"systemctl stop penward && umount {STATE}")
    said = "tmpfs" in shell("journalctl --boot --unit penward")
    passed(said and not started, "it refuses a state folder that the next boot would empty")


def _credential() -> None:
    """As docs/security.md has it."""
    key = shell("penward key")
    shell(f"install -D -m 600 {STATE}/store.key /etc/credstore/penward.key && rm {STATE}/store.key")
    require(shell("penward key") == key, "root's commands find the credential")
    shell("systemctl start penward")
    passed(ask("status")["public_key"] == key, "the store's key can be a credential")


@contextmanager
def _shop() -> Iterator[Subscriber]:
    name = load_settings(SYSTEM_SETTINGS).terminal
    with Mosquitto("/run", port=1883), Subscriber(1883, name) as till:
        shell("systemctl start penward")
        yield till


def _kernels(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*.nbc")}


def ask(action: str, **fields: Any) -> Any:
    with connect(load_settings(None)) as service:
        require(service.to_daemon, "the daemon is running")
        return service.ask(action, **fields)


def shell(command: str) -> str:
    return subprocess.check_output(command, shell=True, text=True).strip()


def unit(attribute: str) -> str:
    return shell(f"systemctl show penward --value --property {attribute}")


def passed(holds: object, promise: str) -> None:
    require(holds, promise)
    print("ok:", promise)


if __name__ == "__main__":
    try:
        {check.__name__: check for check in (installed, upgraded, serving, trading, audited)}[sys.argv[1]]()
    except BaseException:
        print(shell("journalctl --lines 30"))
        raise

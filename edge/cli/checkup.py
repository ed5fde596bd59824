"""`penward doctor`: the terminal's own checks, around those of the pad."""

import asyncio
import os
import shutil
import time
from pathlib import Path
from typing import Any

from penward.drivers.diagnosis import Finding, diagnose
from penward.edge.broker.connection import Broker
from penward.edge.cli.connection import connect
from penward.edge.fleet.member import RETIRED
from penward.edge.protocol.errors import Refusal
from penward.edge.runtime.clock import WallClock
from penward.edge.settings import MqttSettings, Settings, load_settings

LOW_DISK_MB = 50


def check_up(settings_file: Path | None, listen_s: float) -> list[Finding]:
    try:
        settings = load_settings(settings_file)
    except Refusal as refusal:
        return [Finding("settings", False, refusal.problem, refusal.advice or "mend the file")]
    store, daemon = _store(settings)
    findings = [Finding("settings", True, f"terminal {settings.terminal}, level {settings.level}")]
    if daemon.get("pad") == "ready":  # the daemon holds it, and may have rights that this user lacks
        findings.append(
            Finding("pad", True, "the daemon is reading it; stop that to measure the report rate")
        )
    else:
        findings += diagnose(settings.pad, listen_s)
    return [*findings, _broker(settings.mqtt, daemon), _clock(), *store]


def _store(settings: Settings) -> tuple[list[Finding], dict[str, Any]]:
    """The findings on the store and the fleet, and the daemon's status if one runs."""
    status: dict[str, Any] = {}
    try:
        with connect(settings) as service:
            status = service.ask("status") | {"daemon": service.to_daemon}
            without_model = service.ask("check")["without_model"]
        detail = f"sound, with {status['writers']} writers and {status['undelivered']} undelivered decisions"
        findings = [Finding("store", True, detail), _disk(settings.state_dir)]
        if without_model:
            fix = "run `penward restore`, or enrol each again with --replace"
            findings[0] = Finding("store", False, f"the model is lost of {', '.join(without_model)}", fix)
    except Refusal as refusal:
        findings = [_fault("store", refusal)]
    if fault := status.get("upkeep_fault"):
        findings.append(
            Finding("upkeep", False, f"old ink and history are not being deleted: {fault}", "mend the store")
        )
    if fleet := status.get("fleet"):
        findings.append(_fleet(fleet))
    return findings, status if status.get("daemon") else {}


def _fault(check: str, refusal: Refusal) -> Finding:
    return Finding(check, False, refusal.problem, refusal.advice or "read the daemon's log")


def _fleet(fleet: dict[str, Any]) -> Finding:
    if fleet["key"] == "retired":
        return _fault("fleet", RETIRED)
    if fleet["key"] == "unconfirmed":
        detail = "its key came from a backup and may be retired, so this terminal's changes are not sent"
        return Finding("fleet", False, detail, "run `penward fleet join` with the current key")
    return Finding("fleet", True, f"a member of {fleet['id']}, with {fleet['conflicts']} conflicts")


def _broker(settings: MqttSettings | None, daemon: dict[str, Any]) -> Finding:
    if daemon.get("name_clash"):
        detail = (
            f"a clash: another terminal is also called {daemon['terminal']}, and takes some of its requests"
        )
        return Finding("broker", False, detail, "give each its own `terminal` name")
    if daemon.get("broker") != "connected":
        return asyncio.run(_try_broker(settings))
    if fault := daemon["broker_fault"]:
        return Finding("broker", False, fault, "use a broker that docs/brokers.md lists")
    return Finding("broker", True, "the daemon is connected")


def _disk(folder: Path) -> Finding:
    free_mb = shutil.disk_usage(folder).free // 2**20
    fix = "free some space: a terminal that cannot record a decision makes none"
    return Finding(
        "disk", free_mb >= LOW_DISK_MB, f"{free_mb} MB free", None if free_mb >= LOW_DISK_MB else fix
    )


async def _try_broker(settings: MqttSettings | None) -> Finding:
    if settings is None:
        return Finding("broker", True, "none is set")
    address = "{}:{}".format(*settings.address)
    try:
        broker = Broker(settings, f"penward-doctor-{os.getpid()}")
    except Refusal as refusal:
        return Finding("broker", False, str(refusal), "mend the path, or let this user read the file")
    attempt = asyncio.create_task(broker.connect_once())
    while not (broker.connected or attempt.done()):
        await asyncio.sleep(0.01)
    if broker.connected and not broker.fault:
        return Finding("broker", True, f"{address} accepts this terminal")
    return Finding("broker", False, f"{address}: {broker.fault}", "start the broker, or mend [mqtt]")


def _clock() -> Finding:
    clock = WallClock()
    if time.time() < Path(__file__).stat().st_mtime - 86_400:
        fix = "set it with `timedatectl`: TLS fails while the date is wrong"
        return Finding("clock", False, f"{clock.stamp()} is before Penward was installed", fix)
    trust = "synchronised" if clock.trusted() else "not synchronised, so decisions say `time_trusted: false`"
    return Finding("clock", True, f"{clock.stamp()}, {trust}")

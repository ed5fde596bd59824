"""`penward doctor`: the terminal's own checks, around those of the pad."""

import asyncio
import os
import shutil
import time
from pathlib import Path
from typing import Any

from penward.drivers.diagnosis import Finding, diagnose
from penward.edge.api.local.client import connect
from penward.edge.broker.connection import Broker
from penward.edge.protocol.errors import Refusal
from penward.edge.runtime.clock import WallClock
from penward.edge.settings import MqttSettings, Settings, load_settings

LOW_DISK_MB = 50


def check_up(settings_file: Path | None, listen_s: float) -> list[Finding]:
    try:
        settings = load_settings(settings_file)
    except Refusal as refusal:
        return [Finding("settings", False, str(refusal), "mend the file, and run this again")]
    store, daemon = _store(settings)
    findings = [Finding("settings", True, f"terminal {settings.terminal}, level {settings.level}")]
    if daemon.get("pad") == "ready":  # the daemon holds it, and may have rights that this user lacks
        findings.append(
            Finding("pad", True, "the daemon is reading it; stop that to measure the report rate")
        )
    else:
        findings += diagnose(settings.pad, listen_s)
    if daemon.get("broker") == "connected":
        findings.append(Finding("broker", True, "the daemon is connected"))
    else:
        findings.append(asyncio.run(_broker(settings.mqtt)))
    return [*findings, _clock(), *store]


def _store(settings: Settings) -> tuple[list[Finding], dict[str, Any]]:
    """The store's findings, and the daemon's status if one runs."""
    try:
        with connect(settings) as service:
            status = service.ask("status")
            service.ask("check")
    except Refusal as refusal:
        detail, _, fix = str(refusal).rpartition(": ")
        return [Finding("store", False, detail or fix, fix)], {}
    detail = f"sound, with {status['writers']} writers and {status['undelivered']} undelivered decisions"
    return [Finding("store", True, detail), _disk(settings.state_dir)], status if service.to_daemon else {}


def _disk(folder: Path) -> Finding:
    free_mb = shutil.disk_usage(folder).free // 2**20
    fix = "free some space: a terminal that cannot record a decision makes none"
    return Finding(
        "disk", free_mb >= LOW_DISK_MB, f"{free_mb} MB free", None if free_mb >= LOW_DISK_MB else fix
    )


async def _broker(settings: MqttSettings | None) -> Finding:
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
    if broker.connected:
        return Finding("broker", True, f"{address} accepts this terminal")
    return Finding("broker", False, f"{address}: {broker.fault}", "start the broker, or mend [mqtt]")


def _clock() -> Finding:
    clock = WallClock()
    if time.time() < Path(__file__).stat().st_mtime - 86_400:
        fix = "set it with `timedatectl`: TLS fails while the date is wrong"
        return Finding("clock", False, f"{clock.stamp()} is before Penward was installed", fix)
    trust = "synchronised" if clock.trusted() else "not synchronised, so decisions say `time_trusted: false`"
    return Finding("clock", True, f"{clock.stamp()}, {trust}")

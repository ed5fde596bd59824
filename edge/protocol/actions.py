"""The one table of actions: what serves each, and who may call it. The command line may call them all."""

from functools import cache
from typing import Literal, NamedTuple

Branch = Literal["request", "admin"]


class Action(NamedTuple):
    handler: str  # "file.function", in edge/service/actions/
    # Over MQTT and HTTP: any till may call a "request", and an "admin" action is off until `admin` lists it.
    branch: Branch | None = None
    # On the console: "customer", "staff", or a power that `admin` under [console] must list.
    console: str | None = None
    once: bool = False  # it changes something, so its id is spent and a repeat gets the stored answer


ACTIONS = {
    "verify": Action("verify.verify", "request", "staff", once=True),
    "capture": Action("capture.capture", "request", "staff", once=True),
    "finish": Action("buttons.finish", "request", "customer"),
    "clear": Action("buttons.clear", "request", "customer"),
    "cancel": Action("buttons.cancel", "request", "customer"),
    "writer": Action("writers.writer", "request", "staff"),
    "history": Action("history.history", "request", "staff"),
    "status": Action("status.status", "request", "staff"),
    "enrol": Action("enrol.enrol", "admin", "staff", once=True),
    "confirm": Action("confirm.confirm", "admin", "confirm", once=True),
    "dispute": Action("dispute.dispute", "admin", "dispute", once=True),
    "erase": Action("erase.erase", "admin", "erase", once=True),
    "unlock": Action("unlock.unlock", "admin", "unlock", once=True),
    "writers": Action("writers.writers", "admin", "staff"),
    "audit": Action("history.audit", "admin", "staff"),
    "precheck": Action("precheck.precheck", console="staff"),
    "vet": Action("enrol.vet", console="staff"),
    "receipt": Action("receipt.receipt", console="ink"),
    "names": Action("writers.names"),
    "erased": Action("erase.erased"),
    "evidence": Action("evidence.evidence"),
    "export": Action("export.export"),
    "model": Action("export.model"),
    "store_model": Action("enrol.store_model"),
    "check": Action("status.check"),
    "new_key": Action("new_key.new_key"),
    "backup": Action("backup.backup"),
    "backup/read": Action("backup.read"),
    "restore/write": Action("restore.write"),
    "restore": Action("restore.restore"),
    "fleet/create": Action("fleet.create"),
    "fleet/join": Action("fleet.join"),
    "fleet/rekey": Action("fleet.rekey"),
    "fleet/revoke": Action("fleet.revoke"),
    "fleet/leave": Action("fleet.leave"),
    "fleet/status": Action("fleet.status"),
    "fleet/export": Action("fleet.export"),
    "fleet/import": Action("fleet.take_in"),
    "office/export": Action("office.export"),
    "office/import": Action("office.take_in"),
}

# Powers that are part of an action: replacing an enrolment, and speaking for a sale with `context`.
REPLACE, CONTEXT = "replace", "context"
EVERY_POWER = frozenset({*ACTIONS, REPLACE, CONTEXT})


@cache
def on_branch(branch: Branch) -> tuple[str, ...]:
    return tuple(name for name, action in ACTIONS.items() if action.branch == branch)


def remote_powers(admin: tuple[str, ...]) -> frozenset[str]:
    """What a caller over MQTT or HTTP may do, given the `admin` setting."""
    return frozenset({*on_branch("request"), *admin, REPLACE, CONTEXT})


def console_powers(role: Literal["customer", "staff"], admin: tuple[str, ...]) -> frozenset[str]:
    """Whoever signs on the screen can touch everything on it, so what could do harm is off until listed."""
    held = {"customer"} if role == "customer" else {"customer", "staff", *admin}
    return frozenset({name for name, action in ACTIONS.items() if action.console in held} | held & {REPLACE})


CONSOLE_ADMIN = (
    REPLACE,
    *sorted({each.console or "staff" for each in ACTIONS.values()} - {"customer", "staff"}),
)

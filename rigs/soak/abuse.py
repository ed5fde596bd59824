"""A pad that is pulled out again and again, and a flood of malformed messages."""

import json
import random
import socket
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture import ink
from penward.edge.protocol.actions import on_branch
from penward.edge.store.folder import socket_path
from rigs.soak import malformed
from rigs.soak.audit import Json, audit_log, audit_store, descriptors, outcomes, require
from rigs.soak.traffic import REFERENCES, Customer
from tests.system.rig import Mosquitto, Subscriber, Terminal, eventually

UNPLUGS, MESSAGES, HANG_UPS = 100, 10_000, 1000
BATCH = 50  # well inside the broker's queue and the terminal's rate limit
_SETTINGS = """
[pad]
driver = "summagraphics"
path = "{pad}"

[mqtt]
port = {port}
admin = {admin}
sent_ink = true
"""


def run(folder: Path, scale: float, rng: random.Random) -> Json:
    customer = Customer(1)
    with Mosquitto(folder) as broker, SimulatedPad() as pad, Subscriber(broker.port) as till:
        terminal = Terminal(
            folder, _SETTINGS.format(pad=pad.path, port=broker.port, admin=json.dumps(on_branch("admin")))
        )
        customer.enrol(terminal.ask)
        with terminal:
            till.wait("state", pad="ready")
            pid = terminal.process.pid
            before = descriptors(pid)
            moments = Counter(_unplug(pad, till, customer, rng) for _ in range(round(UNPLUGS * scale)))
            sound = customer.hand.genuine(REFERENCES + 1).to_json()
            codes = _flood(till, malformed.messages(customer.name, sound, rng), round(MESSAGES * scale))
            for _, payload in islice(malformed.messages(customer.name, sound, rng), round(HANG_UPS * scale)):
                _hang_up(terminal, b"verify " + payload[: rng.randrange(2000)] + rng.choice((b"", b"\n")))
            history = terminal.json("history")
            require({each["outcome"] for each in history} <= {"retry"}, "a fault is never scored")
            require(not terminal.ask("history", stream="capture")["captures"], "a fault is never captured")
            eventually(lambda: descriptors(pid) <= before)
            after = descriptors(pid)

            # Whole, the same signatures pass: it was the faults that kept them out.
            sent = till.ask("request/verify", writer=customer.name, signature=sound)
            signed = till.wait("response", id=_sign(pad, till, customer, share=1))
            require(
                sent["data"]["outcome"] == signed["data"]["outcome"] == "accept", "the terminal still works"
            )
            require(terminal.stop() == 0, "the daemon never crashed, and stops cleanly")
    audit_store(terminal.state)
    audit_log(terminal.log)
    return {
        "unplugs": _tally(moments),
        "malformed messages, each answered with an error": _tally(codes),
        "hang-ups on the local socket": round(HANG_UPS * scale),
        "decisions": outcomes(history),
        "open descriptors before and after": f"{before}, {after}",
    }


def _unplug(pad: SimulatedPad, till: Subscriber, customer: Customer, rng: random.Random) -> str:
    moment = rng.choice(("idle", "armed", "in mid-signature", "in mid-signature"))
    share = rng.uniform(0.05, 0.95) if moment == "in mid-signature" else 0
    request_id = None if moment == "idle" else _sign(pad, till, customer, share)
    absences = len(till.messages("state", pad="absent"))
    pad.unplug()
    till.wait("state", absences + 1, pad="absent")
    if request_id:
        decision = till.wait("response", id=request_id)["data"]
        require(decision["reason"] == "pad unplugged", f"an unplug is a retry, but it gave {decision}")
    returns = len(till.messages("state", pad="ready"))
    pad.replug()
    till.wait("state", returns + 1, pad="ready")
    return moment


def _sign(pad: SimulatedPad, till: Subscriber, customer: Customer, share: float) -> str:
    """Arm the pad, and write that share of a genuine signature."""
    request_id = str(till.send("request/verify", writer=customer.name))
    till.wait("progress", id=request_id, stage="waiting")
    samples = ink.to_samples(customer.hand.genuine(REFERENCES))
    pad.play(samples[: round(share * len(samples))])
    return request_id


def _flood(till: Subscriber, messages: Iterator[tuple[str, bytes]], count: int) -> Counter[str]:
    earlier = len(till.messages("response"))
    for number, (topic, payload) in enumerate(islice(messages, count), start=1):
        till.publish(topic, payload)
        if number % BATCH == 0 or number == count:
            eventually(lambda due=earlier + number: len(till.messages("response")) >= due)
    responses = till.messages("response")[earlier:]
    codes = Counter(each["error"]["code"] if each["status"] == "error" else "ok" for each in responses)
    require(
        not {"ok", "internal", "rate_limited"} & codes.keys(), f"each is refused for its own fault: {codes}"
    )
    return codes


def _hang_up(terminal: Terminal, sent: bytes) -> None:
    with socket.socket(socket.AF_UNIX) as link, socket_path(terminal.state) as path:
        link.connect(path)
        link.sendall(sent)


def _tally(counts: Counter[str]) -> str:
    return f"{counts.total():,} ({', '.join(f'{count:,} {name}' for name, count in counts.most_common())})"

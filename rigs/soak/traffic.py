"""A shop's worth of requests: mostly genuine signatures, with forgeries, replays and poor captures."""

import random
import time
from collections.abc import Callable, Iterator
from itertools import count, cycle
from typing import Any

import msgspec

from penward.edge.api.local.client import Connection
from penward.edge.protocol.errors import Refusal
from penward.edge.store.record import WINDOWS
from penward.models import Signature
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import DOT

REFERENCES = 5
NEWCOMER_EVERY = 50  # requests


class Customer:
    """Their signatures come round again only once the terminal has forgotten them, so none is a replay."""

    def __init__(self, seed: int) -> None:
        self.name = f"customer-{seed}"
        self.hand = SyntheticWriter(seed)
        self.genuine = cycle(
            _encoded(self.hand.genuine(REFERENCES + n)) for n in range(2 * WINDOWS["accepts"][0])
        )
        self.forged = cycle(_encoded(self.hand.imitation(n)) for n in range(2 * WINDOWS["rejects"][1]))
        self.references = [_encoded(self.hand.genuine(n)) for n in range(REFERENCES)]

    def enrol(self, ask: Callable[..., Any]) -> Customer:
        ask("enrol", writer=self.name, signatures=self.references)
        return self


def verifications(
    customers: list[Customer], poor_share: float, rng: random.Random
) -> Iterator[dict[str, Any]]:
    """A forgery or replay is followed by two genuine signatures, so that nobody is locked out."""

    def visits(customer: Customer) -> Iterator[msgspec.Raw]:
        while True:
            yield next(customer.genuine)
            yield next(customer.genuine)
            if rng.random() < 0.5:
                yield next(customer.forged) if rng.random() < 0.7 else rng.choice(customer.references)

    queues = [(customer.name, visits(customer)) for customer in customers]
    while True:
        name, signatures = rng.choice(queues)
        yield {"writer": name, "signature": DOT if rng.random() < poor_share else next(signatures)}


def trade(customers: list[Customer], rng: random.Random) -> Iterator[tuple[str, dict[str, Any]]]:
    """Topics and requests that feed all three streams: decisions, captures and audit events."""
    sales = verifications(customers, 0.2, rng)
    for number in count():
        customer, draw = rng.choice(customers), rng.random()
        if number % NEWCOMER_EVERY == NEWCOMER_EVERY // 2:
            yield "admin/enrol", {"writer": f"newcomer-{number}", "signatures": customer.references}
        elif draw < 0.1:
            yield "admin/unlock", {"writer": customer.name, "staff": "staff-1"}
        elif draw < 0.3:
            yield "request/capture", {"signature": next(customer.forged), "context": f"parcel {number}"}
        else:
            yield "request/verify", next(sales)


def patiently(service: Connection, action: str, **fields: Any) -> dict[str, Any]:
    """A rig can ask faster than the terminal's limit."""
    while True:
        try:
            return dict(service.ask(action, **fields))
        except Refusal as refusal:
            if refusal.code != "rate_limited":
                raise
            time.sleep(refusal.details["retry_after_s"])


def _encoded(signature: Signature) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(signature.to_json()))

"""A shop's worth of requests: mostly genuine signatures, with forgeries, replays and poor captures."""

import random
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import msgspec

from penward.edge.store.record import WINDOWS
from penward.models import Signature
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import DOT

REFERENCES = 5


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

    def enrol(self, ask: Callable[..., Any]) -> "Customer":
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


def _encoded(signature: Signature) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(signature.to_json()))

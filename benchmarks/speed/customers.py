"""Customers who come back, each time with a new signature that the terminal accepts and learns."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from benchmarks.speed import real
from penward.edge.service.worker import stored_form
from penward.edge.store.record import WINDOWS
from penward.edge.store.writers import StoredModel
from penward.models import Signature, enrol, replay
from penward.models.evaluation.profile import pad_profile
from penward.models.synthesis import SyntheticWriter

Visit = tuple[str, str]  # a name, and a signature's JSON

_REMEMBERED = WINDOWS["accepts"][1]
_REGULARS = 5
_REGULARS_SIGNATURES = 160  # enough to fill a record, which remembers 100 accepts, and go on


class Hand(NamedTuple):
    references: list[Signature]
    stored: StoredModel
    visits: list[Signature]

    @classmethod
    def of(cls, references: list[Signature], later: Sequence[Signature]) -> Hand:
        """A signature that would be refused, or accepted and not learned, costs less, so it is left out."""
        model, visits = enrol(references), []
        stored, seen = stored_form(model), list(map(replay.sketch, references))
        for signature in later:
            sketch, update = replay.sketch(signature), model.verify(signature).update
            # One by one, so that it does not matter which of them the terminal still remembers.
            if update and not any(
                replay.is_copy(sketch, [other]) for other in seen[:5] + seen[-_REMEMBERED:]
            ):
                seen.append(sketch)
                model = model.with_updates([*model.updates, update])
                visits.append(signature)
        return cls(references, stored, visits)


@cache
def real_hands() -> list[Hand]:
    """Each writer enrols on every fourth of their twenty signatures."""
    writers = [list(map(pad_profile, signatures)) for signatures in real.writers()]
    return [Hand.of(own[::4], [each for at, each in enumerate(own) if at % 4]) for own in writers]


@cache
def regular_hands() -> list[Hand]:
    """Synthetic, since no real writer has given enough signatures to fill a record."""
    writers = map(SyntheticWriter, range(_REGULARS))
    inks = [[pad_profile(each.genuine(seed)) for seed in range(_REGULARS_SIGNATURES)] for each in writers]
    return [Hand.of(own[:5], own[5:]) for own in inks]


def enrolments(numbers: range, hands: Sequence[Hand]) -> Iterator[tuple[str, StoredModel]]:
    """Customers are named by number, and take the hands in turn."""
    return ((str(number), hands[number % len(hands)].stored) for number in numbers)


def visits(numbers: range, hands: Sequence[Hand]) -> list[Visit]:
    """Everyone signs once before anyone signs again, and nobody sends a signature twice."""
    sent = [[json.dumps(signature.to_json()) for signature in hand.visits] for hand in hands]
    return [
        (str(number), ink)
        for turn in range(max(map(len, sent)))
        for number in numbers
        for ink in sent[number % len(hands)][turn : turn + 1]
    ]

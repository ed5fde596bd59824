"""Who is enrolled on which signatures and tested on which: seeded, and apart from any scoring."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from penward.models.errors import DatasetError
from penward.models.evaluation.dataset import Dataset, DatasetWriter
from penward.models.signature import Signature

FieldProtocol = Literal["later-visit", "any-visit", "ageing"]
Kind = Literal["genuine", "skilled", "random"]

KINDS: tuple[Kind, ...] = get_args(Kind)
RANDOM_FORGERIES = 20
FEWER_REFERENCES = ", or enrol on fewer with --references (3 at least)"


class Trial(NamedTuple):
    signature: int
    kind: Kind


@dataclass(frozen=True)
class Enrolment:
    """One writer in one draw. Signatures are indices into `Dataset.signatures`.

    With `confirms`, the order of the trials matters: each genuine one is learned after it is scored.
    """

    writer: str
    draw: int
    references: tuple[int, ...]
    trials: tuple[Trial, ...]
    confirms: bool = False
    forgeries: tuple[int, ...] = ()  # those that are known at enrolment, and so are not among the trials

    def signatures(self, pool: Sequence[Signature]) -> tuple[list[Signature], list[Signature]]:
        """The references and the known forgeries."""
        return [pool[at] for at in self.references], [pool[at] for at in self.forgeries]


def generator(seed: int, draw: int, writer: DatasetWriter) -> np.random.Generator:
    """Seeded by name, so that a writer gets the same references in a fold as in the whole set."""
    return np.random.default_rng([seed, draw, zlib.crc32(writer.name.encode())])


def pick(rng: np.random.Generator, pool: tuple[int, ...] | list[int], count: int) -> tuple[int, ...]:
    """Up to `count` of the pool, in order. A smaller count gives a subset of a larger one."""
    return tuple(sorted(rng.permutation(pool)[:count].tolist()))


def with_enough(dataset: Dataset, protocol: str, genuine: int, advice: str = "") -> tuple[Dataset, list[str]]:
    """The writers with enough genuine signatures, and a note on those left out."""
    short = [writer for writer in dataset.writers if len(writer.genuine) < genuine]
    if len(short) == len(dataset.writers):
        most = max((len(writer.genuine) for writer in short), default=0)
        raise DatasetError(
            f"{protocol} needs {genuine} genuine signatures of a writer, and no writer in {dataset.name} "
            f"has more than {most}",
            f"add signatures{advice}",
        )
    names = ", ".join(writer.name for writer in short[:10]) + (", ..." if len(short) > 10 else "")
    note = f"Writers left out for having fewer than {genuine} genuine signatures: {len(short)} ({names})."
    kept = dataset.only(writer for writer in dataset.writers if len(writer.genuine) >= genuine)
    return kept, [note] if short else []


def draw_enrolments(
    dataset: Dataset,
    protocol: FieldProtocol,
    *,
    draws: int = 10,
    seed: int = 0,
    references: int = 5,
    forgeries: int = 0,
) -> list[Enrolment]:
    """Every writer that has a genuine signature to spare for testing, in every draw."""
    return [
        _enrolment(dataset, writer, protocol, draw, generator(seed, draw, writer), references, forgeries)
        for draw in range(draws)
        for writer in dataset.writers
        if len(writer.genuine) > references
    ]


def _enrolment(
    dataset: Dataset,
    writer: DatasetWriter,
    protocol: FieldProtocol,
    draw: int,
    rng: np.random.Generator,
    count: int,
    known: int,
) -> Enrolment:
    if protocol == "any-visit":
        references = pick(rng, writer.genuine, count)
        tests = [index for index in writer.genuine if index not in references]
    else:
        # Some signatures must be left to test, even where a whole visit is missing.
        visit = max(count, writer.first_visit if writer.first_visit < len(writer.genuine) else 0)
        references = pick(rng, writer.genuine[:visit], count)
        tests = list(writer.genuine[visit:])
    shuffled = rng.permutation(writer.forgeries).tolist()
    skilled = shuffled[known:]
    random = _random_forgeries(dataset, writer, rng)
    trials: list[Trial] = []
    # Forgeries are spread evenly before the genuine tests: two of each kind on SVC2004.
    for turn, test in enumerate(tests):
        for kind, forgeries in zip(KINDS[1:], (skilled, random), strict=True):
            start, stop = (len(forgeries) * step // len(tests) for step in (turn, turn + 1))
            trials += [Trial(index, kind) for index in forgeries[start:stop]]
        trials.append(Trial(test, "genuine"))
    return Enrolment(
        writer.name, draw, references, tuple(trials), protocol == "ageing", tuple(shuffled[:known])
    )


def _random_forgeries(dataset: Dataset, writer: DatasetWriter, rng: np.random.Generator) -> list[int]:
    """Genuine signatures of others, from as many different writers as there are."""
    some = rng.choice(len(dataset.writers), min(len(dataset.writers), 2 * RANDOM_FORGERIES), replace=False)
    piles = [
        rng.permutation(other.genuine).tolist() for at in some if (other := dataset.writers[at]) != writer
    ]
    dealt = [pile[turn] for turn in range(RANDOM_FORGERIES) for pile in piles if turn < len(pile)]
    return dealt[:RANDOM_FORGERIES]

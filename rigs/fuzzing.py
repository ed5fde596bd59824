"""A small mutation fuzzer: damaged input must never crash a reader, hang it or swell its memory."""

import argparse
import random
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

MAX_INPUT_BYTES = 256 * 1024
MAX_CPU_S = 2.0  # for one input
MAX_GROWTH_MB = 200  # of peak memory, over all of a target's inputs
FAILURES = Path("build/fuzz")

_MOST_KEPT = 500
_NUMBER = re.compile(rb"-?[0-9]+(?:\.[0-9]+)?")
_QUOTED_OR_NUMBER = re.compile(r"'.*'|\".*\"|[0-9]+")
_ODD_NUMBERS = (
    b"0",
    b"-1",
    b"1e308",
    b"-1e308",
    b"1e-320",
    b"nan",
    b"inf",
    b"65536",
    b"9" * 400,
    b"null",
    b"",
)
_ODD_BYTES = (
    b"\x00",
    b"\xff",
    b"\x80",
    b"\x7f",
    b"\xff\xff\xff\xff",
    b"\r",
    *(bytes([c]) for c in b"\n\t ,;\"'[{<"),
)


class Target(NamedTuple):
    """`run` may return anything, and may raise only the `expected` errors."""

    name: str
    run: Callable[[bytes], object]
    seeds: Sequence[bytes]
    expected: tuple[type[Exception], ...] = ()


class Hang(BaseException):
    """Not an `Exception`, so that no reader can swallow it."""


def mutated(data: bytes, others: Sequence[bytes], rng: random.Random) -> bytes:
    """One to eight changes, half of them near the start, where the headers are."""
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        start = rng.randint(0, min(len(data), rng.choice((96, len(data)))))
        stop = start + rng.choice((1, 1, 2, 4, 16, 256))
        match rng.randrange(9):
            case 0:
                piece = rng.randbytes(stop - start)
            case 1:
                piece = bytes(byte ^ 1 << rng.randrange(8) for byte in data[start:stop])
            case 2:
                piece = b""
            case 3:
                piece = data[start:stop] * rng.choice((2, 3, 50, 5000))
            case 4:
                piece = rng.choice(_ODD_BYTES)
                stop = start + rng.choice((0, len(piece)))
            case 5:
                other = rng.choice(others)
                piece = other[rng.randint(0, len(other)) :][: rng.choice((8, 64, 4096))]
            case 6:
                piece, stop = b"", len(data)
            case _:
                number = _NUMBER.search(data, start)
                start, stop = number.span() if number else (start, stop)
                piece = rng.choice(_ODD_NUMBERS)
        data = (data[:start] + piece + data[stop:])[:MAX_INPUT_BYTES]
    return data


def fuzz(target: Target, seconds: float, rng: random.Random) -> bool:
    """Whether the target survived. An input that draws a new refusal is kept, to be damaged further."""
    for seed in target.seeds:
        _outcome(target, seed)  # imports and compilation are neither hangs nor growth
    kept, outcomes, runs = list(target.seeds), set(), 0
    peak_mb, deadline = _peak_mb(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        data = mutated(rng.choice(rng.choice((kept, target.seeds))), kept, rng)
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_S)
        try:
            outcome = _outcome(target, data)
            if _peak_mb() - peak_mb > MAX_GROWTH_MB:
                raise MemoryError(f"peak memory grew by {_peak_mb() - peak_mb:.0f} MB")
        except Exception, Hang:
            FAILURES.mkdir(parents=True, exist_ok=True)
            path = FAILURES / re.sub(r"\W", "-", target.name)
            path.write_bytes(data)
            print(f"{target.name}: FAILED on the input saved as {path}\n{traceback.format_exc()}", flush=True)
            return False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if outcome not in outcomes and len(kept) < _MOST_KEPT:
            outcomes.add(outcome)
            kept.append(data)
        runs += 1
    print(f"{target.name}: passed {runs} inputs, with {len(outcomes)} kinds of outcome", flush=True)
    return True


def main(targets: Sequence[Target]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="for all the targets together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=[target.name for target in targets])
    options = parser.parse_args()
    chosen = [target for target in targets if options.only in (None, target.name)]
    signal.signal(signal.SIGPROF, _interrupt)
    warnings.simplefilter("error", RuntimeWarning)
    passed = [fuzz(target, options.seconds / len(chosen), random.Random(options.seed)) for target in chosen]
    sys.exit(0 if all(passed) else 1)


def _outcome(target: Target, data: bytes) -> str:
    try:
        target.run(data)
    except target.expected as error:
        return _QUOTED_OR_NUMBER.sub("", str(error))
    return "read"


def _interrupt(*_: object) -> None:
    raise Hang(f"one input took more than {MAX_CPU_S:g} s")


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

"""python -m benchmarks.evidence DATASET: the CPU time and size of proofs, pictures and sealed ink."""

import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import msgspec
import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from tabulate import tabulate

from penward.edge.evidence.ink import ink_digest
from penward.edge.evidence.sealing import new_key_pair, seal
from penward.edge.protocol.decisions import Decision, check_decision
from penward.models.evaluation.dataset import load_dataset
from penward.models.evaluation.profile import pad_profile
from penward.models.pictures.receipt import draw
from penward.models.signature import MAX_POINTS, Signature
from penward.models.verifier.packing import pack_ink, unpack_ink


def row(what: str, work: Callable[[Any], object], inputs: Sequence[Any]) -> tuple[str, str, str]:
    work(inputs[0])
    seconds, sizes = [], []
    for each in inputs:
        start = time.process_time()
        made = work(each)
        seconds.append(time.process_time() - start)
        sizes += [len(made)] if isinstance(made, bytes) else []
    return what, f"{median(seconds) * 1000:.2f}", f"{median(sizes):.0f}" if sizes else ""


def main(source: str) -> None:
    recorded = load_dataset(source).signatures[::8]
    inks = [pad_profile(signature) for signature in recorded]
    x, y = np.random.default_rng(0).random((2, MAX_POINTS)) * 100
    worst = [Signature(np.linspace(0, 100, MAX_POINTS), x, y, np.arange(MAX_POINTS) % 2)] * 3
    key, (recipient, _) = Ed25519PrivateKey.generate(), new_key_pair()
    public_key = key.public_key().public_bytes_raw().hex()
    fields = {"id": "sale-3", "epoch": "9f2c41d07be35a68", "seq": 6, "terminal": "till-1", "writer": "c-1042"}
    fields |= {"source": "pad", "outcome": "accept", "score": 0.98, "threshold": 0.5, "reason": None}
    fields |= {"context": "receipt 3", "time": "2026-03-02T10:15:04.120Z", "time_trusted": True}
    fields |= {"level": "standard", "next": "done", "ink_sha256": ink_digest(inks[0])}
    decision = msgspec.convert(fields, Decision).signed(key)

    def sales(signatures: Sequence[Signature]) -> list[tuple[Signature, list[Signature]]]:
        stored = [unpack_ink(pack_ink(signature)) for signature in signatures]
        return [(signature, stored[index + 1 : index + 4]) for index, signature in enumerate(signatures[:-3])]

    rows = [
        row("Sign a decision", decision.signed, [key] * 500),
        row(
            "Check a decision",
            lambda sent: check_decision(sent, public_key),
            [msgspec.json.encode(decision)] * 500,
        ),
        row("Digest of the ink", ink_digest, inks),
        row("Seal, 100 dpi pad", lambda sale: seal(recipient, decision, *sale), sales(inks)),
        row("Seal, as recorded", lambda sale: seal(recipient, decision, *sale), sales(recorded)),
        row("SVG", lambda ink: draw(ink, "svg"), inks),
        row("PNG", lambda ink: draw(ink, "png"), inks),
        row("PNG of 15,000 dots, 2,048 wide", lambda ink: draw(ink, "png", 2048), worst),
    ]
    print(tabulate(rows, ("Median", "CPU ms", "Bytes"), disable_numparse=True))


if __name__ == "__main__":
    main(sys.argv[1])

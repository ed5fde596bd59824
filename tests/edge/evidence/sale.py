"""One sale's ink, sealed and exported as a terminal does it."""

import msgspec

from penward.edge.evidence.file import evidence_file
from penward.edge.evidence.ink import ink_digest
from penward.edge.evidence.sealing import new_key_pair, seal
from penward.models.synthesis import SyntheticWriter
from tests.edge.protocol.records import DECISION, KEYS

RECIPIENT, IDENTITY = new_key_pair()
INK = SyntheticWriter(2).genuine(0)
REFERENCES = [SyntheticWriter(1).genuine(seed) for seed in range(5)]


def sale(record=DECISION, ink=INK, references=REFERENCES, **changes):
    """The signed record and its sealed ink."""
    signed = msgspec.structs.replace(record, ink_sha256=ink_digest(ink), **changes).signed(KEYS[0])
    return signed, seal(RECIPIENT, signed, ink, references)


def exported(*arguments, **changes):
    return evidence_file(*sale(*arguments, **changes), KEYS[0], [])

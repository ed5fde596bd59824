"""One writer's model: references, and the kernels and features that tell their hand from others."""

import math
import zlib
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from penward.models import finishing
from penward.models.errors import ModelFormatError, UnlikeError
from penward.models.kernels import KERNELS, describe
from penward.models.packing import pack_ink, unpack_ink
from penward.models.quality import capture_fault
from penward.models.reasons import Manner, main_difference
from penward.models.signature import Signature
from penward.models.verdict import Level, Verdict

MOST_REFERENCES = 12
THRESHOLDS = {"convenient": 0.35, "standard": 0.5, "strict": 0.75}
_MAGIC = b"PWM0"


class WriterModel:
    def __init__(self, inks: Sequence[bytes]) -> None:
        self._inks = list(inks)
        self.references = [unpack_ink(ink) for ink in inks]
        self.kernels = {"K7": 1.0}
        self.features: list[str] = []
        self.outliers: list[int] = []
        self.stale = False
        self._kernel = KERNELS["K7"]
        self._described = [describe(each, [self._kernel])["K7"] for each in self.references]

    def _score(self, signature: Signature) -> float:
        query, distance = describe(signature, [self._kernel])["K7"], self._kernel.distance
        distances = [distance(query, each) for each in self._described]
        spread = np.mean(
            [distance(a, b) for at, a in enumerate(self._described) for b in self._described[:at]]
        )
        return float(1 / (1 + ((np.mean(distances) + min(distances)) / math.sqrt(spread) / 1.17) ** 10))

    def verify(self, signature: Signature, level: Level = "standard") -> Verdict:
        threshold = THRESHOLDS[level]
        if fault := capture_fault(signature):
            return Verdict("retry", 0.0, threshold, fault)
        score = self._score(signature)
        if score >= threshold:
            return Verdict("accept", score, threshold)
        return Verdict("reject", score, threshold, main_difference(Manner.of(self.references), signature))

    def updated(self, signature: Signature) -> "WriterModel":
        if self.verify(signature).score < 0.01:
            raise UnlikeError("the signature is too unlike the writer's to learn from: enrol them again")
        return WriterModel([*self._inks[:3], *self._inks[3:][4 - MOST_REFERENCES :], pack_ink(signature)])

    def rebuilt(self) -> "WriterModel":
        return WriterModel(self._inks)

    @cached_property
    def _habit(self) -> finishing.ClosingHabit:
        return finishing.ClosingHabit.of(self.references)

    def closing_pause(self, ink_so_far: Signature) -> float:
        return finishing.closing_pause(self._habit, ink_so_far)

    def to_bytes(self) -> bytes:
        return _MAGIC + msgspec.msgpack.encode(self._inks)

    @classmethod
    def from_bytes(cls, data: bytes) -> "WriterModel":
        try:
            return cls(msgspec.msgpack.decode(data.removeprefix(_MAGIC), type=list[bytes]))
        except (ValueError, zlib.error, msgspec.DecodeError):
            raise ModelFormatError("these bytes are not a writer model: enrol the writer again") from None


def warm_up() -> None:
    """Load or compile everything that verifying needs."""
    t = np.arange(100) / 100
    loops = [Signature(t, 30 * t + 5 * np.cos(k * t), 5 * np.sin(k * t), t >= 0) for k in (20, 21, 22, 40)]
    model = WriterModel([pack_ink(each) for each in loops[:3]])
    model.verify(loops[3])
    model.closing_pause(loops[3])

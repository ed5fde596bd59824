"""A model's references, and what scoring has measured on each.

Measuring costs far more than comparing. Each measure is made when it is first wanted, passes to a model
that has learned another reference, and can be stored. Losing them changes no score.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import msgspec
import numpy as np

from penward.models.kernels import Description, Kernel
from penward.models.kernels.neural.network import CHANNELS
from penward.models.preprocess.thinning import thinning_gap
from penward.models.signature import Signature
from penward.models.verifier.template import channels_of, unpack_ink

# With the template's own ink, that is a row of about 64 KB on a terminal.
_MOST_BYTES = 48_000


class _Stored(msgspec.Struct, array_like=True):
    gap_mm: float
    series: dict[str, bytes]
    distances: dict[str, dict[bytes, float]]


class Reference:
    """One packed ink. Each measure has a label, which names the kernel and any thinning."""

    def __init__(self, ink: bytes, stored: Mapping[bytes, _Stored] = {}) -> None:
        self.ink, self.key = ink, hashlib.blake2b(ink, digest_size=8).digest()
        self._descriptions: dict[str, Description] = {}
        self._stored = stored.get(self.key) or _Stored(thinning_gap(self.signature), {}, {})
        self.gap_mm = self._stored.gap_mm

    @cached_property
    def signature(self) -> Signature:
        return unpack_ink(self.ink)

    def has(self, kernel: Kernel) -> bool:
        return all(name in channels_of(self.ink) for name in kernel.needs)

    def description(self, label: str, measure: Callable[[Reference], Description]) -> Description:
        if label not in self._descriptions:
            if series := self._stored.series.get(label):
                self._descriptions[label] = np.frombuffer(bytearray(series), np.uint8).reshape(CHANNELS, -1)
            else:
                self._descriptions[label] = described = measure(self)
                if described.dtype == np.uint8:  # the papers' kernels are too large to store
                    self._stored.series[label] = described.tobytes()
        return self._descriptions[label]

    def distances(self, label: str) -> dict[bytes, float]:
        """To earlier references, by their keys. The caller fills it."""
        return self._stored.distances.setdefault(label, {})


def packed_measures(references: Sequence[Reference], version: str) -> bytes:
    """Where not all the series fit, those that were wanted first are kept, as they are wanted most often."""
    kept = {each.key: _Stored(each.gap_mm, {}, {}) for each in references}
    for each in references:
        for label, known in each._stored.distances.items():
            kept[each.key].distances[label] = {key: known[key] for key in known if key in kept}
    room = _MOST_BYTES - len(msgspec.msgpack.encode(kept))
    for label in references[0]._stored.distances:
        for each in references:
            if (series := each._stored.series.get(label)) and len(series) <= room:
                kept[each.key].series[label], room = series, room - len(series)
    return msgspec.msgpack.encode((version, kept))


def unpacked_references(inks: Iterable[bytes], measures: bytes, version: str) -> dict[bytes, Reference]:
    """Measures that are missing, unreadable or of another version are made again."""
    stored: dict[bytes, _Stored] = {}
    with suppress(msgspec.DecodeError):
        its_version, rest = msgspec.msgpack.decode(measures, type=tuple[str, msgspec.Raw])
        if its_version == version:
            stored = msgspec.msgpack.decode(rest, type=dict[bytes, _Stored])
    return {ink: Reference(ink, stored) for ink in inks}

"""The stored form of a writer's model: packed ink, and what selection chose.

What can be measured on the ink without a solver is not stored, so it cannot disagree with the code.
"""

import zlib

import msgspec
import numpy as np

from penward.models.errors import ModelFormatError
from penward.models.signature import MAX_POINTS, OPTIONAL_CHANNELS, REQUIRED_CHANNELS, Signature
from penward.models.verdict import TemplateUpdate

# Raise this with any change to the code that moves a score. Older templates are then stale, and are rebuilt.
VERSION = 5

FEWEST_REFERENCES = 3  # a spread needs three
MOST_REFERENCES = 12  # each costs a warping for each kernel, and the error has stopped falling by here
MOST_FORGERIES = 10  # likewise

DAMAGED = ("these bytes are not a writer model", "enrol the writer again")

_MAGIC = b"PWM"
_FORMAT = 2

# Counts for each second, millimetre and full scale and degree.
_COUNTS = {"t": 10_000, "x": 200, "y": 200, "contact": 1, "pressure": 1023, "azimuth": 10, "altitude": 10}
# Packed ink starts with how many channels it has, which says which they are.
_CHANNELS = {
    len(REQUIRED_CHANNELS + optional): REQUIRED_CHANNELS + optional
    for optional in ((), ("pressure",), ("azimuth", "altitude"), OPTIONAL_CHANNELS)
}
_STEP = np.dtype("<i4")
_MOST_BYTES = len(_COUNTS) * MAX_POINTS * _STEP.itemsize


class Selection(msgspec.Struct, frozen=True):
    """One writer's kernels with their weights, the most relevant first, and their features, best first."""

    kernels: dict[str, float]
    features: list[str]
    pruned: bool


class Hyperplane(msgspec.Struct, frozen=True):
    """A trained Relevance Kernel Machine. Its decision is positive on the writer's side."""

    kernels: dict[str, tuple[float, float]]  # the weight and gamma of each
    support: dict[int, float]  # coefficients, by index among the enrolled inks and then the forgeries
    bias: float


class Template(msgspec.Struct, frozen=True):
    enrolled: list[bytes]  # the most typical first: every signature is aligned to it
    selection: Selection
    weights: str  # the id of those that the selection was made with
    version: int = VERSION
    updates: list[TemplateUpdate] = []  # oldest first
    forgeries: list[bytes] = []
    hyperplanes: list[Hyperplane] = []  # the first needs no optional channel

    def references(self) -> dict[bytes, str]:
        """The ink of each, and its origin: "enrolled", or that of an update.

        Updates displace the enrolment's references, since each is of another visit and those are of one.
        The first few stay for good, so that a model cannot drift away from its writer.
        """
        enrolled = self.enrolled[: max(MOST_REFERENCES - len(self.updates), FEWEST_REFERENCES)]
        return dict.fromkeys(enrolled, "enrolled") | {each.ink: each.origin for each in self.updates}

    def to_bytes(self) -> bytes:
        return _MAGIC + bytes([_FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Template:
        magic, layout, body = data[:3], int.from_bytes(data[3:4]), data[4:]
        if magic != _MAGIC:
            raise ModelFormatError(*DAMAGED)
        if layout > _FORMAT:
            raise ModelFormatError(f"this writer model has format {layout}", "upgrade Penward to read it")
        try:
            if layout == 1:
                return msgspec.msgpack.decode(body, type=_Format1).upgraded()
            return msgspec.msgpack.decode(body, type=cls)
        except msgspec.DecodeError, UnicodeDecodeError:
            raise ModelFormatError(*DAMAGED) from None


class _Format1(Selection, frozen=True):
    """What release 0.1.0 stored."""

    weights: str
    inks: list[bytes]
    enrolled: int  # how many of the inks
    doubted: list[int]

    def upgraded(self) -> Template:
        updates = [
            TemplateUpdate(ink, "overridden" if index in self.doubted else "confirmed")
            for index, ink in enumerate(self.inks)
            if index >= self.enrolled
        ]
        selection = Selection(self.kernels, self.features, self.pruned)
        return Template(self.inks[: self.enrolled], selection, self.weights, 0, updates)


def pack_ink(signature: Signature, *, tilt: bool = False) -> bytes:
    """Position and starting time are dropped, and so is all but the first sample of each pen lift.

    Tilt is kept only on request, as a pruned model without known forgeries never reads it.
    """
    contact = signature.contact
    kept = contact | np.append(False, contact[:-1])
    tilted = tilt and signature.azimuth is not None and signature.altitude is not None
    names = _CHANNELS[len(REQUIRED_CHANNELS) + (signature.pressure is not None) + 2 * tilted]
    channels = {name: getattr(signature, name)[kept] for name in names}
    for name in ("t", "x", "y"):
        channels[name] = channels[name] - channels[name][0]
    counts = np.array([np.rint(values * _COUNTS[name]) for name, values in channels.items()])
    steps = np.diff(counts, prepend=0).astype(_STEP)
    # Byte planes: the high bytes of small steps are all alike, and compress to almost nothing.
    planes = steps.view(np.uint8).reshape(-1, _STEP.itemsize).T
    return bytes([len(channels)]) + zlib.compress(planes.tobytes())


def unpack_ink(packed: bytes) -> Signature:
    """Raises ValueError or zlib.error for anything that `pack_ink` did not write."""
    if not packed or packed[0] not in _CHANNELS:
        raise ValueError("unknown channels")
    planes = np.frombuffer(zlib.decompressobj().decompress(packed[1:], _MOST_BYTES), np.uint8)
    steps = planes.reshape(_STEP.itemsize, -1).T.copy().view(_STEP).reshape(packed[0], -1)
    counts = zip(_CHANNELS[packed[0]], steps.cumsum(axis=1), strict=True)
    return Signature(**{name: values / _COUNTS[name] for name, values in counts})


def channels_of(packed: bytes) -> tuple[str, ...]:
    return _CHANNELS[packed[0]]


def without_tilt(packed: bytes) -> bytes:
    return pack_ink(unpack_ink(packed)) if "azimuth" in channels_of(packed) else packed

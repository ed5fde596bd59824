"""What is stored of a writer: the references' ink, and what enrolment chose and measured."""

import msgspec

from penward.models.errors import ModelFormatError

_MAGIC = b"PWM"
_FORMAT = 1


class Recipe(msgspec.Struct, frozen=True):
    weights: str  # the id of those that built it
    inks: list[bytes]  # of the enrolment, the template first, and then those confirmed, oldest first
    enrolled: int  # how many of them are the enrolment's
    doubted: list[int]  # those that were confirmed after a reject
    pruned: bool
    kernels: dict[str, float]
    features: list[str]
    # Measured on the references, so that loading a model need not do it again.
    allowances: dict[str, float] = {}
    feature_rows: bytes = b""

    def to_bytes(self) -> bytes:
        return _MAGIC + bytes([_FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Recipe":
        magic, version, body = data[:3], int.from_bytes(data[3:4]), data[4:]
        if magic == _MAGIC and version > _FORMAT:
            raise ModelFormatError(f"this writer model has format {version}: upgrade Penward to read it")
        try:
            if magic == _MAGIC:
                return msgspec.msgpack.decode(body, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        raise ModelFormatError(DAMAGED)


DAMAGED = "these bytes are not a writer model: enrol the writer again"

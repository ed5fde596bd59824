"""A parser for HID report descriptors (HID 1.11, section 6.2.2), as far as reading a pen needs one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from penward.drivers.errors import PadError
from penward.drivers.surface import MM_PER_INCH, Axis

MOST_BYTES = 4096  # the kernel's limit
MOST_USAGES = 256  # bounds the work that a range of usages can ask for; a pen has about twenty
WIDEST_FIELD = 32  # bits, as in the kernel

INPUT, FEATURE, COLLECTION, END_COLLECTION = 0x80, 0xB0, 0xA0, 0xC0
PAGE, LOGICAL_MIN, LOGICAL_MAX, PHYSICAL_MIN, PHYSICAL_MAX = 0x04, 0x14, 0x24, 0x34, 0x44
EXPONENT, UNIT, SIZE, REPORT_ID, COUNT, PUSH, POP = 0x54, 0x64, 0x74, 0x84, 0x94, 0xA4, 0xB4
USAGE, USAGE_MIN, USAGE_MAX = 0x08, 0x18, 0x28
LONG_ITEM = 0xFE
KIND_BITS, MAIN, GLOBAL = 0x0C, 0x00, 0x04
CONSTANT, VARIABLE, RELATIVE = 1, 2, 4

# Each unit in millimetres or radians: centimetres, inches, radians, degrees.
UNITS = {0x11: 10.0, 0x13: MM_PER_INCH, 0x12: 1.0, 0x14: math.radians(1)}


class Field(NamedTuple):
    """A value in a report. The offset counts bits from after the report id."""

    offset: int
    bits: int
    axis: Axis = Axis(0, 1)
    big_endian: bool = False  # never declared, but some pads do it

    def read(self, report: int) -> int:
        """`report` is the report's bytes as one little-endian number."""
        value = report >> self.offset
        if self.big_endian:
            value = (value & 0xFF) << 8 | value >> 8 & 0xFF
        value &= (1 << self.bits) - 1
        return value - (1 << self.bits) if self.axis.low < 0 and value >> self.bits - 1 else value


@dataclass
class InputReport:
    application: int  # the usage of the outermost collection
    bits: int = 0
    # Absolute values only, by page and usage. Where a usage repeats, the first counts.
    fields: dict[int, Field] = field(default_factory=dict)


class Descriptor(NamedTuple):
    inputs: dict[int, InputReport]  # by report id, which is 0 on a device that uses none
    features: set[int]


def parse_descriptor(data: bytes) -> Descriptor:
    if len(data) > MOST_BYTES:
        raise _broken(f"it is over {MOST_BYTES} bytes long")
    descriptor = Descriptor({}, set())
    state = _Globals()
    saved: list[_Globals] = []
    collections: list[int] = []
    usages: list[int] = []
    range_start = 0
    for tag, value in _items(data):
        number = _unsigned(value)
        usage = number if len(value) == 4 else state.number(PAGE) << 16 | number
        if tag == PUSH:
            saved.append(_Globals(state))
        elif tag == POP:
            state = saved.pop() if saved else state
        elif tag & KIND_BITS == GLOBAL:
            state[tag] = value
        elif tag == USAGE:
            usages.append(usage)
        elif tag == USAGE_MIN:
            range_start = usage
        elif tag == USAGE_MAX:
            usages += range(range_start, usage + 1)[: max(MOST_USAGES - len(usages), 0)]
        elif tag == COLLECTION:
            collections.append(usages[0] if usages else 0)
        elif tag == END_COLLECTION:
            del collections[-1:]
        elif tag == FEATURE:
            descriptor.features.add(state.number(REPORT_ID))
        elif tag == INPUT:
            empty = InputReport(collections[0] if collections else 0)
            _add_input(descriptor.inputs.setdefault(state.number(REPORT_ID), empty), state, usages, number)
        if tag & KIND_BITS == MAIN:
            usages = []
    return descriptor


class _Globals(dict[int, bytes]):
    def number(self, tag: int) -> int:
        return _unsigned(self.get(tag, b""))

    def bounds(self, low_tag: int, high_tag: int) -> tuple[int, int]:
        low = int.from_bytes(self.get(low_tag, b""), "little", signed=True)
        return low, int.from_bytes(self.get(high_tag, b""), "little", signed=low < 0)

    def axis(self) -> Axis:
        low, high = self.bounds(LOGICAL_MIN, LOGICAL_MAX)
        physical_low, physical_high = self.bounds(PHYSICAL_MIN, PHYSICAL_MAX)
        exponent = ((self.number(EXPONENT) & 0xF) ^ 8) - 8  # a signed nibble, though some give a signed byte
        length = (physical_high - physical_low) * 10.0**exponent * UNITS.get(self.number(UNIT), 0.0)
        return Axis(low, high, (high - low) / length if length > 0 and high > low else 0.0)


def _add_input(report: InputReport, state: _Globals, usages: list[int], flags: int) -> None:
    size, count = state.number(SIZE), state.number(COUNT)
    if flags & (CONSTANT | VARIABLE | RELATIVE) == VARIABLE and 0 < size <= WIDEST_FIELD:
        axis = state.axis()
        for index, usage in enumerate(usages[:count]):
            report.fields.setdefault(usage, Field(report.bits + index * size, size, axis))
    report.bits += size * count


def _items(data: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(data):
        prefix = data[position]
        if prefix == LONG_ITEM:
            position += 3 + _unsigned(data[position + 1 : position + 2])
            continue
        end = position + 1 + (0, 1, 2, 4)[prefix & 3]
        if end > len(data):
            raise _broken("it is cut off")
        yield prefix & 0xFC, data[position + 1 : end]
        position = end


def _unsigned(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _broken(why: str) -> PadError:
    return PadError(f"the HID report descriptor cannot be read, as {why}", "use the evdev driver")

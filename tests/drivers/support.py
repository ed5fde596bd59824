"""Ink to write on pads, and ways to look at what comes back."""

import math
import os
import socket
import struct
import threading
from contextlib import contextmanager
from itertools import groupby
from types import SimpleNamespace

from penward.drivers.events import PenSample
from penward.drivers.reader import PadReader
from penward.drivers.transports import hidraw, link


def scribble(stroke_s=0.6, pause_s=0.25, count=2, pressure=None):
    """Loops from left to right at 100 samples a second. The pen travels on while it is lifted."""
    on, off = round(stroke_s * 100), round(pause_s * 100)
    return [
        PenSample(i / 100, 0.25 * i + 2 * math.cos(i / 7), 8 * math.sin(i / 7), i % (on + off) < on, pressure)
        for i in range(count * (on + off) - off)
    ]


def strokes(events):
    samples = (event for event in events if isinstance(event, PenSample))
    return [list(run) for contact, run in groupby(samples, key=lambda sample: sample.contact) if contact]


def ink(events):
    return [sample for stroke in strokes(events) for sample in stroke]


def extent(events, channel):
    values = [getattr(sample, channel) for sample in ink(events)]
    return max(values) - min(values)


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


class Listener:
    """A running `PadReader` and all that it has emitted. Clear `flowing` to stall its thread."""

    def __init__(self, settings):
        self.events = []
        self.flowing = threading.Event()
        self.flowing.set()
        self.reader = PadReader(settings, self._take)
        self._changed = threading.Condition()

    def __enter__(self):
        self.reader.start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.reader.stop()

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(lambda: condition(self.events), 30), self.events[-3:]

    def next(self, kind):
        """Wait for an event of this kind, and forget everything up to it."""
        self.until(lambda events: of_kind(events, kind))
        with self._changed:
            event = of_kind(self.events, kind)[0]
            del self.events[: self.events.index(event) + 1]
            return event

    def strokes(self, count):
        """Wait for the lift that ends this many strokes, and take them."""
        self.until(
            lambda events: len(strokes(events)) >= count and not of_kind(events, PenSample)[-1].contact
        )
        with self._changed:
            found = strokes(self.events)
            self.events.clear()
            return found

    def _take(self, events):
        with self._changed:
            self.events += events
            self._changed.notify_all()
        self.flowing.wait()


@contextmanager
def hidraw_node(monkeypatch, identity, stu=None):
    """A socket that keeps reports apart and answers hidraw's ioctls. Gives its `path` and `send`."""
    pad_end, host_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    host_end.setblocking(False)
    descriptor = stu.descriptor if stu else identity.description

    def ioctl(_link, request, buffer):
        assert request >> 16 & 0x3FFF == len(buffer)
        if request & 0xFF == 6:
            return stu.set_feature(buffer[0], bytes(buffer[1:]))
        answer = {
            1: lambda: struct.pack("I", len(descriptor)),
            2: lambda: buffer[:4] + descriptor,
            3: lambda: struct.pack("IHH", 3, identity.vendor, identity.product),
            4: identity.name.encode,
            7: lambda: buffer[:1] + stu.get_feature(buffer[0], len(buffer) - 1),
        }[request & 0xFF]()
        buffer[: len(answer)] = answer
        return len(answer)

    monkeypatch.setattr(hidraw, "open_exclusively", lambda _path: os.dup(host_end.fileno()))
    for module in (hidraw, link):
        monkeypatch.setattr(module, "fcntl", SimpleNamespace(ioctl=ioctl))
    with pad_end, host_end:
        yield SimpleNamespace(path=f"/proc/self/fd/{host_end.fileno()}", send=pad_end.send)

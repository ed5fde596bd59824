"""Sample times for serial pads, whose bytes come in clumps and carry no time.

Samples are spaced at the pad's rate, whenever they arrive. The host's clock says only how much time the
pad spent silent, and a pad is silent only while the pen is away. So the time by which the samples have
fallen behind the clock is made up where the pen comes back, never inside a stroke.

Times never run backwards. They lead the clock by up to one burst, or by more if the input comes faster
than any pad could send it.
"""

import math
from collections import deque
from typing import NamedTuple

from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.interfaces import QUIET_S, Reading
from penward.drivers.timing.rate import LONGEST_BURST_S, RateMeter

JITTER_S = 0.02  # lateness that the host alone explains
SHORTEST_LIFT_S = 0.04  # twice that, so that a late host is not taken for a lift
LONGEST_HOLD_S = 0.8  # two of the meter's windows
LEAP_MM = 3.0  # a change of step that takes a pen lift
HOLE_BYTES = 15  # three packets
# No signature has a longer pause or stroke, so beyond these the samples can rejoin the clock.
LONGEST_PAUSE_S, LONGEST_STROKE_S = 3.0, 60.0


class Packet(NamedTuple):
    """A report with no time yet. Its position means nothing unless the pen is in range."""

    x: float
    y: float
    contact: bool
    in_range: bool
    pressure: float | None
    noise_before: int  # bytes


class Pacer:
    def __init__(self, meter: RateMeter, fixed_hz: float | None) -> None:
        self._meter = meter
        self._fixed_hz = fixed_hz
        self._last = Packet(0.0, 0.0, contact=False, in_range=False, pressure=None, noise_before=0)
        self._step = (0.0, 0.0)
        self._t = self._contact_changed = -math.inf
        self._lead = 0.0  # of a burst's last sample over its arrival, when nothing delays it
        self._recent_lateness = deque([0.0], maxlen=2)
        self._was_quiet = False
        self._latest_state = (False, False)
        self._held: list[tuple[list[Packet], float]] = []
        self._may_hold = fixed_hz is None

    @property
    def _period(self) -> float:
        return 1 / (self._fixed_hz or self._meter.hz)

    def stamp(self, packets: list[Packet], now: float) -> list[Reading]:
        """Give times to the packets of one burst. The first ink waits while the pad's rate is measured."""
        if not packets:
            return []
        self._measure(packets, now)
        self._held.append((packets, now))
        waited_s = now - self._held[0][1]
        if (
            self._may_hold
            and self._meter.is_a_guess
            and waited_s < LONGEST_HOLD_S
            and not self._meter.is_backlog(len(packets))
        ):
            return []
        self._may_hold &= not any(packet.contact for burst, _ in self._held for packet in burst)
        return self.release()

    def fall_quiet(self, noise_bytes: int) -> list[Reading]:
        """A streaming pad reports a resting pen too, so silence means that the pen has gone."""
        readings = self.release()
        self._was_quiet = True
        return readings + self._end_stroke(noise_bytes) if self._last.contact else readings

    def release(self) -> list[Reading]:
        """Whatever is waiting for the rate, timed by the best figure so far."""
        bursts, self._held = self._held, []
        return [reading for burst in bursts for reading in self._place(*burst)]

    def _place(self, packets: list[Packet], now: float) -> list[Reading]:
        period = self._period
        readings: list[Reading] = []
        for index, packet in enumerate(packets):
            to_come = (len(packets) - 1 - index) * period
            t = self._t + period
            by_clock = now + self._lead - to_come
            if self._is_idle(now):
                t = max(self._t, now)
                self._lead = 0.0
            elif self._was_quiet:
                # More than a burst's worth cannot have been written during a silence.
                t = max(t, now if to_come > LONGEST_BURST_S else by_clock)
            elif packet.contact and not self._last.contact:
                t = by_clock if by_clock - t > JITTER_S else t
            elif self._last.contact and (breach := self._breach(packet, by_clock - t, index)):
                readings += breach
                t = by_clock
            readings += self._advance(packet, t)
        self._lead = min(max(self._lead, self._t - now), LONGEST_BURST_S)
        self._recent_lateness.append(max(now + self._lead - self._t, 0.0))
        return readings

    def _measure(self, packets: list[Packet], now: float) -> None:
        states = [(packet.contact, packet.in_range) for packet in packets]
        steady = all(state == self._latest_state for state in states)
        self._latest_state = states[-1]
        if not steady:
            self._meter.interrupt()
        if steady or packets[-1].contact:
            self._meter.count(len(packets), now)

    def _is_idle(self, now: float) -> bool:
        longest = LONGEST_STROKE_S if self._last.contact else LONGEST_PAUSE_S
        return max(now, self._t) - self._contact_changed > longest

    def _breach(self, packet: Packet, lateness: float, index: int) -> list[Reading]:
        """End the stroke if time is missing from it: the pen left unannounced, or noise replaced packets."""
        missing = lateness - min(self._recent_lateness)
        if missing < SHORTEST_LIFT_S:
            return []
        leap = math.dist((packet.x - self._last.x, packet.y - self._last.y), self._step)
        came_back = packet.contact and (leap > LEAP_MM or (index == 0 and missing > QUIET_S / 2))
        return self._end_stroke(packet.noise_before) if came_back or packet.noise_before >= HOLE_BYTES else []

    def _end_stroke(self, noise_bytes: int) -> list[Reading]:
        self._meter.interrupt()
        lift = self._advance(self._last._replace(contact=False, in_range=False), self._t + self._period)
        self._was_quiet = True
        return [SamplesLost(self._t), *lift] if noise_bytes >= HOLE_BYTES else lift

    def _advance(self, packet: Packet, t: float) -> list[Reading]:
        last = self._last
        if not packet.in_range:
            packet = packet._replace(x=last.x, y=last.y)
        if packet.contact != last.contact:
            self._contact_changed = t
            self._recent_lateness.extend((0.0, 0.0))
        self._step = (packet.x - last.x, packet.y - last.y) if last.contact else (0.0, 0.0)
        self._last, self._t, self._was_quiet = packet, t, False
        if not packet.in_range and not last.contact:
            return []
        pressure = packet.pressure if packet.contact or packet.pressure is None else 0.0
        return [PenSample(t, packet.x, packet.y, packet.contact, pressure)]

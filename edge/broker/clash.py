"""Noticing that another client uses the same client id, so that each keeps taking over the other's session.

An MQTT 5 broker may say so. Mosquitto 2.0 and every 3.1.1 broker just hang up, as they do when they restart.
To tell the two apart, a short session is followed by a second connection under another id: the witness.
A restart ends both connections, and a takeover ends only one.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from penward.edge.broker.session import Session

log = logging.getLogger(__name__)

SESSION_TAKEN_OVER = 0x8E
TAKEOVERS = 3  # one or two can be a terminal's replacement starting before the old one stops
# The wait doubles with each takeover. Both clients see the clash within seconds, and then rarely swap.
FIRST_WAIT_S, LONGEST_WAIT_S = 0.1, 15.0
QUIET_S = 3 * LONGEST_WAIT_S  # longer than one client's wait and then the other's


class Clash:
    def __init__(self, client_id: str) -> None:
        self._client_id = client_id
        self._takeovers = 0
        self._dropped_at = -math.inf
        self._wait_s = FIRST_WAIT_S
        self._witness: Session | None = None

    @property
    def active(self) -> bool:
        return self._takeovers >= TAKEOVERS and time.monotonic() < self._dropped_at + QUIET_S

    async def judge(self, ended: Session, lasted_s: float, new_witness: Callable[[bool], Session]) -> float:
        """How long to wait before connecting again, or 0 if the broker or the network went away."""
        if ended.farewell is not None:
            return self._note_drop(taken_over=True) if ended.farewell == SESSION_TAKEN_OVER else 0
        if self._witness and await self._witness.responds():
            # A 3.1.1 broker also hangs up on a message that it will not take, and leaves it unacknowledged.
            return self._note_drop(taken_over=not ended.unacknowledged)
        self.dismiss_witness()
        if lasted_s < QUIET_S:
            self._witness = new_witness(ended.v5)
            with suppress(OSError, ValueError):
                await self._witness.open()
        return 0

    def dismiss_witness(self) -> None:
        if self._witness:
            self._witness.close()
            self._witness = None

    def _note_drop(self, taken_over: bool) -> float:
        now = time.monotonic()
        if now > self._dropped_at + QUIET_S:
            self._takeovers, self._wait_s = 0, FIRST_WAIT_S
        self._dropped_at = now
        self._takeovers += taken_over
        if taken_over and self._takeovers == TAKEOVERS:
            log.error(
                "another client on the broker is also called %s, and the two keep pushing each other off: "
                "give each its own `terminal` name",
                self._client_id,
            )
        self._wait_s = min(2 * self._wait_s, LONGEST_WAIT_S)
        return self._wait_s

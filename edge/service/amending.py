"""An enrolment that named an outlier may be done again at once, even by a caller who may replace no other."""

import time

AMENDING_S = 120.0  # the writer is still at the counter


class Amending:
    def __init__(self) -> None:
        self._tag, self._until = b"", 0.0

    def open(self, tag: bytes) -> None:
        self._tag, self._until = tag, time.monotonic() + AMENDING_S

    def close(self, tag: bytes) -> None:
        if tag == self._tag:
            self._until = 0.0

    def allows(self, tag: bytes) -> bool:
        return tag == self._tag and time.monotonic() < self._until

"""How long a writer waits after rejects in a row. The counts follow NIST SP 800-63B."""

import math
from typing import NamedTuple

FREE_REJECTS = 5
FIRST_WAIT_S = 30
LONGEST_WAIT_S = 15 * 60
FINAL_REJECTS = 50


class Lockout(NamedTuple):
    """`until` is on the running clock."""

    rejects: int = 0
    until: float = 0.0

    def after_reject(self, now: float) -> Lockout:
        rejects = self.rejects + 1
        if rejects < FREE_REJECTS:
            return Lockout(rejects)
        return Lockout(rejects, now + min(FIRST_WAIT_S * 2 ** (rejects - FREE_REJECTS), LONGEST_WAIT_S))

    def locked(self, now: float) -> bool:
        return self.rejects >= FINAL_REJECTS or now < self.until

    def retry_after_s(self, now: float) -> int | None:
        """Whole seconds to wait, or None where only `unlock` helps."""
        return None if self.rejects >= FINAL_REJECTS else max(0, math.ceil(self.until - now))

"""The feature reports of a Wacom STU: setting it up, and drawing on its screen."""

import struct
import time
from typing import NamedTuple, Protocol

from penward.drivers.errors import PadError
from penward.drivers.screen.views import Box, Layout, Outcome, Prompt, View, lay_out

# No other report may be written: some wear out the flash, and some belong to the firmware loader.
STATUS, CAPABILITY, END_ENCRYPTION, CLEAR_SCREEN, INKING = 0x03, 0x09, 0x16, 0x20, 0x21
BEGIN_PICTURE, PICTURE_BLOCK, END_PICTURE, INK_AREA, PEN_DATA_OPTION = 0x25, 0x26, 0x27, 0x2A, 0x32

READY, DRAWING, ENCRYPTING, NO_ANSWER = 0, 1, 2, 0xFF  # states
OFF, ON = b"\0", b"\1"
MONOCHROME, SHOW, DROP = b"\0", b"\0", b"\1"
BLOCK = struct.Struct("<H253s")
WITH_TIME, WITH_SEQUENCE = 1, 2  # bits of the pen data option

POLL_S = 0.02
DRAWING_POLLS = 50  # the slowest clear takes 0.6 s, so after a second the pad is waiting for a picture's rest
MOST_POLLS = 200  # Wacom's own software waits 1.25 s, and a pad that has just been plugged in needs longer
BOOT_POLLS = 25  # USB comes up before the firmware, which counts as ready once it says so for half a second
LARGEST_SCREEN_PX = 2048  # the real ones have at most 800

ENCRYPTION_FIX = "close the program that switched it on, and plug the pad in again"


class Model(NamedTuple):
    pen_data_option: int = WITH_TIME | WITH_SEQUENCE  # the best that it has
    has_ink_area: bool = True
    width_mm: float | None = None  # of those that state no resolution


OLDER_MODELS = {
    0x00A1: Model(0, has_ink_area=False, width_mm=102.0),  # STU-500
    0x00A2: Model(0, has_ink_area=False, width_mm=99.0),  # STU-300
    0x00A3: Model(WITH_TIME),  # STU-520
}


def model_of(product: int) -> Model:
    return OLDER_MODELS.get(product, Model())


class Features(Protocol):
    def get_feature(self, report_id: int, length: int) -> bytes: ...
    def set_feature(self, report_id: int, content: bytes) -> None: ...


class Stu:
    """A pad that is ready and set up. `declared` are the feature reports in its descriptor."""

    def __init__(self, pad: Features, model: Model, declared: set[int], poll_s: float = POLL_S) -> None:
        self._pad, self._poll_s = pad, poll_s
        self._wait_until_ready(BOOT_POLLS)
        option = b""
        if PEN_DATA_OPTION in declared:
            if model.pen_data_option:
                pad.set_feature(PEN_DATA_OPTION, bytes([model.pen_data_option]))
            option = pad.get_feature(PEN_DATA_OPTION, 1)
        capability = pad.get_feature(CAPABILITY, 16)
        self.description = (option or b"\0") + capability
        size = struct.unpack_from(">6x2H", capability.ljust(10, b"\0"))
        has_screen = BEGIN_PICTURE in declared and all(0 < side <= LARGEST_SCREEN_PX for side in size)
        self._layout = lay_out(*size) if has_screen else None
        self._has_ink_area = model.has_ink_area and INK_AREA in declared

    def show(self, view: View) -> Layout | None:
        """Return once the pad reports the pen again. A pad that will not draw is left blank, to write on."""
        if view is None or self._layout is None or not self._draw(view, self._layout):
            self.wipe(inking=isinstance(view, Prompt))
        elif isinstance(view, Prompt):
            self._ink_within(self._layout.writing)
            return self._layout
        return None

    def wipe(self, inking: bool) -> None:
        self._stop_inking()
        self._pad.set_feature(CLEAR_SCREEN, OFF)
        self._wait_until_ready()
        if inking:
            self._ink_within(self._layout and Box(0, 0, self._layout.width - 1, self._layout.height - 1))

    def _draw(self, view: Prompt | Outcome, layout: Layout) -> bool:
        from penward.drivers.screen.pictures import draw

        # Pillow packs pixels as the pad does: the leftmost in the top bit, 1 for white, rows in whole bytes.
        pixels = draw(view, layout).tobytes()
        self._stop_inking()
        self._pad.set_feature(BEGIN_PICTURE, MONOCHROME)
        if not self._starts_drawing():
            return False
        for start in range(0, len(pixels), BLOCK.size - 2):
            block = pixels[start : start + BLOCK.size - 2]
            self._pad.set_feature(PICTURE_BLOCK, BLOCK.pack(len(block), block))
        self._pad.set_feature(END_PICTURE, SHOW)
        return self._wait_until_ready() == 0

    def _stop_inking(self) -> None:
        """Before the screen changes, so that a pen still on it leaves nothing behind."""
        self._wait_until_ready()
        self._pad.set_feature(INKING, OFF)

    def _ink_within(self, area: Box | None) -> None:
        if area and self._has_ink_area:
            self._pad.set_feature(INK_AREA, struct.pack("<4H", *area))
        self._pad.set_feature(INKING, ON)
        time.sleep(self._poll_s)  # so that a pen which landed meanwhile is reported before the capture begins

    def _starts_drawing(self) -> bool:
        for _ in range(DRAWING_POLLS):
            state, error = self._status()
            if state == DRAWING or error:
                break
            time.sleep(self._poll_s)
        return state == DRAWING

    def _wait_until_ready(self, polls_in_a_row: int = 1) -> int:
        """Ends whatever another program left unfinished. Gives the last command's error code, 0 for none."""
        ready_polls = 0
        for poll in range(1, MOST_POLLS + 1):
            state, error = self._status()
            ready_polls = ready_polls + 1 if state == READY else 0
            if ready_polls == polls_in_a_row:
                return error
            if state == ENCRYPTING:
                self._pad.set_feature(END_ENCRYPTION, OFF)
            elif state == DRAWING and poll % DRAWING_POLLS == 0:
                self._pad.set_feature(END_PICTURE, DROP)
            time.sleep(self._poll_s)
        if state == ENCRYPTING:
            raise PadError("the STU will not leave its encrypted capture mode", ENCRYPTION_FIX)
        raise PadError(f"the STU is not ready (state {state})", "plug it in again")

    def _status(self) -> tuple[int, int]:
        state, error = self._pad.get_feature(STATUS, 4)[:2].ljust(2, bytes([NO_ANSWER]))
        return state, error

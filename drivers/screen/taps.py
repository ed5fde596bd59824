"""Tells a tap on one of the screen's buttons from ink."""

from penward.drivers.events import ButtonPressed, PadEvent, PenSample
from penward.drivers.interfaces import Reading
from penward.drivers.screen.views import Button, Layout
from penward.drivers.surface import Surface

MOST_HELD = 400  # two seconds of an STU's reports, which bounds what a pen left on a button can pile up


class TapFilter:
    """A stroke that never enters the writing area is not ink. One that stays on a button presses it.

    A stroke that enters the writing area is ink from end to end, so a descender may cross the buttons.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        self._layout: Layout | None = None
        self._held: list[PenSample] = []  # the stroke so far, while it is outside the writing area
        self._ink: PenSample | None = None  # the last sample of a stroke that is known to be ink

    def redrawn(self, layout: Layout | None) -> list[PadEvent]:
        """The pad reports no pen while it draws, so it may have missed a lift: end any stroke."""
        ink, self._ink, self._held, self._layout = self._ink, None, [], layout
        return [ink._replace(contact=False)] if ink else []

    def feed(self, readings: list[Reading]) -> list[PadEvent]:
        events: list[PadEvent] = []
        for reading in readings:
            if not isinstance(reading, PenSample):
                events.append(reading)
            elif not reading.contact:
                events += [reading, *self._press()]
                self._ink, self._held = None, []
            elif self._ink or not self._layout or self._layout.writing.holds(*self._pixel(reading)):
                events += [*self._held, reading]
                self._ink, self._held = reading, []
            else:
                self._held[MOST_HELD:] = [reading]
        return events

    def _press(self) -> list[ButtonPressed]:
        if not self._held:
            return []
        button = self._button_under(self._held[0])
        return [ButtonPressed(button)] if button and button == self._button_under(self._held[-1]) else []

    def _button_under(self, sample: PenSample) -> Button | None:
        assert self._layout
        at = self._pixel(sample)
        return next((button for button, box in self._layout.buttons.items() if box.holds(*at)), None)

    def _pixel(self, sample: PenSample) -> tuple[float, float]:
        assert self._layout
        across, down = sample.x / self._surface.width_mm, 1 - sample.y / self._surface.height_mm
        # The sensor reaches a little past the screen's edges.
        across, down = min(max(across, 0), 1), min(max(down, 0), 1)
        return across * (self._layout.width - 1), down * (self._layout.height - 1)

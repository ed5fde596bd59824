"""A terminal's pad on an STU: the screen and its buttons, from the ioctls up to a capture's result.

A socket stands in for the hidraw node. `make test-vm` puts the same simulator behind a real kernel.
"""

import asyncio

import pytest

from penward.drivers.events import PenSample
from penward.drivers.screen.pictures import draw
from penward.drivers.screen.views import Prompt, lay_out
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.stu import StuSimulator
from penward.edge.capture import pad as pad_module
from penward.edge.capture.pad import Pad
from penward.edge.protocol.errors import Denial
from tests.drivers.support import hidraw_node, strokes


class Counter:
    """A pad on a shop's counter, and a customer who writes on it in pixels."""

    def __init__(self, stu, node):
        self.stu, self.node = stu, node
        self.layout = lay_out(*stu.model.pixels)
        self.pad = Pad(PadSettings("wacom-stu", node.path))
        self.stages = asyncio.Queue()
        self._t = 0.0

    def ask(self, prompt=None):
        async def request():
            with self.pad.held("sale"):
                return await self.pad.capture(30, None, self.stages.put_nowait, prompt)

        return asyncio.create_task(request())

    async def hears(self, *stages):
        assert tuple([await self.stages.get() for _ in stages]) == stages

    def write(self, pixels, lift=True):
        (width, height), (most_x, most_y) = self.stu.model.pixels, self.stu.model.counts
        for (x, y), contact in [(at, True) for at in pixels] + [(pixels[-1], False)] * lift:
            self._t += 0.005
            at = x * most_x // width, y * most_y // height
            if report := self.stu.encode(PenSample(self._t, 0, 0, contact), at):
                self.node.send(report)

    def sign(self, length=20):
        self.write([(50 + step, 60) for step in range(length)])

    def middle(self, button):
        left, top, right, bottom = self.layout.buttons[button]
        return (left + right) // 2, (top + bottom) // 2

    def tap(self, button):
        self.write([self.middle(button)] * 4)

    async def shows(self, view):
        while self.stu.picture != (view and draw(view, self.layout).tobytes()):
            await asyncio.sleep(0.01)


@pytest.fixture
def at_counter(monkeypatch):
    def run(scene, model="540"):
        async def main():
            stu = StuSimulator(model)
            with hidraw_node(monkeypatch, stu.identity, stu) as node:
                counter = Counter(stu, node)
                try:
                    await asyncio.wait_for(scene(counter), 60)
                finally:
                    counter.pad.stop()
            assert (stu.refused, stu.picture, stu.inking) == ([], None, False)

        monkeypatch.setattr("penward.drivers.hid.stu.BOOT_POLLS", 1)
        asyncio.run(main())

    return run


@pytest.mark.parametrize("model", ["300", "520"])
def test_ink_that_starts_at_waiting_is_whole_and_the_tap_on_ok_is_no_part_of_it(at_counter, model):
    async def scene(counter):
        capture = counter.ask("£12.50")
        await counter.hears("waiting")
        assert counter.stu.picture == draw(Prompt("£12.50"), counter.layout).tobytes()
        counter.sign()
        counter.tap("ok")
        assert [len(stroke) for stroke in strokes(await capture)] == [20]

    at_counter(scene, model)


def test_clear_starts_again_and_cancel_ends_the_request(at_counter):
    async def scene(counter):
        capture = counter.ask()
        await counter.hears("waiting")
        counter.sign(30)
        counter.tap("clear")
        await counter.hears("signing", "waiting")
        assert not counter.stu.shows_ink
        counter.sign(10)
        counter.tap("ok")
        assert len(await capture) == 10

        capture = counter.ask()
        await counter.hears("signing", "waiting")
        counter.tap("cancel")
        with pytest.raises(Denial, match="cancelled"):
            await capture

    at_counter(scene)


def test_a_stroke_may_cross_the_buttons_and_a_slide_between_them_does_nothing(at_counter):
    async def scene(counter):
        capture = counter.ask()
        await counter.hears("waiting")
        x, y = counter.middle("cancel")
        counter.write([(x, y - 8 * step) for step in reversed(range(10))])
        counter.write([(x, y - 8 * step) for step in range(10)])
        counter.write([(x + 14 * step, y) for step in range(20)])
        counter.tap("ok")
        assert [len(stroke) for stroke in strokes(await capture)] == [10, 10]

    at_counter(scene)


def test_a_lift_that_the_pad_missed_while_drawing_does_not_cost_the_next_signature(at_counter):
    async def scene(counter):
        await counter.pad.open()
        counter.write([(50, 60), (51, 60), (52, 60)], lift=False)
        capture = counter.ask()
        await counter.hears("waiting")
        counter.sign()
        counter.tap("ok")
        assert len(await capture) == 20

    at_counter(scene)


def test_the_outcome_is_shown_for_a_while_and_no_signature_stays_on_the_screen(at_counter, monkeypatch):
    async def scene(counter):
        for outcome in ("accept", None):
            capture = counter.ask()
            await counter.hears("waiting")
            counter.pad.show_outcome("reject")  # another request's, which must not take the screen
            counter.sign()
            counter.tap("ok")
            await capture
            await counter.hears("signing")
            assert counter.stu.shows_ink
            if outcome:
                counter.pad.show_outcome(outcome)
                await counter.shows(outcome)
            await counter.shows(None)
            assert not counter.stu.shows_ink

    monkeypatch.setattr(pad_module, "OUTCOME_SHOWN_S", 0.5)
    at_counter(scene)


def test_a_terminal_with_no_pad_takes_an_outcome_and_does_nothing():
    async def main():
        pad = Pad(None)
        pad.show_outcome("accept")
        return pad.state

    assert asyncio.run(main()) == "none"

"""The capture state machine, driven with no pad and no clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.drivers.events import PenSample
from penward.edge.capture.machine import (
    MAX_SIGNING_S,
    NOBODY_SIGNED,
    QUIET_S,
    CaptureMachine,
    PenActivity,
    PoorCapture,
)


class Desk:
    """A 100 Hz pad that streams, and a clock that moves with it."""

    def __init__(self):
        self.now, self.pen, self.capture = 100.0, PenActivity(), None
        self.announced = []

    def arm(self, timeout_s=30, pause_s=0.5):
        return self.begin(timeout_s, pause_s and (lambda _: pause_s))

    def begin(self, timeout_s, closing_pause, listening=True):
        self.capture = CaptureMachine(self.pen, self.now, timeout_s, closing_pause, self.announced.append)
        if listening:
            self.capture.listen(self.now)
        return self.capture

    def move(self, seconds, contact, x=0.0):
        for _ in range(round(seconds * 100)):
            self.now += 0.01
            sample = PenSample(self.now, x, 0.0, contact)
            if self.capture:
                self.capture.add(sample, self.now)
            self.pen.see(sample, self.now)
            if self.capture and self.now >= self.capture.wake_at:
                self.capture.tick(self.now)

    def write(self, seconds, x=0.0):
        self.move(seconds, True, x)

    def lift(self, seconds):
        self.move(seconds, False)


@pytest.fixture
def desk():
    return Desk()


def test_a_pause_ends_the_signature_and_shorter_lifts_do_not(desk):
    capture = desk.arm()
    desk.lift(1), desk.write(0.3), desk.lift(0.45), desk.write(0.2), desk.lift(0.49)
    assert capture.stage == "signing"
    desk.lift(0.03)
    assert [sample.contact for sample in capture.result] == [True] * 30 + [False] * 45 + [True] * 20


def test_waiting_is_announced_only_once_the_pad_listens_and_again_after_a_clear(desk):
    capture = desk.begin(30, None, listening=False)
    desk.lift(1)
    assert desk.announced == []
    capture.listen(desk.now)
    desk.write(0.2), desk.lift(0.1)
    capture.clear(desk.now)
    desk.lift(1)
    assert desk.announced == ["waiting", "signing"]
    capture.listen(desk.now)
    assert desk.announced == ["waiting", "signing", "waiting"]


def test_a_pen_left_on_the_pad_does_not_keep_the_till_from_hearing_waiting(desk):
    desk.write(0.1)
    assert (desk.arm().stage, desk.announced) == ("settling", ["waiting"])


def test_a_pad_that_falls_silent_after_the_lift_still_ends(desk):
    capture = desk.arm()
    desk.write(0.3), desk.lift(0.01)
    while capture.result is None:
        capture.tick(now := capture.wake_at)
    assert now == pytest.approx(desk.now + 0.5)


def test_the_closing_pause_is_asked_for_once_a_lift_and_not_for_brief_ones(desk):
    asked = []
    desk.begin(30, lambda ink: asked.append(len(ink)) or 1.0)
    desk.write(0.1), desk.lift(0.1), desk.write(0.1), desk.lift(0.9), desk.write(0.1), desk.lift(1.1)
    assert asked == [30, 130]


def test_a_stroke_begun_before_the_request_is_not_used_nor_those_that_follow_it(desk):
    desk.write(0.3, x=1)
    capture = desk.arm()
    desk.write(0.3, x=1), desk.lift(0.3), desk.write(0.3, x=1), desk.lift(QUIET_S + 0.1)
    assert capture.stage == "waiting"
    desk.write(0.4, x=2), desk.lift(0.6)
    assert {sample.x for sample in capture.result} == {2}


def test_the_tail_of_the_last_signature_does_not_start_the_next(desk):
    first = desk.arm()
    desk.write(1), desk.lift(0.55)
    second = desk.arm()
    desk.lift(0.1), desk.write(0.1), desk.lift(2)
    assert len(first.result) == 100
    assert second.stage == "waiting"


def test_with_a_button_no_pause_ends_it_and_the_next_capture_is_armed_at_once(desk):
    capture = desk.arm(pause_s=None)
    desk.write(0.2), desk.lift(10), desk.write(0.2), desk.lift(0.1)
    capture.finish()
    assert len(capture.result) == 1040
    assert desk.arm().stage == "waiting"


def test_finishing_with_the_pen_down_or_with_no_ink_is_not_scored(desk):
    capture = desk.arm()
    capture.finish()
    assert capture.result == PoorCapture("no ink")
    capture = desk.arm()
    desk.write(1)
    capture.finish()
    assert capture.result == PoorCapture("cut short")


def test_clear_drops_the_ink_and_restarts_the_timeout(desk):
    capture = desk.arm(timeout_s=2)
    desk.write(1.5, x=1), desk.lift(0.1)
    capture.lose_samples()
    capture.clear(desk.now)
    capture.listen(desk.now)
    desk.write(1, x=2), desk.lift(0.6)
    assert {sample.x for sample in capture.result} == {2}


def test_a_timeout_tells_an_idle_pad_from_an_unfinished_signature(desk):
    capture = desk.arm(timeout_s=1)
    desk.lift(1.1)
    assert capture.result is NOBODY_SIGNED
    capture = desk.arm(timeout_s=1)
    desk.write(1.1)
    assert capture.result == PoorCapture("timed out")


@pytest.mark.parametrize(("lost_after", "spoilt"), [(0, False), (1, True), (2, True), (3, True), (4, False)])
def test_lost_samples_spoil_the_ink_only_between_its_first_touch_and_its_last(desk, lost_after, spoilt):
    capture = desk.arm()
    for step, contact in enumerate([False, True, False, True, False]):
        desk.move(0.2, contact)
        if step == lost_after:
            capture.lose_samples()
    desk.lift(0.5)
    assert (capture.result == PoorCapture("lost samples")) == spoilt


def test_a_pen_that_never_lifts_is_given_up_on(desk):
    capture = desk.arm(timeout_s=600)
    desk.write(MAX_SIGNING_S + 1)
    assert capture.result == PoorCapture("too long")


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 120)), max_size=12), st.integers(0, 12))
def test_whatever_the_pen_does_the_ink_is_whole_strokes_begun_after_the_request(moves, arm_before):
    desk = Desk()
    for contact, hundredths in moves[:arm_before]:
        desk.move(hundredths / 100, contact)
    armed_at, was_down, capture = desk.now, desk.pen.down, desk.arm(timeout_s=20)
    for contact, hundredths in moves[arm_before:]:
        desk.move(hundredths / 100, contact)
    desk.lift(21)
    if capture.result is not NOBODY_SIGNED:
        first, last = capture.result[0], capture.result[-1]
        assert first.contact and last.contact
        assert first.t > armed_at + (QUIET_S if was_down else 0)

import pytest

from penward.drivers import input_events as ev
from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import SamplesLost
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.surface import Axis
from tests.drivers.support import ink, strokes

TEN_CM = Axis(0, 1000, 10)
PEN = {ev.ABS_X: TEN_CM, ev.ABS_Y: TEN_CM}
GLASS = PEN | {ev.MT_X: TEN_CM, ev.MT_Y: TEN_CM, ev.MT_SLOT: Axis(0, 9)}
DOWN, UP = (ev.KEY, ev.BTN_TOUCH, 1), (ev.KEY, ev.BTN_TOUCH, 0)


def at(x, y):
    return (ev.ABS, ev.ABS_X, x), (ev.ABS, ev.ABS_Y, y)


def finger(slot, contact, x=None):
    place = [(ev.ABS, ev.MT_X, x), (ev.ABS, ev.MT_Y, 500)] if x else []
    return (ev.ABS, ev.MT_SLOT, slot), (ev.ABS, ev.MT_TRACKING_ID, contact), *place


def decode(axes, frames, keys=(), **settings):
    """Everything arrives late and at once, as the events carry their own times."""
    chunks = [ev.pack_events(t, [*events, ev.END_OF_FRAME]) for t, events in frames.items()]
    return list(
        CleanDecoder(Identity("evdev", "pad", axes=axes, keys=keys), PadSettings(**settings)).replay(
            [Arrival(99, chunks)]
        )
    )


def test_a_resting_pen_stays_down_and_sets_off_from_where_it_rested():
    readings = decode(PEN, {1.0: [*at(100, 100), DOWN], 3.0: [(ev.ABS, ev.ABS_X, 110)]})
    assert [sample[:4] for sample in readings] == [(1, 10, 90, True), (2.99, 10, 90, True), (3, 11, 90, True)]


def test_dropped_events_are_a_hole_and_the_broken_frame_is_not_used():
    """Field failure 9: an ignored SYN_DROPPED leaves a key down."""
    frames = {1.0: [*at(100, 100), DOWN], 1.01: [(ev.SYN, ev.SYN_DROPPED, 0), *at(900, 900)], 1.02: [UP]}
    down, lost, lift = decode(PEN, frames)
    assert lost == SamplesLost(1.01)
    assert lift[1:4] == (down.x, down.y, False)


def test_the_eraser_leaves_no_ink():
    assert not ink(decode(PEN, {1.0: [(ev.KEY, ev.BTN_TOOL_RUBBER, 1), *at(5, 5), DOWN]}))


def test_a_pen_that_leaves_with_its_axes_zeroed_lifts_where_it_was():
    down, lift = decode(PEN, {1.0: [*at(500, 500), DOWN], 1.01: [*at(0, 0), UP]})
    assert lift[1:4] == (down.x, down.y, False)


def test_a_palm_is_not_followed_even_after_the_finger_has_gone():
    frames = [
        finger(1, 7, 100),
        finger(0, 8, 900),
        finger(1, -1),
        [(ev.ABS, ev.MT_SLOT, 0), (ev.ABS, ev.MT_X, 905)],
    ]
    found = strokes(decode(GLASS, {i / 100: events for i, events in enumerate([*frames, finger(1, 9, 110)])}))
    assert [{sample.x for sample in stroke} for stroke in found] == [{10}, {11}]


def test_a_finger_that_leaves_as_another_lands_ends_its_stroke():
    assert (
        len(strokes(decode(GLASS, {1.0: finger(0, 1, 100), 1.01: [*finger(0, -1), *finger(1, 2, 300)]}))) == 2
    )


@pytest.mark.parametrize("resolution", [0, 1270], ids=["none", "counts an inch"])
def test_a_missing_or_absurd_resolution_is_no_size(resolution):
    axes = dict.fromkeys(PEN, Axis(0, 15_240, resolution))
    assert CleanDecoder(Identity("evdev", "pad", axes=axes), PadSettings()).surface.size_is_assumed


def test_a_keyboard_is_refused():
    with pytest.raises(PadError, match="reports no position"):
        decode({}, {})


@pytest.mark.parametrize(("keys", "inked"), [((ev.BTN_TOOL_PEN,), 2), ((ev.BTN_TOOL_PEN, ev.BTN_TOUCH), 0)])
def test_pressure_is_contact_only_on_a_pen_with_no_touch_key(keys, inked):
    frames = {
        step / 100: [(ev.KEY, ev.BTN_TOOL_PEN, 1), *at(100 + step, 100), (ev.ABS, ev.ABS_PRESSURE, pressure)]
        for step, pressure in enumerate([0, 9, 0, 9, 0])
    }
    assert len(strokes(decode(PEN | {ev.ABS_PRESSURE: Axis(0, 255)}, frames, keys))) == inked


@pytest.mark.parametrize(
    ("settings", "place", "azimuth"),
    [
        ({}, (10, 70), 90),
        ({"flip_x": True}, (90, 70), 270),
        ({"flip_y": True}, (10, 30), 90),
        ({"swap_axes": True}, (30, 90), 180),
        ({"swap_axes": True, "flip_y": True}, (30, 10), 0),
    ],
)
def test_swapped_and_flipped_axes_turn_a_finger_a_pen_and_its_tilt(settings, place, azimuth):
    axes = GLASS | dict.fromkeys((ev.ABS_TILT_X, ev.ABS_TILT_Y), Axis(-60, 60))
    pen = [(ev.KEY, ev.BTN_TOOL_PEN, 1), DOWN, *at(100, 300), (ev.ABS, ev.ABS_TILT_X, 30)]
    (by_pen,) = decode(axes, {1.0: pen}, **settings)
    (by_finger,) = decode(axes, {1.0: [*finger(0, 1, 100), (ev.ABS, ev.MT_Y, 300)]}, **settings)
    assert by_pen[1:3] == by_finger[1:3] == pytest.approx(place)
    assert by_pen.azimuth == pytest.approx(azimuth)

"""Compare the pen's velocity over time, which a copy keeps when it is bent, trimmed or padded.

A writer never repeats their timing: movements come early or late by several milliseconds each. So two
records are aligned under a clock that is only allowed to run evenly, or to drift slowly. A copy then matches
but for the disguise. A ripple in time is fitted and taken away, and a ripple in space leaves the dips and
peaks of the speed where they were.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Points
from penward.models.replay import fitting
from penward.models.replay.fitting import Singles
from penward.models.signature import Flags, Floats, Signature

Codes = NDArray[np.int8]  # x and y of the velocity at each step, scaled to the square root of the speed

_STEPS = 206  # as many as fit beside the shape in a sketch of 900 bytes
_HEAD = struct.Struct("<f")  # a record begins with the seconds in a step, and its codes follow
RECORD_BYTES = _HEAD.size + 2 * _STEPS
_STEP_S = 0.01  # a pad's usual period. Ink that lasts over two seconds takes longer steps
_LONGEST_LIFT_S = 2.0  # few writers pause for longer, and a longer pause would only use up steps
_BLUR = 3  # steps by which a record outlasts the ink
# What each quarter of a step gives to the step before it, its own, and the next two.
_SHARES = np.array([[math.exp(-(((part + 0.5) / 4 - at) ** 2)) for at in range(-1, 3)] for part in range(4)])

# The rough alignment places an anchor, about one for each movement, at this many steps from the last.
_SPACING = 10
_SLIP = 3  # steps that an anchor may come early or late, so the pace may differ by 30%
_SLIP_COST = 0.1  # for each step: low enough that a genuine pair is followed from end to end
_RANKING_SLIP_COST = 0.2  # favours an even clock, and so the original over the writer's other signatures
_JUMP_COST = 1.5  # for going on from anywhere, as past a mark added between two strokes: three good anchors
_MATCH_GAIN = 0.75  # more than a writer's own anchors usually differ by, and less than unrelated ones do
_CUE_REACH = 5  # steps to each side, half-way to the next anchor
_TURN_WEIGHT = 0.7  # its two cues together count as much as one speed
_RESTING = 0.05  # a speed below which the pen's heading is noise
_VECTOR_RUN = 32  # steps that the compiler takes at once. One run is also room enough for a stretched copy
_MOST_ANCHORS = 100  # bounds the work where one record is five times as long as the other
_FEWEST_ANCHORS = 5  # under half a second, any two movements can be made to match

_SHORTLIST = 2  # the original of a copy nearly always ranks first

_STRETCH_PROOF = 1.1  # the gain that stretching must bring, as most copies keep their pace
_LONGEST_EVIDENCE_S = 3.0  # longer records have longer steps, and so hold no more detail
# Any two plain waves differ only by a ripple, so their likeness proves little. A name's irregular share is
# nearly always over this, and that of a zigzag or a row of loops under 0.28.
_LEAST_IRREGULAR = 0.38
_PLAINNESS_POWER = 4  # steep enough to treble the distances at 0.28


class Candidate(NamedTuple):
    number: int  # its place among the others
    pace: float  # its steps for each step of the record that is being checked
    leading: bool  # only the likeliest is worth a second fit, with a drifting clock


def record(signature: Signature) -> bytes:
    """`RECORD_BYTES` bytes. The format is stored, so it must not change."""
    step_s, codes = _recorded(signature.t, signature.x, signature.y, signature.contact)
    return _HEAD.pack(step_s) + codes.tobytes()


def shortlist(own: bytes, others: Sequence[bytes]) -> list[Candidate]:
    """The few of the others that are likeliest to be the original."""
    if not others:
        return []
    records = [own, *others]
    steps_s = np.array([_HEAD.unpack_from(each)[0] for each in records])
    codes = np.ndarray((len(records), _STEPS, 2), np.int8, b"".join([each[_HEAD.size :] for each in records]))
    gains, paces = _screened(steps_s, codes).tolist()
    ranking = sorted(range(len(others)), key=gains.__getitem__, reverse=True)[:_SHORTLIST]
    return [Candidate(number, paces[number], number == ranking[0]) for number in ranking]


def least_distances(own: bytes, others: Sequence[bytes], candidates: Sequence[Candidate]) -> list[float]:
    """The least of each of four measures among the candidates. Infinite if none is near.

    Each measure is a product of misfits that one kind of disguise leaves small, and shrinks with the seconds
    that matched. The powers are the halves and quarters that best separate such copies from genuine pairs.
    """
    if not candidates:
        return [math.inf] * 4
    step_s, codes = _opened(own)
    velocity = _velocity(codes)
    same_pace = bent = even_pace = drifting_pace = math.inf
    for candidate in candidates:
        for stiffness, fit, seconds in _fits(step_s, codes, velocity, others[candidate.number], candidate):
            if stiffness == fitting.EVEN:
                same_pace = min(same_pace, fit.velocity * fit.off_pace_ms / seconds**1.5)
                # A ripple in space alters the velocity's detail far more than it does the speed.
                bent = min(bent, fit.speed * math.sqrt(fit.off_pace_ms / fit.detail) / seconds**0.75)
                even_pace = min(even_pace, fit.velocity * math.sqrt(fit.off_clock_ms) / seconds)
            else:
                drifting_pace = min(drifting_pace, fit.velocity * fit.speed * fit.off_clock_ms / seconds**0.5)
    plainness = _LEAST_IRREGULAR / fitting.irregular_share(velocity, step_s)
    caution = math.pow(max(plainness, 1), _PLAINNESS_POWER)
    return [caution * least for least in (same_pace, bent, even_pace, drifting_pace)]


def _fits(
    step_s: float, codes: Codes, own: Points, other: bytes, candidate: Candidate
) -> Iterator[tuple[float, fitting.Misfit, float]]:
    """For each clock that is tried: its stiffness, the misfit, and the seconds of evidence."""
    (their_step_s, their_codes), pace = _opened(other), candidate.pace
    first, anchors = _aligned(codes, their_codes, pace)
    if len(anchors) < _FEWEST_ANCHORS:
        return
    theirs, (skipped, line) = _velocity(their_codes), _straightened(anchors)
    clocks = [(fitting.EVEN, first + skipped, line)] if len(line) >= _FEWEST_ANCHORS else []
    if candidate.leading:
        clocks.append((fitting.DRIFTING, first, anchors))
    for stiffness, start, guess in clocks:
        their_places, places = _overlap(start, guess, pace, len(own), len(theirs))
        target, _ = fitting.resampled(theirs, their_places)
        fit = fitting.misfit(target, own, places, stiffness, step_s, pace * their_step_s / step_s)
        # Some part of two genuine signatures may agree by chance, so a partial match counts for less.
        share = len(places) / min(len(own), len(theirs) / pace)
        yield stiffness, fit, min(len(places) * step_s, _LONGEST_EVIDENCE_S) * math.sqrt(share)


def _opened(record: bytes) -> tuple[float, Codes]:
    return _HEAD.unpack_from(record)[0], np.ndarray((_STEPS, 2), np.int8, record, _HEAD.size)


@compiled
def _size(point: complex) -> float:
    """`abs` guards against overflow, and takes several times as long."""
    return math.sqrt(point.real**2 + point.imag**2)


@compiled
def _recorded(t: Floats, x: Floats, y: Floats, contact: Flags) -> tuple[float, Codes]:
    """The velocity is 0 during a lift, so it does not matter where the pen hovers or lands."""
    clock, drawn = np.zeros(len(t)), np.zeros(len(t), np.complex128)
    count, last = 0, -1
    for sample in range(len(t)):
        if contact[sample]:
            if last >= 0:
                move = complex(x[sample] - x[last], y[sample] - y[last])
                clock[count + 1] = clock[count] + min(t[sample] - t[last], _LONGEST_LIFT_S) + 1e-6
                drawn[count + 1] = drawn[count] + (move if last == sample - 1 else 0j)
                count += 1
            last = sample
    step_s = max(_STEP_S, clock[count] / (_STEPS - 2))

    # Each quarter of a step is shared among the steps around it, so that the pad's own rate does not show.
    velocity = np.zeros(_STEPS, np.complex128)
    index, before = 0, 0j
    for quarter in range(4 * _STEPS):
        now, middle = (quarter + 1) * step_s / 4, quarter // 4
        while index < count and clock[index + 1] < now:
            index += 1
        here = drawn[index]
        if index < count:
            here += (drawn[index + 1] - here) * ((now - clock[index]) / (clock[index + 1] - clock[index]))
        for step in range(max(middle - 1, 0), min(middle + 3, _STEPS)):
            velocity[step] += (here - before) * _SHARES[quarter % 4, step - middle + 1]
        before = here

    codes, fastest = np.zeros((_STEPS, 2), np.int8), 1e-9
    for step in range(_STEPS):
        fastest = max(fastest, _size(velocity[step]))
    for step in range(_STEPS):
        code = velocity[step] * (127 / math.sqrt(fastest * _size(velocity[step]) + 1e-30))
        codes[step, 0], codes[step, 1] = round(code.real), round(code.imag)
    return step_s, codes


@compiled
def _screened(steps_s: Floats, codes: Codes) -> Floats:
    """Two rows: how well each later record aligns with the first, and at what pace.

    It is tried at the pace of writing, as for a trimmed or padded copy. Then it is stretched to last as long
    as the first, as for a copy played faster or slower.
    """
    count, steps = _extent(codes[0])[0], _steps(codes[0])
    tables = np.zeros((2, _MOST_ANCHORS + 1, steps.shape[1] + _SPACING + _SLIP), np.float32)
    best = np.zeros((2, len(codes) - 1))
    for number in range(len(codes) - 1):
        (their_count, scale), sums = _extent(codes[number + 1]), _running_sums(codes[number + 1])
        paces = steps_s[0] / steps_s[number + 1], their_count / count
        for row, band in enumerate((steps.shape[1], _VECTOR_RUN)):
            anchors = _anchors(sums, scale, paces[row], their_count)
            shared = min(anchors.shape[1], count // _SPACING + 1)
            _, gain = _fill(anchors, steps, band, _RANKING_SLIP_COST, tables[row])
            gain /= math.sqrt(shared) * (_STRETCH_PROOF if row else 1.0)
            if not row or gain > best[0, number]:
                best[0, number], best[1, number] = gain, paces[row]
    return best


@compiled
def _aligned(own: Codes, theirs: Codes, pace: float) -> tuple[int, Floats]:
    """The first of their anchors that matches, and the step of `own` at which it and the next ones lie."""
    (their_count, scale), steps = _extent(theirs), _steps(own)
    anchors = _anchors(_running_sums(theirs), scale, pace, their_count)
    table = np.zeros((anchors.shape[1] + 1, steps.shape[1] + _SPACING + _SLIP), np.float32)
    return _traced(table, _fill(anchors, steps, steps.shape[1], _SLIP_COST, table)[0])


@compiled
def _extent(codes: Codes) -> tuple[int, float]:
    """How many steps are in use, and the scale that makes the usual speed 1."""
    total = power = np.float32(1e-6)
    count = 1
    for step in range(_STEPS):
        speed = np.float32(codes[step, 0]) ** 2 + np.float32(codes[step, 1]) ** 2
        total, power, count = total + speed, power + speed * speed, max(count, (step + 1) * int(speed > 0))
    return count, math.sqrt(total / power)


@compiled
def _running_sums(codes: Codes) -> Singles:
    sums = np.empty((_STEPS + 1, 2), np.float32)
    x = y = sums[0, 0] = sums[0, 1] = 0
    for step in range(_STEPS):
        x, y = x + codes[step, 0], y + codes[step, 1]
        sums[step + 1, 0], sums[step + 1, 1] = x, y
    return sums


@compiled
def _steps(codes: Codes) -> Singles:
    """The cues at every step, and then cues that match nothing, up to a whole number of vector runs."""
    count, scale = _extent(codes)
    cues = _cues(_running_sums(codes), scale, 1.0, 1.0, -(-count // _VECTOR_RUN) * _VECTOR_RUN)
    cues[:, count:] = 1e3
    return cues


@compiled
def _anchors(sums: Singles, scale: float, pace: float, steps: int) -> Singles:
    return _cues(sums, scale, pace, pace * _SPACING, min(int(steps / pace / _SPACING) + 1, _MOST_ANCHORS))


@compiled
def _cues(sums: Singles, scale: float, pace: float, spacing: float, count: int) -> Singles:
    """For each anchor: the speeds before and after it, and the turn between them. Rotation changes none."""
    cues, reach = np.empty((4, count), np.float32), max(int(_CUE_REACH * pace + 0.5), 1)
    for anchor in range(count):
        middle = min(int(anchor * spacing + 0.5), _STEPS)
        start, stop = max(middle - reach, 0), min(middle + reach, _STEPS)
        before = complex(sums[middle, 0] - sums[start, 0], sums[middle, 1] - sums[start, 1]) * (scale / reach)
        after = complex(sums[stop, 0] - sums[middle, 0], sums[stop, 1] - sums[middle, 1]) * (scale / reach)
        early, late = _size(before), _size(after)
        turn = before * after.conjugate() * (_TURN_WEIGHT / math.sqrt(early * late + _RESTING))
        cues[0, anchor], cues[1, anchor], cues[2, anchor], cues[3, anchor] = early, late, turn.real, turn.imag
    return cues


@compiled
def _fill(anchors: Singles, steps: Singles, band: int, slip_cost: float, table: Singles) -> tuple[int, float]:
    """Smith and Waterman's local alignment: the row at which the best run of anchors ends, and its gain.

    `table[row, step + _SPACING + _SLIP]` is the most gained by a run that puts anchor `row - 1` at `step`.
    Each anchor is tried at `band` steps around its own place.
    """
    cost, far_cost = np.float32(slip_cost), np.float32(_SLIP * slip_cost)
    gain, afresh = np.float32(_MATCH_GAIN), np.float32(0)
    best_row, best = 0, np.float32(0)
    for row in range(anchors.shape[1]):
        early, late, along, across = anchors[0, row], anchors[1, row], anchors[2, row], anchors[3, row]
        start = max(min(row * _SPACING - band // 2, steps.shape[1] - band), 0)
        most = np.int32(0)  # positive floats sort as their bits do, and an integer maximum is vectorised
        for offset in range(band):
            step = start + offset
            gap = abs(early - steps[0, step]) + abs(late - steps[1, step])
            gap += abs(along - steps[2, step]) + abs(across - steps[3, step])
            even = max(table[row, step + _SLIP], afresh)
            near = max(table[row, step + _SLIP - 1], table[row, step + _SLIP + 1]) - cost
            far = max(table[row, step], table[row, step + 2 * _SLIP]) - far_cost
            table[row + 1, step + _SPACING + _SLIP] = total = max(even, max(near, far)) + gain - gap
            most = max(most, np.float32(total).view(np.int32))
        highest = np.int32(most).view(np.float32)
        afresh = np.float32(max(float(highest) - _JUMP_COST, 0.0))
        if highest > best:
            best_row, best = row + 1, highest
    return best_row, float(best)


@compiled
def _traced(table: Singles, row: int) -> tuple[int, Floats]:
    """The first anchor of the best run that ends in `row`, and the step at which each of its anchors lies."""
    places, column = np.empty(row), int(table[row].argmax())
    while row:
        row -= 1
        places[row] = column - _SPACING - _SLIP
        origin, column = column - _SPACING, int(table[row].argmax())
        best = max(table[row, column] - _JUMP_COST, 0.0)
        for slip in (0, -1, 1, -_SLIP, _SLIP):
            gain = table[row, origin + slip] - _SLIP_COST * abs(slip)
            if gain > best:
                best, column = gain, origin + slip
        if not best:
            break
    return row, places[row:]


@compiled
def _straightened(places: Floats) -> tuple[int, Floats]:
    """The run of anchors along the line that most lie near: its start, and its places with strays mended."""
    lag, most = len(places) // 3, -1.0
    start = slope = 0.0
    for anchor in range(len(places) - lag):
        tried, support = (places[anchor + lag] - places[anchor]) / lag, 0.0
        for other in range(len(places)):
            support += 1 / (1 + (places[anchor] + tried * (other - anchor) - places[other]) ** 2)
        if support > most:
            most, start, slope = support, places[anchor] - tried * anchor, tried
    line, first, last = np.empty(len(places)), len(places), 0
    for anchor in range(len(places)):
        line[anchor] = start + slope * anchor
        if abs(line[anchor] - places[anchor]) <= _SLIP:
            first, last, line[anchor] = min(first, anchor), anchor, places[anchor]
    return first, line[first : last + 1]


@compiled
def _overlap(
    first: int, anchors: Floats, pace: float, own_count: int, their_count: int
) -> tuple[Floats, Floats]:
    """Matching places in their record and in ours, from the first anchor to just past the last."""
    spanned = _SPACING * (len(anchors) - 1)
    left = min((their_count - _BLUR) / pace - _SPACING * first - spanned, own_count - _BLUR - anchors[-1])
    count = spanned + 1 + int(min(max(left, 0), _SPACING - 1))
    theirs, own = np.empty(count), np.empty(count)
    for step in range(count):
        anchor = min(step // _SPACING, len(anchors) - 2)
        theirs[step] = (_SPACING * first + step) * pace
        own[step] = anchors[anchor] + (anchors[anchor + 1] - anchors[anchor]) * (step / _SPACING - anchor)
    return theirs, own


@compiled
def _velocity(codes: Codes) -> Points:
    count, scale = _extent(codes)
    velocity = np.empty(count, np.complex128)
    for step in range(count):
        root = complex(codes[step, 0], codes[step, 1]) * scale
        velocity[step] = root * _size(root)
    return velocity

"""What other devices, faults and replaying do to a signature. Shared by the benchmarks and the tests."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from penward.drivers.settings import DriverName
from penward.drivers.simulators import through_pad
from penward.edge.capture.ink import from_samples, to_samples
from penward.models.formats.units import MM_PER_PIXEL
from penward.models.signature import Flags, Signature
from penward.models.synthesis.pads import resampled, rounded

Change = Callable[[Signature, np.random.Generator], Signature]


def kept(signature: Signature, samples: slice | Flags) -> Signature:
    return Signature(**{name: values[samples] for name, values in signature.channels.items()})


def posed(signature: Signature, size: float, degrees: float = 0) -> Signature:
    path = (signature.x + 1j * signature.y) * size * np.exp(1j * np.radians(degrees)) + (12 - 7j)
    return signature.replace(x=path.real, y=path.imag)


def jittered(signature: Signature, mm: float, rng: np.random.Generator) -> Signature:
    dx, dy = rng.normal(0, mm, (2, len(signature)))
    return signature.replace(x=signature.x + dx, y=signature.y + dy)


def lifted_otherwise(signature: Signature, rng: np.random.Generator) -> Signature:
    """The pen hovers elsewhere, and for longer."""
    in_air = ~signature.contact
    dx, dy = rng.normal(0, 5, (2, len(signature))) * in_air
    return signature.replace(t=signature.t + 0.1 * np.cumsum(in_air), x=signature.x + dx, y=signature.y + dy)


def on_pad(driver: DriverName, signature: Signature) -> Signature:
    """Encoded by the pad's simulator, and decoded by its driver."""
    return from_samples(through_pad(driver, to_samples(signature)))


def thinned(signature: Signature, rng: np.random.Generator) -> Signature:
    """As signature_pad records by default: a point in 16 ms at most, and none within 5 pixels of the last."""
    frames = resampled(signature, 60, rng)
    path, keep, last = (frames.x + 1j * frames.y).tolist(), np.ones(len(frames), dtype=np.bool_), 0
    for index in range(1, len(frames)):
        if (
            frames.contact[index]
            and frames.contact[last]
            and abs(path[index] - path[last]) <= 5 * MM_PER_PIXEL
        ):
            keep[index] = False
        else:
            last = index
    return kept(frames.replace(t=frames.t + rng.uniform(0, 0.008, len(frames))), keep)


def holed(signature: Signature, samples: int) -> Signature:
    """Without some samples from the middle of the longest stroke, whose ends stay."""
    stroke = max(signature.strokes, key=lambda stroke: stroke.stop - stroke.start)
    start = max((stroke.start + stroke.stop - samples) // 2, stroke.start + 2)
    keep = np.ones(len(signature), dtype=np.bool_)
    keep[start : min(start + samples, stroke.stop - 2)] = False
    return kept(signature, keep)


DEVICES: dict[str, Change] = {
    "as recorded": lambda ink, _: ink,
    "half size, 100 dpi": lambda ink, _: rounded(posed(ink, 0.5)),
    "double size, 60 Hz": lambda ink, rng: resampled(posed(ink, 2), 60, rng),
    "240 Hz": lambda ink, rng: resampled(ink, 240, rng),
    "signature_pad's defaults": thinned,
    "the same, half size": lambda ink, rng: thinned(posed(ink, 0.5), rng),
    "the same, double size": lambda ink, rng: thinned(posed(ink, 2), rng),
}
# Each differs from the plain pad, of 100 dpi and 100 Hz, in one way.
PADS: dict[str, Change] = {
    "the plain pad": lambda ink, _: rounded(ink),
    "moved": lambda ink, _: rounded(posed(ink, 1)),
    "half size": lambda ink, _: rounded(posed(ink, 0.5)),
    "double size": lambda ink, _: rounded(posed(ink, 2)),
    "turned 10° left": lambda ink, _: rounded(posed(ink, 1, 10)),
    "turned 10° right": lambda ink, _: rounded(posed(ink, 1, -10)),
    "slanted 10° left": lambda ink, _: rounded(ink.replace(x=ink.x - np.tan(np.radians(10)) * ink.y)),
    "slanted 10° right": lambda ink, _: rounded(ink.replace(x=ink.x + np.tan(np.radians(10)) * ink.y)),
    "60 Hz": lambda ink, rng: rounded(resampled(ink, 60, rng)),
    "240 Hz": lambda ink, rng: rounded(resampled(ink, 240, rng)),
    "5,080 dpi": lambda ink, _: rounded(ink, 5080),
}
HOLES: dict[str, Change] = {
    "120 ms lost": lambda ink, _: holed(ink, 12),
    "300 ms lost": lambda ink, _: holed(ink, 30),
}
COPIES: dict[str, Change] = {
    "moved, 1.7 times the size, turned 8°": lambda ink, _: posed(ink, 1.7, 8),
    "half size, 100 dpi": lambda ink, _: rounded(posed(ink, 0.5)),
    "10% wider": lambda ink, _: ink.replace(x=ink.x * 1.1),
    "60 Hz": lambda ink, rng: resampled(ink, 60, rng),
    "240 Hz": lambda ink, rng: resampled(ink, 240, rng),
    "15% slower, unevenly": lambda ink, _: ink.replace(t=1.15 * ink.t + 0.03 * np.sin(5 * ink.t)),
    "other pen lifts": lifted_otherwise,
    "through a simulated Summagraphics": lambda ink, _: on_pad("summagraphics", ink),
    "through a simulated Topaz": lambda ink, _: on_pad("topaz", ink),
    "4 samples off each end": lambda ink, _: kept(ink, slice(4, -4)),
    "jitter of 0.1 mm": lambda ink, rng: jittered(ink, 0.1, rng),
    "jitter of 0.3 mm": lambda ink, rng: jittered(ink, 0.3, rng),
    "0.8 size, 75 Hz, jitter of 0.1 mm, 100 dpi": lambda ink, rng: rounded(
        jittered(resampled(posed(ink, 0.8, 5), 75, rng), 0.1, rng)
    ),
}


def rippled_in_time(signature: Signature, mm: float, hz: float, rng: np.random.Generator) -> Signature:
    """A sine wave in time on each axis, with its own phase and a frequency near `hz`."""
    dx, dy = mm * np.sin(2 * np.pi * (hz * rng.uniform(0.8, 1.25, (2, 1)) * signature.t + rng.random((2, 1))))
    return signature.replace(x=signature.x + dx, y=signature.y + dy)


def rippled_in_space(
    signature: Signature, mm: float, wavelength_mm: float, rng: np.random.Generator
) -> Signature:
    """As if drawn on a rubber sheet: each axis is pushed by a wave that runs in a direction of its own."""
    along = ((signature.x + 1j * signature.y) * np.exp(2j * np.pi * rng.random((2, 1)))).real
    dx, dy = mm * np.sin(2 * np.pi * (along / wavelength_mm + rng.random((2, 1))))
    return signature.replace(x=signature.x + dx, y=signature.y + dy)


def wandering(signature: Signature, mm: float, rng: np.random.Generator) -> Signature:
    """Four ripples from 0.3 to 4 Hz, which together have the power of one of `mm`."""
    for hz in rng.uniform(0.3, 4, 4):
        signature = rippled_in_time(signature, mm / 2, hz, rng)
    return signature


def retimed(signature: Signature, rng: np.random.Generator) -> Signature:
    """Up to a fifth faster or slower, with a pace that swings by a further tenth."""
    t, swing = signature.t - signature.t[0], rng.uniform(2, 6)
    return signature.replace(
        t=rng.uniform(0.8, 1.2) * (t + 0.1 / swing * np.sin(swing * t + rng.uniform(0, 7)))
    )


def trimmed(signature: Signature, start: float, end: float) -> Signature:
    """Without these shares of its samples."""
    return kept(signature, slice(round(start * len(signature)), round((1 - end) * len(signature))))


def padded(signature: Signature, mm: float, at: int, rng: np.random.Generator) -> Signature:
    """With a curved mark of this length, up to 40 mm from the ink's centre, drawn before sample `at`."""
    along = np.linspace(0, 1, 5 + round(mm))
    heading = np.exp(1j * (rng.uniform(0, 7) + rng.normal(0, 3) * along))
    place = complex(signature.x.mean(), signature.y.mean()) + rng.uniform(0, 40) * np.exp(
        1j * rng.uniform(0, 7)
    )
    path = place + np.cumsum(heading * np.sin(np.pi * along)) * mm / np.sin(np.pi * along).sum()
    pause = rng.uniform(0.1, 0.4)
    t = signature.t[max(at - 1, 0)] + pause + np.arange(len(path)) / 100
    mark = {"t": t, "x": path.real, "y": path.imag, "contact": (along > 0) & (along < 1)}
    later = signature.t + (np.arange(len(signature)) >= at) * (2 * pause + len(path) / 100)
    channels = signature.replace(t=later).channels
    return Signature(
        **{
            name: np.insert(row, at, mark.get(name, np.full(len(t), row.mean())))
            for name, row in channels.items()
        }
    )


def _middle_lift(signature: Signature) -> int:
    return signature.strokes[(len(signature.strokes) - 1) // 2].stop


def _in_time(mm: float, hz: float) -> Change:
    return lambda ink, rng: rippled_in_time(ink, mm, hz, rng)


def _in_space(mm: float, wavelength_mm: float) -> Change:
    return lambda ink, rng: rippled_in_space(ink, mm, wavelength_mm, rng)


def _in_turn(*changes: Change) -> Change:
    return lambda ink, rng: reduce(lambda so_far, change: change(so_far, rng), changes, ink)


DISGUISES: dict[str, Change] = {
    **{f"1 mm ripple at {hz} Hz": _in_time(1, hz) for hz in (0.5, 1, 2, 4, 8)},
    "2 mm ripple at 1 Hz": _in_time(2, 1),
    "four ripples at once": lambda ink, rng: wandering(ink, 1, rng),
    **{f"1 mm ripple every {mm} mm": _in_space(1, mm) for mm in (80, 40, 20, 10)},
    "last tenth cut": lambda ink, _: trimmed(ink, 0, 0.1),
    "first fifth cut": lambda ink, _: trimmed(ink, 0.2, 0),
    "last third cut": lambda ink, _: trimmed(ink, 0, 1 / 3),
    "15% cut from each end": lambda ink, _: trimmed(ink, 0.15, 0.15),
    "a dot after": lambda ink, rng: padded(ink, 0.5, len(ink), rng),
    "a 15 mm mark before": lambda ink, rng: padded(ink, 15, 0, rng),
    "a 60 mm stroke after": lambda ink, rng: padded(ink, 60, len(ink), rng),
    "a 5 mm mark between strokes": lambda ink, rng: padded(ink, 5, _middle_lift(ink), rng),
}
COMBINED: dict[str, Change] = {
    "ripple, last tenth cut, a dot": _in_turn(
        _in_time(1, 1.5), DISGUISES["last tenth cut"], DISGUISES["a dot after"]
    ),
    "ripple, turned, 15% slower": _in_turn(
        _in_time(1, 1.5), lambda ink, _: posed(ink, 1.2, 20).replace(t=1.15 * ink.t)
    ),
    "ripple, 60 Hz": _in_turn(_in_time(1, 1.5), COPIES["60 Hz"]),
    "first fifth cut, re-timed unevenly": _in_turn(DISGUISES["first fifth cut"], retimed),
    "ripple in time, re-timed unevenly": _in_turn(_in_time(1, 1.5), retimed),
    "ripple in space, re-timed unevenly": _in_turn(_in_space(1, 30), retimed),
}

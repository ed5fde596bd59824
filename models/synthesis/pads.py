"""A signature as a pad of another resolution or rate would have reported it."""

import numpy as np

from penward.models.signature import Signature


def rounded(signature: Signature, dpi: float = 100) -> Signature:
    step = 25.4 / dpi
    return signature.replace(x=np.round(signature.x / step) * step, y=np.round(signature.y / step) * step)


def resampled(signature: Signature, hz: float, rng: np.random.Generator) -> Signature:
    """As a pad with its own clock sees it: each stroke loses up to a period at both ends."""
    t = np.arange(signature.t[0] + rng.uniform(0, 1 / hz), signature.t[-1], 1 / hz)
    x, y, contact = (np.interp(t, signature.t, row) for row in (signature.x, signature.y, signature.contact))
    pressure = None if signature.pressure is None else np.interp(t, signature.t, signature.pressure)
    return Signature(t, x, y, contact > 0.999, pressure)

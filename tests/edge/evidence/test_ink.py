import hashlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from penward.edge.evidence.ink import canonical_ink, ink_digest, read_canonical_ink
from penward.models.signature import Signature


def test_the_canonical_form_is_the_documented_line():
    signature = Signature([7, 7.01, 7.02], [1, 1.254, 1.1], [0, -0.0, -2], [1, 1, 0], pressure=[0.5, 1, 0])
    line = b'{"t":[0,100,100],"x":[1000,254,-154],"y":[0,0,-2000],"contact":[1,0,-1],'
    line += b'"pressure":[5000,5000,-10000]}\n'
    assert canonical_ink(signature) == line
    assert ink_digest(signature) == hashlib.sha256(line).hexdigest()


@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([0, -9e8]), st.sampled_from([360, 1e308]))
def test_ink_read_back_is_the_same_ink_with_the_same_digest(seed, points, origin, angle):
    t, x, y, contact, pressure, azimuth, altitude = np.random.default_rng(seed).random((7, points))
    signature = Signature(
        np.sort(t) + 1.8e9, x + origin, y, contact > 0.2, pressure, azimuth * angle, altitude
    )
    back = read_canonical_ink(canonical_ink(signature))
    assert ink_digest(back) == ink_digest(signature) != ink_digest(signature.replace(y=y + 0.002))
    assert np.abs(back.x - signature.x).max() < 0.00051
    assert back.channels.keys() == signature.channels.keys()

import numpy as np
import pytest
from matplotlib.image import imread

from penward.models import ModelsError, Signature
from penward.models.pictures.plot import plot_signature
from penward.models.synthesis import SyntheticWriter

*REFERENCES, GENUINE = (SyntheticWriter(3).genuine(seed) for seed in range(6))
BUMP = np.exp(-(((GENUINE.t - GENUINE.t.mean()) / 0.15) ** 2))
BENT = GENUINE.replace(y=GENUINE.y + 15 * BUMP)


def orange_pixels(path):
    red, _, blue = imread(path).T[:3]
    return np.count_nonzero(red - blue > 0.3)


def test_the_marks_are_where_the_line_was_bent(tmp_path):
    marks = plot_signature(BENT, REFERENCES, tmp_path / "bent.svg")
    bent = (BENT.x + 1j * BENT.y)[BUMP > 0.1]
    assert len(marks) > 3 * len(plot_signature(GENUINE, REFERENCES, tmp_path / "genuine.svg"))
    assert np.median(np.abs(marks[:, None] - bent).min(axis=1)) < 1


def test_the_picture_is_private_and_shows_marks_only_against_references(tmp_path):
    plot_signature(BENT, REFERENCES, tmp_path / "against.png")
    plot_signature(BENT, [], tmp_path / "alone.PNG")
    assert orange_pixels(tmp_path / "against.png") > 1000
    assert orange_pixels(tmp_path / "alone.PNG") == 0
    assert (tmp_path / "against.png").stat().st_mode & 0o077 == 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "ink",
    [GENUINE.replace(t=0 * GENUINE.t), Signature([0], [1], [1], [True]), Signature([0], [1], [1], [False])],
)
def test_ink_without_times_or_length_is_drawn_too(tmp_path, ink):
    plot_signature(ink, REFERENCES[:1], tmp_path / "ink.svg")
    assert "<svg" in (tmp_path / "ink.svg").read_text()


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ModelsError, match=r"\.png, \.svg or \.pdf"):
        plot_signature(GENUINE, [], tmp_path / "ink.json")

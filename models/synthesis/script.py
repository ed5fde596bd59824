"""What a synthetic writer writes: an invented name, as the targets that the pen aims for in turn."""

from typing import NamedTuple

import numpy as np

# A glyph is a list of "x,y,turn": aim for (x, y), in heights of a small letter, along an arc that turns
# anticlockwise by so many radians. "^" moves through the air.
_VOWELS = (
    "1,1,-.5 .1,.1,2.2 1,1,1.6 1.1,-.1,.5",  # a
    ".9,1,1.3 .4,-.1,2.6",  # e
    ".5,1.1,.9 .5,-.1,.6",  # i
    ".8,1,-.4 .3,-.1,2.2 .7,1.1,2.4 1.2,.6,1.4",  # o
    ".4,1.1,.7 .5,-.1,.9 1.1,1.1,.9 1.2,-.1,.6",  # u
)
_CONSONANTS = (
    ".8,2.5,1.2 .4,-.2,1.3 1,1,1.8 1.3,.7,1.2",  # b
    "1,1,-.7 .5,-.1,2.8",  # c
    "1,1,-.5 .1,.1,2.2 1.3,2.5,1.2 1.1,-.1,.7",  # d
    ".9,2.5,1.1 .3,-1.7,.8 .5,.3,1.6",  # f
    "1,1,-.5 .1,.1,2.2 1.1,1.1,1.5 .5,-1.8,-1 1,.1,-1.4",  # g
    ".8,2.5,1.1 .3,-.2,.8 1.1,1.1,-.9 1.2,-.1,.2",  # h
    ".8,2.5,1.1 .3,-.2,.8 1.2,1.1,-.8 .5,.4,-.9 1.3,-.1,.6",  # k
    ".9,2.6,1.2 .5,-.2,1.3",  # l
    ".4,1.1,0 .4,-.1,-.5 1,1.1,-.7 1,-.1,-.5 1.6,1.1,-.7 1.7,-.1,0",  # m
    ".4,1.1,0 .4,-.1,-.5 1.1,1.1,-.7 1.2,-.1,0",  # n
    ".5,1.1,.7 .3,-1.6,0 .9,1.1,-.6 .6,0,-2.4",  # p
    ".4,1.2,.6 1,.9,1 1,-.1,.8",  # r
    ".7,1.2,.6 1,.1,-.4 .3,.1,-1.4",  # s
    ".6,2.1,.7 .6,-.1,.6 ^0,1.3,0 1.4,1.5,-.2 ^1,.1,0",  # t
    ".3,1.1,0 .6,-.1,.5 1.1,1.1,.9 1.4,.8,1",  # v
    ".4,1.1,.6 .5,-.1,.9 1.2,1.1,.9 .6,-1.8,-1 1.1,.1,-1.4",  # y
)
_CAPITALS = (
    "^0,0,0 1.3,3.2,.4 1.9,-.2,.2 .4,1.3,1.2 2.1,1.1,.2",  # A
    "^.6,2.9,0 .3,-.2,0 ^0,2.3,0 1.7,2.6,-1.9 .6,1.5,-1.2 1.9,.5,-1.8 .4,.1,-1.4",  # B
    "^1.5,2.2,0 1.4,3.2,2 0,.7,1.5 1.6,.2,1.9",  # C
    "^.7,2.8,0 .3,-.1,-.3 2.2,1.5,1.9 -.1,2.7,2",  # D
    "^1.6,2.8,0 .2,2.3,2 1.2,1.6,1.2 0,.4,1.7 1.7,.2,1.4",  # E
    "^1.7,2.9,0 0,.6,2 1.8,1.5,2.2 1.2,-1.6,-.8 1.8,.2,-1.5",  # G
    "^.4,3,0 .1,-.1,-.2 ^1.8,3.1,0 1.5,-.2,.3 .1,1.4,1.1 2,1.3,.2",  # H
    "^.2,2.2,0 1.4,3.2,-1 .7,-1.6,-.5 1.5,.5,-2",  # J
    "^.5,3,0 .2,-.2,-.2 ^1.9,3,0 .2,1.3,-.5 1.9,-.1,.4",  # K
    "^.2,1.8,0 1.5,3.2,1.6 .4,0,.3 -.2,.4,-2 1.9,0,.6",  # L
    "^0,0,0 .7,3.1,.3 1.1,.5,.3 2,3.1,.2 2.3,-.1,.5",  # M
    "^0,0,0 .5,3.1,.2 1.4,-.2,.4 2,3.2,.3 ^2,.2,0",  # N
    "^1.3,3,0 .5,-.1,2.2 1.2,3,2.6 2.2,2.2,1.3 ^2,.2,0",  # O
    "^.7,2.8,0 .3,-.4,0 ^0,2.2,0 2,2.6,-2 .5,1.3,-1.5 ^1.4,.2,0",  # P
    "^.6,2.8,0 .2,-.2,0 .9,3.1,-.5 1.8,2.2,-1.6 .4,1.4,-1 2,-.1,.5",  # R
    "^1.8,2.8,0 .3,2.2,2.2 1.6,.6,-.4 -.1,.3,-2 1.8,.5,-.4",  # S
    "^-.2,2.7,0 2.8,3.2,-.3 ^1.3,3,0 1,-.1,.1",  # T
    "^0,3,0 .5,-.2,.4 1.2,2.2,.4 1.6,-.2,.5 2.4,3.1,.6 ^2.3,.2,0",  # W
    "^.1,2.8,0 1.9,3,.4 0,0,.1 2,-.1,-.5",  # Z
)
# Brush strokes, in a unit square, from which invented ideographs are built.
_BRUSH_STROKES = (
    "^0,.6,0 1,.75,-.2",
    "^.5,1.1,0 .5,-.2,0",
    "^.8,1,0 0,0,-.8",
    "^.2,.9,0 1.1,0,.7",
    "^.3,.8,0 .6,.5,-.4",
    "^0,.8,0 .9,.95,0 .8,-.1,-.3 .5,.15,-.5",
    "^.4,1.1,0 .2,0,.5 1,.2,.8",
    "^.1,.9,0 .9,1,.2 .1,.1,0 1,.2,-.3",
    "^0,.7,0 1,.8,0 ^.5,1.2,0 .45,-.2,0",
    "^.1,.9,0 .15,.1,.2 .3,.9,-.6 .9,.9,0 .7,0,-.5",
)


class Aim(NamedTuple):
    target: complex
    turn: float
    contact: bool


def invent_name(rng: np.random.Generator) -> list[Aim]:
    """Cursive for most writers, ideographs for the rest. The first aim is where the pen starts."""
    return _cursive(rng) if rng.random() < 0.8 else _ideographs(rng)


def _glyph(choices: tuple[str, ...], rng: np.random.Generator, origin: complex, size: float) -> list[Aim]:
    aims = []
    for step in choices[rng.integers(len(choices))].split():
        x, y, turn = map(float, step.removeprefix("^").split(","))
        aims.append(Aim(origin + size * complex(x, y), turn, not step.startswith("^")))
    return aims


def _right_edge(aims: list[Aim]) -> float:
    return max(aim.target.real for aim in aims[-3:])


def _cursive(rng: np.random.Generator) -> list[Aim]:
    aims: list[Aim] = []
    lift_chance = rng.uniform(0, 0.6)
    capital_size = rng.uniform(0.9, 1.5)
    words = ((4,), (5,), (6,), (0, 3), (0, 4), (2, 2), (1, 3))[rng.integers(7)]
    for letters in words:
        aims += _glyph(_CAPITALS, rng, _right_edge(aims) + 0.9 if aims else 0, capital_size)
        for position in range(letters):
            letter = _glyph(_CONSONANTS if position % 2 else _VOWELS, rng, _right_edge(aims) + 0.15, 1)
            if rng.random() < lift_chance:
                aims.append(Aim(complex(_right_edge(aims) + 0.3, 0.4), 0, False))
            aims += letter
    end = _right_edge(aims)
    aims.append(Aim(complex(end + rng.uniform(0.5, 2), rng.uniform(0.2, 1.2)), 0.9, True))
    flourish = rng.random()
    if flourish < 0.25:  # swept back under the name
        aims.append(Aim(complex(rng.uniform(0, end / 2), -1.2), -0.5, True))
    elif flourish < 0.5:  # underlined
        aims += [Aim(complex(rng.uniform(0, 2), -1.1), 0, False), Aim(complex(end, -0.6), -0.2, True)]
    return aims


def _ideographs(rng: np.random.Generator) -> list[Aim]:
    aims: list[Aim] = []
    join_chance = rng.uniform(0.1, 0.7)
    characters = int(rng.integers(2, 4))
    for character in range(characters):
        parts = int(rng.integers(3, 8 - characters))
        for part in range(parts):
            size = rng.uniform(1.6, 3.2)
            corner = complex(
                4.6 * character + rng.uniform(0, 3.6 - size), (4.6 - size) * (1 - part / (parts - 1))
            )
            approach, *rest = _glyph(_BRUSH_STROKES, rng, corner, size)
            aims += [approach._replace(contact=part > 0 and rng.random() < join_chance), *rest]
    return aims

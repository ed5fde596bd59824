"""Pads made of software, written from the same protocol descriptions as the drivers."""

from penward.drivers.simulators.catalogue import simulator_for, through_pad
from penward.drivers.simulators.terminal import SimulatedPad

__all__ = ["SimulatedPad", "simulator_for", "through_pad"]

"""The learned kernels: which time functions each network reads, and the distance between two outputs."""

from collections.abc import Mapping

from penward.models.kernels import Kernel
from penward.models.kernels.neural.functions import FUNCTIONS, time_functions
from penward.models.kernels.neural.network import OUTPUT_STEP, Network
from penward.models.numeric.dtw import ByteSeries, matched_cost

RIGIDITY = 0.15  # the cost of a non-diagonal step. The networks are trained with it, and scale to suit it
SLACK = 1.3  # of `matched_cost`: low enough to refuse half a signature, and high enough to forgive a pause
_RIGIDITY_STEPS = float(round(RIGIDITY / OUTPUT_STEP))

_SPEED = "speed log_speed acceleration_along"
_CURVE = "acceleration_across turning turning_size"
_HEADING = "heading_x heading_y"
_VECTORS = "velocity_x velocity_y acceleration_x acceleration_y"
_LOCAL = "local_velocity_x local_velocity_y local_speed local_acceleration_along local_acceleration_across"
_BANK = {
    "L1": ("the whole motion", f"{_VECTORS} {_SPEED} {_HEADING} {_CURVE}"),
    "L2": ("speed and curvature, in any direction", f"{_SPEED} {_CURVE} local_speed"),
    "L3": ("motion against its surroundings", f"{_LOCAL} log_speed {_HEADING} turning turning_size"),
    "L4": ("motion and place", f"x y velocity_x velocity_y {_SPEED} {_HEADING} {_CURVE}"),
    "L5": ("heading and curvature", f"{_HEADING} {_CURVE} log_speed local_acceleration_along"),
    "L6": ("pressure with speed", f"pressure pressure_rate {_SPEED} {_HEADING} turning"),
}
# Rows of `time_functions`. Every network reads contact.
INPUTS = {name: (0, *map(FUNCTIONS.index, inputs.split())) for name, (_, inputs) in _BANK.items()}


def learned_kernels(networks: Mapping[str, Network]) -> dict[str, Kernel]:
    return {
        name: Kernel(
            name, subject, time_functions, INPUTS[name], _distance, _needs(inputs), networks[name].forward
        )
        for name, (subject, inputs) in _BANK.items()
        if name in networks
    }


def _needs(inputs: str) -> tuple[str, ...]:
    return ("pressure",) if "pressure" in inputs else ()


def _distance(a: ByteSeries, b: ByteSeries) -> float:
    return OUTPUT_STEP * matched_cost(a, b, _RIGIDITY_STEPS, SLACK)

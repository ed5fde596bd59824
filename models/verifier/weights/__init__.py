"""Everything that training fits: networks, scales, feature statistics and the calibration.

The shipped set was fitted on the 45 writers of SVC2004.
"""

import hashlib
import io
import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from penward.models.features import Gaussian, Population
from penward.models.kernels import KERNELS, Kernel
from penward.models.kernels.neural.bank import INPUTS, learned_kernels
from penward.models.kernels.neural.network import Network
from penward.models.verdict import LEAST_RATE, MOST_RATE

SHIPPED = Path(__file__).with_name("shipped.npz")

UNBOUNDED = 1e9  # JSON has no infinity
USUAL_REFERENCES = 5  # the thresholds are fitted for this many


class KernelScale(NamedTuple):
    """One kernel over all writers."""

    centre: float  # the normalised log distance midway between genuine signatures and skilled forgeries
    prior: float  # from 0 to 1, by how well it parts them


class Calibration(msgspec.Struct, frozen=True, dict=True):
    """What distances mean, on writers whom the networks have not seen. The defaults adjust nothing."""

    # The score is the chance that a signature is genuine, were skilled forgeries as common.
    slope: float = 1.0
    even_odds: float = 0.0
    # For each false accept rate, lowest first, the greatest distance that is accepted.
    limits: dict[float, float] = msgspec.field(
        default_factory=lambda: {LEAST_RATE: -UNBOUNDED, MOST_RATE: UNBOUNDED}
    )
    # What is added to a distance: for each reference short of the usual, after an update, for thinned ink.
    per_missing_reference: float = 0.0
    updated: float = 0.0
    thinned: float = 0.0
    thinned_slowness: float = 0.0  # times the logarithm of its duration over the references'
    unlike: float = UNBOUNDED  # a signature further away than this is never learned
    outlying: float = UNBOUNDED  # a reference further than this from the others is worth signing again
    stranger: float = -UNBOUNDED  # a likelihood ratio of the features below this suggests another writer

    def offset(self, references: int, updated: bool, thinned: bool) -> float:
        missing = max(USUAL_REFERENCES - references, 0)
        return self.per_missing_reference * missing + self.updated * updated + self.thinned * thinned

    def limit(self, false_accept_rate: float) -> float:
        if false_accept_rate in self.limits:
            return self.limits[false_accept_rate]
        return float(
            np.interp(math.log(false_accept_rate), np.log(list(self.limits)), list(self.limits.values()))
        )

    @cached_property
    def limit_range(self) -> tuple[float, float]:
        return self.limits[LEAST_RATE], self.limits[MOST_RATE]

    def score(self, distance: float) -> float:
        log_odds = self.slope * (self.even_odds - distance)
        return 1 / (1 + math.exp(-log_odds)) if log_odds > -700 else 0.0

    def distance(self, score: float) -> float:
        """The inverse of `score`."""
        if not 0 < score < 1:
            return -math.inf if score >= 1 else math.inf
        return self.even_odds - math.log(score / (1 - score)) / self.slope


@dataclass(frozen=True, eq=False)
class Weights:
    networks: dict[str, Network]
    scales: dict[str, KernelScale]
    population: Population
    calibration: Calibration
    trained_on: NDArray[np.uint32]  # a checksum of each genuine signature

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        """Those that training has measured. A new one is left out until then."""
        every = KERNELS | learned_kernels(self.networks)
        return {name: kernel for name, kernel in every.items() if name in self.scales}

    @cached_property
    def id(self) -> str:
        """Of all that selection reads. The calibration is left out, so a new threshold rebuilds nothing."""
        digest = hashlib.blake2b(digest_size=8)
        for array in replace(self, calibration=Calibration())._arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **self._arrays())

    @classmethod
    def load(cls, path: Path) -> Weights:
        arrays = np.load(io.BytesIO(path.read_bytes()))
        scales, calibration, count = msgspec.json.decode(
            arrays["constants"].tobytes(), type=tuple[dict[str, KernelScale], Calibration, int]
        )
        networks = {
            name: Network(*(arrays[f"{name}.{part}"].astype(np.float32) for part in Network._fields))
            for name in INPUTS
            if name in scales
        }
        population = Population(Gaussian(arrays["mean"], arrays["covariance"], count), arrays["within"])
        return cls(networks, scales, population, calibration, arrays["trained_on"])

    def _arrays(self) -> dict[str, NDArray[np.generic]]:
        others = self.population.others
        constants = msgspec.json.encode((self.scales, self.calibration, others.count))
        return {
            **{
                f"{name}.{part}": matrix.astype(np.float16)
                for name, network in self.networks.items()
                for part, matrix in network._asdict().items()
            },
            "mean": others.mean,
            "covariance": others.covariance,
            "within": self.population.within,
            "constants": np.frombuffer(constants, np.uint8),
            "trained_on": self.trained_on,
        }


@cache
def shipped() -> Weights:
    return Weights.load(SHIPPED)

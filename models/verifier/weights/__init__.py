"""Everything that training fits. The shipped set was fitted on the 45 writers of SVC2004."""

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
from penward.models.verdict import Level

SHIPPED = Path(__file__).with_name("shipped.npz")

_LEAST_PRIOR = 0.5


class KernelScale(NamedTuple):
    """One kernel over all writers. Its normalised log distance is `centre` for a usual genuine signature."""

    centre: float
    gap: float  # to a usual skilled forgery
    prior: float  # from 0 to 1, the best kernel's


class Calibration(msgspec.Struct, frozen=True):
    """The log odds of a genuine signature are `bias`, less each part of the evidence times its weight."""

    bias: float = 0.0
    kernels: float = 1.0
    features: float = 0.0
    slowness: float = 0.0
    shape: float = 0.0
    references: float = 0.0
    # Forgers copy shape well, so it counts only past this, where it tells of another signature altogether.
    ordinary_shape: float = 0.0
    thresholds: dict[Level, float] = {}
    unlike: float = 0.0  # the score below which a signature is not learnt

    def score(
        self, kernels: float, features: float, slowness: float, shape: float, references: float
    ) -> float:
        against = self.kernels * kernels + self.features * features + self.slowness * slowness
        against += self.shape * max(shape - self.ordinary_shape, 0) + self.references * references
        return 1 / (1 + math.exp(min(against - self.bias, 700)))


@dataclass(frozen=True, eq=False)
class Weights:
    networks: dict[str, Network]
    scales: dict[str, KernelScale]
    population: Population
    calibration: Calibration
    trained_on: NDArray[np.uint32]  # a checksum of each genuine signature

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        return KERNELS | learned_kernels(self.networks)

    def candidates(self, pruned: bool) -> list[Kernel]:
        """A pruned model is spared the kernels whose prior is too low for them ever to be chosen."""
        least = _LEAST_PRIOR if pruned else 0
        return [self.kernels[name] for name, scale in self.scales.items() if scale.prior >= least]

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
    def load(cls, path: Path) -> "Weights":
        arrays = np.load(io.BytesIO(path.read_bytes()))
        scales, calibration, count = msgspec.json.decode(
            arrays["constants"].tobytes(), type=tuple[dict[str, KernelScale], Calibration, int]
        )
        networks = {
            name: Network(*(arrays[f"{name}.{part}"].astype(np.float32) for part in Network._fields))
            for name in INPUTS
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

"""One writer's model: references, and the kernels and features that tell their hand from others."""

import math
import zlib
from functools import cached_property

import msgspec
import numpy as np

from penward.models.errors import ModelFormatError, ModelsError, UnlikeError
from penward.models.features import NAMES
from penward.models.preprocess import endpointing
from penward.models.preprocess.quality import capture_fault
from penward.models.signature import Signature
from penward.models.verdict import LEVELS, Level, Verdict
from penward.models.verifier.packing import pack_ink, unpack_ink
from penward.models.verifier.reasons import Manner, main_difference
from penward.models.verifier.scoring import Comparison
from penward.models.verifier.template import DAMAGED, Recipe
from penward.models.verifier.weights import Weights, shipped

FEWEST_REFERENCES = 3
MOST_REFERENCES = 12


class WriterModel:
    """Made by `enrol` or `from_bytes`, and never changed.

    `outliers` are the indices of references worth signing again, as they were given to `enrol`.
    """

    def __init__(self, recipe: Recipe, weights: Weights) -> None:
        self._recipe, self._weights = recipe, weights
        self.references = [unpack_ink(ink) for ink in recipe.inks]
        self.outliers: list[int] = []

    @property
    def kernels(self) -> dict[str, float]:
        return dict(self._recipe.kernels)

    @property
    def features(self) -> list[str]:
        return list(self._recipe.features)

    @property
    def weights_id(self) -> str:
        """Which weights built this model."""
        return self._recipe.weights

    @property
    def stale(self) -> bool:
        """Whether other weights built it. It still verifies, but store `rebuilt()` to spare the work."""
        return self.weights_id != self._weights.id

    def verify(self, signature: Signature, level: Level = "standard") -> Verdict:
        if level not in LEVELS:
            raise ModelsError(f"the level must be one of {', '.join(LEVELS)}")
        threshold = self._weights.calibration.thresholds[level]
        if fault := capture_fault(signature):
            return Verdict("retry", 0.0, threshold, fault)
        score = self._weights.calibration.score(*self.comparison.evidence(signature))
        if score >= threshold:
            return Verdict("accept", score, threshold)
        return Verdict("reject", score, threshold, main_difference(self._manner, signature))

    def updated(self, signature: Signature) -> "WriterModel":
        """With a signature known to be genuine among the references. Raises UnlikeError for another's."""
        verdict = self.verify(signature)
        if verdict.outcome == "retry":
            raise UnlikeError(f"the signature is a poor capture ({verdict.reason}): sign it again")
        if verdict.score < self._weights.calibration.unlike:
            raise UnlikeError("the signature is too unlike the writer's to learn from: enrol them again")
        recipe, ink = self.comparison.recipe, pack_ink(signature)
        if ink in recipe.inks:
            return self
        inks, enrolled = [*recipe.inks, ink], recipe.enrolled
        doubted = recipe.doubted + [len(recipe.inks)] * (verdict.outcome == "reject")
        if len(inks) > MOST_REFERENCES:
            # The oldest goes, but for a few from the enrolment, so that the model cannot drift away.
            del inks[FEWEST_REFERENCES]
            enrolled = max(enrolled - 1, FEWEST_REFERENCES)
            doubted = [index - 1 for index in doubted if index != FEWEST_REFERENCES]
        changed = msgspec.structs.replace(
            recipe, inks=inks, enrolled=enrolled, doubted=doubted, allowances={}
        )
        return WriterModel(changed, self._weights)

    def rebuilt(self) -> "WriterModel":
        """The model that this release's weights make of the same references."""
        from penward.models.verifier.selection import choose  # loads cvxopt, which verifying is spared

        kernels, features = choose(
            self.references[: self._recipe.enrolled], self._weights, self._recipe.pruned
        )
        changes = {"weights": self._weights.id, "kernels": kernels, "features": features, "allowances": {}}
        return WriterModel(msgspec.structs.replace(self._recipe, **changes), self._weights)

    def closing_pause(self, ink_so_far: Signature) -> float:
        """The seconds without ink, from this pen lift on, after which the signature is over."""
        return endpointing.closing_pause(self._habit, ink_so_far)

    def to_bytes(self) -> bytes:
        return (self._recipe if self._recipe.allowances else self.comparison.recipe).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "WriterModel":
        recipe = Recipe.from_bytes(data)
        try:
            model = cls(recipe, shipped())
        except (ValueError, zlib.error):
            raise ModelFormatError(DAMAGED) from None
        if not model._is_whole():
            raise ModelFormatError(DAMAGED)
        return model

    @cached_property
    def comparison(self) -> Comparison:
        return (
            self.rebuilt().comparison
            if self.stale
            else Comparison(self._recipe, self.references, self._weights)
        )

    @cached_property
    def _manner(self) -> Manner:
        return Manner.of(self.references)

    @cached_property
    def _habit(self) -> endpointing.ClosingHabit:
        return endpointing.ClosingHabit.of(self.references)

    def _is_whole(self) -> bool:
        recipe = self._recipe
        if not FEWEST_REFERENCES <= recipe.enrolled <= len(recipe.inks) <= MOST_REFERENCES:
            return False
        return self.stale or (
            recipe.kernels.keys() == recipe.allowances.keys() <= self._weights.kernels.keys()
            and any(not self._weights.kernels[name].needs for name in recipe.kernels)
            and all(0 < weight < math.inf for weight in recipe.kernels.values())
            and set(recipe.features) <= set(NAMES)
            and 0 < len(recipe.feature_rows) == 4 * len(recipe.inks) * len(recipe.features)
        )


def warm_up() -> None:
    """Load or compile everything that verifying with a pruned model needs."""
    t = np.arange(100) / 100
    loops = [
        Signature(t, 30 * t + 5 * np.cos(k * t), 5 * np.sin(k * t), t >= 0, pressure=t)
        for k in (20, 21, 22, 40)
    ]
    kernels = {kernel.name: 1.0 for kernel in shipped().candidates(pruned=True)}
    recipe = Recipe(shipped().id, list(map(pack_ink, loops[:3])), 3, [], True, kernels, list(NAMES))
    model = WriterModel(recipe, shipped())
    model.verify(loops[3])
    main_difference(model._manner, loops[3])
    model.closing_pause(loops[3])

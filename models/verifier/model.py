"""One writer's model: a template, and the rules for judging signatures and learning from them."""

import math
import zlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from penward.models.errors import ModelFormatError, ModelsError, UnlikeError
from penward.models.features import NAMES
from penward.models.preprocess import endpointing
from penward.models.preprocess.quality import capture_fault
from penward.models.signature import Signature
from penward.models.verdict import LEVELS, Level, TemplateUpdate, Verdict
from penward.models.verifier.reasons import Manner, main_difference
from penward.models.verifier.scoring import Scorer
from penward.models.verifier.template import (
    DAMAGED,
    FEWEST_REFERENCES,
    MOST_REFERENCES,
    VERSION,
    Selection,
    Template,
    pack_ink,
    unpack_ink,
)
from penward.models.verifier.weights import Weights, shipped


class WriterModel:
    """Made by `enrol` or `from_bytes`, and never changed.

    `outliers` are the indices of references worth signing again, as they were given to `enrol`.
    """

    def __init__(self, template: Template, weights: Weights, outliers: Iterable[int] = ()) -> None:
        self._template, self._weights = template, weights
        self.outliers = list(outliers)

    @property
    def enrolled(self) -> list[bytes]:
        return list(self._template.enrolled)

    @property
    def updates(self) -> list[TemplateUpdate]:
        return list(self._template.updates)

    @cached_property
    def references(self) -> list[Signature]:
        """What a signature is compared with: as much of the enrolment as the updates leave room for."""
        learned = [update.ink for update in self.updates]
        room = MOST_REFERENCES - len(learned) - FEWEST_REFERENCES
        kept, others = self.enrolled[:FEWEST_REFERENCES], self.enrolled[FEWEST_REFERENCES:]
        return list(map(unpack_ink, kept + others[max(len(others) - room, 0) :] + learned))

    @property
    def kernels(self) -> dict[str, float]:
        return dict(self._template.selection.kernels)

    @property
    def features(self) -> list[str]:
        return list(self._template.selection.features)

    @property
    def stale(self) -> bool:
        """Whether other code or weights built it. It still verifies, but store `rebuilt()` to spare work."""
        return (self._template.version, self._template.weights) != (VERSION, self._weights.id)

    def verify(self, signature: Signature, level: Level = "standard") -> Verdict:
        if level not in LEVELS:
            raise ModelsError(f"the level must be one of {', '.join(LEVELS)}")
        threshold = self._weights.calibration.thresholds[level]
        if fault := capture_fault(signature):
            return Verdict("retry", 0.0, threshold, fault)
        score = self._weights.calibration.score(*self.scorer.evidence(signature))
        if score >= threshold:
            return Verdict("accept", score, threshold)
        return Verdict("reject", score, threshold, main_difference(self._manner, signature))

    def update_from(self, signature: Signature) -> TemplateUpdate:
        """The update for a signature known to be genuine. Raises UnlikeError for another writer's."""
        verdict = self.verify(signature)
        if verdict.outcome == "retry":
            raise UnlikeError(f"the signature is a poor capture ({verdict.reason})", "sign it again")
        if verdict.score < self._weights.calibration.unlike:
            raise UnlikeError("the signature is too unlike the writer's to learn from", "enrol them again")
        return TemplateUpdate(
            pack_ink(signature), "confirmed" if verdict.outcome == "accept" else "overridden"
        )

    def with_updates(self, updates: Iterable[TemplateUpdate]) -> "WriterModel":
        """The enrolment with these updates, oldest first, in place of any that it held."""
        distinct = {each.ink: each for each in updates if each.ink not in self._template.enrolled}
        kept = list(distinct.values())[FEWEST_REFERENCES - MOST_REFERENCES :]
        return WriterModel(replace(self._template, updates=kept), self._weights)

    def updated(self, signature: Signature) -> "WriterModel":
        return self.with_updates([*self.updates, self.update_from(signature)])

    def rebuilt(self) -> "WriterModel":
        """The model that this release makes of the same ink."""
        from penward.models.verifier.selection import select  # loads cvxopt, which verifying is spared

        selection = select(
            list(map(unpack_ink, self.enrolled)), self._weights, self._template.selection.pruned
        )
        template = replace(self._template, selection=selection, weights=self._weights.id, version=VERSION)
        return WriterModel(template, self._weights)

    def closing_pause(self, ink_so_far: Signature) -> float:
        """The seconds without ink, from this pen lift on, after which the signature is over."""
        return endpointing.closing_pause(self._habit, ink_so_far)

    def to_bytes(self) -> bytes:
        return self._template.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "WriterModel":
        model = cls(Template.from_bytes(data), shipped())
        if not model._is_whole():
            raise ModelFormatError(*DAMAGED)
        return model

    @cached_property
    def scorer(self) -> Scorer:
        if self.stale:
            return self.rebuilt().scorer
        first = len(self.references) - len(self.updates)
        overridden = [at for at, each in enumerate(self.updates, first) if each.origin == "overridden"]
        return Scorer(self.references, overridden, self._template.selection, self._weights)

    @cached_property
    def _manner(self) -> Manner:
        return Manner.of(self.references)

    @cached_property
    def _habit(self) -> endpointing.ClosingHabit:
        return endpointing.ClosingHabit.of(self.references)

    def _is_whole(self) -> bool:
        try:
            if len(self.enrolled) < FEWEST_REFERENCES or len(self.references) > MOST_REFERENCES:
                return False
        except (ValueError, zlib.error):
            return False
        return self.stale or (
            self.kernels.keys() <= self._weights.scales.keys()
            and any(not self._weights.kernels[name].needs for name in self.kernels)
            and all(0 < weight < math.inf for weight in self.kernels.values())
            and set() < set(self.features) <= set(NAMES)
        )


def warm_up() -> None:
    """Load or compile everything that verifying with a pruned model needs."""
    t = np.arange(100) / 100
    loops = [
        Signature(t, 30 * t + 5 * np.cos(k * t), 5 * np.sin(k * t), t >= 0, pressure=t)
        for k in (20, 21, 22, 40)
    ]
    selection = Selection({kernel.name: 1.0 for kernel in shipped().candidates(True)}, list(NAMES), True)
    model = WriterModel(Template(list(map(pack_ink, loops[:3])), selection, shipped().id), shipped())
    model.verify(loops[3])
    main_difference(model._manner, loops[3])
    model.closing_pause(loops[3])

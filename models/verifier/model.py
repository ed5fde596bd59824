"""One writer's model: a template, and the rules for judging signatures and learning from them."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Final

import numpy as np
from msgspec.structs import replace

from penward.models.errors import EnrolmentError, ModelFormatError, UnlikeError
from penward.models.features import NAMES
from penward.models.preprocess import endpointing
from penward.models.preprocess.quality import capture_fault
from penward.models.preprocess.thinning import thinned
from penward.models.signature import Signature
from penward.models.verdict import Level, Next, TemplateUpdate, Verdict, false_accept_rate, worth_keeping
from penward.models.verifier.orientation import orientation_fault
from penward.models.verifier.reasons import Manner, main_difference
from penward.models.verifier.references import Reference, packed_measures, unpacked_references
from penward.models.verifier.scoring import Scorer
from penward.models.verifier.template import (
    DAMAGED,
    FEWEST_REFERENCES,
    MOST_FORGERIES,
    MOST_REFERENCES,
    VERSION,
    Hyperplane,
    Selection,
    Template,
    pack_ink,
    without_tilt,
)
from penward.models.verifier.weights import Weights, shipped

# Each rejected try adds its shortfall to the distance of the visit's later tries, which amounts to judging
# their mean. Together they add at most this, so that botched ones cannot sink a good one: three quarters
# of genuine signatures pass by more. A forger gains nothing measurable from the bound.
_MOST_SHORTFALL = 0.09
# An accept is learned only if it would also pass at this level.
_LEARNED_AT: Level = "strict"


class WriterModel:
    """Made by `enrol` or `from_bytes`, and never changed.

    `outliers` are the indices of references worth signing again, as they were given to `enrol`.
    """

    def __init__(
        self,
        template: Template,
        weights: Weights,
        outliers: Iterable[int] = (),
        measured: Mapping[bytes, Reference] = {},
    ) -> None:
        self._template, self._weights = template, weights
        self._references = {ink: measured.get(ink) or Reference(ink) for ink in template.references()}
        self.outliers = list(outliers)

    @property
    def enrolled(self) -> list[bytes]:
        return list(self._template.enrolled)

    @property
    def updates(self) -> list[TemplateUpdate]:
        return list(self._template.updates)

    @property
    def forgeries(self) -> list[bytes]:
        return list(self._template.forgeries)

    @property
    def references(self) -> list[Signature]:
        """What a signature is compared with: the updates, and as much of the enrolment as fits."""
        return [each.signature for each in self._references.values()]

    @property
    def packed_references(self) -> list[bytes]:
        return list(self._references)

    @property
    def kernels(self) -> dict[str, float]:
        """Each kernel's share of the weight. Those chosen against known forgeries, if any, have half."""
        shares = dict(self._template.selection.kernels)
        if not self._template.hyperplanes:
            return shares
        chosen = self._template.hyperplanes[-1].kernels
        total = sum(weight for weight, _ in chosen.values())
        for name, (weight, _) in chosen.items():
            shares[name] = shares.get(name, 0) + weight / total
        return {name: share / 2 for name, share in shares.items()}

    @property
    def features(self) -> list[str]:
        return list(self._template.selection.features)

    @property
    def stale(self) -> bool:
        """Whether other code or weights built it. It still verifies, but store `rebuilt()` to spare work."""
        return (self._template.version, self._template.weights) != (VERSION, self._weights.id)

    def verify(
        self, signature: Signature, level: Level | float = "standard", earlier: Sequence[float] = ()
    ) -> Verdict:
        """`earlier` holds the `alone` of each try that was rejected in this visit, oldest first."""
        calibration = self._weights.calibration
        limit = calibration.limit(false_accept_rate(level))
        threshold = calibration.score(limit)
        if fault := capture_fault(signature):
            return Verdict("retry", 0.0, threshold, fault, next="sign_again")

        owed = min(sum(max(calibration.distance(each) - limit, 0) for each in earlier), _MOST_SHORTFALL)
        distance = self.scorer.distance(signature)
        score, alone = calibration.score(distance + owed), calibration.score(distance)
        if score >= threshold:
            clear = distance + owed <= calibration.limit(false_accept_rate(_LEARNED_AT))
            packed = partial(pack_ink, signature) if clear else None
            return Verdict("accept", score, threshold, None, alone, "done", packed)

        def is_match(turned: Signature) -> bool:
            return self.scorer.distance(turned) + owed <= limit

        anchor = self._references[self._template.enrolled[0]].signature
        if fault := orientation_fault(signature, anchor, is_match):
            return Verdict("retry", 0.0, threshold, fault, next="sign_again")
        # A third try seldom helps a customer, and is one more chance for a forger.
        then: Next = "call_staff" if earlier else "sign_again"
        return Verdict("reject", score, threshold, main_difference(self._manner, signature), alone, then)

    def update_from(self, signature: Signature) -> TemplateUpdate:
        """The update for a signature known to be genuine. Raises UnlikeError for another writer's."""
        verdict, calibration = self.verify(signature), self._weights.calibration
        if verdict.outcome == "retry":
            raise UnlikeError(f"the signature is a poor capture ({verdict.reason})", "sign it again")
        if verdict.score < calibration.score(calibration.unlike):
            raise UnlikeError("the signature is too unlike the writer's to learn from", "enrol them again")
        origin: Final = "confirmed" if verdict.outcome == "accept" else "overridden"
        return TemplateUpdate(pack_ink(signature), origin)

    def with_updates(self, updates: Iterable[TemplateUpdate]) -> WriterModel:
        """The enrolment with these updates, oldest first, in place of any that it held.

        It keeps the latest that fit. Of the same ink twice, one that staff vouched for counts.
        """
        held = {without_tilt(ink) for ink in self.enrolled + self.forgeries}
        distinct: dict[bytes, TemplateUpdate] = {}
        for each in updates:
            if each.ink not in held and (each.ink not in distinct or each.origin != "accepted"):
                distinct[each.ink] = each
        kept = worth_keeping(list(distinct.values()))[FEWEST_REFERENCES - MOST_REFERENCES :]
        return WriterModel(replace(self._template, updates=kept), self._weights, measured=self._references)

    def updated(self, signature: Signature) -> WriterModel:
        return self.with_updates([*self.updates, self.update_from(signature)])

    def with_forgeries(self, packed_inks: Iterable[bytes]) -> WriterModel:
        """With these known forgeries in place of any that it held. An update of the same ink is dropped."""
        from penward.models.verifier.selection import hyperplanes  # loads cvxopt, which verifying is spared

        forgeries = list(dict.fromkeys(packed_inks))
        check_forgery_count(len(forgeries))
        trained = hyperplanes(self.enrolled, forgeries, self._weights, self._template.selection.pruned)
        template = replace(self._template, forgeries=forgeries, hyperplanes=trained)
        return WriterModel(template, self._weights).with_updates(self.updates)

    def rebuilt(self) -> WriterModel:
        """The model that this release makes of the same ink."""
        from penward.models.verifier.selection import select  # loads cvxopt

        selection = select(self.enrolled, self._weights, self._template.selection.pruned)
        template = replace(self._template, selection=selection, weights=self._weights.id, version=VERSION)
        return WriterModel(template, self._weights).with_forgeries(self.forgeries)

    def closing_pause(self, ink_so_far: Signature) -> float:
        """The seconds without ink, from this pen lift on, after which the signature is over."""
        return endpointing.closing_pause(self._habit, ink_so_far)

    def to_bytes(self) -> bytes:
        return self._template.to_bytes()

    def measures(self) -> bytes:
        """What verifying has measured on the references so far: about 50 KB at most, as secret as ink.

        Given back to `from_bytes`, even of a model with other updates, it spares that work.
        """
        return packed_measures(list(self._references.values()), _measured_by(self._template, self._weights))

    @classmethod
    def from_bytes(cls, data: bytes, measures: bytes = b"") -> WriterModel:
        template, weights = Template.from_bytes(data), shipped()
        if len(set(template.enrolled)) < FEWEST_REFERENCES or len(template.references()) > MOST_REFERENCES:
            raise ModelFormatError(*DAMAGED)
        try:
            inks = [*template.enrolled, *template.references(), *template.forgeries]
            measured = unpacked_references(dict.fromkeys(inks), measures, _measured_by(template, weights))
        except ValueError, zlib.error:
            raise ModelFormatError(*DAMAGED) from None
        model = cls(template, weights, measured=measured)
        if not model._is_whole():
            raise ModelFormatError(*DAMAGED)
        return model

    @cached_property
    def scorer(self) -> Scorer:
        if self.stale:
            return self.rebuilt().scorer
        origins = {self._references[ink]: origin for ink, origin in self._template.references().items()}
        return Scorer(self._template, origins, self._weights)

    @cached_property
    def _manner(self) -> Manner:
        return Manner.of(self.references)

    @cached_property
    def _habit(self) -> endpointing.ClosingHabit:
        return endpointing.ClosingHabit.of(self.references)

    def _is_whole(self) -> bool:
        template, kernels = self._template, self._weights.kernels
        training = template.enrolled + template.forgeries
        return self.stale or (
            set() < self.kernels.keys() <= kernels.keys()
            and not kernels[next(iter(self.kernels))].needs
            and all(0 < weight < math.inf for weight in self.kernels.values())
            and set() < set(self.features) <= set(NAMES)
            and all(each.support.keys() <= set(range(len(training))) for each in template.hyperplanes)
        )


def _measured_by(template: Template, weights: Weights) -> str:
    """All else that a reference's measures depend on: the code, the weights and the anchor."""
    return f"{VERSION} {weights.id} {zlib.crc32(template.enrolled[0])}"


def check_forgery_count(count: int) -> None:
    if count > MOST_FORGERIES:
        raise EnrolmentError(
            f"a model holds {MOST_FORGERIES} forgeries at most, not {count}", "give the latest"
        )


def warm_up() -> None:
    """Load or compile everything that verifying and updating need, with any model."""
    t = np.arange(100) / 100
    *loops, query = (
        Signature(t, 30 * t + 5 * np.cos(k * t), 5 * np.sin(k * t), t >= 0, pressure=t)
        for k in (20, 21, 22, 30, 40)
    )
    weights, inks = shipped(), list(map(pack_ink, loops))
    every = Hyperplane(
        {name: (1, 1) for name, each in weights.kernels.items() if each.suits(query)}, {0: 1}, 0
    )
    selection = Selection({"L1": 1.0}, list(NAMES), True)
    template = Template(inks[:3], selection, weights.id, forgeries=inks[3:], hyperplanes=[every])
    model = WriterModel(template, weights)
    for signature in (loops[0], query, thinned(query)):
        model.verify(signature)
        matcher = model.scorer.matcher(signature)
        matcher.likelihood_ratio(signature)
        matcher.slowness(signature)
    main_difference(model._manner, query)
    model.closing_pause(query)

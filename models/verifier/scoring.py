"""How far a signature is from a writer's references, from top to bottom.

1. If the signature or the enrolment was thinned by a browser, both sides are thinned.
2. The signature is aligned to the first reference.
3. Ink that is far from that reference ends there, if the feature classifier takes it for another writer's.
4. Each of the writer's kernels gives a log distance, and they are averaged. A clear case ends at the first.
5. Known forgeries, if there are any, add to the distance of a signature that is like them.
6. The calibration's offsets keep the false accept rate the same for every kind of model.
7. A signature that is rejected at every level moves further away if its features are another writer's.

`Calibration` then turns the distance into a score, and `WriterModel.verify` weighs a visit's tries.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from statistics import median

import numpy as np

from penward.models.features import MaximumLikelihood, log_features
from penward.models.features.parametric import columns_of
from penward.models.kernels import Descriptions, Kernel
from penward.models.preprocess.alignment import Aligner
from penward.models.preprocess.resampling import paced_duration_s
from penward.models.preprocess.thinning import USUAL_GAP_MM, thinned, thinning_gap
from penward.models.signature import Floats, Signature
from penward.models.verifier.template import Hyperplane, Reference, Template, unpack_ink
from penward.models.verifier.weights import Weights

# Distances here are logarithms. A usual skilled forgery is 0.35 further away than a usual genuine signature.

# All that a model learns with nobody's word brings a signature at most this much nearer. It is about the
# step from `standard` to `strict`: more lets a forger who was once learned gain on each return.
SELF_TAUGHT_REACH = 0.07
# A first kernel that is this far outside every threshold decides alone, unless the model is unpruned.
# Kernels disagree by about as much.
_CLEAR_BY = 0.03
# The features move only ink that every level rejects. They push strangers past what staff can confirm, which
# the kernels alone miss for 1 in 200. Much more, and they would do the same to genuine signatures.
_STRANGENESS_WEIGHT = 0.15

# A hyperplane's decision is 1 at the references and -1 at the known forgeries. Forgers whom it has not seen
# fall near 0, so it speaks against a signature until this far on the writer's side. With less, those
# forgers get in more often than the level allows.
_HYPERPLANE_MARGIN = 0.15
_HYPERPLANE_WEIGHT = 0.8  # any from 0.4 up errs alike
# It may speak for a signature by this much for each forgery after the first, up to five. One forgery says
# nothing of other forgers: left unbounded, it let in 40% of them.
_CREDIT, _MOST_CREDITS = 0.025, 4

_LEAST = 1e-3  # keeps the logarithm finite for a copy of a reference


class Scorer:
    """Step 1: compares like with like."""

    def __init__(self, template: Template, references: Sequence[Reference], weights: Weights) -> None:
        self._template, self._references, self._weights = template, references, weights
        gaps = [thinning_gap(each.signature) for each in references if each.origin == "enrolled"]
        self._enrolled_gap = median(filter(None, gaps)) if any(gaps) else 0.0

    def distance(self, signature: Signature) -> float:
        return self.matcher(signature).distance(signature)

    def matcher(self, signature: Signature) -> "Matcher":
        return self._thinned if self._enrolled_gap or thinning_gap(signature) else self._as_recorded

    @cached_property
    def _as_recorded(self) -> "Matcher":
        whole = [each for each in self._references if not thinning_gap(each.signature)]
        return Matcher(self._template, whole, self._weights, None)

    @cached_property
    def _thinned(self) -> "Matcher":
        thin = partial(thinned, gap_mm=self._enrolled_gap or USUAL_GAP_MM)
        return Matcher(self._template, self._references, self._weights, thin)


class Matcher:
    """Steps 2 to 7. What depends on the references alone is measured once, when it is first needed."""

    def __init__(
        self,
        template: Template,
        references: Sequence[Reference],
        weights: Weights,
        thin: Callable[[Signature], Signature] | None,
    ) -> None:
        self._template, self._weights, self._calibration = template, weights, weights.calibration
        anchor, self._thin = references[0].signature, thin
        self._aligner = Aligner(thin(anchor) if thin else anchor)
        self._references = [self._described(each.signature) for each in references]
        self._origins = [each.origin for each in references]
        self._first = self._kernel_matcher(next(iter(template.selection.kernels)))
        self._duration_s = median(paced_duration_s(each.signature) for each in self._references)
        self._offset = self._calibration.offset(len(references), self._origins[-1] != "enrolled", bool(thin))

    def distance(self, signature: Signature) -> float:
        query, calibration = self._described(signature), self._calibration
        to_anchor = self._first.warpings(query, slice(1))
        distance = self._first.rough_distance(to_anchor) + self._offset
        if distance <= calibration.unlike or not (strangeness := self._strangeness(query)):
            distance = self._by_kernels(query, to_anchor)
            strangeness = self._strangeness(query) if distance > calibration.limit_range[1] else 0.0
        return distance + _STRANGENESS_WEIGHT * strangeness

    def likelihood_ratio(self, signature: Signature) -> float:
        """The feature classifier's log ratio of the writer to everyone else."""
        return self._likelihood_ratio(self._described(signature))

    def slowness(self, signature: Signature) -> float:
        """It counts only for thinned ink. Thinning hides a forger's hesitation, but not the time it took."""
        return math.log((paced_duration_s(signature) + _LEAST) / (self._duration_s + _LEAST))

    def left_out(self) -> list[float]:
        """Each reference's distance from the others."""
        plain = [each for each in (self._first, *self._others) if not each.kernel.needs]
        rows = np.average([each.left_out() for each in plain], axis=0, weights=[each.share for each in plain])
        return list(rows + self._offset)

    def _by_kernels(self, query: Descriptions, to_anchor: list[float]) -> float:
        first, calibration = self._first, self._calibration
        offset = self._offset + self._against_forgeries(query)
        if self._thin:
            offset += calibration.thinned_slowness * self.slowness(query.signature)
        distances = {first: first.distance(to_anchor + first.warpings(query, slice(1, None))) + offset}
        strictest, laxest = calibration.limit_range
        is_close = strictest - _CLEAR_BY < distances[first] < laxest + _CLEAR_BY
        if self._template.selection.pruned and not is_close:
            return distances[first]

        for each in self._others:
            if query.has(each.kernel):
                distances[each] = each.distance(each.warpings(query)) + offset
        # Pressure or tilt may speak for a signature and never against it, or omitting it would help a forger.
        return min(_mean(distances, needs) for needs in {each.kernel.needs for each in distances})

    def _described(self, signature: Signature) -> Descriptions:
        return Descriptions(self._aligner.aligned(self._thin(signature) if self._thin else signature))

    def _kernel_matcher(self, name: str) -> "_KernelMatcher":
        share, centre = self._template.selection.kernels[name], self._weights.scales[name].centre
        return _KernelMatcher(self._weights.kernels[name], share, centre, self._references, self._origins)

    @cached_property
    def _others(self) -> list["_KernelMatcher"]:
        return list(map(self._kernel_matcher, list(self._template.selection.kernels)[1:]))

    def _features(self, described: Descriptions) -> Floats:
        return log_features(described.signature, self._template.selection.features, normalised=True)

    @cached_property
    def _classifier(self) -> MaximumLikelihood:
        population = self._weights.population.subset(columns_of(self._template.selection.features))
        return MaximumLikelihood.fit(np.array(list(map(self._features, self._references))), population)

    def _strangeness(self, query: Descriptions) -> float:
        """How surely the features are another writer's: 0 for all but a few genuine signatures."""
        return max(self._calibration.stranger - self._likelihood_ratio(query), 0.0)

    def _likelihood_ratio(self, query: Descriptions) -> float:
        return float(self._classifier.robust_score(self._features(query)))

    @cached_property
    def _training(self) -> list[Descriptions]:
        """What the hyperplanes were trained on."""
        return [
            self._described(unpack_ink(ink)) for ink in self._template.enrolled + self._template.forgeries
        ]

    def _against_forgeries(self, query: Descriptions) -> float:
        if not self._template.hyperplanes:
            return 0.0
        decision = max(
            self._decision(each, query)
            for each in self._template.hyperplanes
            if all(query.has(self._weights.kernels[name]) for name in each.kernels)
        )
        credit = _CREDIT * min(len(self._template.forgeries) - 1, _MOST_CREDITS)
        return max(_HYPERPLANE_WEIGHT * (_HYPERPLANE_MARGIN - decision), -credit)

    def _decision(self, hyperplane: Hyperplane, query: Descriptions) -> float:
        """Equations 9 and 11 of Tatarchuk and others."""
        total = hyperplane.bias
        for name, (weight, gamma) in hyperplane.kernels.items():
            kernel = self._weights.kernels[name]
            for index, coefficient in hyperplane.support.items():
                apart = kernel.distance(query[kernel], self._training[index][kernel])
                total += weight * coefficient * math.exp(-gamma * apart**2)
        return total


class _KernelMatcher:
    """One kernel's log distance to the references, after score normalisation."""

    def __init__(
        self,
        kernel: Kernel,
        share: float,
        centre: float,
        references: Sequence[Descriptions],
        origins: Sequence[str],
    ) -> None:
        self.kernel, self.share, self._centre = kernel, share, centre
        # A reference learned on a pad without pressure takes no part in the kernels that need it.
        origins = [origin for origin, each in zip(origins, references, strict=True) if each.has(kernel)]
        self._references = [each[kernel] for each in references if each.has(kernel)]
        self._overridden = [at for at, origin in enumerate(origins) if origin == "overridden"]
        self._vouched = [at for at, origin in enumerate(origins) if origin != "accepted"]
        self._table = kernel.between(self._references)
        self._normaliser = normaliser(self._table) + centre
        self._vouched_normaliser = normaliser(self._table[np.ix_(self._vouched, self._vouched)]) + centre

    def warpings(self, query: Descriptions, which: slice = slice(None)) -> list[float]:
        description = query[self.kernel]
        return [self.kernel.distance(description, each) for each in self._references[which]]

    def distance(self, distances: Sequence[float]) -> float:
        """From the `warpings` to every reference."""
        to_all = log_distance(distances, range(len(distances)), self._overridden) - self._normaliser
        if len(self._vouched) == len(distances):
            return to_all
        to_vouched = log_distance(distances, self._vouched, self._overridden) - self._vouched_normaliser
        return max(to_all, to_vouched - SELF_TAUGHT_REACH)

    def rough_distance(self, to_anchor: Sequence[float]) -> float:
        return log_distance(to_anchor, [0]) - self._normaliser

    def left_out(self) -> list[float]:
        count = len(self._table)
        others = [[other for other in range(count) if other != at] for at in range(count)]
        return [
            log_distance(row, rest) - normaliser(self._table[np.ix_(rest, rest)]) - self._centre
            for row, rest in zip(self._table.tolist(), others, strict=True)
        ]


def log_distance(distances: Sequence[float], among: Iterable[int], overridden: Sequence[int] = ()) -> float:
    """The logarithm of the mean plus the least distance to the references `among`.

    An `overridden` reference counts only for half as the nearest, so that one mistake by staff is not enough.
    """
    nearest_first = sorted(among, key=distances.__getitem__)
    ranked = [distances[at] for at in nearest_first]
    least = (ranked[0] + ranked[1]) / 2 if nearest_first[0] in overridden else ranked[0]
    return math.log(sum(ranked) / len(ranked) + least + _LEAST)


def normaliser(table: Floats) -> float:
    """Score normalisation: the logarithm of the square root of the references' spread.

    The spread is the mean distance from a reference to its nearest, which one odd reference hardly moves.
    """
    return math.log(np.sort(table, axis=1)[:, 1].mean() + _LEAST) / 2


def _mean(distances: dict[_KernelMatcher, float], channels: Sequence[str]) -> float:
    """Over the kernels that need no other optional channels than these."""
    usable = [each for each in distances if all(name in channels for name in each.kernel.needs)]
    return sum(each.share * distances[each] for each in usable) / sum(each.share for each in usable)

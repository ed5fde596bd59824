"""How far a signature is from a writer's references, from top to bottom.

1. If the signature or the enrolment was thinned by a browser, both sides are thinned.
2. The signature is aligned to the first reference.
3. Ink that is far from that reference ends there, if the feature classifier takes it for another writer's.
4. Each of the writer's kernels gives a log distance, and they are averaged until the case is clear.
5. Known forgeries, if there are any, add to the distance of a signature that is like them.
6. The calibration's offsets keep the false accept rate the same for every kind of model.
7. A signature that is rejected at every level moves further away if its features are another writer's.

`Calibration` then turns the distance into a score, and `WriterModel.verify` weighs a visit's tries.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import median

import numpy as np

from penward.models.features import MaximumLikelihood, log_features
from penward.models.features.parametric import columns_of
from penward.models.kernels import Description, Descriptions, Kernel
from penward.models.preprocess.alignment import Aligner
from penward.models.preprocess.resampling import paced_duration_s
from penward.models.preprocess.thinning import USUAL_GAP_MM, thinned, thinning_gap
from penward.models.signature import Floats, Signature
from penward.models.verifier.references import Reference
from penward.models.verifier.template import Hyperplane, Template, unpack_ink
from penward.models.verifier.weights import Weights

# Distances here are logarithms. A usual skilled forgery is 0.35 further away than a usual genuine signature.

# All that a model learns with nobody's word brings a signature at most this much nearer. It is about the
# step from `standard` to `strict`: more lets a forger who was once learned gain on each return.
SELF_TAUGHT_REACH = 0.07
# A first kernel that is this far outside every threshold decides alone, unless the model is unpruned.
# Two that are half as far outside decide too, and so on. Any margin errs alike, and a small one is faster.
_CLEAR_BY = 0.015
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

Table = Sequence[Sequence[float]]  # the distance between each two references


class Scorer:
    """Step 1: compares like with like."""

    def __init__(self, template: Template, origins: dict[Reference, str], weights: Weights) -> None:
        self._template, self._origins, self._weights = template, origins, weights
        gaps = [each.gap_mm for each, origin in origins.items() if origin == "enrolled"]
        self._enrolled_gap = median(filter(None, gaps)) if any(gaps) else 0.0

    def distance(self, signature: Signature) -> float:
        return self.matcher(signature).distance(signature)

    def matcher(self, signature: Signature) -> Matcher:
        return self._thinned if self._enrolled_gap or thinning_gap(signature) else self._as_recorded

    @cached_property
    def _as_recorded(self) -> Matcher:
        whole = {each: origin for each, origin in self._origins.items() if not each.gap_mm}
        return Matcher(self._template, whole, self._weights, 0.0)

    @cached_property
    def _thinned(self) -> Matcher:
        return Matcher(self._template, self._origins, self._weights, self._enrolled_gap or USUAL_GAP_MM)


class Matcher:
    """Steps 2 to 7, on ink thinned to `gap_mm` unless that is 0."""

    def __init__(
        self, template: Template, origins: dict[Reference, str], weights: Weights, gap_mm: float
    ) -> None:
        self._template, self._weights, self._calibration = template, weights, weights.calibration
        self._origins, self._gap_mm = origins, gap_mm
        self._aligner = Aligner(self._thin(next(iter(origins)).signature))
        self._views: dict[Reference, Descriptions] = {}
        self._kernel_matchers: dict[str, _KernelMatcher] = {}
        self._first = self._kernel_matcher(next(iter(template.selection.kernels)))
        updated = any(origin != "enrolled" for origin in origins.values())
        self._offset = self._calibration.offset(len(origins), updated, bool(gap_mm))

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
        plain = [
            each
            for each in map(self._kernel_matcher, self._template.selection.kernels)
            if not each.kernel.needs
        ]
        rows = np.average([each.left_out() for each in plain], axis=0, weights=[each.share for each in plain])
        return list(rows + self._offset)

    def _by_kernels(self, query: Descriptions, to_anchor: list[float]) -> float:
        first, calibration, selection = self._first, self._calibration, self._template.selection
        offset = self._offset + self._against_forgeries(query)
        if self._gap_mm:
            offset += calibration.thinned_slowness * self.slowness(query.signature)
        distances = {first: first.distance(to_anchor + first.warpings(query, slice(1, None))) + offset}

        def is_clear() -> bool:
            (strictest, laxest), margin = calibration.limit_range, _CLEAR_BY / len(distances)
            return selection.pruned and not strictest - margin < _mean(distances, ()) < laxest + margin

        if is_clear():
            return distances[first]
        for kernel in map(self._weights.kernels.__getitem__, list(selection.kernels)[1:]):
            if query.has(kernel) if kernel.needs else not is_clear():
                matcher = self._kernel_matcher(kernel.name)
                distances[matcher] = matcher.distance(matcher.warpings(query)) + offset
        # Pressure or tilt may speak for a signature and never against it, or omitting it would help a forger.
        return min(_mean(distances, needs) for needs in {each.kernel.needs for each in distances})

    def _thin(self, signature: Signature) -> Signature:
        return thinned(signature, self._gap_mm) if self._gap_mm else signature

    def _described(self, signature: Signature) -> Descriptions:
        return Descriptions(self._aligner.aligned(self._thin(signature)))

    def _view(self, reference: Reference) -> Descriptions:
        if reference not in self._views:
            self._views[reference] = self._described(reference.signature)
        return self._views[reference]

    def _kernel_matcher(self, name: str) -> _KernelMatcher:
        if name not in self._kernel_matchers:
            kernel, label = self._weights.kernels[name], f"{name} {self._gap_mm}"
            # A reference learned on a pad without pressure takes no part in the kernels that need it.
            origins = {each: origin for each, origin in self._origins.items() if each.has(kernel)}
            series = {each: each.description(label, lambda it: self._view(it)[kernel]) for each in origins}
            self._kernel_matchers[name] = _KernelMatcher(
                kernel,
                self._template.selection.kernels[name],
                self._weights.scales[name].centre,
                list(series.values()),
                list(origins.values()),
                _distances_between(series, kernel, label),
            )
        return self._kernel_matchers[name]

    @cached_property
    def _duration_s(self) -> float:
        return median(paced_duration_s(self._view(each).signature) for each in self._origins)

    def _features(self, described: Descriptions) -> Floats:
        return log_features(described.signature, self._template.selection.features, normalised=True)

    @cached_property
    def _classifier(self) -> MaximumLikelihood:
        population = self._weights.population.subset(columns_of(self._template.selection.features))
        rows = [self._features(self._view(each)) for each in self._origins]
        return MaximumLikelihood.fit(np.array(rows), population)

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
        references: Sequence[Description],
        origins: Sequence[str],
        table: Table,
    ) -> None:
        self.kernel, self.share, self._centre = kernel, share, centre
        self._references, self._table = references, table
        self._overridden = [at for at, origin in enumerate(origins) if origin == "overridden"]
        self._vouched = [at for at, origin in enumerate(origins) if origin != "accepted"]
        self._normaliser = normaliser(table, range(len(table))) + centre
        self._vouched_normaliser = normaliser(table, self._vouched) + centre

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
            log_distance(row, rest) - normaliser(self._table, rest) - self._centre
            for row, rest in zip(self._table, others, strict=True)
        ]


def log_distance(distances: Sequence[float], among: Iterable[int], overridden: Sequence[int] = ()) -> float:
    """The logarithm of the mean plus the least distance to the references `among`.

    An `overridden` reference counts only for half as the nearest, so that one mistake by staff is not enough.
    """
    nearest_first = sorted(among, key=distances.__getitem__)
    ranked = [distances[at] for at in nearest_first]
    least = (ranked[0] + ranked[1]) / 2 if nearest_first[0] in overridden else ranked[0]
    return math.log(sum(ranked) / len(ranked) + least + _LEAST)


def normaliser(table: Table, among: Sequence[int]) -> float:
    """Score normalisation: the logarithm of the square root of the spread of the references `among`.

    The spread is the mean distance from a reference to its nearest, which one odd reference hardly moves.
    """
    nearest = [min([table[at][other] for other in among if other != at]) for at in among]
    return math.log(sum(nearest) / len(nearest) + _LEAST) / 2


def _distances_between(series: dict[Reference, Description], kernel: Kernel, label: str) -> Table:
    table, references = [[0.0] * len(series) for _ in series], list(series)
    for row, later in enumerate(references):
        known = later.distances(label)
        for column, earlier in enumerate(references[:row]):
            if earlier.key not in known:
                known[earlier.key] = kernel.distance(series[later], series[earlier])
            table[row][column] = table[column][row] = known[earlier.key]
    return table


def _mean(distances: dict[_KernelMatcher, float], channels: Sequence[str]) -> float:
    """Over the kernels that need no other optional channels than these."""
    usable = [each for each in distances if all(name in channels for name in each.kernel.needs)]
    return sum(each.share * distances[each] for each in usable) / sum(each.share for each in usable)

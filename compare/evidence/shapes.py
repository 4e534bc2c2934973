"""Other shapes of component, and smaller mixtures, fitted to the same rows.

The data need not tell two families apart. It is enough to see whether an answer cares.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import add, attrgetter

import numpy as np

from mixcheck.compare.evidence.records import Rival
from mixcheck.compare.evidence.translation import Shape, Translation
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.relabelling.permutations import assign
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.core.data.strata import Strata
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES, Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, Model
from mixcheck.em.collapse import is_a_handful
from mixcheck.em.criteria import bic, charged_parameters
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.driver import ROUGH
from mixcheck.em.search.refit import refit
from mixcheck.em.search.starts import in_slices, joined

# Within 0.05 standard errors. Longer runs stray into collapses, and a rival would be lost.
_NEAR_THE_FIT = replace(ROUGH, tol=1e-3, max_iter=30)
_SCREENING_ROWS = 2 * SAMPLE_ROWS
_HOPELESS = 30.0  # nats behind, beyond what the difference in parameters explains
_SLIGHT = 0.2  # standard errors
_MOST_MAXIMA = 3  # from which a rival starts
_LEANING = 0.5  # the skew of a start
_OVERLAPPING = 0.3  # of the information that labels would give; with less, a rival has other maxima
_ANOTHER_READING = 0.1  # in a weight

Function = Callable[[Distribution], Array]


def rival_shapes(solution: Solution, function: Function) -> list[tuple[Rival, Shape | None]]:
    """Each other family or covariance type, and the sinh-arcsinh shape, with the same K.

    Each comes with its own values of `function`, and their standard errors.
    """
    refitter = _Refitter(solution, solution.rows, function)
    others = _of_one_column if solution.source.n_columns == 1 else _of_several_columns
    rivals = [each for each in (*others(refitter), _unconstrained(refitter)) if each]
    best = max([0, *(each.score for each in rivals)])
    least = best - thresholds.PLAUSIBLE_SHAPE - thresholds.PLAUSIBLE_OF_GAIN * best
    if best > thresholds.PLAUSIBLE_SHAPE:  # the fit's own reading of the rows is ruled out
        rivals += [each for each in refitter.runners_up if each.score >= least]
    return [
        (each._replace(plausible=each.score >= least), refitter.shapes.get(each[:2]))
        for each in rivals
    ]


def _of_one_column(refitter: "_Refitter") -> list[Rival | None]:
    """The families with a location and a scale, and then the more flexible ones.

    The latter work on x or on log x: as the fit does, and as the best of the former does.
    """
    model = refitter.solution.model
    others = [f for f in (*FAMILIES.values(), *RIVAL_SHAPES.values()) if f != model.family]
    plain = [f for f in others if f.parameter("scale") and not f.extra]
    rivals = [refitter.rival(_as_family(model, family)) for family in plain]
    best = max((r for r in rivals if r and r.gain > 0), key=attrgetter("gain"), default=None)
    scales = model.family.positive, (best.model if best else model).family.positive
    for family in (f for f in others if f.extra and f.positive in scales):
        shared = [each.name for each in family.parameters[2:]]
        rivals.append(refitter.rival(_as_family(model, family, *shared)))
        if family.skew and model.n_components > 1:
            rivals.append(refitter.rival(_as_family(model, family, shared[-1])))
    return rivals


def _of_several_columns(refitter: "_Refitter") -> list[Rival | None]:
    model = refitter.solution.model
    types = [] if model.constrained else COVARIANCE_TYPES.values()
    others = [
        _as_family(replace(model, covariance=t), model.family)
        for t in types
        if t != model.covariance
    ]
    others += [
        _as_family(model, f) for f in FAMILIES.values() if f.multivariate and f != model.family
    ]
    return [refitter.screened(each) for each in others if each]


def _unconstrained(refitter: "_Refitter") -> Rival | None:
    """The same family without what the user fixed or shared, if the data rule that out."""
    model, one_column = refitter.solution.model, refitter.solution.source.n_columns == 1
    if not (model.constrained or (one_column and model.covariance.shared)):
        return None
    covariance = FULL if one_column else model.covariance
    found = refitter.rival(replace(model, fixed=(), shared=(), covariance=covariance))
    is_ruled_out = found and found.score > thresholds.PLAUSIBLE_SHAPE
    return found if is_ruled_out else None


def smaller_mixtures(solution: Solution, fitter: Fitter) -> Iterator[Rival]:
    """This family with each smaller K, and for one column the others until all are hopeless."""
    model = solution.model
    families = [
        f for f in FAMILIES.values() if f != model.family and solution.source.n_columns == 1
    ]
    for k in range(model.n_components - 1, 0, -1):
        own = fitter.resized(model, k)
        if own is None or not own.search.maxima:
            continue
        smaller = rival_of(solution, own)
        refitter = _Refitter(own, solution.rows, least_gain=-smaller.bic_gain / 2 - _HOPELESS)
        others = filter(None, (refitter.rival(_as_family(own.model, each)) for each in families))
        rivals = [Rival(each.model, *map(add, each[1:4], smaller[1:4])) for each in others]
        yield from (smaller, *rivals)
        if all(each.bic_gain <= -2 * _HOPELESS for each in rivals):
            families = []


def rival_of(solution: Solution, other: Solution) -> Rival:
    extra = other.layout.n_parameters - solution.layout.n_parameters
    return Rival(
        other.model, other.log_likelihood - solution.log_likelihood, extra, solution.bic - other.bic
    )


def _as_family(model: Model, family: Family, *shared: str) -> Model | None:
    """The model with another family; None if the user's constraints could not mean the same.

    Those are carried over by `Translation`. A fixed value or a common rate stays itself only in a
    family that can take the fit's own shape, and so must be flexible and on the same scale.
    """
    roles = {each.role for each in model.constrained} | {"scale" * model.covariance.shared}
    exact = (each for each in model.constrained if each.shear or each.name in dict(model.fixed))
    is_exact = any(each.role != "extra" for each in exact)
    if is_exact and not (family.extra and family.positive == model.family.positive):
        return None
    if "scale" in roles and not family.parameter("scale"):
        return None
    covariance = model.covariance if family.multivariate else FULL
    return replace(model, family=family, covariance=covariance, fixed=(), shared=shared)


@dataclass(frozen=True)
class _Refitter:
    """Fits other models to some rows. With a `function`, it measures that in each."""

    solution: Solution
    rows: Strata
    function: Function | None = None
    least_gain: float = -np.inf  # a rival that will clearly gain less is not taken to its maximum
    shapes: dict[tuple[Model, float], Shape] = field(default_factory=dict)  # by model and gain
    runners_up: list[Rival] = field(default_factory=list)  # second maxima, with other weights

    def screened(self, model: Model) -> Rival | None:
        """On a sample first, which mostly shows that the rival is hopeless or changes nothing."""
        if len(self.rows) <= 2 * _SCREENING_ROWS or self.function is None:
            return self.rival(model)
        own, found = self._own_on_sample, self._on_sample.rival(model)
        if own is None or found is None:
            return self.rival(model)
        gain, shift = found.gain - own.gain, found.shares - own.shares
        values, errors = Shape.of(self.solution).measure(self.function)
        unmoved = (np.abs(shift) <= _SLIGHT * errors + 1e-9).all()
        slight = unmoved and gain < thresholds.CLEAR_BIC / 2
        if not slight and gain > min(found.extra_parameters, 0) - _HOPELESS:
            return self.rival(model)
        gain = min(gain, 0) * (1 if slight else self.rows.n / _SCREENING_ROWS)
        bic_gain = -bic(gain, found.extra_parameters, self.solution.data.n)
        shares = np.clip(values + shift, 0, 1)
        return Rival(model, gain, found.extra_parameters, bic_gain, False, shares, errors)

    def rival(self, model: Model | None) -> Rival | None:
        """None if it cannot be fitted, or collapses."""
        if model is None:
            return None
        try:
            into = Translation(self.solution, model, self.rows)
            problem = into.problem
        except InputError:  # rows outside its support, or too many parameters
            return None
        starts, is_open = self._starts(into), bool(model.family.skew) and self._overlaps
        racing = len(starts.weights) > 1 and not is_open
        aim = self._own_log_likelihood - into.log_jacobian + self.least_gain
        ends, support, _ = refit(problem, starts, replace(_NEAR_THE_FIT, aim=aim), racing=racing)
        if not support.regular.any():
            return None
        heights = np.where(support.regular, support.log_likelihood, -np.inf)
        best, weights = heights.argmax(), ends.weights
        others = np.where(
            np.abs(weights - weights[best]).max(1) > _ANOTHER_READING, heights, -np.inf
        )
        if is_open and others.max() > heights[best] - _HOPELESS:
            self.runners_up.append(self._at(into, ends.take(others.argmax()), others.max()))
        return self._at(into, ends.take(best), heights[best])

    def _at(self, into: Translation, maximum: Mixture, log_likelihood: float) -> Rival:
        own, theirs, n = self.solution.layout, into.problem.layout, self.solution.data.n
        gain = float(log_likelihood + into.log_jacobian - self._own_log_likelihood)
        charged = charged_parameters(theirs, n) - charged_parameters(own, n)
        found = Rival(
            into.model, gain, theirs.n_parameters - own.n_parameters, -bic(gain, charged, n)
        )
        if self.function is None:
            return found
        mixture = into.scaling.restore(self._in_our_order(into, maximum))
        self.shapes[found[:2]] = shape = into.shape(mixture)
        fields = {name: np.array(v) for name, v in mixture._asdict().items() if v is not None}
        return Rival(*found[:5], *shape.measure(self.function), fields)

    def _starts(self, into: Translation) -> Mixture:
        """The best few maxima. Where skews could trade against weights, also others of each."""
        starts, k = [into.start(each) for each in self._maxima], into.model.n_components
        if into.model.family.skew and self._overlaps:
            turns = _LEANING * (-1.0) ** np.arange(k)
            if "skews" not in into.model.shared:
                starts += [starts[0]._replace(skews=each) for each in (turns, -turns)]
            if not self.solution.model.constrained:
                sizes = 4.0 ** np.outer([1, -1], np.arange(k))
                layout, points = self.solution.layout, self.solution.anchors.points
                sliced = joined(layout, [in_slices(layout, points, sizes)])
                starts += [into.start(sliced.take(each)) for each in (0, 1)]
        return joined(into.problem.layout, [each.take(None) for each in starts])

    @cached_property
    def _overlaps(self) -> bool:
        is_lost = self.solution.errors.information.retained[0] < _OVERLAPPING
        return bool(is_lost and self.solution.model.n_components > 1)

    @cached_property
    def _maxima(self) -> list[Mixture]:
        """Those that could win under another shape, and owe nothing to a handful of rows."""
        mle, *others = self.solution.search.maxima
        near = (each for each in others if each.log_likelihood > mle.log_likelihood - _HOPELESS)
        sound = (m for m in near if not is_a_handful(self.solution.layout, m.distinct_rows).any())
        return [each.mixture for each in (mle, *sound)][: _MOST_MAXIMA if self.function else 1]

    def _in_our_order(self, into: Translation, mixture: Mixture) -> Mixture:
        anchors = self.solution.anchors
        moved = Strata(anchors.rows).rescaled(self.solution.data.scaling, into.scaling)[0].strata
        theirs = anchors._replace(layout=into.problem.layout, rows=moved)
        pivot = anchors.memberships(self.solution.mle.mixture.take(None))[0]
        gains = anchors.agreement(theirs.memberships(mixture.take(None)), pivot)
        return mixture.permute(assign(gains)[0][0])

    @cached_property
    def _own_log_likelihood(self) -> float:
        scaling = self.solution.data.scaling
        return self.solution.log_likelihood_on(self.rows) + self.rows.rescaled(scaling, scaling)[1]

    @cached_property
    def _own_on_sample(self) -> Rival | None:
        return self._on_sample.rival(self.solution.model)

    @cached_property
    def _on_sample(self) -> "_Refitter":
        sample = self.solution.data.stand_ins.sample(_SCREENING_ROWS, self.solution.rng(5))
        return replace(
            self, rows=sample.scaled(_SCREENING_ROWS / sample.n), shapes={}, runners_up=[]
        )

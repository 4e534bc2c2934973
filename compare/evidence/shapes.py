"""Other shapes of component, and smaller mixtures, fitted to the same rows.

The data need not tell two families apart. It is enough to see whether a weight cares.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import Rival
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.population import of_population
from mixcheck.compare.relabelling.permutations import assign
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.core.data.strata import Strata
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES, Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, Model
from mixcheck.em.criteria import bic, charged_parameters
from mixcheck.em.families.covariance import cholesky, constrain
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import ROUGH
from mixcheck.em.search.refit import refit

# Within 0.05 standard errors. Longer runs stray into collapses, and a rival would be lost.
_NEAR_THE_FIT = replace(ROUGH, tol=1e-3, max_iter=30)
_SCREENING_ROWS = 2 * SAMPLE_ROWS
_HOPELESS = 30.0  # nats behind, beyond what the difference in parameters explains
_SLIGHT = 0.2  # standard errors


def rival_shapes(solution: Solution, function: Callable[[Mixture], Array]) -> tuple[Rival, ...]:
    """Each other family or covariance type, and skewed and heavy-tailed ones, with the same K.

    Each comes with its own values of `function`, and their standard errors.
    """
    others = _of_one_column if solution.source.n_columns == 1 else _of_several_columns
    rivals = [each for each in others(_Refitter(solution, solution.rows, function)) if each]
    least = max([0, *(r.gain - r.extra_parameters for r in rivals)]) - thresholds.PLAUSIBLE_SHAPE
    return tuple(r._replace(plausible=r.gain - r.extra_parameters >= least) for r in rivals)


def _of_one_column(refitter: "_Refitter") -> list[Rival | None]:
    """The families with a location and a scale, and then those with a third parameter.

    The latter work on x or on log x: as the fit does, and as the best of the former does.
    """
    model = refitter.solution.model
    others = [f for f in (*FAMILIES.values(), *RIVAL_SHAPES.values()) if f != model.family]
    plain = [f for f in others if f.parameter("scale") and not f.extra]
    rivals = [refitter.rival(_as_family(model, family)) for family in plain]
    best = max((r for r in rivals if r and r.gain > 0), key=attrgetter("gain"), default=None)
    scales = model.family.positive, (best.model if best else model).family.positive
    flexible = [f for f in others if f.extra and f.positive in scales]
    return rivals + [refitter.rival(_as_family(model, family)) for family in flexible]


def _of_several_columns(refitter: "_Refitter") -> list[Rival | None]:
    model = refitter.solution.model
    types = [] if model.constrained else COVARIANCE_TYPES.values()
    others: list[Model | None] = [replace(model, covariance=each) for each in types]
    others += [_as_family(model, f, share_extra=False) for f in FAMILIES.values() if f.multivariate]
    return [refitter.screened(each) for each in others if each and each != model]


def smaller_mixtures(solution: Solution, fitter: Fitter) -> Iterator[Rival]:
    """This family with each smaller K, and for one column the others until all are hopeless."""
    model, refitter = solution.model, _Refitter(solution, solution.rows)
    families = [
        f for f in FAMILIES.values() if f != model.family and solution.source.n_columns == 1
    ]
    for k in range(model.n_components - 1, 0, -1):
        own = fitter.resized(model, k)
        if own is None or not own.search.maxima:
            continue
        others = (_as_family(own.model, family, share_extra=False) for family in families)
        rivals = [rival for each in others if (rival := refitter.rival(each, own.mle.mixture))]
        yield from (rival_of(solution, own), *rivals)
        if all(each.bic_gain <= -2 * _HOPELESS for each in rivals):
            families = []


def rival_of(solution: Solution, other: Solution) -> Rival:
    extra = other.layout.n_parameters - solution.layout.n_parameters
    return Rival(
        other.model, other.log_likelihood - solution.log_likelihood, extra, solution.bic - other.bic
    )


def _as_family(model: Model, family: Family, share_extra: bool = True) -> Model | None:
    """The model with another family and the same constraints; None if they do not carry over.

    A fixed location or scale carries over only to a family that holds the Gaussian or lognormal,
    and the component then keeps that shape.
    """
    own, tied = {each.name: each for each in model.constrained}, model.covariance.shared
    extra, scale = family.parameter("extra"), family.parameter("scale")
    names = {each.role: each for each in reversed((*family.aliases, *family.parameters))}
    nested = extra and family.positive == model.family.positive and not model.family.extra
    nested = nested and all(each.power == 1 and not each.shear for each in model.family.parameters)
    fixed, shared = [], []
    for name, values in model.fixed:
        if name != "weights" and not (nested and own[name].link == names[own[name].role].link):
            return None
        fixed.append((name if name == "weights" else names[own[name].role].name, values))
    for name in model.shared:
        if name != "weights" and (own[name].shear or own[name].role not in names):
            return None
        shared.append(name if name == "weights" else names[own[name].role].name)
    if tied and not family.multivariate and scale:
        shared.append(scale.name)
    known = [
        all(v[j] is not None for n, v in model.fixed if n != "weights")
        for j in range(model.n_components)
    ]
    if extra and family.extra and any(name != "weights" for name, _ in fixed):
        fixed.append(
            (extra.name, tuple(family.extra.gaussian**extra.power if k else None for k in known))
        )
    elif extra and share_extra:
        shared.append(extra.name)
    covariance = model.covariance if family.multivariate else FULL
    constraints: Any = {"fixed": tuple(fixed), "shared": tuple(dict.fromkeys(shared))}
    return replace(model, family=family, covariance=covariance, **constraints)


@dataclass(frozen=True)
class _Refitter:
    """Fits other models to some rows, each from the MLE's own components."""

    solution: Solution
    rows: Strata
    function: Callable[[Mixture], Array] = attrgetter("weights")

    def screened(self, model: Model) -> Rival | None:
        """On a sample first, which mostly shows that the rival is hopeless or changes nothing."""
        if len(self.rows) <= 2 * _SCREENING_ROWS:
            return self.rival(model)
        own, found = self._on_sample.rival(self.solution.model), self._on_sample.rival(model)
        if own is None or found is None:
            return self.rival(model)
        gain, shift = found.gain - own.gain, found.shares - own.shares
        errors = self.solution.errors.of(self.function)
        unmoved = (np.abs(shift) <= _SLIGHT * errors + 1e-9).all()
        slight = unmoved and gain < thresholds.CLEAR_BIC / 2
        if not slight and gain > min(found.extra_parameters, 0) - _HOPELESS:
            return self.rival(model)
        gain = min(gain, 0) * (1 if slight else self.rows.n / _SCREENING_ROWS)
        shares = np.clip(self.function(self.solution.mle.mixture) + shift, 0, 1)
        bic_gain = -bic(gain, found.extra_parameters, self.solution.data.n)
        return found._replace(gain=gain, bic_gain=bic_gain, shares=shares, errors=errors)

    def rival(self, model: Model | None, start: Mixture | None = None) -> Rival | None:
        """None if it cannot be fitted, or collapses. From a `start` it is given no shares."""
        if model is None:
            return None
        solution = self.solution
        try:
            solution.source.faults.refuse_for(model, solution.source.n_columns)
            scaling = self._scaling_for(model)
            layout = layout_of(model, scaling, solution.data.group_sizes)
        except InputError:  # rows outside its support, too many parameters, or none left to fit
            return None
        rows, log_jacobian = self.rows.rescaled(solution.data.scaling, scaling)
        layout = of_population(layout, solution.source, rows)
        problem = Problem(layout, rows)
        with np.errstate(all="ignore"):
            first = self._converted(start or solution.mle.mixture, problem, scaling)
        mixture, support, _ = refit(problem, first.take(None), _NEAR_THE_FIT)
        if not support.regular[0]:
            return None
        gain = float(support.log_likelihood[0] + log_jacobian - self._own_log_likelihood)
        extra = layout.n_parameters - solution.layout.n_parameters
        n = solution.data.n
        charged = charged_parameters(layout, n) - charged_parameters(solution.layout, n)
        found = Rival(model, gain, extra, -bic(gain, charged, n))
        if start is not None:
            return found
        anchors, mixture = solution.anchors, mixture.take(0)
        moved = Strata(anchors.rows).rescaled(solution.data.scaling, scaling)[0].strata
        claimed = anchors._replace(layout=layout, rows=moved).memberships(mixture.take(None))
        pivot = anchors.memberships(solution.mle.mixture.take(None))[0]
        order = assign(anchors.agreement(claimed, pivot))[0][0]

        def shares(batch: Mixture) -> Array:
            return self.function(batch.permute(order))

        return found._replace(
            shares=shares(mixture), errors=StandardErrors.at(problem, mixture).of(shares)
        )

    @cached_property
    def _own_log_likelihood(self) -> float:
        scaling = self.solution.data.scaling
        return self.solution.log_likelihood_on(self.rows) + self.rows.rescaled(scaling, scaling)[1]

    @cached_property
    def _on_sample(self) -> "_Refitter":
        sample = self.solution.data.stand_ins.sample(_SCREENING_ROWS, self.solution.rng(5))
        return replace(self, rows=sample.scaled(_SCREENING_ROWS / sample.n))

    def _scaling_for(self, model: Model) -> Scaling:
        own = self.solution.data.scaling
        if model.family.positive != own.logarithmic:
            typical = abs(float(np.median(own.to_user(self.solution.anchors.points.values)))) or 1.0
            center, spread = (np.log(typical), 1.0) if model.family.positive else (0.0, typical)
            moved = replace(own, center=np.array([center]), spread=np.array([spread]))
            return replace(moved, logarithmic=model.family.positive)
        if model.covariance.isotropic:
            return replace(own, spread=np.full_like(own.spread, np.sqrt(np.mean(own.spread**2))))
        return own

    def _converted(self, mixture: Mixture, problem: Problem, scaling: Scaling) -> Mixture:
        """A start whose components lie where those of a working mixture do."""
        own = self.solution.data.scaling
        if len(own.center) > 1:
            moved = scaling.standardize(own.restore(mixture))
            covariances = constrain(
                problem.layout.covariance, moved.scales @ moved.scales.mT, moved.weights
            )
            return moved._replace(scales=cholesky(covariances))
        x = self.solution.distribution(mixture).component_quantiles(
            special.ndtr(np.array([-1, 0, 1]))
        )
        if scaling.logarithmic:
            x = np.maximum(x, np.array([0.01, 0.1, 0.5]) * np.abs(x[:, 2:]))
        low, middle, high = scaling.to_working(x.T[..., None])
        locations, scales = problem.components.match_moments(
            (low + middle + high) / 3, (high - low)[..., None] / 2
        )
        return mixture._replace(locations=locations, scales=scales, extras=None)

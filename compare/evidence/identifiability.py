"""How well the data tell the components apart, and how much the prior adds."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import Identification, PriorPull, WeakestDirection
from mixcheck.compare.findings import indices
from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import linked, quantities
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.wording import listed, name_components
from mixcheck.models.prior import Prior

_WORTH_NAMING = 0.75  # a direction that keeps more of its information is not weak


def identification(
    solution: Solution, map_: Mixture | None, draws: Mixture | None
) -> Identification:
    """`draws` are converged ones from the MLE's own mode, as a flat batch."""
    errors, weights, z = solution.errors, solution.mle.mixture.weights, special.ndtri(0.975)
    k, ends = len(weights), np.column_stack([weights, weights])
    if draws is not None:
        ends = np.quantile(draws.weights, [0.025, 0.975], axis=0).T
    elif k > 1:
        ends = special.expit(errors.linked[:k, None] + np.outer(errors.errors[:k], [-z, z]))
    counting = 2 * z * np.sqrt(np.maximum(weights * (1 - weights), 1e-300) / solution.data.n)
    return Identification(
        weakest_direction(errors, solution.data.names),
        ends,
        np.ptp(ends, axis=1) / counting,
        bool(errors.information.singular),
        bool(np.isfinite(errors.errors).all()),
        *((None, None) if draws is None else _unlike_the_mle(solution, map_, draws)),
    )


def comparable(solution: Solution) -> Array:
    """The quantities whose MLE should be the centre of a bell.

    Degrees of freedom have a bound that the MLE often sits on, and they take the scale with them.
    So has a group's share of next to no rows, and it takes the pooled shares with it.
    """
    layout, skipped = solution.layout, ["extra", "scale"] if solution.model.family.extra else []
    if (
        layout.n_groups > 1
        and layout.shares_at_bounds(solution.mle.mixture, thresholds.FEW_ROWS).any()
    ):
        skipped += ["weight", "point mass"]
    judged = np.array([each.role not in skipped for each in quantities(layout)])
    return judged & (solution.errors.errors > 0)


def _unlike_the_mle(
    solution: Solution, map_: Mixture | None, draws: Mixture
) -> tuple[Array, Array]:
    """Where the posterior is not the bell around the MLE that its standard errors assume."""
    layout, errors, judged = solution.layout, solution.errors, comparable(solution)
    values, lost = linked(layout, draws), errors.information_lost
    sds, shift = np.where(judged, values.std(axis=0), 1), values.mean(axis=0) - errors.linked
    # With known labels the prior would pull too, and a scale's posterior would still be skewed.
    if map_ is not None:
        shift -= (linked(layout, map_) - errors.linked) * (1 - lost)
    owners, weights = [each.component for each in quantities(layout)], solution.mle.mixture.weights
    rows = solution.data.n * np.array([1 if k is None else weights[k] for k in owners])
    excess = np.abs(shift) / sds - np.sqrt((layout.n_groups + layout.n_columns) * (1 - lost) / rows)
    ratios = errors.standardized(sds)
    # Where labels are certain, only the prior can have narrowed the posterior.
    return np.where(judged, excess, 0), np.where(
        judged & ((ratios > 1) | (lost > thresholds.CERTAIN_LABELS)), ratios, 1
    )


def prior_pull(
    solution: Solution, prior: Prior, map_: Mixture | None, draws: Mixture | None
) -> PriorPull:
    """How far the prior moves the MAP, and how the posterior would change under other priors.

    Multiplying the prior by exp(f) moves a mean by its covariance with f, to first order. The
    share by which squaring the prior cuts a variance is the prior's share of the precision.
    """
    layout, judged = solution.layout, comparable(solution)
    to_map = None if map_ is None else np.abs(solution.errors.distances(map_)) * judged
    found = PriorPull(
        to_map,
        map_failed=map_ is None and prior.weight_concentration >= 1,
        is_default=prior == Prior(),
    )
    if draws is None:
        return found
    values, at = (
        linked(layout, draws),
        prior.scaled_to(solution.data, layout).at(layout, layout.pack(draws)),
    )
    standard = (values - values.mean(axis=0)) / np.where(judged, values.std(axis=0), np.inf)
    tilts = at.stated, -prior.weight_concentration / 2 * at.share_jacobian
    squared, halved = ((tilt - tilt.mean()) / len(tilt) for tilt in tilts)
    return found._replace(
        when_squared=abs(squared @ standard),
        when_halved=abs(halved @ standard),
        precision_share=np.minimum(-squared @ standard**2, 1),
    )


def weakest_direction(errors: StandardErrors, names: Sequence[str]) -> WeakestDirection:
    weights, listing = errors.mixture.weights, quantities(errors.layout)
    kept, k = max(float(errors.information.retained[0]), 0), len(weights)
    movement = errors.linked_changes[0] / np.where(
        errors.errors > 0, errors.known_label_errors, np.inf
    )
    rows = tuple(int(row) for row in np.argsort(-np.abs(movement))[:2])
    if kept > _WORTH_NAMING:
        text = f"No direction is weak: each keeps {min(kept, 1):.0%} or more of its information."
        return WeakestDirection(text, (), kept, rows)
    keeps = f"keeps {kept:.2g} of the information that known labels would give"
    shifts = errors.linked_changes[:, :k] * weights * (1 - weights)
    pair = indices([shifts[0].argmax(), shifts[0].argmin()])
    if len(pair) == 2 and np.abs(movement[:k]).max() > 0.4 * np.abs(movement).max():
        text = f"{name_components(pair).capitalize()} trade weight"
        if k > 2:
            error = np.linalg.norm(shifts[:, pair].sum(axis=1))
            text += f"; their sum is {weights[list(pair)].sum():.3f} +/- {error:.3f}"
        # With two components the weights mirror each other, so show what moves along with them.
        shown = pair if k > 2 else (0, k + int(np.abs(movement[k:]).argmax()))
        return WeakestDirection(f"{text}. That direction {keeps}.", pair, kept, shown)
    moving = listed(listing[row].describe(names) for row in rows)
    text = f"The weakest direction moves {moving} together, and {keeps}."
    return WeakestDirection(text, indices(listing[row].component for row in rows), kept, rows)

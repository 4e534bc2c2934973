"""Robust intervals on the shares and on their differences, and probabilities about them."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from mixcheck.compare.diagnostics.assumptions import name_shape
from mixcheck.compare.evidence.clusters import membership_matrix, memberships_by_rows, shares_under
from mixcheck.compare.evidence.dependence import Effects
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.predictions import require_component
from mixcheck.compare.intervals.summary import (
    DESIGNS,
    PULLED,
    SHARE,
    UNSETTLED,
    Doubts,
    Summaries,
    Summary,
    chance_above,
    score_interval,
    summarize,
)
from mixcheck.compare.quantities import share_values
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.options import probability
from mixcheck.core.wording import listed
from mixcheck.em.distribution import Distribution


def robust_shares(inference: Inference, level: float) -> tuple[list[Summary], str]:
    """A row for each share, and a sentence on what their intervals rest on."""
    shares = inference.measured
    found = summarize(shares.estimates, _draws(inference), level, _doubts(inference))
    return found.rows(shares.quantities), _basis(inference, found)


def differences(
    inference: Inference, pairs: Sequence[tuple[int, int]], level: float
) -> list[list[tuple[Summary, float]]]:
    """For each pair of groups, the first's shares less the second's, and the chance of a rise."""
    shares, (first, second) = inference.measured, 1 + np.array(pairs).T

    def contrast(values: Array) -> Array:
        return values[..., first, :] - values[..., second, :]

    def function(fit: Distribution) -> Array:
        return contrast(shares_under(inference.solution, shares.clusters, fit))

    mle, draws = contrast(shares.estimates), _draws(inference)
    draws = None if draws is None else contrast(draws)
    doubts = inference.doubts(function, (-1, 1))._replace(pulled=False)
    rows = summarize(mle, draws, level, doubts).rows(shares.quantities[: mle.shape[1]] * len(pairs))
    found = list(zip(rows, chance_above(mle, draws, 0, doubts).ravel().tolist(), strict=True))
    return [found[at : at + mle.shape[1]] for at in range(0, len(found), mle.shape[1])]


def probability_weight_exceeds(
    inference: Inference, component: int, other: int | None, value: float | None, is_robust: bool
) -> float:
    """That one weight is above another's, or above a value."""
    if (other is None) == (value is None):
        raise InputError("Give either other= (a component) or value= (a weight), not both.")
    for index in [component] if other is None else [component, other]:
        require_component(inference, index)
    bar = probability("The value", value) if other is None else 0.5

    def share(fit: Distribution) -> Array:
        """Of all the components, or of these two."""
        weights = fit.mixture.weights
        return weights[..., [component]] / (
            1 if other is None else weights[..., [component, other]].sum(-1, keepdims=True)
        )

    if not is_robust or other == component:
        return float((share(inference.draws()) > bar).mean())
    if other is None:
        found = chance_above(
            inference.measured.estimates, _draws(inference), bar, _doubts(inference)
        )
        return float(found[0, component])
    draws = None if inference.drawn is None else share(inference.draws())
    return chance_above(
        share(inference.distribution), draws, bar, inference.doubts(share, SHARE)
    ).item()


def _doubts(inference: Inference) -> Doubts:
    """From what the check measured, so that it needs no rows."""
    shares, under = inference.measured, partial(partial, score_interval, SHARE)
    rivals = [(name_shape(r, inference.model), under(r.shares, r.errors)) for r in shares.plausible]
    effects = Effects(shares.design_effects, shares.dfs, shares.design)
    pulled = (np.arange(len(shares.estimates))[:, None] == 0) & inference.is_pulled
    own = under(shares.estimates, shares.errors)
    return Doubts(
        own, rivals, effects, SHARE, inference.is_settled, shares.is_misshapen, pulled=pulled
    )


def _draws(inference: Inference) -> Array | None:
    if inference.drawn is None:
        return None
    clusters, draws = inference.measured.clusters, inference.draws().mixture
    membership = membership_matrix(clusters)
    if 1 < len(clusters) < inference.n_components:
        solution = inference.solution
        claimed = solution.anchors.memberships(solution.data.scaling.standardize(draws))
        membership = memberships_by_rows(solution, clusters, claimed)
    return share_values(draws, membership)


def _basis(inference: Inference, found: Summaries) -> str:
    """Where nothing widened them, it names only what was looked for."""
    shares, causes = inference.measured, [name for name, own in found.reasons.items() if own.any()]
    reasons = [each for each in causes if each in (*DESIGNS.values(), UNSETTLED, PULLED)]
    if shapes := [each for each in causes if each not in reasons]:
        reasons.insert(0, f"shapes that the data cannot rule out ({listed(shapes)})")
    if inference.has_rival_modes:
        reasons.append("rival modes")
    if reasons:
        return f"They allow for {listed(reasons)}."
    tried = {
        "no other shape of component that was tried": shares.rivals,
        "no dependence in the rows' order": not shares.order_untested,
        "no dependence within subjects": "subject" in inference.rows.roles,
    }
    passed = list(compress(tried, tried.values()))
    return "They are the posterior's" + (f": {listed(passed)} widens them." if passed else ".")

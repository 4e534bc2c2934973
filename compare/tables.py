"""The evidence as tables and labelled draws, in the user's units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from mixcheck.compare import quantities
from mixcheck.compare.evidence.records import Rival
from mixcheck.compare.fit import Choice
from mixcheck.compare.fitter import Solution
from mixcheck.compare.intervals.inference import Drawn, Inference
from mixcheck.compare.intervals.parameters import robust_parameters
from mixcheck.compare.intervals.summary import Summary
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.posterior.modes import reach
from mixcheck.core.arrays import Array
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import Mixture
from mixcheck.core.parameters import Parameters
from mixcheck.em.collapse import is_a_handful
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.models.prior import LOGISTIC_SD, ScaledPrior
from mixcheck.models.target import Density

Columns: TypeAlias = dict[str, list[Any]]  # of a table
_Variables = dict[str, tuple[tuple[str, ...], Array]]


def parameter_rows(
    inference: Inference, choice: Choice, posterior: Posterior, estimate: Parameters | None
) -> tuple[Summary, ...]:
    """One row for each parameter: the MLE, the MAP and the posterior side by side."""
    errors, scaling = choice.sensitivity.own
    layout = errors.layout
    values = partial(quantities.values, layout)
    rows = robust_parameters(inference, choice.sensitivity)
    # A far-off centre would cost the differences their digits.
    centred = scaling if scaling.logarithmic else replace(scaling, center=0 * scaling.center)
    defined = (errors.errors > 0) & ~errors.information.singular
    standard_errors = errors.of(lambda batch: values(centred.restore(batch)))
    columns = {"standard_error": np.where(defined, standard_errors, np.nan)}
    if estimate is not None:
        columns["estimate"] = values(estimate.mixture())
    if posterior.map is not None:
        columns["map"] = values(scaling.restore(posterior.map[0]))
        columns["map_distance"] = errors.distances(posterior.map[0])
    if (draws := posterior.draws) is not None:
        columns |= {"rhat_before": draws.rhat_before, **draws.convergence._asdict()}
    return tuple(
        row._replace(**{name: own[index].item() for name, own in columns.items()})
        for index, row in enumerate(rows.rows(quantities.quantities(layout)))
    )


def modes_table(solution: Solution, posterior: Posterior) -> Columns:
    """One row for each of EM's maxima, then one for each posterior mode that none leads to."""
    draws, layout, rows = posterior.draws, solution.layout, []
    homes = [] if draws is None else [int(np.bincount(modes).argmax()) for modes in draws.modes]

    def add(
        mixture: Mixture, value: float, starts: int, mode: int | None, weighed: bool, note: str
    ) -> None:
        parameters = solution.data.parameters(solution.model, mixture, value)
        mass = np.nan
        if draws is not None and weighed:
            mass = 0.0 if mode is None else draws.masses[mode]
        row = {
            "log_likelihood": parameters.log_likelihood,
            "starts": starts,
            "chains": 0 if mode is None else homes.count(mode),
            "mass": mass,
            "mode": mode,
            "weights": parameters.weights.tolist(),
            "means": parameters.means.tolist(),
            "note": note,
        }
        rows.append(row)

    for index, maximum in enumerate(solution.search.maxima):
        own = next((mode for mode in posterior.modes if index in mode.maxima), None)
        first = index if own is None else own.maxima[0]
        notes = {
            "rests on a handful of rows": maximum.clump_charge > 0
            or is_a_handful(layout, maximum.distinct_rows).any(),
            "not converged": not maximum.converged,
            f"same posterior mode as maximum {first + 1}": first != index,
        }
        far_behind = maximum.log_likelihood <= solution.mle.log_likelihood - reach(layout)
        mode = posterior.mode_of(index) if first == index else None
        weighed = first == index and bool(own or far_behind)
        note = "; ".join(text for text, applies in notes.items() if applies)
        add(maximum.mixture, maximum.log_likelihood, maximum.n_starts, mode, weighed, note)
    for index, own in enumerate(posterior.sampled_modes):
        if not own.maxima:
            log_likelihood = own.target.gradients(own.vector[None], Density.FLAT)[0][0]
            add(own.mixture, log_likelihood, 0, index, True, "a mode of the posterior only")
    return {name: [row[name] for row in rows] for name in rows[0]}


def component_table(solution: Solution, posterior: Posterior) -> Columns:
    """One row for each component: how well it is told from the others."""
    mle, points, k = solution.mle.mixture, solution.anchors.points, solution.model.n_components
    membership = claims(components_of(solution.layout), mle, points)
    shared = (membership * points.counts) @ membership.T
    overlap = shared / np.maximum(shared.sum(axis=1, keepdims=True), 1e-300) * (1 - np.eye(k))
    owners = np.array([each.component for each in quantities.quantities(solution.layout)])
    lost = solution.errors.information_lost
    columns: dict[str, Any] = {
        "component": np.arange(k),
        "effective_rows": solution.data.n * mle.shares[:k],
        "neighbour": overlap.argmax(axis=1),
        "overlap": overlap.sum(axis=1),
        "information_lost": [lost[owners == j].max(initial=0) for j in range(k)],
        "posterior_to_prior_sd": np.nan,
        "label_certainty": np.nan,
    }
    if posterior.draws is not None and posterior.weighed is not None:
        draws = posterior.weighed.flatten()
        columns["posterior_to_prior_sd"] = _narrowing(draws, posterior.target.prior)
        columns["label_certainty"] = posterior.draws.certainty
    return {name: np.broadcast_to(values, k).tolist() for name, values in columns.items()}


def _narrowing(draws: Mixture, prior: ScaledPrior) -> Array:
    """Each component's largest ratio of posterior to prior sd: weight, location or scale."""
    k = draws.weights.shape[1]
    weight_sd = np.sqrt(max(k - 1, 1) / (k * prior.weight_concentration + 1)) / k
    weights = draws.weights.std(axis=0) / weight_sd
    locations = (draws.locations.std(axis=0) / prior.location_sd).max(axis=1)
    scales = np.log(draws.sds).std(axis=0).max(axis=1) / (prior.log_scale_width * LOGISTIC_SD)
    return np.maximum.reduce([weights, locations, scales])


def criteria_table(choice: Choice, rivals: Sequence[Rival]) -> Columns:
    """The log-likelihood and BIC of a choice's candidates, or of this and each smaller K."""
    solution = choice.solution
    own = solution.model.family, solution.model.covariance
    found = {
        r.model: (solution.log_likelihood + r.gain, solution.bic - r.bic_gain)
        for r in rivals
        if (r.model.family, r.model.covariance) == own
    }
    found |= {each.model: (each.log_likelihood, each.bic) for each in choice.fits}
    models = sorted(
        found,
        key=lambda m: (list(FAMILIES).index(m.family.name), m.covariance.name, m.n_components),
    )
    rows = [(m.family.name, m.covariance_type, m.n_components, *found[m]) for m in models]
    columns = ["family", "covariance_type", "n_components", "log_likelihood", "bic"]
    return {
        name: [np.nan if row[at] == np.inf else row[at] for row in rows]
        for at, name in enumerate(columns)
    }


def drawn(solution: Solution, posterior: Posterior) -> Drawn | None:
    draws, family = posterior.draws, solution.model.family
    if draws is None or posterior.weighed is None:
        return None
    kinds = {"diverging": bool, "n_steps": int}
    statistics: dict[str, Array] = {
        name: values.astype(kinds.get(name, float)) for name, values in draws.statistics.items()
    }
    statistics["mode"] = draws.modes
    labels = dict.fromkeys(("feature", "other_feature"), np.array(solution.data.names))
    labels["group"] = np.array([str(name) for name in solution.source.local.group_names])

    def with_coordinates(variables: _Variables) -> _Variables:
        whole = {name: (("chain", "draw", *axes), v) for name, (axes, v) in variables.items()}
        sizes = {
            axis: n for axes, v in whole.values() for axis, n in zip(axes, v.shape, strict=True)
        }
        return whole | {
            axis: ((axis,), labels.get(axis, np.arange(n))) for axis, n in sizes.items()
        }

    def parameters(mixture: Mixture) -> _Variables:
        named = family.named(solution.data.scaling.restore(mixture))
        return {name: (family.axes(name), values) for name, values in named.items()}

    chains = parameters(draws.raw) | {name: ((), values) for name, values in statistics.items()}
    chains["permutations"] = (("component",), np.array(draws.orders))
    groups: dict[str, _Variables] = {
        "posterior": parameters(posterior.weighed),
        "sample_stats": {name: ((), each[posterior.chosen]) for name, each in statistics.items()},
        "chains": chains,
    }
    return {name: with_coordinates(group) for name, group in groups.items()}

"""The evidence as tables and labelled draws, in the user's units."""

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare import quantities
from mixcheck.compare.evidence import Evidence
from mixcheck.compare.fits import Fits
from mixcheck.compare.peaks import reach
from mixcheck.compare.pooling import Pool
from mixcheck.core.arrays import Array
from mixcheck.core.families import AXES
from mixcheck.core.mixture import Mixture, match_components
from mixcheck.em.collapse import is_a_handful
from mixcheck.models.target import Density


def comparison_table(evidence: Evidence, draws: Mixture | None) -> pd.DataFrame:
    """One row for each parameter: the MLE, the MAP and the posterior side by side."""
    spec, scaling, precision = evidence.spec, evidence.data.scaling, evidence.precision
    listing, mle = quantities.quantities(spec), evidence.mle.mixture

    def in_user_units(mixture: Mixture) -> Array:
        return quantities.values(spec, scaling.restore(mixture))

    errors = precision.errors * quantities.slopes(spec, mle, scaling)
    table = pd.DataFrame(
        {
            "parameter": [quantity.label(evidence.data.names) for quantity in listing],
            "component": pd.array([quantity.component for quantity in listing], dtype="Int64"),
            "estimate": np.nan,
            "mle": in_user_units(mle),
            "standard_error": np.nan if precision.curvature.singular else errors,
        }
    )
    table[["map", "map_distance", "mean", "sd", "lower", "upper", "rhat_before", "rhat", "ess"]] = (
        np.nan
    )
    if evidence.audit is not None:
        given = evidence.audit.mixture
        table["estimate"] = in_user_units(given.permute(match_components(given, mle)[0]))
    if evidence.bayes is not None and evidence.bayes.map is not None:
        table["map"] = in_user_units(evidence.bayes.map.mixture)
        table["map_distance"] = precision.distances(evidence.bayes.map.mixture)
    if draws is not None and evidence.pool is not None:
        values = in_user_units(draws.flatten())
        with np.errstate(all="ignore"):  # a wide lognormal's mean overflows, and is left missing
            table["mean"], table["sd"] = values.mean(axis=0), values.std(axis=0)
            table["lower"], table["upper"] = np.quantile(values, [0.025, 0.975], axis=0)
        table["rhat_before"] = evidence.pool.rhat_before
        table["rhat"], table["ess"] = evidence.pool.convergence
    return table.replace([np.inf, -np.inf], np.nan)


def modes_table(evidence: Evidence) -> pd.DataFrame:
    """One row for each of EM's maxima, then one for each posterior mode that none leads to."""
    bayes, pool, best = evidence.bayes, evidence.pool, evidence.mle.log_likelihood
    peaks = [] if bayes is None else bayes.peaks
    sampled = [] if bayes is None else bayes.sampled_peaks

    def row(
        mixture: Mixture, height: float, starts: int, mode: int | None, note: str
    ) -> dict[str, object]:
        chains, mass = 0, 0.0 if pool is not None else np.nan
        if pool is not None and mode is not None:
            homes = [int(np.bincount(modes).argmax()) for modes in pool.modes]
            chains, mass = homes.count(mode), pool.masses[mode]
        parameters = evidence.fits.parameters(mixture, height)
        return {
            "log_likelihood": parameters.log_likelihood,
            "starts": starts,
            "chains": chains,
            "mass": mass,
            "mode": mode,
            "weights": parameters.weights.tolist(),
            "means": parameters.means.tolist(),
            "note": note,
        }

    rows = []
    for index, maximum in enumerate(evidence.search.maxima):
        peak = next((peak for peak in peaks if index in peak.maxima), None)
        first = index if peak is None else peak.maxima[0]
        notes = {
            "rests on a handful of rows": is_a_handful(evidence.spec, maximum.distinct_rows).any(),
            "not converged": not maximum.converged,
            f"same posterior mode as maximum {first + 1}": first != index,
        }
        note = "; ".join(text for text, applies in notes.items() if applies)
        mode = evidence.mode_of(index) if first == index else None
        rows.append(row(maximum.mixture, maximum.log_likelihood, maximum.n_starts, mode, note))
        unweighed = peak is None and maximum.log_likelihood > best - reach(evidence.spec)
        if first != index or unweighed:
            rows[-1]["mass"] = np.nan
    for mode, peak in enumerate(sampled):
        if not peak.maxima:
            height = peak.target.evaluate(peak.vector[None], Density.FLAT)[0][0]
            rows.append(row(peak.mixture, height, 0, mode, "a peak of the posterior only"))
    return pd.DataFrame(rows).astype({"mode": "Int64"})


def criteria_table(fits: Fits) -> pd.DataFrame:
    """The log-likelihood and BIC of each K that was fitted along the way."""
    rows = [(k, fits.log_likelihood(k), fits.bic(k)) for k in fits.tried]
    return pd.DataFrame(rows, columns=["n_components", "log_likelihood", "bic"])


def posterior_tree(evidence: Evidence, pool: Pool, chosen: tuple[Array, Array]) -> xr.DataTree:
    """`posterior` and `sample_stats` hold the `chosen` draws, and `chains` all the raw ones."""
    data, spec = evidence.data, evidence.spec
    statistics = {**pool.statistics, "mode": pool.modes}
    statistics["diverging"] = statistics["diverging"].astype(bool)
    statistics["n_steps"] = statistics["n_steps"].astype(int)

    def parameters(draws: Mixture) -> xr.Dataset:
        named = spec.family.named(data.scaling.restore(draws))
        labels = {"component": np.arange(spec.n_components)}
        labels |= dict.fromkeys(("feature", "other_feature"), np.array(data.names))
        return _dataset({name: (AXES[name], values) for name, values in named.items()}, labels)

    chains = parameters(pool.raw)
    chains.update({name: (("chain", "draw"), values) for name, values in statistics.items()})
    chains["permutations"] = ("chain", "draw", "component"), pool.orders
    return xr.DataTree.from_dict(
        {
            "posterior": parameters(pool.relabelled.take(chosen)),
            "sample_stats": _dataset({name: ((), v[chosen]) for name, v in statistics.items()}, {}),
            "chains": chains,
        }
    )


def _dataset(
    variables: dict[str, tuple[tuple[str, ...], Array]], labels: dict[str, Array]
) -> xr.Dataset:
    dataset = xr.Dataset(
        {name: (("chain", "draw", *axes), values) for name, (axes, values) in variables.items()}
    )
    return dataset.assign_coords(
        {axis: labels.get(str(axis), np.arange(size)) for axis, size in dataset.sizes.items()}
    )

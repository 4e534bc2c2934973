"""Does another family describe one column better, with the same number of components?

Where components lie apart, a wrong shape in each moves the whole distribution function too little
for a test of fit to see. A likelihood ratio sees it.
"""

from typing import NamedTuple

import numpy as np

from mixcheck.compare.rounding import Cells
from mixcheck.core.arrays import Array
from mixcheck.core.families import FAMILIES, Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.prepare import choose_scaling
from mixcheck.core.rows import Table
from mixcheck.core.scaling import Scaling
from mixcheck.core.spec import Spec
from mixcheck.em import density
from mixcheck.em.family import Components, components_of
from mixcheck.em.step import is_usable, m_step, parameters_of, sum_statistics

# Stopping short only understates the other family's gain.
_EM_STEPS = 30
# Keeps a cell of almost no width, whose probability is all rounding error, from deciding.
_LEAST_PROBABILITY = 1e-12


class OtherFamily(NamedTuple):
    family: Family
    gain: float  # in log-likelihood, over the fit
    extra_parameters: int


def other_families(
    components: Components, mixture: Mixture, scaling: Scaling, table: Table, cells: Cells
) -> list[OtherFamily]:
    """Refit with each family that the data's sign allows, starting from the fit's memberships.

    Gains compare the probabilities of the rounding cells, because densities at coarsely rounded
    values can favour the wrong family.
    """
    spec, raw = components.spec, scaling.to_user(table.values)
    mass = density.memberships(components, mixture, table.values) * table.counts
    own, found = _log_likelihood(components, mixture, scaling, cells), []
    for family in FAMILIES.values():
        if family == spec.family or (family.positive and min(raw.min(), cells.lowest[0]) <= 0):
            continue
        other = components_of(Spec(family, spec.n_components))
        with np.errstate(all="ignore"):  # a refit that overflows or collapses is dropped
            units = choose_scaling(raw, table.counts, family, other.spec.covariance)
            refit = _refit(other, units.to_working(raw).T, table.counts, mass)
        if is_usable(refit):
            gain = _log_likelihood(other, refit, units, cells) - own
            found.append(OtherFamily(family, gain, other.spec.n_parameters - spec.n_parameters))
    return found


def _refit(components: Components, y: Array, counts: Array, mass: Array) -> Mixture:
    """Plain EM on the host, which for so few rows is quicker than compiling."""
    totals = mass.sum(axis=1, keepdims=True)
    means = mass @ y.T / totals
    sds = np.sqrt((mass * (y - means) ** 2).sum(axis=1, keepdims=True) / totals)
    mixture = Mixture(totals[:, 0] / totals.sum(), *components.match_moments(means, sds[..., None]))
    for _ in range(_EM_STEPS):
        sums = sum_statistics(components, parameters_of(components, mixture), y, counts)
        mixture = m_step(components, mixture, sums)
    return mixture


def _log_likelihood(
    components: Components, mixture: Mixture, scaling: Scaling, cells: Cells
) -> float:
    bounds = np.array([cells.edges[:-1], cells.edges[1:]])
    # Families differ most at a group's last row, whose cell would take in the whole tail.
    reach = np.abs(bounds - cells.lowest).min(axis=0)
    bounds = np.where(cells.counts > 1, bounds, [cells.lowest - reach, cells.highest + reach])
    low, high = density.cdf(components, mixture, scaling.column_to_working(bounds))
    return float(cells.counts @ np.log(np.abs(high - low) + _LEAST_PROBABILITY))

"""Starts with one component more than a fit has."""

import numpy as np

from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.strata import Stratum
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.search.regroup import grown, underfitted_sites, with_sites


def one_larger(
    layout: Layout, smaller: Mixture, data: Dataset, points: Stratum, rng: np.random.Generator
) -> Mixture:
    """A batch for `layout`: first with a component where rows crowd, then with one split in two."""
    added = [
        with_sites(smaller, [site])._replace(point_mass=smaller.point_mass)
        for site in underfitted_sites(layout, smaller, data)
    ]
    starts = [*added, grown(layout, smaller, points, rng)]
    return layout.unpack(np.vstack([layout.pack(each) for each in starts]))

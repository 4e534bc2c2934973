"""The groups' sizes in the population, by which their weights are pooled.

They differ from the numbers of rows where truncation hides rows, or where sampling weights say
that one group's rows stand for more than another's.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.source import Source
from mixcheck.core.data.strata import Strata
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.em.distribution import evaluate
from mixcheck.em.families import components_of


def layout_for(source: Source, model: Model) -> Layout:
    """Raises `InputError` if the model cannot be fitted to these rows."""
    data = source.dataset(model)
    rows = data.stand_ins.in_memory() if source.local.group_names else data.local
    return of_population(data.layout(model), source, rows)


def of_population(layout: Layout, source: Source, rows: Strata) -> Layout:
    """The layout, pooling as the population does. `rows` are the source's, in its working units."""
    if layout.n_groups == 1:
        return layout
    windows = Strata(tuple(each for each in rows if each.kind.window))
    return replace(layout, population=partial(_sizes, layout, windows, source.group_factors))


def untruncated_sizes(layout: Layout, rows: Strata, mixture: Mixture) -> Array:
    """(..., groups): each row stands for 1 / P(its window) rows (Horvitz and Thompson, 1952)."""
    sizes = np.tile(layout.group_sizes, (*mixture.weights.shape[:-1], 1))
    for each in (each for each in rows if each.kind.window):
        log_chances = np.nan_to_num(evaluate(components_of(layout), mixture, each)[0])
        sizes[..., each.kind.group] += np.expm1(-np.maximum(log_chances, -300)) @ -each.counts
    return sizes


def _sizes(layout: Layout, windows: Strata, factors: Array, mixture: Mixture) -> Array:
    return factors * untruncated_sizes(layout, windows, mixture)

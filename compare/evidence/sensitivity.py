"""What robust intervals rest on: the fit under each plausible shape, and the rows' design."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixcheck.compare.evidence.clusters import clusters_of, membership_matrix, shares_under
from mixcheck.compare.evidence.dependence import Design
from mixcheck.compare.evidence.order import Order
from mixcheck.compare.evidence.records import Rival, Shares
from mixcheck.compare.evidence.shapes import rival_shapes
from mixcheck.compare.evidence.translation import Shape, Translation
from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import share_values
from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.em.distribution import Distribution

NOTICEABLE_EFFECT = 1.02


class Sensitivity(NamedTuple):
    own: Shape
    rivals: list[tuple[Rival, Shape]]  # the plausible ones
    design: Design
    shares: Shares  # all that a result keeps of it

    @classmethod
    def of(cls, solution: Solution) -> "Sensitivity":
        clusters, own, design = clusters_of(solution), Shape.of(solution), Design.of(solution)

        def shares(fit: Distribution) -> Array:
            return share_values(fit.mixture, membership_matrix(clusters))

        values, errors = own.measure(shares)
        rivals = rival_shapes(solution, partial(shares_under, solution, clusters))
        effects = design.effects(own.changes(shares))
        others = design.effects(solution.errors.linked_changes)
        worst = others.factors.argmax()
        record = Shares(
            clusters,
            values,
            np.nan_to_num(errors, nan=np.inf),
            effects.factors,
            effects.dfs,
            design.cause if effects.factors.max() > NOTICEABLE_EFFECT else "",
            design.order.is_sorted,
            tuple(rival for rival, _ in rivals),
            bool(solution.errors.information.singular),
            design.order.untested,
            (design.cause, float(others.factors[worst]), float(others.dfs[worst])),
        )
        return cls(
            own, [(r, shape) for r, shape in rivals if shape and r.plausible], design, record
        )

    @classmethod
    def restored(cls, solution: Solution, shares: Shares, has_every_row: bool) -> "Sensitivity":
        """From a result, without a fit. Without the rows' order, the worst effect serves all."""
        if shares.worst_design is None:  # an earlier release kept the shares alone
            return cls.of(solution)
        rivals = [
            (each, Translation(solution, each.model, solution.rows).shape(Mixture(**each.mixture)))
            for each in shares.plausible
            if each.mixture
        ]
        cause, *common = shares.worst_design
        design = Design(Order(), cause, None, (common[0], common[1]))
        design = Design.of(solution) if has_every_row and cause else design
        return cls(Shape.of(solution), rivals, design, shares)

"""Do the weights lean on the family, or on the rows being independent?"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import ALLOWED_FOR, Code, Finding, found
from mixcheck.core import thresholds
from mixcheck.core.families import RIVAL_SHAPES
from mixcheck.core.model import Model
from mixcheck.core.wording import MOST_NAMED, listed


def name_shape(rival: Rival, own: Model) -> str:
    """'lognormal', or 'tied covariance' or 'unconstrained' where that is what differs."""
    if rival.model.family != own.family:
        return rival.model.family.title
    same = rival.model.covariance == own.covariance
    return "unconstrained" if same else f"{rival.model.covariance.name} covariance"


def name_variant(rival: Rival, own: Model) -> str:
    """As `name_shape`, but the sinh-arcsinh shapes are told apart."""
    family, has_one_skew = rival.model.family, "skews" in rival.model.shared
    is_variant = family.name in RIVAL_SHAPES and has_one_skew and own.n_components > 1
    return name_shape(rival, own) + ", one skew" * is_variant


def family_sensitive(evidence: Evidence) -> Iterator[Finding]:
    shares, limit = evidence.shares, thresholds.SHAPE_MOVE
    if shares is None or not shares.plausible:
        return
    least = thresholds.SHAPE_MATTERS * np.minimum(shares.estimates, 1 - shares.estimates)
    moves = np.array(
        [shares.moves(r) * (abs(r.shares - shares.estimates) > least) for r in shares.plausible]
    )[:, 0]
    moved = {at: each for at, each in shares.labels.items() if moves[:, at].max() > limit}
    if not moved:
        return
    worst = max(moved, key=lambda at: moves[:, at].max())
    order = np.argsort(-moves[:, worst])[:MOST_NAMED]
    ranked = [shares.plausible[index] for index in order if moves[index, worst] > limit]
    others = listed(f"{r.shares[0, worst]:.3f} ({name_variant(r, evidence.model)})" for r in ranked)
    message = (
        f"{moved[worst].describe(evidence.names).capitalize()} depends on the components' shape. "
        f"It is {shares.estimates[0, worst]:.3f} as fitted, and {others} under shapes that the "
        "data cannot rule out."
    )
    advice = f"{ALLOWED_FOR} Report them, and not the estimate alone."
    owners = (each.component for each in moved.values())
    yield found(Code.FAMILY_SENSITIVE, "", message, advice, moves[:, worst].max(), limit, owners)


def dependent_rows(evidence: Evidence) -> Iterator[Finding]:
    shares = evidence.shares
    if shares is None or shares.design not in ("order", "subjects"):
        return
    widening = np.sqrt(shares.design_effects)
    limit = thresholds.DEPENDENCE_WIDENS
    if widening.max() <= limit:
        return
    alike, advice = "Rows of one subject", f"{ALLOWED_FOR} The standard errors do not."
    if shares.design == "order":
        alike = "Neighbouring rows"
        advice += " If the order is only that of a sorted file, pass ordered=False (--no-ordered)."
    message = (
        f"{alike} tend to come from the same component, so the {evidence.n:,.0f} rows say only as "
        f"much about the weights as about {evidence.n / widening.max() ** 2:,.0f} independent ones."
    )
    widened = (q.component for q in compress(shares.quantities, widening.ravel() > limit))
    yield found(Code.DEPENDENT_ROWS, shares.design, message, advice, widening.max(), limit, widened)

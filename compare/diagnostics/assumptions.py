"""Do the weights lean on the family, or on the rows being independent?"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import ALLOWED_FOR, Code, Finding, found
from mixcheck.core import thresholds
from mixcheck.core.model import Model
from mixcheck.core.wording import MOST_NAMED, listed


def name_shape(rival: Rival, own: Model) -> str:
    """'lognormal', or 'tied covariance' where that is what differs."""
    same_family = rival.model.family == own.family
    return f"{rival.model.covariance.name} covariance" if same_family else rival.model.family.title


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
    ranked = [shares.plausible[index] for index in np.argsort(-moves[:, worst])[:MOST_NAMED]]
    others = listed(f"{r.shares[0, worst]:.3f} ({name_shape(r, evidence.model)})" for r in ranked)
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
    alike, ending = "Rows of one subject", ", and are too narrow."
    if shares.design == "order":
        alike = "Neighbouring rows"
        ending = ". If the order is only that of a sorted file, such as by age, shuffle the rows."
    advice = f"{ALLOWED_FOR} All other intervals take the rows as independent{ending}"
    message = (
        f"{alike} tend to come from the same component, so the {evidence.n:,.0f} rows say only as "
        f"much about the weights as about {evidence.n / widening.max() ** 2:,.0f} independent ones."
    )
    widened = (q.component for q in compress(shares.quantities, widening.ravel() > limit))
    yield found(Code.DEPENDENT_ROWS, shares.design, message, advice, widening.max(), limit, widened)

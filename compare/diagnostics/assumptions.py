"""Do the weights lean on the family, or on the rows being independent?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import ALLOWED_FOR, Code, Finding, found
from mixcheck.core import thresholds
from mixcheck.core.model import Model
from mixcheck.core.wording import listed

_MOST_NAMED = 5


def name_shape(rival: Rival, own: Model) -> str:
    """'lognormal', or 'tied covariance' where that is what differs."""
    same_family = rival.model.family == own.family
    return f"{rival.model.covariance.name} covariance" if same_family else rival.model.family.title


def family_sensitive(evidence: Evidence) -> Iterator[Finding]:
    shares, k = evidence.shares, evidence.model.n_components
    plausible = [] if shares is None else [each for each in shares.rivals if each.plausible]
    if shares is None or not plausible:
        return
    # Of the weights and any point mass, over all the data.
    columns = np.r_[:k, k + len(shares.clusters) : shares.estimates.shape[1]]
    least = thresholds.SHAPE_MATTERS * np.minimum(shares.estimates, 1 - shares.estimates)
    matters = [np.abs(each.shares - shares.estimates) > least for each in plausible]
    moves = (np.array([shares.moves(each) for each in plausible]) * matters)[:, 0, columns]
    if moves.max() <= (limit := thresholds.SHAPE_MOVE):
        return
    worst = int(moves.max(axis=0).argmax())
    ranked = [plausible[index] for index in np.argsort(-moves[:, worst])[:_MOST_NAMED]]
    others = listed(
        f"{each.shares[0, columns[worst]]:.3f} ({name_shape(each, evidence.model)})"
        for each in ranked
    )
    what = f"Component {worst + 1}'s weight" if worst < k else "The point mass"
    message = (
        f"{what} depends on the components' shape. It is "
        f"{shares.estimates[0, columns[worst]]:.3f} as fitted, and {others} under shapes that the "
        "data cannot rule out."
    )
    moved = np.flatnonzero(moves.max(axis=0)[:k] > limit)
    advice = f"{ALLOWED_FOR} Report them, and not the estimate alone."
    yield found(Code.FAMILY_SENSITIVE, "", message, advice, moves.max(), limit, moved)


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
    widened = np.flatnonzero(widening[:, : evidence.model.n_components].max(axis=0) > limit)
    yield found(Code.DEPENDENT_ROWS, shares.design, message, advice, widening.max(), limit, widened)

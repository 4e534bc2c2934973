"""The names that other programs and their users give to a mixture's parameters."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, Family
from mixcheck.core.parameters import NAMES, SHARES, sources_in
from mixcheck.core.wording import listed

# By our names, the variables that hold a parameter: one, or one for each component.
Sources: TypeAlias = dict[str, list[str]]
# The pairs (our name, a variable) that could give one parameter.
Candidates: TypeAlias = list[tuple[str, str]]

# Neither table has tau, which is a precision in some programs and a scale in others.
_WEIGHTS = "w weight theta pi p phi lambda lam probs mix"
_CENTRES, _SPREADS = "mu mus mean loc locs locations", "sigma sigmas sd std scale scales"
_SHAPES = "alpha shape concentration"
_USUAL = {
    "gaussian": {
        "means": _CENTRES,
        "sds": _SPREADS,
        "covariances": "Sigma cov covariance sigma2 sigma_sq var variance variances",
        "precisions": "precision prec",
    },
    "student_t": {
        "locations": _CENTRES,
        "scales": _SPREADS,
        "scatter_matrices": "Sigma",
        "dfs": "nu df",
    },
    "gamma": {"shapes": _SHAPES, "rates": "beta rate lambda lam", "scales": "scale"},
    "weibull": {"shapes": _SHAPES, "scales": "beta scale lambda lam"},
    "lognormal": {"log_means": "meanlog", "log_sds": "sdlog"},
}
# These would more often mean something else.
_IF_THE_FAMILY_IS_GIVEN = {
    "weibull": {"shapes": "k", "scales": "sigma"},
    "lognormal": {"log_means": "mu loc", "log_sds": "sigma scale"},
    "exponential": {"rates": "rate lambda lam"},
}


def read_names(
    variables: Mapping[str, Any],
    told: Sources,
    fixed: Mapping[str, Sequence[Any]],
    stated: Family | None,
    n_batch_axes: int,
) -> tuple[Family, Sources]:
    """The family, and the variables that hold its parameters. A choice is never guessed.

    What the user has `told` comes first, then our own names, and then the usual ones. A parameter
    that is `fixed` needs no variable.
    """
    free = {name: each for name, each in variables.items() if name not in chain(*told.values())}
    sources = {name: [name] for name in (*SHARES, "means") if name in free} | told
    settled = [*told, *(name for name, values in fixed.items() if None not in values)]
    if not {"weights", "group_weights"} & {*sources, *settled}:
        if not (weights := _usual_weights(free, n_batch_axes)):
            raise _incomplete(variables)
        sources |= _only(weights)
        del free[weights[0][1]]
    readings = {
        family: roles
        for family in FAMILIES.values()
        if (roles := _open_roles(family, free, settled, family == stated)) is not None
    }
    # Where the user's names tell the family, a variable that happens to have ours is no rival.
    rivals = () if {*told} - {*SHARES, "means"} else free
    if (family := _choice(readings, rivals, stated)) is None:
        raise _incomplete(variables)
    for candidates in readings[family]:
        sources |= _only(candidates)
    for each in (*family.parameters, *family.aliases):  # such as sds beside covariances
        if each.name in free and each.role not in sources_in(told, family):
            sources[each.name] = [each.name]
    return family, sources


def _usual_weights(variables: Mapping[str, Any], n_batch_axes: int) -> Candidates:
    """Those that sum to one. Draws that have nothing of the kind may have one weight of two."""
    usual = [name for name in _WEIGHTS.split() if name in variables]
    vectors, singles = [], []
    for name in variables if n_batch_axes else usual:
        if n_batch_axes and (variables[name].dtype.kind != "f" or variables[name].ndim > 3):
            continue
        values = as_numbers(variables[name], f"The {name}")
        if values.ndim > n_batch_axes + 1 or not ((values >= 0) & (values <= 1)).all():
            continue
        if values.ndim == n_batch_axes > 0:
            singles.append(name)
        elif values.ndim and (abs(values.sum(axis=-1) - 1) < 0.02).all():
            vectors.append(name)
    return [("weights", name) for name in vectors or singles if name in usual]


def _open_roles(
    family: Family, free: Collection[str], settled: Collection[str], is_stated: bool
) -> list[Candidates] | None:
    """For each parameter that is not settled; None if these variables cannot be the family's."""
    tables = (_USUAL, _IF_THE_FAMILY_IS_GIVEN) if is_stated else (_USUAL,)
    filled, roles = sources_in(settled, family), []
    for role in (each.role for each in family.parameters if each.role not in filled):
        ours = [each.name for each in (*family.parameters, *family.aliases) if each.role == role]
        usual = [
            (name, theirs)
            for name in ours
            for table in tables
            for theirs in table.get(family.name, {}).get(name, "").split()
            if theirs in free
        ]
        roles.append([(name, name) for name in ours if name in free][:1] or usual)
    used = {*settled, *(name for name, _ in chain(*roles))} - {*SHARES, "means"}
    is_defined = is_stated or used  # every family has means, so they alone define none
    return roles if all(roles) and is_defined and not _foreign(settled, family) else None


def _choice(
    readings: Mapping[Family, list[Candidates]], rivals: Collection[str], stated: Family | None
) -> Family | None:
    """The family that the user's names settle, or ours, or else that explains most variables."""
    used = {f: {theirs for _, theirs in chain(*roles)} for f, roles in readings.items()}
    whole = [f for f in readings if not _foreign({*rivals} - used[f], f)]
    by_ours = [f for f in whole if all(ours == theirs for ours, theirs in chain(*readings[f]))]
    settled = [f for f in whole if not used[f]]
    # A family of one parameter may be half of another, as `scales` is beside `locs`.
    sure = [f for f in readings if f in (*settled, *by_ours) and len(f.parameters) > 1]
    if stated is not None and sure and stated not in (*sure, *settled):
        raise InputError(
            f"These are the parameters of a {sure[0].name} mixture, but the family is "
            f"{stated.name!r}."
        )
    if stated is not None:
        return stated if stated in readings else None
    widest = [f for f in whole if f in by_ours or not any(used[f] < used[g] for g in whole)]
    best = sure or settled or widest
    if len(best) > 1:
        raise InputError(
            f"These could be the parameters of the {' or the '.join(f.name for f in best)} "
            "family; give the family."
        )
    return next(iter(best), None)


def _foreign(names: Collection[str], family: Family) -> set[str]:
    """Those of our names that only other families have."""
    own = (each.name for each in (*family.parameters, *family.aliases))
    return {*NAMES}.intersection(names) - {"means", *own}


def _only(candidates: Candidates) -> Sources:
    (ours, theirs), *others = candidates
    if others:
        raise InputError(
            f"Both {theirs} and {listed(name for _, name in others)} could give the {ours}. Say "
            f'which, as in names={{"{ours}": "{theirs}"}} or --name {ours}={theirs}; in an '
            "estimate, keep one."
        )
    return {ours: [theirs]}


def _incomplete(variables: Collection[str]) -> InputError:
    families = "; ".join(", ".join(p.name for p in f.parameters) for f in FAMILIES.values())
    return InputError(
        f"A mixture needs weights, and the parameters of one family ({families}; sds will do for "
        f"covariances), but got {', '.join(map(str, variables)) or 'none'}. Say which variables "
        'of draws these are, as in names={"weights": "w"} or --name weights=w, and give those '
        'that the model holds constant, as in fixed={"weights": [0.5, 0.5]} or --fixed.'
    )

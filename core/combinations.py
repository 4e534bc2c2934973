"""Which options go together.

Each pair of `OPTIONS` is either in `REFUSED`, or held against SciPy by tests/test_combinations.py.
"""

from mixcheck.core.errors import InputError

OPTIONS = {
    "columns": "several columns",  # whose cells may be missing
    "censored": "censored or binned rows",
    "rounded": "rounded_to=",
    "truncated": "truncation",
    "point_mass": "a point mass",
    "groups": "groups=",
    "subjects": "subjects=",
    "ordered": "ordered=True",
    "weights": "sample_weight=",  # counts or sampling weights
    "fixed": "fixed=",
    "shared": "shared=",
    "partitioned": "a Dask collection",
    "scipy": "SciPy's CensoredData",
}

_ONE_COLUMN = "censoring, rounding, truncation and point masses take one column; choose one"
_IN_MEMORY = "groups, subjects and an order need the rows in memory; compute them"
_INSTEAD = "use mixcheck.Observations(time, event=...) or Observations(lower=..., upper=...)"
_NO_ORDER = f"it keeps no order of rows, so nothing can be paired with them; {_INSTEAD}"
_ENDS_ALONE = f"it holds only the ends of one column's rows in memory; {_INSTEAD}"
REFUSED = {
    ("columns", "censored"): _ONE_COLUMN,
    ("columns", "rounded"): _ONE_COLUMN,
    ("columns", "truncated"): _ONE_COLUMN,
    ("columns", "point_mass"): _ONE_COLUMN,
    ("partitioned", "groups"): _IN_MEMORY,
    ("partitioned", "subjects"): _IN_MEMORY,
    ("partitioned", "ordered"): _IN_MEMORY,
    ("scipy", "ordered"): _NO_ORDER,
    ("scipy", "weights"): _NO_ORDER,
    ("scipy", "groups"): _NO_ORDER,
    ("scipy", "subjects"): _NO_ORDER,
    ("scipy", "rounded"): _ENDS_ALONE,
    ("scipy", "truncated"): _ENDS_ALONE,
}


def refuse_clashes(**present: bool) -> None:
    """Raise for the first pair of these options that does not go together."""
    for (one, other), reason in REFUSED.items():
        if present.get(one) and present.get(other):
            raise InputError(f"You cannot combine {OPTIONS[one]} with {OPTIONS[other]}: {reason}.")

"""What to do about each finding, by its code and its cause."""

from collections.abc import Sequence

from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding

_ALLOWED_FOR = "The default intervals on the weights allow for this."
_FOR_OUTLIERS = (
    "If such a value is an error or a code for 'missing', remove it and check again. If it is "
    "real, take the tails of this fit as rough."
)
_REMEDIES = {
    Code.DEGENERATE: {
        "spike": "If the rows under the spike are real, they are a heap and no component.",
        "empty": "Make sure that the estimate has the data's units and order of columns.",
        "every start": "Use fewer components.",
        "switched off": "Leave n_components out, to judge the other components.",
    },
    Code.NOT_CONVERGED: {
        "flat": "Use fewer components.",
        "estimate": "In scikit-learn, lower tol and reg_covar, and raise max_iter.",
        "variational": (
            "For the maximum of the likelihood, use the MLE shown here, or GaussianMixture. Keep "
            "your fit only if you mean its priors."
        ),
    },
    Code.LOCAL_OPTIMUM: {
        "estimate": "In scikit-learn, raise n_init.",
        "saddle": "Start EM from components that differ.",
        "draws": "Start your chains near the MLE shown here, and sample again.",
    },
    Code.MISFIT: {
        "equal": "Fit again without that constraint, or check without the estimate.",
        "pipeline": "Fit again with the covariance type shown here.",
        "groups": (
            "A difference in weights would mislead, as it takes up the change in the component. "
            "Check each group on its own."
        ),
        "outlier": _FOR_OUTLIERS,
        "strays": "Such rows can bend a component. If they are errors, correct them.",
        "": "Take the shares as approximate, and quantiles in the tails as rough.",
    },
    Code.SAMPLER_UNRESOLVED: {
        "draws": (
            "Run your chains for longer, from near the MLE shown here; against divergences, "
            "raise the target acceptance rate. Until then, report the intervals shown here."
        ),
        "": (
            "The default intervals on the weights are widened to hold the likelihood's too. Take "
            "other posterior figures as rough."
        ),
    },
    Code.LABEL_SWITCHING: {
        "draws": (
            "Pass your draws through mixcheck.compare.relabel before you summarise a component."
        ),
        "": "Nothing to do. Labels are arbitrary, and all results follow the MLE's order.",
    },
    Code.DRAWS_DIFFER: {
        "moved": (
            "Make sure that your priors suit the data's units, and that your model has these "
            "rows and this likelihood. If you mean the prior, say so beside the result."
        ),
        "far": (
            "Give the rows as your model saw them, in the same units. Make sure that the priors "
            "suit those units, and that family= and names= say what the variables are."
        ),
        "sure": (
            "Look for a tight prior, rows counted twice, a variational approximation, or chains "
            "that missed a mode. Otherwise report the intervals shown here."
        ),
        "vague": (
            "Make sure that your model saw all of these rows, and that warm-up draws were left out."
        ),
    },
    Code.DISAGREEMENT: {
        "": (
            "Trust neither. This points to a fault in mixcheck or a limit of float64; please "
            "report it, with the data if you can."
        ),
    },
    Code.ROUNDING: {
        "stated": (
            "Say how the values were rounded, with mixcheck.Observations(x, rounded_to=...) or "
            "--rounded-to."
        ),
        "bins": (
            "Give the bins' edges, with mixcheck.Observations(lower=..., upper=...) or --lower "
            "and --upper."
        ),
    },
    Code.UNSUPPORTED_COMPONENT: {
        "": (
            "Do not read the single weights as sizes of groups, unless you know from elsewhere "
            "that there are this many."
        ),
    },
    Code.RIVAL_MODES: {
        "": (
            f"{_ALLOWED_FOR} Report each mode, as result.modes lists them: posterior means fall "
            "between them."
        ),
    },
    Code.DEPENDENT_ROWS: {
        "": f"{_ALLOWED_FOR} All other intervals take the rows as independent, and are too narrow.",
        "order": (
            f"{_ALLOWED_FOR} All other intervals take the rows as independent. If the order is "
            "only that of a sorted file, such as by age, shuffle the rows."
        ),
    },
    Code.FAMILY_SENSITIVE: {
        "": f"{_ALLOWED_FOR} Report them, and not the estimate alone.",
    },
    Code.WEAKLY_IDENTIFIED: {
        "": (
            "Report the default intervals, not the MLE and its standard errors. Read overlapping "
            "components as one group."
        ),
    },
    Code.PRIOR_SENSITIVE: {
        "chosen": "Make sure that you mean the prior that you chose.",
        "": "The data say little here; only more rows or fewer components would help.",
    },
    Code.SEARCH_UNFINISHED: {
        "": (
            "Other seeds may end elsewhere. Fewer components, or a simpler covariance type, "
            "leave fewer maxima."
        ),
    },
    Code.NOT_CHECKED: {
        "few values": "Use a model for categories, or data measured more finely.",
        "partitioned": (
            "The default intervals rest on the likelihood alone. For a posterior, check a random "
            "sample that fits in memory."
        ),
        "goodness": "Plot the fit.",
        "": "This mostly comes of components that the data barely determine.",
    },
}


def remedy(finding: Finding, evidence: Evidence, findings: Sequence[Finding]) -> str:
    if finding.code == Code.TIES or (finding.cause == "every start" and evidence.heaps):
        return _for_heap(evidence)
    if finding.cause == "edge" and evidence.edge is not None:
        option = "truncated_below" if evidence.edge.end == "lower" else "truncated_above"
        return (
            "If rows beyond it could not have been recorded, the data are truncated: use "
            f"mixcheck.Observations(x, {option}={float(evidence.edge.value)!r}), with the true "
            f"limit, or --{option.replace('_', '-')}."
        )
    if finding.code == Code.WEAKLY_IDENTIFIED and evidence.model.n_components == 1:
        return "Report the default intervals, not the MLE and its standard errors."
    by_cause = _REMEDIES[finding.code]
    text = by_cause.get(finding.cause) or by_cause[""]
    if finding.cause not in ("spike", "empty", "estimate", "saddle"):
        return text
    starts = evidence.starts
    if not starts.at_mle or any(each.code == Code.DISAGREEMENT for each in findings):
        return text
    if starts.unfinished or not starts.converged:
        return f"The best fit found here is higher, but may not be the MLE either. {text}"
    return f"Use the MLE shown here instead. {text}"


def has_zero_heap(evidence: Evidence) -> bool:
    one_column = len(evidence.names) == 1 and evidence.model.point_mass is None
    return one_column and any(heap.value == 0 for heap in evidence.heaps[:1])


def _for_heap(evidence: Evidence) -> str:
    heap = next((each for each in evidence.heaps[:3] if each.end), evidence.heaps[0])
    value = repr(float(heap.value)).removesuffix(".0")
    if any(g.column == heap.column and not g.low <= heap.value <= g.high for g in evidence.gross):
        return _FOR_OUTLIERS
    if has_zero_heap(evidence):
        return (
            'If those are true zeros, give them a share of their own with point_mass="zero" '
            "(--point-mass zero). If they stand for values below a limit, they are censored."
        )
    if len(evidence.names) > 1:
        return (
            "Find out why: a default, a limit, or a code for 'unknown'. A code should be a "
            "missing cell, as in mixcheck.Observations(x) with NaN."
        )
    if heap.end == "upper":
        return (
            f"If {value} is a cap, those rows are censored: use mixcheck.Observations(x, event=x "
            f"< {value}), or write >{value} in a file."
        )
    if heap.end == "lower":
        return (
            f"If {value} is a detection limit, those rows are censored: use "
            f"mixcheck.Observations(lower=np.where(x > {value}, x, -np.inf), upper=x), or write "
            f"<{value} in a file."
        )
    return (
        "Find out why: a default, or a code for a rough reading. Give such rows the range that "
        "they stand for, with mixcheck.Observations(lower=..., upper=...)."
    )

"""Whether intervals hold the truth, with a whole check or, for a larger sample, without one."""

from typing import Any, NamedTuple

import numpy as np

import mixcheck
from benchmarks.markdown import share
from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.fitter import Fitter
from mixcheck.compare.intervals.summary import SHARE, score_interval
from mixcheck.compare.request import Specification
from mixcheck.core.data.source import Source

EM_ALONE = ", EM alone"  # ends the name of a scenario that is run without the posterior
EM_ALONE_NOTE = (
    "Rows marked EM alone have no posterior and no verdict. Their robust interval is the one that "
    "a result without a posterior gives: Wilson's, widened for the same reasons."
)
N_REPLICATES = 200
_Z = 1.959964


class Case(NamedTuple):
    x: Any
    options: dict  # of `check`
    truth: Any = None  # what the intervals should hold


def with_em_alone(counts, times):
    """Each scenario, and then `times` as many cases of it without the posterior."""
    return counts | {name + EM_ALONE: round(times * count) for name, count in counts.items()}


def result_of(name, case, rng):
    run = _without_posterior if name.endswith(EM_ALONE) else mixcheck.check
    return run(case.x, **case.options, random_state=int(rng.integers(2**31)))


def _without_posterior(x, family, n_components, random_state, sample_weight=None, **about_rows):
    source = Source.of(x, sample_weight, **about_rows)
    wanted = Specification.of(family, n_components)
    choice = estimate_by_em(Fitter(source, random_state), wanted)
    solution = choice.solution
    return mixcheck.Result(
        model=solution.model,
        seed=random_state,
        rows=source.as_weighted,
        weight_type=source.weight_type,
        ordered=source.ordered,
        in_cells=choice.in_cells,
        n=solution.data.n,
        mle=solution.parameters,
        starts=solution.starts,
        shares=choice.sensitivity.shares,
        findings=(),
        notes=(),
        step=None,
    ).with_shares()


def judged(name, result):
    """What the log keeps of any result."""
    return {
        "n": result.n,
        "verdict": None if name.endswith(EM_ALONE) else str(result.verdict),
        "findings": [str(code) for each in result.findings for code in (each.code, *each.explains)],
    }


def weight_bounds(result, methods):
    """Each method's 95% bounds (K, 2), or None where it gives none.

    "wilson" is the robust interval of a result without a posterior, before any widening.
    """
    found, k = dict.fromkeys(methods), result.n_components
    for method in methods if result.mle is not None else ():
        if method == "wilson":
            found[method] = score_interval(SHARE, *result.shares[1:3], _Z)[0, :k]
            continue
        try:
            found[method] = result.weight_intervals(method, n_replicates=N_REPLICATES)
        except mixcheck.UnavailableError:
            continue
    return found


def hits(records, method):
    """For each weight, whether its interval holds it. A missing interval or an error does not."""
    for record in records:
        truth, bounds = record.get("truth", [None]), record.get("bounds", {}).get(method)
        # With two components the second interval only mirrors the first.
        for j in range(1 if len(truth) == 2 else len(truth)):
            yield bounds is not None and bounds[j][0] <= truth[j] <= bounds[j][1]


def covered(records, method):
    return share(hits(records, method))


def widths(records, method):
    found = (record.get("bounds", {}).get(method) for record in records)
    return np.array([np.nan if bounds is None else np.ptp(bounds[0]) for bounds in found])


def width_ratios(records, against):
    """The robust interval's width over another's, where both exist."""
    ratios = widths(records, "robust") / widths(records, against)
    return ratios[np.isfinite(ratios)]


def of_scenarios(records, *names):
    """With the cases that raised, which count against every rate."""
    return [record for record in records if record["scenario"] in names]


def trusted(records):
    return [record for record in records if record.get("verdict") == "trusted"]


def share_trusted(records):
    return share(record.get("verdict") == "trusted" for record in records)

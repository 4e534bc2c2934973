"""Results without a posterior. They cost a fit by EM, and compile nothing."""

from dataclasses import replace

from support import estimated

from mixcheck import Prior
from mixcheck.api.checking import result_of
from mixcheck.compare.check import CrossCheck, SamplerOptions
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.evidence.records import Evidence


def unsampled(x, family, k, **options):
    found = estimated(x, family, k, **options)
    solution = found.solution
    known = solution.model, solution.data.names, solution.data.n, solution.starts
    evidence = Evidence(*known, shares=found.sensitivity.shares)
    step = Step("Report the shares.")
    return result_of(
        CrossCheck(found, None, None, evidence, (), step), SamplerOptions(Prior()), None
    )


def renamed(result, *names):
    return replace(result, rows=result.rows.changed(names=names))

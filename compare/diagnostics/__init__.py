"""The diagnostics: each a small function from the evidence to findings."""

from mixcheck.compare.diagnostics import (
    adequacy,
    assumptions,
    maximum,
    posterior,
    support,
    their_draws,
)
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding, Verdict

DIAGNOSTICS = (
    maximum.degenerate,
    maximum.not_converged,
    maximum.local_optimum,
    maximum.narrower_model,
    maximum.disagreement,
    maximum.search_unfinished,
    adequacy.ties,
    adequacy.rounding,
    adequacy.misfit,
    assumptions.family_sensitive,
    assumptions.dependent_rows,
    support.unsupported_component,
    support.weakly_identified,
    posterior.rival_modes,
    posterior.prior_sensitive,
    posterior.sampler_unresolved,
    their_draws.stuck_chains,
    their_draws.sampler_unresolved,
    their_draws.draws_differ,
    their_draws.label_switching,
)


def diagnose(evidence: Evidence) -> tuple[Finding, ...]:
    """Every finding that applies, the gravest first."""
    findings = [finding for diagnostic in DIAGNOSTICS for finding in diagnostic(evidence)]
    findings.sort(key=lambda each: (list(Verdict).index(each.verdict), list(Code).index(each.code)))
    return tuple(findings)

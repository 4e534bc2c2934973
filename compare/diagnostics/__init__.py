"""The diagnostics: each a small function from the evidence to findings."""

from mixcheck.compare.diagnostics import fit, heaps, maximum, posterior, support
from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding

DIAGNOSTICS = (
    maximum.degenerate,
    maximum.not_converged,
    maximum.local_optimum,
    maximum.disagreement,
    heaps.ties,
    support.unsupported_component,
    posterior.rival_modes,
    support.weakly_identified,
    posterior.prior_sensitive,
    fit.misfit,
    posterior.sampler_unresolved,
    posterior.label_switching,
)


def diagnose(evidence: Evidence) -> tuple[Finding, ...]:
    """Every finding that applies, the gravest first."""
    findings = [finding for diagnostic in DIAGNOSTICS for finding in diagnostic(evidence)]
    return tuple(sorted(findings, key=lambda finding: list(Code).index(finding.code)))

"""What the stages of a check found."""

from typing import NamedTuple

from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Finding
from mixcheck.compare.fit import Estimation
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters
from mixcheck.models.prior import Prior


class Request(NamedTuple):
    model: Model
    prior: Prior = Prior()
    seed: int = 0
    max_draws: int | None = None  # as the user gave it
    sampler: str = "auto"


class Result(NamedTuple):
    request: Request
    estimation: Estimation
    posterior: Posterior | None
    estimate: Parameters | None
    evidence: Evidence
    findings: tuple[Finding, ...]
    step: Step

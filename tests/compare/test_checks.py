"""A check is listed as passed only if it ran."""

import numpy as np
import pytest
from support import APART

import mixcheck
from mixcheck.compare.diagnostics.checks import checks_of
from mixcheck.compare.evidence.records import Evidence, Starts
from mixcheck.compare.findings import Code, Finding, Verdict
from mixcheck.core.model import Model

BARE = Evidence(Model.of("gaussian", 2), ("x",), 200, Starts(10, at_mle=10))


def named(status, findings=(), evidence=BARE):
    return {each.name for each in checks_of(evidence, findings) if each.status == status}


def test_every_check_of_a_sound_fit_passes():
    checks = mixcheck.check(np.random.default_rng(0).permutation(APART), "gaussian", 2).checks
    assert len(checks) == 11
    assert set(checks["status"]) == {"passed"}


def test_without_evidence_nothing_passes():
    assert named("passed") == {"maximum"}
    assert named("passed", evidence=Evidence(BARE.model, ("x",), 200, Starts(10, 10))) == set()


@pytest.mark.parametrize("code", sorted(set(Code) - {Code.NOT_CHECKED, Code.DRAWS_DIFFER}), ids=str)
def test_each_fault_fails_one_check(code):
    assert len(named("failed", [Finding(code, "Seen.")])) == (code.verdict != Verdict.TRUSTED)


def test_a_fault_that_another_explains_has_still_failed():
    finding = Finding(Code.UNSUPPORTED_COMPONENT, "Seen.", explains=(Code.FAMILY_SENSITIVE,))
    assert named("failed", [finding]) == {"components", "shapes"}


def test_a_histogram_has_no_order_and_no_ties_to_check():
    counts, edges = np.histogram(APART, 20)
    bins = mixcheck.Observations(lower=edges[:-1], upper=edges[1:])
    result = mixcheck.check(bins, "gaussian", 2, sample_weight=counts)
    assert set(result.checks.query("status == 'not_run'").index) == {"ties", "dependence"}
    assert "no dependence" not in " ".join(result.explain().split())

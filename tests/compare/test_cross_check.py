"""The cross-check can fail: a fault planted on either side is caught."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import distributions as dist
from scipy import stats
from support import APART, WAITING, clusters, codes, finding, ideal

import mixcheck
from mixcheck.compare.fitter import Fitter
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.families import FAMILIES
from mixcheck.em.families.gaussian import Gaussian
from mixcheck.models import plain_likelihood
from mixcheck.models.families import gaussian, lognormal
from mixcheck.models.target import Target

check = partial(mixcheck.check, n_components=2, max_draws=100)


@pytest.fixture
def plant(monkeypatch):
    """Pass what a function returns through a fault."""

    def plant(owner, name, fault):
        right = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: fault(right(*args, **kwargs)))

    return plant


def assert_caught(result, code="disagreement"):
    assert code in codes(result)
    assert result.verdict == "rejected"


def test_without_a_fault_the_two_sides_agree():
    assert codes(check(WAITING)) == {"sampler_unresolved"}


def test_a_fault_in_ems_density(plant):
    plant(Gaussian, "terms", lambda own: own._replace(log_normalizer=own.log_normalizer + 0.001))
    result = check(WAITING, max_draws=None)
    assert (result.verdict, codes(result)) == ("rejected", {"disagreement"})
    assert "-0.272" in finding(result, "disagreement").message


@pytest.mark.parametrize(
    ("name", "fault", "closed_form"),
    [
        ("derivatives", lambda own: (0 * own[0], own[1]), True),
        ("derivatives", lambda own: (0 * own[0], own[1]), False),
        ("derivatives", lambda own: (-own[0], own[1]), False),
        ("derivatives", lambda own: (own[0], 1.5 * own[1]), True),
        ("residuals", lambda own: (own[0], own[1] - 0.05, own[2]), True),
        ("maximize", lambda mixture: mixture._replace(scales=1.1 * mixture.scales), True),
    ],
    ids=["errors", "zeroed gradient", "flipped gradient", "information", "statistics", "M-step"],
)
def test_a_fault_in_ems_steps(plant, monkeypatch, name, fault, closed_form):
    """Without a closed form, as for censored rows, the M-step follows the gradient."""
    monkeypatch.setattr("mixcheck.em.search.searcher.N_STARTS", 4)
    monkeypatch.setattr("mixcheck.core.thresholds.MOST_BATCHES", 2)
    monkeypatch.setattr("mixcheck.compare.evidence.gathering.smaller_mixtures", lambda *_: ())
    monkeypatch.setattr(Gaussian, "closed_form", closed_form)
    plant(Gaussian, name, fault)
    result = check(clusters(0, 4.5))  # on a grid, the cells' sound M-step would take over
    # A wrong M-step stops where EM's own slope is not zero, so it never claims a maximum.
    assert_caught(result, "not_converged" if name == "maximize" else "disagreement")


def test_a_fault_in_the_sampled_density(plant, monkeypatch):
    # Compiled code is kept by family, so a renamed copy keeps the faulty code to this test.
    monkeypatch.setitem(FAMILIES, "lognormal", replace(FAMILIES["lognormal"], title="faulty"))
    plant(lognormal, "log_density", lambda log_density: 1.1 * log_density)
    result = check(
        ideal((300, stats.lognorm(0.5))), "lognormal", n_components=1, sampler="independence"
    )
    assert result.verdict == "rejected"
    assert "off the plain model's" in finding(result, "disagreement").message


def test_a_fault_in_the_plain_models_density(plant):
    # Compiled code is kept by function, so a new one keeps the faulty code to this test.
    plant(plain_likelihood, "_of_block", lambda sums: sums)
    plant(gaussian, "distribution", lambda normal: dist.Normal(normal.loc, 1.05 * normal.scale))
    assert "NumPyro's log-likelihood differs" in finding(check(WAITING), "disagreement").message


@pytest.mark.parametrize(
    "fault",
    [np.zeros_like, np.negative, lambda slopes: slopes + 5, lambda slopes: slopes * np.nan],
    ids=["zeroed", "flipped", "biased", "undefined"],
)
def test_a_fault_in_numpyros_gradient(plant, fault):
    plant(Target, "_gradients", lambda both: np.column_stack([both[:, 0], fault(both[:, 1:])]))
    assert_caught(check(WAITING))


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("restore", lambda mixture: mixture._replace(scales=1.05 * mixture.scales)),
        ("to_working", lambda y: y + 0.02),
        ("log_jacobian", lambda logs: logs + 1e-3),
    ],
)
def test_a_fault_in_the_shared_scaling(plant, name, fault):
    plant(Scaling, name, fault)
    assert "disagreement" in codes(check(WAITING))


def test_components_eleven_orders_apart_are_no_fault():
    result = check(np.where(APART < 15, 1e-5 * APART, 1e6 * APART), max_draws=None)
    assert not codes(result) & {"disagreement", "not_checked"}


def test_a_higher_maximum_that_only_numpyro_finds_becomes_the_mle(monkeypatch):
    x = clusters(0, 10, 25)
    best = mixcheck.fit(x, "gaussian", 2).mle

    def without_the_best(fitter, model, right=Fitter.fit):
        fitted = right(fitter, model)
        assert fitted.search.maxima[1].log_likelihood < fitted.mle.log_likelihood - 10
        return replace(fitted, search=replace(fitted.search, maxima=fitted.search.maxima[1:]))

    monkeypatch.setattr(Fitter, "fit", without_the_best)
    result = check(x)
    assert_allclose(result.mle.log_likelihood, best.log_likelihood)
    assert "disagreement" not in codes(result)

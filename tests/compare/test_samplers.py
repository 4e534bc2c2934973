"""The samplers: they agree, and each says when it has failed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import APART, WAITING, codes, draws, estimated, finding, ideal

import mixcheck
from mixcheck.compare.posterior import importance, sampling
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import find_modes
from mixcheck.compare.posterior.optima import preconditioner
from mixcheck.core import thresholds
from mixcheck.core.progress import silent
from mixcheck.models.samplers.independence import Proposal, StudentT, Trials, run_chains
from mixcheck.models.samplers.nuts import Chain
from mixcheck.models.target import Target


def check(x, **options):
    return mixcheck.check(x, n_components=2, **options)


def test_independence_metropolis_agrees_with_nuts():
    x = ideal((1400, stats.norm(0)), (600, stats.norm(4, 1.3)))
    nuts, fast = (check(x, sampler=name) for name in ("nuts", "independence"))
    assert (nuts.sampling.sampler, fast.sampling.sampler) == ("nuts", "independence")
    assert fast.sampling.resolved
    assert (abs(fast.table["mean"] - nuts.table["mean"]) < 0.12 * nuts.table["sd"]).all()
    assert_allclose(fast.table["sd"], nuts.table["sd"], rtol=0.08)


@pytest.mark.parametrize("sampler", ["independence", "adaptive"])
def test_metropolis_gives_the_exact_beta(sampler):
    result = check(APART, sampler=sampler)
    assert (result.verdict, result.sampling.sampler) == ("trusted", sampler)
    assert stats.kstest(draws(result, "weights")[::8, 1], stats.beta(51, 151).cdf).pvalue > 0.001


def test_adaptive_metropolis_agrees_with_nuts_on_a_curved_posterior():
    x = ideal((180, stats.norm(0)), (120, stats.norm(2.5)))
    nuts, adaptive = (check(x, sampler=name) for name in ("nuts", "adaptive"))
    assert (nuts.sampling.sampler, adaptive.sampling.sampler) == ("nuts", "adaptive")
    assert (abs(adaptive.table["mean"] - nuts.table["mean"]) < 0.2 * nuts.table["sd"]).all()
    assert_allclose(adaptive.table["sd"], nuts.table["sd"], rtol=0.15)


def test_a_spare_component_has_a_resolved_posterior_without_spikes():
    rng = np.random.default_rng(5)
    x = rng.permutation(np.append(rng.gamma(3, 1, 600), rng.gamma(30, 0.5, 400)))
    result = mixcheck.check(x, "gamma", 3)
    assert "unsupported_component" in codes(result)
    assert (result.sampling.sampler, result.sampling.resolved) == ("adaptive", True)
    assert np.quantile(draws(result, "shapes"), 0.99) < 1e4


def trials_for(target, center, scale, df):
    proposal = Proposal(np.ones(1), (StudentT(np.array([center]), np.array([[scale]]), df),))
    vectors = proposal.draw(20_000, np.random.default_rng(0))
    theirs = stats.t(df, center, scale).logpdf(vectors[:, 0])
    assert_allclose(proposal.log_density(vectors), theirs)
    return Trials(vectors, target.logpdf(vectors[:, 0]), target.logpdf(vectors[:, 0]) - theirs)


def test_the_chains_correct_a_proposal_that_is_off():
    target = stats.loggamma(2)
    trials = trials_for(target, 1.0, 1.5, 4.0)
    held = run_chains(trials, 4, np.random.default_rng(1))
    assert importance.pareto_k(trials) < thresholds.MAX_PARETO_K
    assert stats.kstest(trials.vectors[held[:, ::10].ravel(), 0], target.cdf).pvalue > 0.001


def test_a_proposal_whose_tails_are_too_light_shows_in_pareto_k():
    trials = trials_for(stats.norm(0, 5), 0.0, 1.0, 1e3)
    assert importance.pareto_k(trials) > thresholds.MAX_PARETO_K


@pytest.mark.parametrize(("stretch", "accepted"), [(1, True), (0.4, False), (3, False)])
def test_a_proposal_of_the_wrong_width_is_refused(stretch, accepted):
    fitted, rng = estimated(APART).fitted, np.random.default_rng(0)
    prior = mixcheck.Prior().scaled_to(fitted.data, fitted.layout)
    target = Target(fitted.layout, fitted.rows, prior)
    mode = find_modes(target, fitted, preconditioner(fitted), rng)[0]
    vars(mode)["factor"] = stretch * mode.factor
    found = importance.around_modes(target, Regions([mode], fitted.anchors), 8000, rng, silent)
    assert (found is not None) == accepted


def test_a_curved_posterior_is_handed_to_nuts():
    x = ideal((150, stats.norm(0)), (150, stats.norm(1.5)))
    assert check(x, sampler="independence", max_draws=100).sampling.sampler == "nuts"


def test_divergences_leave_the_posterior_unresolved(monkeypatch):
    monkeypatch.setattr(sampling, "_ACCEPTANCES", (0.02,))  # steps far too long
    result = check(WAITING, sampler="nuts", max_draws=500)
    diverging = result.posterior["chains"]["diverging"]
    assert_allclose(result.sampling.divergent, diverging.mean())
    assert "of the steps diverged" in finding(result, "sampler_unresolved").message


def spike_some_chains(monkeypatch, n_chains):
    """The first few chains start on the heap, in a spike that they cannot leave."""
    right, made = sampling._Chains._chain, []

    def chain(self, mode, turn):
        made.append(turn)
        if len(made) > n_chains:
            return right(self, mode, turn)
        spike = mode.mixture._replace(
            locations=np.array([[0.0], [1.0]]), scales=np.array([[[1e-9]], [[1.0]]])
        )
        return Chain(self.target.layout.pack(spike), 1e-3 * mode.factor, self.rng.spawn(1)[0])

    monkeypatch.setattr(sampling._Chains, "_chain", chain)
    return check(mixcheck.Observations(np.append(APART, [0.0] * 4)), sampler="nuts", max_draws=500)


def test_a_chain_that_collapses_is_replaced_and_counted(monkeypatch):
    result = spike_some_chains(monkeypatch, 1)
    assert (result.sampling.n_collapsed_chains, result.sampling.n_chains) == (1, 4)
    assert draws(result, "covariances").min() > 0.3


def test_if_every_chain_collapses_there_is_no_posterior_but_still_an_interval(monkeypatch):
    result = spike_some_chains(monkeypatch, 99)
    assert result.posterior is None
    assert "sampler_unresolved" in codes(result)
    assert "chains collapsed" in finding(result, "sampler_unresolved").message
    assert_allclose(result.weight_intervals()[1], stats.beta(51, 155).interval(0.95), atol=0.01)
    assert result.memberships()["component"].sum() == 50

"""The samplers: they agree, and each says when it has failed."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from support import APART, WAITING, codes, draws, estimated, finding, ideal

import mixcheck
from mixcheck.compare.posterior import metropolis, nuts
from mixcheck.compare.posterior.budget import Budget
from mixcheck.compare.posterior.convergence import convergence_of, in_pieces
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, find_modes
from mixcheck.compare.posterior.optima import preconditioner
from mixcheck.compare.posterior.proposals import pareto_k
from mixcheck.compare.relabelling.permutations import Anchors
from mixcheck.core import thresholds
from mixcheck.core.model import Model
from mixcheck.models.optimize import maximize
from mixcheck.models.samplers.metropolis import Points, Proposal, walk
from mixcheck.models.samplers.nuts import Chain
from mixcheck.models.target import Density, Target


def check(x, **options):
    return mixcheck.check(x, n_components=2, **options)


def test_independence_metropolis_agrees_with_nuts():
    x = ideal((1400, stats.norm(0)), (600, stats.norm(4, 1.3)))
    slow, fast = (check(x, sampler=name) for name in ("nuts", "independence"))
    assert (slow.sampling.sampler, fast.sampling.sampler) == ("nuts", "independence")
    assert fast.sampling.resolved
    assert (abs(fast.table["mean"] - slow.table["mean"]) < 0.12 * slow.table["sd"]).all()
    assert_allclose(fast.table["sd"], slow.table["sd"], rtol=0.08)


@pytest.mark.parametrize("sampler", ["independence", "adaptive"])
def test_metropolis_gives_the_exact_beta(sampler):
    result = check(APART, sampler=sampler)
    assert (result.verdict, result.sampling.sampler) == ("trusted", sampler)
    assert stats.kstest(draws(result, "weights")[::8, 1], stats.beta(51, 151).cdf).pvalue > 0.001


def test_adaptive_metropolis_agrees_with_nuts_on_a_curved_posterior():
    x = ideal((180, stats.norm(0)), (120, stats.norm(2.5)))
    slow, adaptive = (check(x, sampler=name) for name in ("nuts", "adaptive"))
    assert (slow.sampling.sampler, adaptive.sampling.sampler) == ("nuts", "adaptive")
    assert (abs(adaptive.table["mean"] - slow.table["mean"]) < 0.2 * slow.table["sd"]).all()
    assert_allclose(adaptive.table["sd"], slow.table["sd"], rtol=0.15)


def test_a_spare_component_has_a_resolved_posterior_without_spikes():
    rng = np.random.default_rng(5)
    x = rng.permutation(np.append(rng.gamma(3, 1, 600), rng.gamma(30, 0.5, 400)))
    result = mixcheck.check(x, "gamma", 3)
    assert "unsupported_component" in codes(result)
    assert (result.sampling.sampler, result.sampling.resolved) == ("adaptive", True)
    assert np.quantile(draws(result, "shapes"), 0.99) < 1e4


def test_metropolis_sees_labels_switch_where_nuts_does():
    x = ideal((180, stats.norm(0)), (120, stats.norm(2)))
    slow, fast = (check(x, sampler=name) for name in ("nuts", "adaptive"))
    assert fast.sampling.sampler == "adaptive"
    share = fast.sampling.switched_within_chains
    assert 0.5 < share / slow.sampling.switched_within_chains < 2
    assert share > thresholds.SWITCHING_SHARE
    chains = fast.posterior["chains"]
    undone = np.take_along_axis(chains["weights"].values, chains["permutations"].values, axis=2)
    assert_allclose(undone.reshape(-1, 2), draws(fast, "weights"))


def test_components_that_lie_apart_keep_their_labels_though_their_order_changes():
    x = ideal((200, stats.norm(0, 1)), (200, stats.norm(0, 30)))
    result = check(x, sampler="adaptive")
    assert 0.3 < (np.diff(draws(result, "means")) > 0).mean() < 0.7
    assert (result.sampling.sampler, result.sampling.switched) == ("adaptive", ())


@pytest.mark.parametrize(("at", "sd"), [(0, 0), (2, 0), (5, 1)], ids=["frozen", "aside", "stuck"])
def test_one_walker_that_does_not_mix_fails_the_summary(at, sd):
    rng = np.random.default_rng(0)
    walkers = rng.normal(size=(128, 40, 2))
    assert convergence_of(walkers, nested=True).meets(thresholds.MIN_ESS)
    walkers[7, :, 1] = rng.normal(at, sd, 40)
    assert convergence_of(in_pieces(walkers.reshape(-1, 2), 4)).rhat[1] < 1.02  # joined, it is lost
    assert (convergence_of(walkers, nested=True).rhat > 1.1).tolist() == [False, True]


def test_walkers_that_all_drift_fail_the_summary():
    walkers = np.random.default_rng(0).normal(np.linspace(0, 1, 40)[:, None], size=(128, 40, 1))
    assert convergence_of(walkers, nested=True).rhat > thresholds.MAX_RHAT


def test_a_fixed_quantity_is_no_stuck_walker():
    walkers = np.random.default_rng(0).normal(size=(127, 40, 2)) * [1, 0]
    assert convergence_of(walkers, nested=True).meets(thresholds.MIN_ESS)


def with_faulty_walker(monkeypatch, fault):
    """In every window the first walker stays at the `fault` of its start."""
    right = metropolis.Metropolis._advance

    def advance(self, *args):
        steps = right(self, *args)
        steps.vectors[:, 0] = fault(self.target.layout, steps.vectors[0, 0])
        return steps

    monkeypatch.setattr(metropolis.Metropolis, "_advance", advance)
    monkeypatch.setattr(metropolis, "_WINDOWS", (400, 700))
    return check(np.append(APART, [0.0] * 4), sampler="adaptive").sampling


def test_a_frozen_walker_hands_the_posterior_to_nuts(monkeypatch):
    assert with_faulty_walker(monkeypatch, lambda _, vector: vector).sampler == "nuts"


def on_the_heap(layout, vector):
    spike = {"locations": np.array([[0.0], [1.0]]), "scales": np.array([[[1e-9]], [[1.0]]])}
    return layout.pack(layout.unpack(vector)._replace(**spike))


def test_a_walker_that_collapses_is_set_aside_and_counted(monkeypatch):
    seen = with_faulty_walker(monkeypatch, on_the_heap)
    assert (seen.sampler, seen.n_collapsed_chains, seen.n_chains) == ("adaptive", 1, 127)


def test_walkers_that_brush_a_heap_do_not_teach_it_to_the_proposal():
    x = np.random.default_rng(2).normal(np.repeat([190, 196, 217], [150, 70, 120]), 6.5).round()
    x = np.random.default_rng(2).permutation(x)
    x[:40] = 5 * (x[:40] / 5).round()
    seen = mixcheck.check(x, "gaussian", 3).sampling
    assert (seen.sampler, seen.resolved) == ("adaptive", True)


def test_a_spare_component_is_found_outside_the_rows_too():
    """An independent Gibbs sampler, 60 chains of 30,000 steps, puts 6.8% of the mass there."""
    x = np.random.default_rng(1).normal(np.repeat([0, 5], [180, 120]))
    results = [mixcheck.check(x, "gaussian", 3, random_state=seed) for seed in range(8)]
    means = np.vstack([draws(each, "means") for each in results])  # one run's share varies twofold
    assert {each.sampling.sampler for each in results} == {"adaptive"}
    assert 0.5 < ((means < -1) | (means > 7.5)).any(axis=1).mean() / 0.068 < 1.5


def test_scales_far_below_the_gap_between_tied_values_are_sampled():
    """A component of next to no weight learns nothing, so its exact posterior is its prior."""
    solution, rng = estimated(WAITING, k=1).solution, np.random.default_rng(0)
    model = Model.of("gaussian", 2, fixed={"weights": [1 - 1e-9, 1e-9]})
    layout = solution.data.layout(model)
    prior = mixcheck.Prior(log_scale_sd=2).scaled_to(solution.data, layout)
    target = Target(layout, solution.rows, prior)
    mode = Mode(target, *maximize(target, np.zeros(layout.n_parameters), Density.SAMPLED)[:2])
    anchors = Anchors.of(layout, mode.mixture, solution.data.points, solution.rows, 64, rng)
    found = metropolis.Metropolis(target, Regions([mode], anchors), Budget(), rng).adaptive()
    sds = solution.data.scaling.restore(found.raw).sds[..., 1, 0]
    exact = stats.logistic(np.log(np.std(WAITING) / 2), 2 * np.sqrt(3) / np.pi)
    assert_allclose((sds < 0.5).mean(), exact.cdf(np.log(0.5)), rtol=0.15)  # the gap is 1


def trials_for(target, center, scale, df):
    proposal = Proposal(np.ones(1), np.array([[center]]), np.array([[[scale]]]), np.array([df]))
    vectors = proposal.draw(20_000, np.random.default_rng(0))
    theirs = stats.t(df, center, scale).logpdf(vectors[:, 0])
    assert_allclose(proposal.log_density(vectors), theirs)
    ours = target.logpdf(vectors.reshape(-1, 4))
    return Points(vectors.reshape(-1, 4, 1), ours, ours - theirs.reshape(-1, 4))


def test_the_chains_correct_a_proposal_that_is_off():
    target = stats.loggamma(2)
    trials = trials_for(target, 1.0, 1.5, 4.0)
    steps = walk(trials.take(0), trials, np.random.default_rng(1))
    assert pareto_k(trials) < thresholds.MAX_PARETO_K
    assert stats.kstest(steps.vectors[10::10].ravel(), target.cdf).pvalue > 0.001


def test_a_proposal_whose_tails_are_too_light_shows_in_pareto_k():
    trials = trials_for(stats.norm(0, 5), 0.0, 1.0, 1e3)
    assert pareto_k(trials) > thresholds.MAX_PARETO_K


@pytest.mark.parametrize(("stretch", "accepted"), [(1, True), (0.4, False), (3, False)])
def test_a_proposal_of_the_wrong_width_is_refused_or_else_refitted(stretch, accepted, monkeypatch):
    solution, rng = estimated(APART).solution, np.random.default_rng(0)
    prior = mixcheck.Prior().scaled_to(solution.data, solution.layout)
    target = Target(solution.layout, solution.rows, prior)
    mode = find_modes(target, solution, preconditioner(solution), rng)[0]
    vars(mode)["factor"] = stretch * mode.factor
    sampler = metropolis.Metropolis(target, Regions([mode], solution.anchors), Budget(), rng)
    weights = sampler.independence().relabelled.weights[:, ::4, 1].ravel()
    assert stats.kstest(weights, stats.beta(51, 151).cdf).pvalue > 0.001
    monkeypatch.setattr(metropolis, "FEW_PARAMETERS", 0)
    assert (sampler.independence() is not None) == accepted


def test_a_curved_posterior_is_handed_to_nuts_if_it_is_too_large_for_a_refit(monkeypatch):
    x = ideal((150, stats.norm(0)), (150, stats.norm(1.5)))
    monkeypatch.setattr(metropolis, "FEW_PARAMETERS", 0)
    assert check(x, sampler="independence", max_draws=100).sampling.sampler == "nuts"


def test_sampling_stops_at_the_limit_on_work_and_says_so(monkeypatch):
    x = ideal((150, stats.norm(0)), (150, stats.norm(1.5)))
    monkeypatch.setattr(nuts, "_LEAST_LEAPFROGS", 0)
    monkeypatch.setattr(Budget, "of", lambda *_: Budget(work=1e7))
    result, again = (check(x, sampler="nuts") for _ in range(2))
    assert (result.sampling.cut_short, result.sampling.n_draws) == (True, 50)
    assert "cut short" in finding(result, "sampler_unresolved").message
    assert "max_draws" in finding(result, "sampler_unresolved").advice
    assert (np.ptp(result.weight_intervals(), axis=1) > 0.5).all()
    assert (result.weight_intervals() == again.weight_intervals()).all()


def test_nuts_on_very_many_rows_is_announced(monkeypatch):
    monkeypatch.setattr(nuts, "USUAL_WORK", 1)
    with pytest.warns(mixcheck.SlowWarning, match="NUTS can take minutes"):
        check(APART, sampler="nuts", max_draws=100)


@pytest.mark.parametrize("shape", [(4, 1000), (2, 301)], ids=str)
def test_rhat_and_ess_are_arvizs(shape):
    noise = np.random.default_rng(0).normal(size=(5, *shape))
    series = [
        lfilter([1], [1, -memory], each)
        for memory, each in zip((-0.8, 0, 0.5, 0.9, 0.99), noise, strict=True)
    ]
    series[1] = series[1].round()  # as Metropolis repeats its draws
    found = convergence_of(np.stack(series, axis=-1))
    bulk = array_stats.ess(np.array(series), method="bulk")
    tail = array_stats.ess(np.array(series), method="tail", prob=(0.05, 0.95))
    assert_allclose(found.rhat, array_stats.rhat(np.array(series)), rtol=1e-3)
    assert_allclose(found.ess, np.minimum(bulk, tail), rtol=0.05)


def test_nested_rhat_is_arvizs():
    rng = np.random.default_rng(0)
    walkers = rng.normal(np.linspace(0, 1, 40), size=(128, 40))
    theirs = array_stats.rhat_nested(walkers.reshape(256, 20), np.arange(256) % 4)
    assert_allclose(convergence_of(walkers[..., None], nested=True).rhat, theirs, rtol=0.005)


@pytest.mark.parametrize("shape", [0.3, 0.7, 1.0])
def test_pareto_k_is_the_shape_of_a_pareto_tail(shape):
    log_ratios = np.log(stats.pareto(1 / shape).rvs((5000, 4), random_state=0))
    assert_allclose(pareto_k(Points(None, None, log_ratios)), shape, rtol=0.12)


def test_divergences_leave_the_posterior_unresolved(monkeypatch):
    monkeypatch.setattr(nuts, "_ACCEPTANCES", (0.02,))  # steps far too long
    result = check(WAITING, sampler="nuts", max_draws=500)
    diverging = result.posterior["chains"]["diverging"]
    assert_allclose(result.sampling.divergent, diverging.mean())
    assert "of the steps diverged" in finding(result, "sampler_unresolved").message


def spike_some_chains(monkeypatch, n_chains):
    """The first few chains start on the heap, in a spike that they cannot leave."""
    right, made = nuts.Nuts._chain, []

    def chain(self, mode, turn):
        made.append(turn)
        if len(made) > n_chains:
            return right(self, mode, turn)
        spike = on_the_heap(self.target.layout, mode.vector)
        return Chain(spike, 1e-3 * mode.factor, self.rng.spawn(1)[0])

    monkeypatch.setattr(nuts.Nuts, "_chain", chain)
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


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 4])
def test_a_point_partway_along_a_curved_ridge_is_no_rival_mode(seed):
    result = mixcheck.check(mixcheck.example("four_gammas")["x"], "gamma", 4, random_state=seed)
    assert "weakly_identified" in codes(result)
    assert "rival_modes" not in codes(result)

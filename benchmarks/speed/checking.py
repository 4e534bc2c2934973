"""The whole check and its parts, beside plain NumPyro and R's bayesm and label.switching."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import permutations

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS, init_to_value
from scipy import special, stats

import mixcheck
from benchmarks.harness import Timing, isolated, run_r, timed, warmed
from benchmarks.speed.data import sheared_clusters, three_gaussians
from benchmarks.speed.rows import Row, Side
from mixcheck import compare

_GAMMA_NAMES = ("weights", "shapes", "rates")
_BURN_IN, _KEPT = 1000, 1000


def _summary(posterior, names):
    """The mean weights and the least bulk ESS, from arrays (chain, draw, ...)."""
    named = [np.asarray(posterior[name]) for name in names]
    flat = np.concatenate([each.reshape(*each.shape[:2], -1) for each in named], axis=-1)
    ess = array_stats.ess(flat, chain_axis=0, draw_axis=1).min()
    return {"weights": named[0].mean(axis=(0, 1)), "ess": ess}


def _per_thousand(timing):
    """Seconds for each 1,000 effective draws."""
    scale = 1000 / timing.answer["ess"]
    first = timing.first_seconds and timing.first_seconds * scale
    return timing._replace(seconds=timing.seconds * scale, first_seconds=first)


def _same_weights(ours, peer, least_ess=0):
    gap = np.abs(np.subtract(ours["weights"], peer["weights"])).max()
    note = f"weights within {gap:.3f}; ESS {ours['ess']:.0f} and {peer['ess']:.0f}"
    return note, gap < 0.03 and ours["ess"] >= least_ess


def _four_gammas():
    return mixcheck.example("four_gammas")["x"].to_numpy()


def our_four_gammas(options):
    x = _four_gammas()
    timing = warmed(lambda: mixcheck.check(x, "gamma", 4).posterior["posterior"])
    return _per_thousand(timing._replace(answer=_summary(timing.answer, _GAMMA_NAMES)))


def _plain_chain(x, start, seed):
    """From the MLE, which spares it label switching and a long warm-up."""

    def model():
        weights = numpyro.sample("weights", dist.Dirichlet(np.ones(4)))
        with numpyro.plate("component", 4):
            shapes = numpyro.sample("shapes", dist.LogNormal(2, 2))
            rates = numpyro.sample("rates", dist.LogNormal(1, 2))
        numpyro.sample(
            "x", dist.MixtureSameFamily(dist.Categorical(weights), dist.Gamma(shapes, rates)), obs=x
        )

    def sample(n_draws):
        kernel = NUTS(model, init_strategy=init_to_value(values=start))
        mcmc = MCMC(kernel, num_warmup=n_draws, num_samples=n_draws, progress_bar=False)
        mcmc.run(jax.random.key(seed))
        return jax.device_get(mcmc.get_samples())

    compiling, whole = timed(lambda: sample(1)), timed(lambda: sample(1000))
    return Timing(whole.seconds - compiling.seconds, whole.answer)


def numpyro_four_gammas(options):
    """A process for each chain: NumPyro's own parallel chains gain memory with every step."""
    x = _four_gammas()
    mle = mixcheck.fit(x, "gamma", 4).mle
    start = {name: getattr(mle, name) for name in _GAMMA_NAMES}
    with ThreadPoolExecutor(2) as pool:
        chains = list(pool.map(partial(isolated, _plain_chain, x, start), range(2)))
    draws = {name: [chain.answer[name] for chain in chains] for name in start}
    peak = chains[0].peak_mb and sum(chain.peak_mb for chain in chains)
    seconds = max(chain.seconds for chain in chains)
    return _per_thousand(Timing(seconds, _summary(draws, _GAMMA_NAMES), None, peak))


def our_sheared(options, n, d, k):
    x = sheared_clusters(n, d, k, options.seed)
    timing = warmed(lambda: mixcheck.check(x, "gaussian", k).posterior["posterior"], repeats=2)
    return timing._replace(answer=_summary(timing.answer, ("weights", "means")))


def bayesm_sheared(options, n, d, k):
    """The median of three seeded chains, whose ESS differs up to fivefold."""
    chains = [_bayesm_chain(options, n, d, k, seed) for seed in (1, 2, 3)]
    return sorted(chains, key=lambda chain: chain.seconds)[1]


def _bayesm_chain(options, n, d, k, seed):
    """Every sweep costs the same, so the burn-in's time is its share of them."""
    code = f"""
set.seed({seed})
Mcmc <- list(R = {_BURN_IN + _KEPT}, keep = 1, nprint = 0)
t <- system.time(f <- rnmixGibbs(list(y = x), list(ncomp = {k}), Mcmc)$nmix)
means <- sapply(f$compdraw, function(draw) sapply(draw, function(component) component$mu))
out <- c(t[3], t(f$probdraw), means)"""
    out = run_r(options.rscript, "bayesm", code, x=sheared_clusters(n, d, k, options.seed))
    weights, means = (
        each.reshape(_BURN_IN + _KEPT, k, -1)[_BURN_IN:]
        for each in np.split(out[1:], [k * (_BURN_IN + _KEPT)])
    )
    order = means[..., :1].argsort(axis=1)
    weights, means = (np.take_along_axis(each, order, axis=1)[None] for each in (weights, means))
    summary = _summary({"weights": weights[..., 0], "means": means}, ("weights", "means"))
    return _per_thousand(Timing(out[0] * _KEPT / (_BURN_IN + _KEPT), summary))


def our_check(options, n, k):
    x = three_gaussians(n, options.seed)
    timing = warmed(lambda: mixcheck.check(x, n_components=k), repeats=3 if n < 10**7 else 1)
    result = timing.answer
    ess = 0 if result.sampling is None else result.sampling.ess
    return timing._replace(answer={"verdict": str(result.verdict), "ess": ess})


def _trusted(ours, peer):
    return ours["verdict"], ours["verdict"] == "trusted"


def _switched_draws(options, k):
    rng, shape = np.random.default_rng(options.seed), (4, 1000, k)
    x = rng.normal(2.5 * rng.integers(k, size=272))
    order = rng.random(shape).argsort()
    return x, {
        "weights": rng.dirichlet(np.full(k, 30), shape[:2]),
        "means": rng.normal(2.5 * order, 0.4),
        "sds": rng.lognormal(0, 0.15, shape),
    }


def our_stephens(options, k):
    x, named = _switched_draws(options, k)
    return warmed(lambda: compare.relabel(named, x).permutations.reshape(4000, k))


def r_stephens(options, k):
    x, named = _switched_draws(options, k)
    w, means, sds = (values.reshape(4000, 1, k) for values in named.values())
    p = special.softmax(np.log(w) + stats.norm.logpdf(x[:, None], means, sds), axis=2)
    code = "t <- system.time(s <- stephens(p)); out <- c(t[3], t(s$permutations) - 1)"
    out = run_r(options.rscript, "label.switching", code, p=p)
    return Timing(out[0], out[1:].reshape(4000, k).astype(int))


def _same_permutations(ours, peer):
    ours, peer = np.array(ours), np.array(peer)
    same = max((ours[:, each] == peer).all(1).mean() for each in permutations(range(ours.shape[1])))
    return f"{same:.1%} the same", same > 0.99


ROWS = {
    "four_gammas": Row(
        "check, four Gammas, for each 1,000 ESS",
        "plain NumPyro, default NUTS, two chains from the MLE in two processes",
        Side(our_four_gammas),
        Side(numpyro_four_gammas, foreign=True, starts_processes=True),
        50,
        _same_weights,
    ),
    **{
        f"sheared_{n}": Row(
            f"check, ESS at least 1,000, {n:,} x {d}, K={k}",
            "bayesm's `rnmixGibbs`, default prior, to 1,000 ESS, without burn-in; median of 3",
            Side(our_sheared, (n, d, k)),
            Side(bayesm_sheared, (n, d, k), foreign=True, starts_processes=True),
            target,
            partial(_same_weights, least_ess=1000),
        )
        for n, d, k, target in ((30_000, 2, 3, 10), (100_000, 5, 4, 20), (4000, 5, 4, 1))
    },
    "spare_component": Row(
        "check, ESS at least 400, 1,000 rows, one component too many",
        "our check of the right K, 3",
        Side(our_check, (1000, 4)),
        Side(our_check, (1000, 3)),
        1 / 10,
        lambda ours, peer: (f"ESS {ours['ess']:.0f}", ours["ess"] >= 400),
    ),
    **{
        f"rows_1e{large}": Row(
            f"check, 1e{large} rows",
            f"our check of 1e{small} rows",
            Side(our_check, (10**large, 3)),
            Side(our_check, (10**small, 3)),
            target,
            _trusted,
        )
        for large, small, target in ((6, 4, 1 / 3), (7, 6, None))
    },
    **{
        f"stephens_{k}": Row(
            f"Stephens, 4,000 draws, K={k}",
            "label.switching's `stephens`, defaults, given the probabilities",
            Side(our_stephens, (k,)),
            Side(r_stephens, (k,), foreign=True, starts_processes=True),
            20,
            _same_permutations,
        )
        for k in (3, 6)
    },
}

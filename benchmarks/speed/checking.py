"""The whole check and its parts, beside plain NumPyro and R's label.switching."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from itertools import permutations
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS, init_to_value
from scipy import special, stats

import mixcheck
from benchmarks.speed.fitting import three_gaussians
from benchmarks.speed.harness import Timing, isolated, run_r, timed, warmed
from benchmarks.speed.rows import Row
from mixcheck.compare import relabel
from mixcheck.em import GammaMixture


def _per_thousand_draws(timing, posterior):
    """Seconds for each 1,000 of the least bulk ESS, with the mean weights as the answer."""
    named = [np.asarray(posterior[name]) for name in ("weights", "shapes", "rates")]
    ess = array_stats.ess(np.concatenate(named, axis=-1), chain_axis=0, draw_axis=1).min()
    first = timing.first_seconds and timing.first_seconds * 1000 / ess
    return Timing(timing.seconds * 1000 / ess, (named[0].mean(axis=(0, 1)), ess), first)


def _our_posterior(x):
    timing = warmed(lambda: mixcheck.check(x, "gamma", 4), repeats=3)
    return _per_thousand_draws(timing, timing.answer.posterior["posterior"])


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


def _plain_posterior(x, start):
    """A process for each chain: NumPyro's own parallel chains gain memory with every step."""
    with ThreadPoolExecutor(2) as pool:
        chains = list(pool.map(partial(isolated, _plain_chain, x, start), range(2)))
    draws = {name: [chain.answer[name] for chain in chains] for name in start}
    timing = _per_thousand_draws(Timing(max(chain.seconds for chain in chains), None), draws)
    return timing._replace(peak_mb=chains[0].peak_mb and sum(chain.peak_mb for chain in chains))


def posterior(rscripts):
    x = mixcheck.example("four_gammas")["x"].to_numpy()
    fit = GammaMixture(4, random_state=0).fit(x)
    start = {"weights": fit.weights_, "shapes": fit.shapes_, "rates": fit.rates_}
    ours, peer = isolated(_our_posterior, x), _plain_posterior(x, start)
    gap = np.abs(ours.answer[0] - peer.answer[0]).max()
    note = f"weights within {gap:.3f}; ESS {ours.answer[1]:.0f} and {peer.answer[1]:.0f}"
    yield Row("Four Gammas, 1,000 ESS", "plain NumPyro", ours, peer, 50, note, gap < 0.03)


def _check_of(n):
    x = three_gaussians(n)
    return warmed(
        lambda: str(mixcheck.check(x, n_components=3).verdict), repeats=3 if n < 10**7 else 1
    )


def scaling(rscripts):
    small, large, huge = (isolated(_check_of, 10**power) for power in (4, 6, 7))
    yield Row(
        "check, 1e6 rows",
        "check, 1e4 rows",
        large,
        small,
        1 / 3,
        large.answer,
        large.answer == "trusted",
    )
    yield Row(
        "check, 1e7 rows",
        "check, 1e6 rows",
        huge,
        large,
        None,
        huge.answer,
        huge.answer == "trusted",
    )


def start_up(rscripts):
    def process(*words, **environment):
        options = {"capture_output": True, "check": True, "env": os.environ | environment}
        return timed(lambda: json.loads(subprocess.run(words, **options).stdout))

    script, data = (
        Path(__file__).with_name("plain_numpyro.py"),
        files("mixcheck") / "data" / "faithful.csv",
    )
    peer = min(
        (process(sys.executable, script, str(data)) for _ in range(2)), key=lambda t: t.seconds
    )
    command = [
        Path(sys.executable).with_name("mixcheck"),
        "check",
        "--example",
        "faithful",
        "--json",
        "-",
    ]
    with tempfile.TemporaryDirectory() as cache:
        for run, target in (("first", 1), ("second", 3)):
            ours = process(*command, JAX_COMPILATION_CACHE_DIR=cache)
            gap = abs(ours.answer["table"][0]["mean"] - peer.answer)
            yield Row(
                f"The command, {run} run",
                "plain NumPyro",
                ours,
                peer,
                target,
                f"weights within {gap:.3f}",
                gap < 0.01,
            )


def _our_stephens(named, x):
    return warmed(lambda: relabel(named, x).permutations.reshape(4000, -1), repeats=3)


def stephens(rscripts):
    for k in (3, 6):
        rng, shape = np.random.default_rng(0), (4, 1000, k)
        x = rng.normal(2.5 * rng.integers(k, size=272))
        order = rng.random(shape).argsort()
        named = {
            "weights": rng.dirichlet(np.full(k, 30), shape[:2]),
            "means": rng.normal(2.5 * order, 0.4),
            "sds": rng.lognormal(0, 0.15, shape),
        }
        w, means, sds = (values.reshape(4000, 1, k) for values in named.values())
        p = special.softmax(np.log(w) + stats.norm.logpdf(x[:, None], means, sds), axis=2)
        code = "t <- system.time(s <- stephens(p)); out <- c(t[3], t(s$permutations) - 1)"
        out = run_r(rscripts, "label.switching", code, p=p)
        ours, peer = isolated(_our_stephens, named, x), Timing(out[0], out[1:].reshape(4000, k))
        same = max(
            (ours.answer[:, each] == peer.answer).all(axis=1).mean()
            for each in permutations(range(k))
        )
        yield Row(
            f"Stephens, 4,000 draws, K={k}",
            "label.switching",
            ours,
            peer,
            20,
            f"{same:.1%} the same",
            same > 0.99,
        )

"""EM, the bootstrap and `prune` beside scikit-learn, mixtools, mclust and SurPyval."""

import json
import warnings
from pathlib import Path

import numpy as np
from sklearn import mixture as sklearn
from sklearn.datasets import make_blobs

import mixcheck
from benchmarks.harness import Timing, process, run_r, timed, warmed
from benchmarks.speed.data import MEANS, censored_lifetimes, ten_columns, three_gaussians
from benchmarks.speed.rows import Row, Side
from mixcheck import em
from mixcheck.core.data.source import Source
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.em.algorithm import em_step
from mixcheck.em.problem import Problem


def _ours(estimator, x):
    return warmed(lambda: estimator.fit(x).log_likelihood_)


def _sklearn(estimator, x):
    return timed(lambda: estimator.fit(x))._replace(answer=estimator.score(x) * len(x))


def _no_lower(ours, peer):
    return f"ours {ours - peer:+z.3f} nats", ours - peer > -1e-3


def our_million(options):
    return _ours(em.GaussianMixture(3, random_state=0), three_gaussians(10**6, options.seed))


def sklearn_million(options):
    estimator = sklearn.GaussianMixture(3, tol=1e-9, max_iter=9999, random_state=0)
    return _sklearn(estimator, three_gaussians(10**6, options.seed))


def _kappa(options):
    return run_r(options.rscript, "survival", "out <- flchain$kappa")


def our_flchain(options):
    return _ours(em.GammaMixture(2, random_state=0), _kappa(options))


def mixtools_flchain(options):
    code = "t <- system.time(f <- gammamixEM(x, k = 2)); out <- c(t[3], f$loglik)"
    return Timing(*run_r(options.rscript, "mixtools", code, x=_kappa(options)))


def our_ten_columns(options):
    return _ours(em.GaussianMixture(8, random_state=0), ten_columns(options.seed))


def sklearn_ten_columns(options):
    estimator = sklearn.GaussianMixture(8, n_init=10, tol=1e-5, random_state=0)
    return _sklearn(estimator, ten_columns(options.seed))


def our_pass(options):
    model = Model(GAUSSIAN, 4)
    data = Source.of(three_gaussians(10**6, options.seed)).dataset(model)
    start = data.scaling.standardize(Mixture(np.full(4, 0.25), MEANS[:, None], np.ones((4, 1, 1))))
    problem = Problem(data.layout(model), data)
    vectors = problem.layout.pack(start.take(None))
    return warmed(lambda: problem.layout.unpack(em_step(problem, vectors)[1]).weights[0], 21)


def sklearn_pass(options):
    x = three_gaussians(10**6, options.seed)
    start = {
        "weights_init": np.full(4, 0.25),
        "means_init": MEANS[:, None],
        "precisions_init": np.ones((4, 1, 1)),
    }

    def steps(count):
        estimator = sklearn.GaussianMixture(
            4, max_iter=count, tol=0, init_params="random_from_data", **start
        )
        with warnings.catch_warnings(action="ignore"):
            return timed(lambda: estimator.fit(x).weights_)

    one, many = steps(1), steps(21)
    return Timing((many.seconds - one.seconds) / 20, one.answer)


def mclust_pass(options):
    code = """
z <- sapply(means, function(m) dnorm(x, m)); z <- z / rowSums(z)
run <- function(n) system.time(meV(x, z, control = emControl(itmax = n, tol = 0)))[3]
out <- c((run(21) - run(1)) / 20, mstepV(x, z)$parameters$pro)"""
    x = three_gaussians(10**6, options.seed)
    seconds, *weights = run_r(options.rscript, "mclust", code, x=x, means=MEANS)
    return Timing(seconds, weights)


def _same_step(ours, peer):
    return "the weights after one step", np.allclose(ours, peer)


def our_censored(options, family):
    time, failed = censored_lifetimes(family, options.seed)
    return warmed(
        lambda: (
            mixcheck.fit(mixcheck.Observations(time, event=failed), family, 2).mle.log_likelihood
        )
    )


def surpyval_censored(options, family):
    rows = json.dumps(np.array(censored_lifetimes(family, options.seed)).tolist())
    script = Path(__file__).with_name("with_surpyval.py")
    return Timing(*json.loads(process(options.surpyval, script, family.title(), input=rows).answer))


def our_bootstrap(options):
    result = mixcheck.check(mixcheck.example("faithful")["waiting"], n_components=2)
    return warmed(lambda: result.weight_intervals("bootstrap")[0], repeats=5)


def sklearn_bootstrap(options):
    x = mixcheck.example("faithful")[["waiting"]].to_numpy(float)
    mle = em.GaussianMixture(2, random_state=np.random.default_rng(options.seed)).fit(x)
    start = {
        "weights_init": mle.weights_,
        "means_init": mle.means_,
        "precisions_init": mle.precisions_,
    }
    # With this tol it ends about as near each maximum as we do, 1e-4 nats.
    estimator = sklearn.GaussianMixture(
        2, tol=1e-6, max_iter=999, init_params="random_from_data", **start
    )
    replicates = [mle.sample(len(x))[0] for _ in range(1000)]
    return timed(
        lambda: np.quantile(
            [estimator.fit(rows).weights_[0] for rows in replicates], [0.025, 0.975]
        )
    )


def _same_ends(ours, peer):
    gap = np.abs(np.subtract(ours, peer)).max()
    return f"ends within {gap:.3f}", gap < 0.015


def _blobs(options):
    x, _ = make_blobs(700, centers=3, cluster_std=(0.8, 1.0, 0.7), random_state=12 + options.seed)
    return x @ [[0.7, -0.6], [0.35, 1.1]]


def our_prune(options):
    x = _blobs(options)
    return warmed(lambda: mixcheck.prune(x).n_occupied)


def sklearn_prune(options):
    x = _blobs(options)
    estimator = sklearn.BayesianGaussianMixture(
        n_components=10,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=0.01,
        max_iter=9999,
        random_state=0,
    )
    return warmed(lambda: int((estimator.fit(x).weights_ > 0.01).sum()))


ROWS = {
    "million": Row(
        "1-D Gaussian, 1e6 rows, K=3",
        "scikit-learn, one start, `tol=1e-9`",
        Side(our_million),
        Side(sklearn_million, foreign=True),
        50,
        _no_lower,
    ),
    "flchain": Row(
        "Gamma, flchain kappa, K=2",
        "mixtools' `gammamixEM`, defaults",
        Side(our_flchain),
        Side(mixtools_flchain, foreign=True, starts_processes=True),
        100,
        _no_lower,
    ),
    "ten_columns": Row(
        "10-D, 1e5 rows, K=8",
        "scikit-learn, 10 starts, `tol=1e-5`",
        Side(our_ten_columns),
        Side(sklearn_ten_columns, foreign=True),
        5,
        _no_lower,
    ),
    "pass_sklearn": Row(
        "One pass, 1e6 rows, K=4",
        "scikit-learn, 21 steps less 1, over 20",
        Side(our_pass),
        Side(sklearn_pass, foreign=True),
        10,
        _same_step,
    ),
    "pass_mclust": Row(
        "One pass, 1e6 rows, K=4",
        "mclust's `meV`, 21 steps less 1, over 20",
        Side(our_pass),
        Side(mclust_pass, foreign=True, starts_processes=True),
        4,
        _same_step,
    ),
    **{
        f"censored_{family}": Row(
            f"Censored {family.title()}, 1,000 rows, K=2",
            "SurPyval's `MixtureModel`, defaults",
            Side(our_censored, (family,)),
            Side(surpyval_censored, (family,), foreign=True, starts_processes=True),
            5,
            _no_lower,
        )
        for family in ("weibull", "gamma")
    },
    "bootstrap": Row(
        "1,000 bootstrap fits, Old Faithful",
        "scikit-learn in a loop, from the MLE, `tol=1e-6`",
        Side(our_bootstrap),
        Side(sklearn_bootstrap, foreign=True),
        20,
        _same_ends,
    ),
    "prune": Row(
        "Pruning 10 components, 700 x 2",
        "scikit-learn's `BayesianGaussianMixture`, one start, Dirichlet 0.01",
        Side(our_prune),
        Side(sklearn_prune, foreign=True),
        1,
        lambda ours, peer: (f"ours {ours}, peer {peer}, truth 3", ours == 3),
    ),
}

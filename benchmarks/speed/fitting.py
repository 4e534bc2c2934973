"""EM beside scikit-learn, mixtools and mclust. Each comparison yields rows of the table."""

import warnings

import numpy as np
from sklearn import mixture as sklearn
from sklearn.datasets import make_blobs

import mixcheck
from benchmarks.speed.harness import Timing, isolated, run_r, timed, warmed
from benchmarks.speed.rows import Row
from mixcheck import em
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import Mixture
from mixcheck.core.prepare import prepare
from mixcheck.core.spec import Spec, covariance_named
from mixcheck.em.family import components_of
from mixcheck.em.step import Problem

MEANS = np.array([0.0, 3, 7, 11])


def three_gaussians(n):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, n, p=[0.3, 0.45, 0.25]).astype(np.int8)
    return rng.normal(MEANS[labels], np.array([1, 1.2, 1.5])[labels])[:, None]


def ten_columns():
    rng = np.random.default_rng(0)
    shears = np.eye(10) + 0.3 * rng.normal(size=(8, 10, 10))
    centers = rng.normal(0, 1.5, (8, 1, 10))
    return (rng.normal(size=(8, 12_500, 10)) @ shears + centers).reshape(-1, 10)


def _ours(estimator, x):
    return warmed(lambda: estimator.fit(x).log_likelihood_, repeats=3)


def _sklearn(estimator, x):
    return timed(lambda: estimator.fit(x))._replace(answer=estimator.score(x) * len(x))


def _no_lower(work, peer_name, ours, peer, target):
    gain = ours.answer - peer.answer
    return Row(work, peer_name, ours, peer, target, f"ours {gain:+z.3f} nats", gain > -1e-3)


def million(rscripts):
    x = three_gaussians(10**6)
    ours = isolated(_ours, em.GaussianMixture(3, random_state=0), x)
    peer = isolated(
        _sklearn, sklearn.GaussianMixture(3, tol=1e-9, max_iter=9999, random_state=0), x
    )
    yield _no_lower("1-D Gaussian, 1e6 rows", "scikit-learn", ours, peer, 50)


def flchain(rscripts):
    x = run_r(rscripts, "mixtools", "out <- survival::flchain$kappa")
    code = "t <- system.time(f <- gammamixEM(x, k = 2)); out <- c(t[3], f$loglik)"
    peer = Timing(*run_r(rscripts, "mixtools", code, x=x))
    ours = isolated(_ours, em.GammaMixture(2, random_state=0), x)
    yield _no_lower("Gamma, flchain kappa", "mixtools", ours, peer, 100)


def multivariate(rscripts):
    x = ten_columns()
    ours = isolated(_ours, em.GaussianMixture(8, random_state=0), x)
    peer = isolated(_sklearn, sklearn.GaussianMixture(8, n_init=10, tol=1e-5, random_state=0), x)
    yield _no_lower("10-D, 1e5 rows, K=8", "scikit-learn", ours, peer, 5)


def _our_pass(x):
    spec = Spec(FAMILIES["gaussian"], 4)
    data = prepare(x, spec.family, covariance_named("full"))
    start = data.scaling.standardize(Mixture(np.full(4, 0.25), MEANS[:, None], np.ones((4, 1, 1))))
    problem = Problem(components_of(spec), data)
    return warmed(lambda: problem.step(start.take(None))[1].weights[0], repeats=21)


def _sklearn_pass(x):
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


def one_pass(rscripts):
    x = three_gaussians(10**6)
    ours, peer = isolated(_our_pass, x), isolated(_sklearn_pass, x)
    yield Row(
        "One pass, 1e6 rows, K=4",
        "scikit-learn",
        ours,
        peer,
        10,
        "same step",
        np.allclose(ours.answer, peer.answer),
    )
    code = """
z <- sapply(means, function(m) dnorm(x, m)); z <- z / rowSums(z)
run <- function(n) system.time(meV(x, z, control = emControl(itmax = n, tol = 0)))[3]
out <- c((run(21) - run(1)) / 20, mstepV(x, z)$parameters$pro)"""
    seconds, *weights = run_r(rscripts, "mclust", code, x=x, means=MEANS)
    yield Row(
        "One pass, 1e6 rows, K=4",
        "mclust",
        ours,
        Timing(seconds, weights),
        4,
        "same step",
        np.allclose(ours.answer, weights),
    )


def _our_bootstrap():
    result = mixcheck.check(mixcheck.example("faithful")["waiting"], n_components=2)
    return warmed(lambda: result.weight_intervals("bootstrap")[0])


def _sklearn_bootstrap():
    x = mixcheck.example("faithful")[["waiting"]].to_numpy(float)
    mle = em.GaussianMixture(2, random_state=np.random.default_rng(0)).fit(x)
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


def bootstrap(rscripts):
    ours, peer = isolated(_our_bootstrap), isolated(_sklearn_bootstrap)
    gap = np.abs(ours.answer - peer.answer).max()
    yield Row(
        "1,000 bootstrap fits",
        "scikit-learn loop",
        ours,
        peer,
        20,
        f"ends within {gap:.3f}",
        gap < 0.015,
    )


def _our_pruning(x):
    return warmed(lambda: mixcheck.prune(x).n_occupied, repeats=3)


def _sklearn_pruning(x):
    estimator = sklearn.BayesianGaussianMixture(
        n_components=10,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=0.01,
        max_iter=9999,
        random_state=0,
    )
    return timed(lambda: int((estimator.fit(x).weights_ > 0.01).sum()))


def pruning(rscripts):
    x = make_blobs(700, centers=3, cluster_std=(0.8, 1.0, 0.7), random_state=12)[0] @ [
        [0.7, -0.6],
        [0.35, 1.1],
    ]
    ours, peer = isolated(_our_pruning, x), isolated(_sklearn_pruning, x)
    note = f"ours {ours.answer}, peer {peer.answer}, truth 3"
    yield Row("Pruning 10 components", "scikit-learn", ours, peer, None, note, ours.answer == 3)

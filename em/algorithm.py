"""EM, as in the textbook. The accelerated search takes these same steps.

E-step: each row's responsibilities, r_k = w_k p_k(y) / Σ_j w_j p_j(y).
M-step: w_k = Σ r_k / n, and each component is fitted to the rows weighted by its r_k.
A point mass is one more label k, with a share w_k and nothing to fit.

Everything works on a batch of runs at once. Where the M-step has no closed form, as for censored
rows, `information.py` supplies a Newton step in its place.
"""

from collections.abc import Iterator
from typing import Any

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.em.problem import Block, Problem, Totals


def responsibilities(log_joint: AnyArray) -> tuple[AnyArray, AnyArray]:
    """From log w_k p_k(y), (..., K, rows): each row's log-likelihood, and its r_k."""
    xp = log_joint.__array_namespace__()
    largest = log_joint.max(axis=-2, keepdims=True)
    joint = xp.exp(log_joint - largest)
    marginal = joint.sum(axis=-2, keepdims=True)
    return (largest + xp.log(marginal))[..., 0, :], joint * (1 / marginal)


def e_step(block: Block, parameters: Any, y: AnyArray, counts: AnyArray) -> tuple[AnyArray, ...]:
    """For a block of rows: the log-likelihood, each Σ r_k, and the sufficient statistics."""
    log_joint, residuals = block.log_joint(parameters, y)
    log_likelihood, responsibility = responsibilities(log_joint)
    responsibility = responsibility * counts[..., None, :]
    statistics = block.statistics(parameters, residuals, responsibility)
    return (counts * log_likelihood).sum(axis=-1), responsibility.sum(axis=-1), *statistics


def m_step(problem: Problem, mixture: Any, expected: Totals) -> Array:
    """The free vectors that maximise the expected log-likelihood."""
    counts = expected.counts + 1e-300  # (runs, groups, labels); a group may have no rows
    shares = counts / counts.sum(axis=-1, keepdims=True)
    rows = expected.counts.sum(axis=1)[:, : problem.layout.n_components]
    fitted = problem.components.maximize(mixture, rows, *expected.others)
    return problem.layout.pack(problem.layout.with_shares(fitted, shares))


def em_step(problem: Problem, vectors: Array, runs: Array | None = None) -> tuple[Array, Array]:
    """The log-likelihood at each of `vectors` (runs, P), and where one step takes it."""
    mixture = problem.layout.unpack(vectors)
    expected = problem.total(e_step, mixture, runs)
    return expected.log_likelihood, m_step(problem, mixture, expected)


def iterate(problem: Problem, vectors: Array) -> Iterator[tuple[Array, Array]]:
    """E-step, M-step, repeat. Yields each point with its log-likelihood, which never falls."""
    while True:
        log_likelihood, following = em_step(problem, vectors)
        yield vectors, log_likelihood
        vectors = following

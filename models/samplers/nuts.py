"""NumPyro's NUTS, compiled once for all data sets of a model and run in short slices.

Chains move in whitened coordinates z, where vector = center + factor z. The host adapts the
factor between slices, which also lets it report progress and heed Ctrl-C.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import infer

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.compute.compiler import Program, kernel_of, shaped
from mixcheck.core.compute.threads import in_parallel
from mixcheck.core.progress import report
from mixcheck.models.target import Density, Inputs, Signature, Target, log_density

MAX_TREE_DEPTH = 8
STATISTICS = ("lp", "diverging", "n_steps", "energy", "acceptance_rate", "step_size")
_SLICE_DRAWS = 1024
_SLICE_COST = 5 * 10**7  # a fraction of a second, in the units of `Target.cost`


class Plan(NamedTuple):
    """What one slice does."""

    n_draws: AnyArray
    n_gradients: AnyArray  # it ends early once it has used this many
    log_step: AnyArray
    n_tuned: AnyArray  # draws that have tuned the step size so far; infinite keeps it fixed
    acceptance: AnyArray


@dataclass
class Chain:
    """Where a chain is, how it moves, and its latest draws."""

    position: Array  # (P,)
    factor: Array  # (P, P)
    rng: np.random.Generator
    log_step: float = -0.7
    tree_size: float = 0  # the leapfrog steps in one of its latest draws, on average
    slices: list[Array] = field(default_factory=list)  # rows of vector, then STATISTICS

    @property
    def n_draws(self) -> int:
        return sum(len(rows) for rows in self.slices)

    @property
    def vectors(self) -> Array:
        return np.concatenate(self.slices)[:, : len(self.position)]

    def statistic(self, name: str) -> Array:
        return np.concatenate(self.slices)[:, len(self.position) + STATISTICS.index(name)]


def warm_up(target: Target, chains: Sequence[Chain], window: int, acceptance: float) -> float:
    """Reshape each chain's metric to its latest draws, then tune its step over `window` more.

    Like `draw`, it returns the leapfrog steps that this took.
    """
    for chain in chains:
        if chain.slices:
            chain.factor = adapted_factor(chain.factor, chain.vectors)
        chain.slices = []
    leapfrogs = _advance(target, chains, window, acceptance, "Warm-up")
    for chain in chains:
        chain.log_step = float(np.log(chain.statistic("step_size")[window // 2 :]).mean())
    return leapfrogs


def draw(target: Target, chains: Sequence[Chain], n_draws: int) -> float:
    """Run on, with tuning off, until each chain holds `n_draws`."""
    return _advance(target, chains, n_draws, None, "Sampling")


def adapted_factor(factor: Array, vectors: Array) -> Array:
    """Stretch a covariance factor along the directions in which draws clearly depart from it.

    A sample covariance is noisy when the draws are few for their dimension. Eigenvalues inside
    the range that noise alone gives (Marchenko-Pastur) are therefore left at one.
    """
    n_draws, size = vectors.shape
    whitened = np.linalg.solve(factor, (vectors - vectors.mean(axis=0)).T)
    variances, directions = np.linalg.eigh(whitened @ whitened.T / n_draws)
    noise = np.sqrt(2 * size / n_draws)  # two draws are worth about one independent one
    departs = (variances > (1 + noise) ** 2) | (variances < max(1 - noise, 0) ** 2 - 1e-9)
    return factor @ directions * np.sqrt(np.where(departs, np.maximum(variances, 0.01), 1))


def _advance(
    target: Target,
    chains: Sequence[Chain],
    n_draws: int,
    acceptance: float | None,
    stage: str,
) -> float:
    compiled, inputs = kernel_of(slice_program, target.signature).run, target.inputs

    def run_slice(chain: Chain) -> float:
        plan = Plan(
            min(n_draws - chain.n_draws, _SLICE_DRAWS),
            max(_SLICE_COST // target.cost, 1),
            chain.log_step,
            np.inf if acceptance is None else chain.n_draws,
            acceptance or 0,
        )
        seed = chain.rng.integers(2**32, size=2, dtype=np.uint32)
        rows, n_done, log_step = jax.device_get(
            compiled(inputs, chain.position, chain.factor, seed, np.array(plan, dtype=float))
        )
        chain.slices.append(np.array(rows[:n_done]))
        chain.position, chain.log_step = (
            chain.slices[-1][-1, : len(chain.position)],
            float(log_step),
        )
        sizes = chain.statistic("n_steps")
        chain.tree_size = float(sizes[len(sizes) // 2 :].mean())
        return float(sizes[-n_done:].sum())

    leapfrogs = 0.0
    while behind := [chain for chain in chains if chain.n_draws < n_draws]:
        leapfrogs += sum(in_parallel(run_slice, behind))
        report(stage, sum(chain.n_draws for chain in chains), n_draws * len(chains))
    return leapfrogs


def slice_program(signature: Signature) -> Program:
    """Up to `_SLICE_DRAWS` transitions of NUTS."""
    layout, size = signature.layout, signature.layout.n_parameters

    def run(
        inputs: Inputs, center: AnyArray, factor: AnyArray, seed: AnyArray, todo: AnyArray
    ) -> Any:
        plan = Plan(*todo)

        @jax.jit
        def potential(z: AnyArray) -> AnyArray:
            return -log_density(layout, inputs, Density.SAMPLED.value, center + factor @ z)

        start, transition = infer.hmc.hmc(potential, algo="NUTS")
        state = start(
            jnp.zeros(size),
            num_warmup=0,
            adapt_step_size=False,
            adapt_mass_matrix=False,
            max_tree_depth=MAX_TREE_DEPTH,
            rng_key=jax.random.wrap_key_data(seed, impl="threefry2x32"),
        )

        def advance(carry: Any) -> Any:
            state, rows, done, used, log_step = carry
            step = jnp.exp(log_step)
            state = transition(
                state._replace(adapt_state=state.adapt_state._replace(step_size=step))
            )
            statistics = [
                -state.potential_energy,
                state.diverging,
                state.num_steps,
                state.energy,
                state.accept_prob,
                step,
            ]
            rows = rows.at[done].set(jnp.append(center + factor @ state.z, jnp.array(statistics)))
            # Robbins-Monro steps towards the wanted acceptance rate.
            log_step += (
                2 * (plan.n_tuned + done + 4) ** -0.7 * (state.accept_prob - plan.acceptance)
            )
            return state, rows, done + 1, used + state.num_steps, log_step

        def unfinished(carry: Any) -> AnyArray:
            return (carry[2] < plan.n_draws) & (carry[3] < plan.n_gradients)

        rows = jnp.zeros((_SLICE_DRAWS, size + len(STATISTICS)))
        _, rows, done, _, log_step = jax.lax.while_loop(
            unfinished, advance, (state, rows, 0, 0, plan.log_step)
        )
        return rows, done, log_step

    seed = jax.ShapeDtypeStruct((2,), np.uint32)
    arguments = shaped(size), shaped(size, size), seed, shaped(len(Plan._fields))
    return Program(run, (signature.inputs, *arguments))

"""NumPyro's side of the evidence: the flat-prior optimum, the MAP and the posterior."""

from dataclasses import dataclass, replace

import numpy as np

from mixcheck.compare.fits import Fits, Precision
from mixcheck.compare.peaks import Peak, find_peaks, has_collapsed
from mixcheck.compare.permutations import Probes
from mixcheck.compare.pooling import Pool
from mixcheck.compare.sampling import Sampler, plausible
from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.data import Dataset
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.spec import Spec
from mixcheck.em import density
from mixcheck.em.curvature import move
from mixcheck.em.search import Maximum
from mixcheck.models.likelihood import plain_log_likelihood
from mixcheck.models.optimize import maximize
from mixcheck.models.prior import Prior
from mixcheck.models.target import Density, Target

NEGLIGIBLE_ERROR = 0.02  # nats, between the sampled likelihood and the plain model's
SAME_OPTIMUM = 0.1  # standard errors
_FINEST_LEVEL = 4
_MOST_SEARCHES = 3
_N_PROBES = 256
_N_AUDITED_DRAWS = 4


@dataclass(frozen=True)
class Point:
    """A working mixture and its log-likelihood."""

    mixture: Mixture
    log_likelihood: float


@dataclass(frozen=True)
class Bayes:
    """What NumPyro found, in working units and in the MLE's order of components."""

    target: Target
    probes: Probes
    precision: Precision  # EM's, at the MLE that all this was held against
    plain: float  # the plain model's log-likelihood at that MLE
    flat: Point
    map: Point | None
    peaks: list[Peak]
    sampled_peaks: list[Peak]
    pool: Pool | None = None
    n_collapsed_chains: int = 0
    likelihood_error: float = 0.0  # the largest seen between the target and the plain model


def run_bayes(fits: Fits, k: int, prior: Prior, max_draws: int) -> Bayes:
    """Optimise and sample. If that reveals a higher maximum, tell `fits` and start again."""
    rng = np.random.default_rng([fits.seed, k, 1])
    level, searches_left = 0, _MOST_SEARCHES
    while True:
        maxima = fits.search(k).maxima
        bayes = _optimize(fits, maxima, prior, level, rng)
        refinable = fits.data.summarizable and level < _FINEST_LEVEL
        if refinable and bayes.likelihood_error > NEGLIGIBLE_ERROR / 2:
            level += 1
            continue
        leads = [bayes.flat.mixture, *(peak.mixture for peak in bayes.peaks if not peak.maxima)]
        if searches_left and _finds_higher(fits, k, leads, bayes):
            searches_left -= 1
            continue
        if not bayes.sampled_peaks:
            return bayes
        bayes = _sample(fits, bayes, max_draws, rng)
        if refinable and bayes.likelihood_error > NEGLIGIBLE_ERROR:
            level += 1
        elif searches_left and _finds_higher(fits, k, _highest_draws(bayes), bayes):
            searches_left -= 1
        else:
            return bayes


def plain_at(spec: Spec, data: Dataset, mixtures: Mixture) -> Array:
    """The plain model's log-likelihood of a batch of working mixtures, back in working units."""
    named = spec.family.named(data.scaling.restore(mixtures))
    return plain_log_likelihood(spec, data, named) - data.log_jacobian


def rounding_allowance(data: Dataset, mixture: Mixture) -> float:
    """The nats by which float64 alone can move a log-likelihood computed in the user's units."""
    eps, raw = np.finfo(float).eps, data.scaling.restore(mixture)
    offset = (4 * eps * np.abs(raw.locations) / raw.sds).max(axis=-1)
    # A plain Gamma density subtracts terms of the order of shape times log shape.
    cancelling = 100 * eps / raw.sds[:, 0] ** 2 if data.scaling.logarithmic else 0
    rows = data.n * mixture.weights
    return float((rows * (offset**2 + cancelling + 100 * eps) + np.sqrt(rows) * offset).sum())


def _optimize(
    fits: Fits, maxima: tuple[Maximum, ...], prior: Prior, level: int, rng: np.random.Generator
) -> Bayes:
    data, mle = fits.data, maxima[0].mixture
    components = fits.searcher(len(mle.weights)).components
    spec = components.spec
    table = data.parts.local.table
    if data.summarizable:
        table = data.summary(stack([maximum.mixture for maximum in maxima[:4]]), level)
    target = Target(spec, table, prior.scaled_to(data, spec))
    probes = Probes(components, density.fair_sample(components, mle, table, _N_PROBES, rng))
    precision = Precision(components, table, mle)
    fits.progress("Optimising", 0, 1)
    plain = float(plain_at(spec, data, mle.take(None))[0])
    own = target.evaluate(pack(spec, mle)[None], Density.FLAT)[0][0]
    peaks = find_peaks(target, maxima, probes, rng)
    bayes = Bayes(
        target,
        probes,
        precision,
        plain,
        _flat_optimum(target, precision, rng),
        _map(target, mle) if prior.weight_concentration >= 1 else None,
        peaks,
        plausible(peaks) if peaks else [],
        likelihood_error=max(abs(own - plain) - rounding_allowance(data, mle), 0),
    )
    fits.progress("Optimising", 1, 1)
    return bayes


def _flat_optimum(target: Target, precision: Precision, rng: np.random.Generator) -> Point:
    """Climb the likelihood from one standard error off the MLE."""
    spec, steps = target.spec, precision.curvature.standard_steps()
    step = rng.normal(size=len(steps)) @ steps / np.sqrt(len(steps))
    step /= max(np.abs(step).max() / 0.3, 1)
    # On a rough likelihood that can lie in another basin. A faulty density misses from nearer too.
    for nearness in (1, 10, 100):
        start = pack(spec, move(spec, precision.mixture, step / nearness))
        top = maximize(target, start, Density.FLAT)
        with np.errstate(all="ignore"):
            found = Point(unpack(spec, top.vector), top.log_density)
            if np.abs(precision.distances(found.mixture)).max() < SAME_OPTIMUM:
                break
    return found


def _map(target: Target, mle: Mixture) -> Point | None:
    top = maximize(target, pack(target.spec, mle), Density.STATED)
    if not np.isfinite(top.log_density) or has_collapsed(target, top.vector[None])[0]:
        return None
    height = target.evaluate(top.vector[None], Density.FLAT)[0][0]
    return Point(unpack(target.spec, top.vector), float(height))


def _finds_higher(fits: Fits, k: int, leads: list[Mixture], bayes: Bayes) -> bool:
    """Hand EM the points that are not its MLE, and say whether one leads to a higher maximum."""
    with np.errstate(all="ignore"):
        leads = [m for m in leads if not np.abs(bayes.precision.distances(m)).max() < SAME_OPTIMUM]
    if not leads:
        return False
    known, found = fits.search(k).maxima[0], fits.searcher(k).climb_from(stack(leads))
    higher = bool(found.maxima) and found.maxima[0].log_likelihood > known.log_likelihood + 1e-3
    if higher:
        fits.add(k, found)
    return higher


def _sample(fits: Fits, bayes: Bayes, max_draws: int, rng: np.random.Generator) -> Bayes:
    target = bayes.target
    sampler = Sampler(target, bayes.sampled_peaks, bayes.probes, rng, fits.progress)
    pool = sampler.run(max_draws)
    bayes = replace(bayes, pool=pool, n_collapsed_chains=sampler.n_collapsed)
    if pool is None:
        return bayes
    # Audit the likelihood at a spread of draws, the one with the narrowest component among them.
    draws = pool.raw.take(pool.resample(rng)).flatten()
    chosen = rng.choice(len(draws.weights), _N_AUDITED_DRAWS)
    chosen[0] = np.argsort(draws.sds.min(axis=(1, 2)))[len(draws.weights) // 100]
    audited = draws.take(chosen)
    own = target.evaluate(pack(target.spec, audited), Density.FLAT)[0]
    allowances = [rounding_allowance(fits.data, audited.take(i)) for i in range(len(chosen))]
    errors = np.abs(own - plain_at(target.spec, fits.data, audited)) - allowances
    return replace(bayes, likelihood_error=float(np.max([bayes.likelihood_error, *errors])))


def _highest_draws(bayes: Bayes) -> list[Mixture]:
    """Any of each chain's best draws whose likelihood exceeds the MLE's."""
    if bayes.pool is None:
        return []
    heights = bayes.pool.statistics["lp"]
    best = bayes.pool.raw.take((np.arange(len(heights)), heights.argmax(axis=1)))
    likelihoods = bayes.target.evaluate(pack(bayes.target.spec, best), Density.FLAT)[0]
    return [best.take(index) for index in np.flatnonzero(likelihoods > bayes.plain)]

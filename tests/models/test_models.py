"""The plain models as NumPyro users run them, and the fast density held against them."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers, optim
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide, init_to_median
from scipy import stats
from support import APART, TWO_GAMMAS, observed, scipy_components, slow, two_of

from mixcheck import InputError, models
from mixcheck.compare import relabel
from mixcheck.models import gamma_mixture, gaussian_mixture


@pytest.mark.slow
def test_mcmc_on_the_plain_model_gives_the_exact_beta_once_relabelled():
    mcmc = MCMC(
        NUTS(gaussian_mixture, init_strategy=init_to_median),
        num_warmup=400,
        num_samples=1500,
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0), APART * 1000, 2)
    weights = np.asarray(relabel(mcmc, APART * 1000).posterior["posterior"]["weights"])[..., 1]
    assert_allclose(
        [weights.mean(), weights.std()],
        [stats.beta(51, 151).mean(), stats.beta(51, 151).std()],
        atol=0.004,
    )


@pytest.mark.slow
def test_svi_and_predictive_take_the_model(gammas):
    guide = autoguide.AutoDelta(gamma_mixture)
    svi = SVI(gamma_mixture, guide, optim.Adam(0.02), Trace_ELBO())
    fitted = svi.run(jax.random.key(0), 1500, TWO_GAMMAS, 2, progress_bar=False).params
    sites = guide.median(fitted)
    assert_allclose(np.sort(sites["weights"]), np.sort(gammas.map.weights), atol=2e-3)

    model = handlers.condition(gamma_mixture, sites)
    new = Predictive(model, num_samples=20)(jax.random.key(1), TWO_GAMMAS, 2, observed=False)["x"]
    assert new.shape == (20, 400)
    assert stats.ks_2samp(np.ravel(new), TWO_GAMMAS).statistic < 0.03


@pytest.mark.slow
def test_mcmc_on_censored_rows_with_zeros_gives_the_exact_posterior_of_their_share():
    seen = observed(two_of("exponential", 100), "right", "zero")
    mcmc = MCMC(
        NUTS(models.exponential_mixture), num_warmup=200, num_samples=1500, progress_bar=False
    )
    mcmc.run(jax.random.key(0), seen.observations, 1, point_mass="zero")
    found, exact = mcmc.get_samples(), stats.beta(21, 81)
    shares = found["point_mass"]
    assert_allclose([shares.mean(), shares.std()], [exact.mean(), exact.std()], atol=0.004)
    n_events = ((seen.lower == seen.upper) & (seen.lower > 0)).sum()
    assert_allclose(found["rates"].mean(), n_events / seen.lower.sum(), rtol=0.02)


@pytest.mark.parametrize(
    "family", ["weibull", *map(slow, ["lognormal", "exponential", "student_t"])]
)
def test_predictive_draws_rows_from_the_parameters_that_it_draws(family):
    model, x = getattr(models, f"{family}_mixture"), pd.Series(two_of(family, 100))
    drawn = jax.jit(lambda key: Predictive(model, num_samples=1)(key, x, 2, observed=False))
    named = {name: np.asarray(v[0], float) for name, v in drawn(jax.random.key(0)).items()}
    parts = scipy_components(named)
    ranks = named["weights"] @ [part.cdf(named["x"]) for part in parts]
    assert stats.kstest(ranks, "uniform").pvalue > 0.001


def test_new_rows_cannot_be_drawn_for_observations():
    with pytest.raises(InputError, match="need observed rows"):
        gamma_mixture(observed(TWO_GAMMAS, "right").observations, 2, observed=False)

"""The plain models as NumPyro users run them, and the fast density held against them."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers, optim
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide, init_to_median
from numpyro.infer.util import log_density
from scipy import integrate, stats
from support import APART, FAITHFUL, TWO_GAMMAS, WAITING, scipy_log_likelihood

from mixcheck.compare import relabel
from mixcheck.core.coordinates import split, unpack
from mixcheck.core.families import FAMILIES
from mixcheck.core.prepare import prepare
from mixcheck.core.spec import COVARIANCE_TYPES, Spec
from mixcheck.models import Prior, gamma_mixture, gaussian_mixture, lognormal_mixture
from mixcheck.models.prior import log_jacobian, log_jacobian_of_correlations
from mixcheck.models.target import Density, Target

PRIOR = Prior(
    weight_concentration=2.5, location_width=1.5, log_scale_sd=0.7, correlation_concentration=2
)
THREE_COLUMNS = np.column_stack([FAITHFUL, np.random.default_rng(0).normal(size=272)])
CASES = {
    "gamma": (gamma_mixture, TWO_GAMMAS, "gamma", {}),
    "lognormal": (lognormal_mixture, TWO_GAMMAS, "lognormal", {}),
    "gaussian": (gaussian_mixture, WAITING, "gaussian", {}),
    "full": (gaussian_mixture, THREE_COLUMNS, "gaussian", {"covariance_type": "full"}),
    **{
        name: (gaussian_mixture, FAITHFUL, "gaussian", {"covariance_type": name})
        for name in ("tied", "diag", "spherical")
    },
}


def sites_of(spec, prior, vector):
    """The plain model's latent sites at an unconstrained vector."""
    parts = split(spec, vector)
    sites = {
        "weights": unpack(spec, vector).weights,
        "standard_locations": (parts.locations - prior.location_mean)
        / prior.location_sd
        * PRIOR.location_width,
        "log_relative_scales": parts.log_sds - prior.log_scale_median,
    }
    return sites | ({"correlation_factors": parts.correlation_factors} if spec.correlated else {})


@pytest.mark.parametrize("case", CASES)
def test_the_sampled_density_is_the_plain_models(case):
    model, x, family, options = CASES[case]
    counts, covariance = (
        np.arange(len(x)) % 3,
        COVARIANCE_TYPES[options.get("covariance_type", "full")],
    )
    data = prepare(x, FAMILIES[family], covariance, counts)
    spec = Spec(FAMILIES[family], 2, data.n_columns, covariance)
    target = Target(spec, data.parts.local.table, PRIOR.scaled_to(data, spec))
    vectors = np.random.default_rng(0).normal(0, 0.5, (3, spec.n_parameters))

    def free_entries(vector):
        sites = sites_of(spec, target.prior, vector)
        lower = np.tril_indices(spec.n_columns if spec.correlated else 0, -1)
        factors = split(spec, vector).correlation_factors[:, *lower]
        parts = (
            sites["weights"][:-1],
            sites["standard_locations"],
            sites["log_relative_scales"],
            factors,
        )
        return jax.numpy.concatenate([part.ravel() for part in parts])

    @jax.jit
    def plain(vector):
        arguments = {"prior": PRIOR, "sample_weight": counts, **options}
        value, trace = log_density(model, (x, 2), arguments, sites_of(spec, target.prior, vector))
        named = {name: trace[name]["value"] for name in ("weights", *spec.family.parameters)}
        return value, jax.jacfwd(free_entries)(vector), named

    with jax.enable_x64(True):
        values, jacobians, named = zip(
            *(jax.device_get(plain(vector)) for vector in vectors), strict=True
        )
    ours, slopes = target.evaluate(vectors, Density.SAMPLED)
    assert np.ptp(ours - values - np.linalg.slogdet(jacobians)[1]) < 1e-7

    likelihood = target.evaluate(vectors, Density.FLAT)[0][0] + data.log_jacobian
    repeated = np.repeat(np.asarray(x), counts, axis=0)
    assert_allclose(likelihood, scipy_log_likelihood(named[0], repeated))
    nudges = 1e-5 * np.eye(spec.n_parameters)
    up, down = (target.evaluate(vectors[0] + sign * nudges, Density.SAMPLED)[0] for sign in (1, -1))
    assert_allclose(slopes[0], (up - down) / 2e-5, rtol=1e-5, atol=1e-5)


def test_the_components_prior_is_normalised():
    data = prepare(FAITHFUL, FAMILIES["gaussian"], COVARIANCE_TYPES["full"])
    spec = Spec(FAMILIES["gaussian"], 1, 2)
    prior = PRIOR.scaled_to(data, spec)

    def density(slope):
        parts = split(spec, np.array([*prior.location_mean, *prior.log_scale_median, slope]))
        assert_allclose(log_jacobian(parts), log_jacobian_of_correlations(parts))
        return np.exp(
            prior.log_density_of_components(parts)
            + log_jacobian(parts)
            + prior.log_constant_of_components(spec)
        )

    peaks = (
        stats.norm.pdf(0, scale=prior.location_sd).prod()
        * stats.logistic.pdf(0, scale=prior.log_scale_width) ** 2
    )
    assert_allclose(integrate.quad(density, -np.inf, np.inf)[0], peaks)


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

"""NumPyro's side on its own: likelihoods and tails against SciPy, and one prior in two forms."""

from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from scipy import integrate, stats
from support import (
    EXTREME_SHAPES,
    FAITHFUL,
    TWO_OF,
    blobs,
    estimated,
    observed,
    scipy_components,
    scipy_incomplete_log_likelihood,
    slow,
    two_of,
    with_holes,
)

from mixcheck import Observations, models
from mixcheck.compare.request import Specification
from mixcheck.core.data.source import Source
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.model import Model
from mixcheck.core.parameters import mixture_from
from mixcheck.models.families import BY_FAMILY
from mixcheck.models.families.tails import both_tails
from mixcheck.models.plain_likelihood import plain_log_likelihood
from mixcheck.models.target import Density, Target

PRIOR = models.Prior(
    weight_concentration=2.5,
    location_width=1.5,
    log_scale_sd=0.7,
    correlation_concentration=2,
    inverse_df_mean=0.4,
)


@pytest.mark.parametrize("family", TWO_OF)
def test_both_tails_are_scipys_for_extreme_shapes(family):
    tails = jax.jit(lambda named, x: both_tails(*BY_FAMILY[family].log_tail(named, x)))
    for named in (parameters for name, parameters in EXTREME_SHAPES if name == family):
        (theirs,), chances = scipy_components(named), [1e-12, 1e-6, 0.01, 0.3, 0.49]
        x = np.append(theirs.ppf(chances), theirs.isf(chances))
        with jax.enable_x64(True):
            ours = np.exp(tails({name: np.array(v) for name, v in named.items()}, x))[:, 0]
        assert_allclose(ours, [theirs.cdf(x), theirs.sf(x)], rtol=1e-6, err_msg=str(named))


@pytest.mark.parametrize("sd", [1e-4, 1e-8, 1e-12])
def test_a_very_narrow_gamma_is_a_gaussian_in_the_log(sd):
    gamma, y = BY_FAMILY["gamma"], sd * np.linspace(-4, 4, 9)
    with jax.enable_x64(True):
        parts = SimpleNamespace(locations=np.zeros((1, 1)), log_scales=np.log([[sd]]))
        ours = gamma.log_density(gamma.constants(parts, None), y[None])[0]
    assert_allclose(ours, stats.norm.logpdf(y, 0, sd), atol=20 * sd + 1e-9)


def assert_is_scipys(solution, log_likelihood):
    """Near the MLE: the sampled likelihood, its gradient, and the plain model's likelihood."""
    data, layout, model = solution.data, solution.layout, solution.model
    narrow = 0.1 * solution.mle.mixture.sds.min()
    target = Target(layout, data.local, PRIOR.scaled_to(data, layout), narrow)
    nudge, direction = np.random.default_rng(0).normal(size=(2, layout.n_parameters))
    vectors = (
        layout.pack(solution.mle.mixture) + 0.05 * nudge + np.outer([0, 1e-5, -1e-5], direction)
    )
    named = model.family.named(data.scaling.restore(layout.unpack(vectors)))
    expected = [log_likelihood({name: v[i] for name, v in named.items()}) for i in range(3)]
    values, slopes = target.gradients(vectors, Density.FLAT)
    assert_allclose(values + data.log_jacobian, expected, atol=1e-5, rtol=0)
    assert_allclose(slopes[0] @ direction, (expected[1] - expected[2]) / 2e-5, rtol=1e-5)
    plain = plain_log_likelihood(model, data, named)
    assert_allclose(plain, expected, atol=1e-5, rtol=0)


# Each form costs compilation, so the families share them out. Their tails are tested above.
@pytest.mark.parametrize(
    ("family", "forms"),
    [
        slow("gaussian", ("left", "zero")),
        slow("gamma", ("right",)),
        slow("lognormal", ("truncated",)),
        ("weibull", ("right", "entry", "never", "groups")),
        ("exponential", ("left", "interval", "entry", "zero", "groups")),
        slow("student_t", ("left",)),
    ],
    ids=str,
)
def test_the_likelihood_of_each_form_of_row_is_scipys(family, forms):
    seen = observed(two_of(family), *forms)
    rows = {"groups": seen.groups, "point_mass": seen.point_mass}
    solution = estimated(seen.observations, family, **rows).solution
    assert_is_scipys(solution, lambda named: seen.log_likelihoods(named).sum())


@pytest.mark.parametrize(
    ("family", "covariance_type"), [("gaussian", "diag"), slow("student_t", "tied")]
)
def test_the_likelihood_of_rows_with_missing_cells_is_scipys(family, covariance_type):
    x = blobs(df=3)
    x[:, :2] = with_holes(x[:, :2])
    solution = estimated(Observations(x), family, covariance_type=covariance_type).solution
    assert_is_scipys(solution, partial(scipy_incomplete_log_likelihood, x=x))


@pytest.mark.parametrize(
    ("x", "family", "options"),
    [
        slow(blobs(20), "gaussian", {}),
        (blobs(20), "gaussian", {"covariance_type": "tied"}),
        (blobs(20), "gaussian", {"covariance_type": "diag", "sample_weight": np.arange(20) % 3}),
        slow(blobs(20), "student_t", {"covariance_type": "spherical", "shared": "dfs"}),
        (two_of("gaussian", 20), "gaussian", {"fixed": {"sds": [1, None], "weights": [0.3, None]}}),
        (two_of("gamma", 20), "gamma", {"shared": "rates"}),
        (two_of("weibull", 20), "weibull", {"fixed": {"scales": [None, 9]}, "shared": "shapes"}),
        (
            np.append(two_of("exponential", 20), [0, 0]),
            "exponential",
            {"point_mass": "zero", "groups": [0, 1] * 11},
        ),
    ],
    ids=["full", "tied", "diag", "spherical", "fixed", "shared", "both", "groups"],
)
def test_the_sampled_prior_is_the_plain_models_with_its_jacobians(x, family, options):
    of_rows = {
        name: value for name, value in options.items() if name in ("sample_weight", "groups")
    }
    source = Source.of(x, **of_rows)
    specification = Specification.of(
        family, 2, **{name: options[name] for name in options.keys() - of_rows}
    )
    (model,) = specification.candidates(source)
    data = source.dataset(model)
    layout = data.layout(model)
    run = partial(getattr(models, f"{family}_mixture"), x, 2, prior=PRIOR, **options)
    shapes = {}

    @jax.jit
    def plain(free):
        """The plain model's log prior on NumPyro's own unconstrained scale, and its parameters."""
        terms, used = [], 0

        def value_of(site):
            nonlocal used
            if site["type"] != "sample" or site["is_observed"]:
                return None
            transform = biject_to(site["fn"].support)
            shape = shapes[site["name"]] = transform.inverse_shape(site["fn"].shape())
            own = free[used : (used := used + int(np.prod(shape)))].reshape(shape)
            value = transform(own)
            terms.append(
                site["fn"].log_prob(value).sum() + transform.log_abs_det_jacobian(own, value).sum()
            )
            return value

        trace = handlers.trace(handlers.substitute(run, substitute_fn=value_of)).get_trace()
        return sum(terms), {name: trace[name]["value"] for name in trace.keys() - {"x", "row"}}

    def vector_at(free):
        return layout.pack(data.scaling.standardize(mixture_from(plain(free)[1], model.family)))

    gaps, nudges = [], 1e-6 * np.eye(layout.n_parameters)
    with jax.enable_x64(True):
        for free in np.random.default_rng(0).normal(0, 0.5, (4, layout.n_parameters)):
            jacobian = [(vector_at(free + step) - vector_at(free - step)) / 2e-6 for step in nudges]
            ours = PRIOR.scaled_to(data, layout).at(layout, vector_at(free))
            gaps.append(
                ours.stated + ours.jacobian + np.linalg.slogdet(jacobian)[1] - plain(free)[0].item()
            )
    assert sum(map(np.prod, shapes.values())) == layout.n_parameters
    assert np.ptp(gaps) < 1e-7


def test_the_components_prior_is_normalised():
    model = Model(GAUSSIAN, 1)
    data = Source.of(FAITHFUL).dataset(model)
    layout = data.layout(model)
    prior = PRIOR.scaled_to(data, layout)

    def density(correlation):
        """Along the correlation, with the means and sds at their priors' centres."""
        rest = np.sqrt(1 - correlation**2)
        log_scales = prior.log_scale_median + np.log([1, rest])
        slope = -correlation * np.exp(np.diff(prior.log_scale_median)[0])
        at = prior.at(layout, np.array([*prior.location_mean, *log_scales, slope]))
        return np.exp(at.components + prior.log_constant_of_components(layout))

    peaks = (
        stats.norm.pdf(0, scale=prior.location_sd).prod()
        * stats.logistic.pdf(0, scale=prior.log_scale_width) ** 2
    )
    assert_allclose(integrate.quad(density, -1, 1)[0], peaks)

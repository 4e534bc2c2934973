"""The plain NumPyro model, which defines the mixture, and which users can run themselves."""

from collections.abc import Callable
from typing import Any, Unpack

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.source import Source
from mixcheck.core.data.validation import as_frame, as_matrix
from mixcheck.core.errors import InputError
from mixcheck.core.families import family_named
from mixcheck.core.layout import HELD, Layout
from mixcheck.core.mixture import SHARE_AXES, Mixture
from mixcheck.core.model import Model, StructureOptions
from mixcheck.models.families import BY_FAMILY
from mixcheck.models.plain_likelihood import group_sizes, mixture_of, row_log_likelihoods
from mixcheck.models.prior import Prior, ScaledPrior


def model_of(name: str) -> Callable[..., None]:
    """The model function of one family."""
    family = family_named(name)

    def mixture_model(
        x: Any,
        n_components: int,
        covariance_type: str = "full",
        *,
        prior: Prior | None = None,
        sample_weight: Any = None,
        observed: bool = True,
        groups: Any = None,
        **options: Unpack[StructureOptions],
    ) -> None:
        """A NumPyro model of `x`, with the sites `weights`, `means` and the family's parameters.

        `x` is (n,), (n, d) or `Observations`, and the options are those of `check`. With
        `observed=False`, `x` only scales the prior, and `Predictive` draws the site "x" anew.
        """
        model = Model.of(name, n_components, covariance_type=covariance_type, **options)
        prior = prior or Prior()
        rows: Observations | None = None
        sizes: tuple[float, ...] = (1.0,)
        counts: AnyArray
        sd: AnyArray
        if isinstance(x, Observations) or model.point_mass or groups is not None:
            source = Source.of(x, sample_weight, weight_type="counts", groups=groups)
            data, rows = source.dataset(model), source.given
            if rows is None or not observed:
                raise InputError(
                    "Observations, groups and point masses need observed rows in memory."
                )
            mean, sd = (
                data.mean * data.scaling.spread + data.scaling.center,
                data.sd * data.scaling.spread,
            )
            sizes, counts = data.group_sizes, rows.counts
        else:  # plain JAX, so that the data may be traced
            x = _as_array(x).reshape(len(x), -1)
            counts = jnp.ones(len(x)) if sample_weight is None else _as_array(sample_weight).ravel()
            y = jnp.log(x) if family.positive else x
            mean = jnp.average(y, axis=0, weights=counts)
            sd = jnp.sqrt(jnp.average((y - mean) ** 2, axis=0, weights=counts))
        layout = layout_of(model, Scaling.none(model, len(mean)), sizes)
        center = mean if prior.center is None else 0 * mean + prior.center
        spread = sd if prior.spread is None else 0 * sd + prior.spread
        scaled = prior.around(layout, center, spread)
        named = _sample_parameters(layout, scaled)
        named |= _sample_shares(layout, scaled)
        if rows is not None and rows.group_names:
            by_group = Mixture(None, None, None, **{site: named.get(site) for site in SHARE_AXES})
            pooled = by_group.pooled_by(group_sizes(name, model.point_mass, named, rows))
            numpyro.deterministic("weights", pooled.weights)
            if model.point_mass:
                numpyro.deterministic("point_mass", pooled.point_mass)
        with (
            numpyro.plate("row", len(counts)),
            numpyro.handlers.mask(mask=counts > 0),
            numpyro.handlers.scale(scale=jnp.where(counts > 0, counts, 1)),
        ):
            if rows is None:
                events = x[:, 0] if x.shape[1] == 1 else x
                numpyro.sample("x", mixture_of(name, named), obs=events if observed else None)
            else:
                numpyro.factor("x", row_log_likelihoods(name, model.point_mass, named, rows))

    mixture_model.__name__ = mixture_model.__qualname__ = f"{name}_mixture"
    mixture_model.__module__ = "mixcheck.models"
    return mixture_model


def _as_array(values: Any) -> AnyArray:
    """A JAX array from a list, an array, a tracer, a series or a frame."""
    return jnp.asarray(values if as_frame(values) is None else as_matrix(values), dtype=float)


def _sample_parameters(layout: Layout, prior: ScaledPrior) -> dict[str, AnyArray]:
    """The named parameters. The sites that are sampled are standardised, to suit any sampler."""
    d, owners, family = layout.n_columns, layout.owners, layout.family
    held = layout.unpack(np.zeros(layout.n_parameters))

    def sample(site: str, distribution: Any, own: tuple[int, ...], *shape: int) -> AnyArray:
        """One draw for each free set of values, handed to the components that use it."""
        if max(own) == HELD:
            return jnp.ones((len(own), *shape, *distribution.event_shape))
        drawn = numpyro.sample(site, distribution.expand((max(own) + 1, *shape)).to_event())
        return drawn[np.array(own)]

    def where_free(own: tuple[int, ...], free: AnyArray, fixed: AnyArray) -> AnyArray:
        return jnp.where((np.array(own) != HELD).reshape(-1, *[1] * (fixed.ndim - 1)), free, fixed)

    n_sds = 1 if layout.covariance.isotropic else d
    log_scales = sample(
        "log_relative_scales", dist.Logistic(0, prior.log_scale_width), owners.scale, n_sds
    )
    factors = jnp.eye(d)
    if layout.correlated:
        lkj = dist.LKJCholesky(d, prior.correlation_concentration)
        factors = sample("correlation_factors", lkj, owners.scale)
    scales = where_free(
        owners.scale, jnp.exp(prior.log_scale_median + log_scales)[..., None] * factors, held.scales
    )
    standard = sample("standard_locations", dist.Normal(), owners.location, d)
    locations = prior.location_mean + prior.location_sd * standard
    locations = where_free(owners.location, locations, layout.held.coordinates[:, :d])
    extras = None
    if family.extra:
        extras = sample("inverse_dfs", dist.Exponential(1 / prior.inverse_df_mean), owners.extra)
        extras = where_free(owners.extra, extras, held.extras)
    if layout.shear:
        locations = locations - layout.shear * jnp.log(scales[:, 0])
    own = family.values(Mixture(None, locations, scales, extras))
    if "means" not in own:
        own["means"] = BY_FAMILY[family.name].distribution(own).mean.reshape(-1, d)
    return {name: numpyro.deterministic(name, value) for name, value in own.items()}


def _sample_shares(layout: Layout, prior: ScaledPrior) -> dict[str, AnyArray]:
    free, groups, named = layout.free_weights, layout.n_groups, {}
    dirichlet = dist.Dirichlet(jnp.full(max(free.sum(), 2), prior.weight_concentration))
    if layout.point_mass and groups == 1:
        named["point_mass"] = numpyro.sample("point_mass", dist.Uniform())
    elif layout.point_mass:
        uniform = dist.Uniform().expand((groups,)).to_event()
        named["group_point_masses"] = numpyro.sample("group_point_masses", uniform)
    if layout.n_logits and free.all() and groups == 1:
        return named | {"weights": numpyro.sample("weights", dirichlet)}
    weights = jnp.broadcast_to(jnp.exp(layout.held.log_weights), (groups, len(free)))
    if layout.n_logits:
        shares = numpyro.sample("free_weights", dirichlet.expand((groups,)).to_event())
        weights = weights * jnp.where(free, shares[:, np.array(layout.owners.weight)], 1)
    if groups > 1:
        return named | {"group_weights": numpyro.deterministic("group_weights", weights.T)}
    return named | {"weights": numpyro.deterministic("weights", weights[0])}

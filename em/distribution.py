"""A mixture as a distribution: densities, memberships, tails, quantiles and draws.

It takes and gives values in the user's units, for one mixture or a batch on leading axes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Stratum, placed_strata
from mixcheck.core.families import Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import FULL, Model
from mixcheck.em.algorithm import responsibilities
from mixcheck.em.families import BY_FAMILY, Components
from mixcheck.em.families.components import one_column
from mixcheck.em.families.gaussian import Terms
from mixcheck.em.problem import Block, arguments, by_row


def evaluate(components: Components, mixture: Mixture, rows: Stratum) -> tuple[Array, ...]:
    """In working units: the rows' log-likelihoods (..., n), responsibilities (..., labels, n)."""
    return by_row(_e_step, components, mixture, rows)


def claims(components: Components, mixture: Mixture, points: Stratum) -> Array:
    """(..., K, n): the responsibilities for some rows, of the pooled components alone."""
    return evaluate(components, mixture.continuous(), points)[1]


def _e_step(block: Block, parameters: Any, y: Array) -> tuple[Array, Array]:
    return responsibilities(block.log_joint(parameters, y)[0])


@dataclass(frozen=True)
class Distribution:
    family: Family
    mixture: Mixture  # in the working units of `scaling`
    scaling: Scaling

    @classmethod
    def of(cls, model: Model, mixture: Mixture) -> "Distribution":
        """For a mixture in the user's units."""
        return cls(model.family, mixture, Scaling.none(model, mixture.locations.shape[-1]))

    @property
    def components(self) -> Components:
        return BY_FAMILY[self.family.name](self.mixture.locations.shape[-1], FULL)

    def take(self, index: Any) -> "Distribution":
        return replace(self, mixture=self.mixture.take(index))

    def margin(self, column: int) -> "Distribution":
        """One column's distribution."""
        own = self.mixture._replace(
            locations=self.mixture.locations[..., [column]],
            scales=self.mixture.sds[..., column, None, None],
        )
        return replace(self, mixture=own, scaling=self.scaling.column(column))

    def continuous(self) -> "Distribution":
        """The components of all groups together, without any point mass."""
        return Distribution(self.family, self.mixture.continuous(), self.scaling.continuous())

    def component(self, *indices: int) -> "Distribution":
        """One component on its own, or several in their proportions."""
        own = self.mixture.continuous().permute(np.array(indices))
        weights = own.weights + 1e-300
        own = own._replace(weights=weights / weights.sum(axis=-1, keepdims=True))
        return replace(self.continuous(), mixture=own)

    def in_group(self, group: int) -> "Distribution":
        return replace(self, mixture=self.mixture.in_group(group))

    def explain(self, rows: Observations) -> tuple[Array, Array]:
        """Each row's log-likelihood (..., n), and its responsibilities (..., labels, n).

        The labels are the components, and then the point mass if there is one. Rows without a
        group follow the overall weights.
        """
        mixture = self.mixture if "group" in rows.roles else self.mixture.pooled()
        responsibility = np.zeros((*mixture.shares.shape, len(rows)))
        log_likelihood = np.zeros_like(responsibility[..., 0, :])
        for stratum, places in placed_strata(rows, self.scaling):
            own, shares = evaluate(self.components, mixture, stratum)
            if stratum.kind.form == "exact":
                own += self.scaling.log_jacobian(stratum.values, stratum.kind.missing)
            log_likelihood[..., places] += -own if stratum.kind.window else own
            if not stratum.kind.window:
                responsibility[..., places] = shares
        return log_likelihood, responsibility

    def log_likelihoods(self, rows: Observations) -> Array:
        """(..., n), and -inf for a row that lies off the support."""
        inside = (rows.upper > 0) | np.isin(rows.upper, self.scaling.atoms)
        inside |= not self.family.positive
        found = np.full((*self.mixture.weights.shape[:-1], len(rows)), -np.inf)
        found[..., inside] = self.explain(rows.take(inside))[0]
        return found

    def log_density(self, x: Array) -> Array:
        """(..., n) at rows (n, d). It leaves the point mass out, and is -inf off the support."""
        return self.continuous().log_likelihoods(Observations(x)) + np.log1p(-self._mass)

    def weighted_densities(self, x: Array) -> Array:
        """(..., K, n): each component's part of one column's density at values (n,)."""
        y, components = self._working(x), self.components
        with np.errstate(all="ignore"):
            terms = components.terms(self.mixture)
            log_p = components.log_probability(terms, components.residuals(terms, y[None]))
            density = np.nan_to_num(np.exp(log_p + self.scaling.log_jacobian(y[:, None])))
        return (self.mixture.weights * (1 - self._mass))[..., None] * density

    def cdf(self, x: Array) -> Array:
        """One column's distribution function at values (..., n)."""
        rest = self._tail(False, self._working(x))
        return self._mass * (x >= self._atom) + (1 - self._mass) * rest

    def sf(self, x: Array) -> Array:
        """1 - cdf, accurate in the upper tail."""
        return self._mass * (x < self._atom) + (1 - self._mass) * self._tail(True, self._working(x))

    def label_tails(self, upper: Any, x: Array) -> Array:
        """(..., labels, n): each label's own `sf` where `upper`, and its `cdf` elsewhere."""
        k, y = self.mixture.weights.shape[-1], self._working(x)[..., None, :]
        upper = np.broadcast_to(upper, (*self.mixture.shares.shape, 1))
        own, atom = upper[..., :k, :], upper[..., k:, :] == (x[..., None, :] < self._atom)
        tails = np.where(np.isinf(y), own == (y < 0), np.exp(self._log_tails(own, y[..., 0, :])))
        return np.concatenate([tails, atom], axis=-2)

    def cdf_within(self, x: Array, low: float, high: float) -> Array:
        """The distribution function of one mixture truncated to [low, high], however far out."""
        x = np.append(x, [np.nextafter(low, -np.inf), high])
        if self._mass > 0 and low <= self._atom <= high:
            tails = self.cdf(x)
        else:
            log_tails = self._log_tail(bool(self.cdf(x[-2:-1])[0] > 0.5), self._working(x))
            tails = np.exp(log_tails - log_tails.max())
        return (tails[:-2] - tails[-2]) / (tails[-1] - tails[-2])

    def ppf(self, probability: Array) -> Array:
        """One column's quantiles (..., n) at probabilities (n,) strictly inside (0, 1)."""
        below = 1 if self._atom == np.inf else self._tail(False, self._working([self._atom]))
        passed = probability - (1 - self._mass) * below
        target = (probability - self._mass * (passed > self._mass)) / (1 - self._mass)
        x = self.scaling.to_user(self._solve(np.clip(target, 1e-300, 1 - 1e-16)))
        return np.where((passed >= 0) & (passed <= self._mass), self._atom, x)

    def component_quantiles(self, probability: Array) -> Array:
        """(..., K, n), for one column."""
        locations, *shape = one_column(self.mixture)
        return self.scaling.to_user(locations + self.components.quantile(probability, *shape))

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows (size, d) from one mixture, and each one's component; K for the point mass."""
        mixture, k = self.mixture, len(self.mixture.weights)
        labels = rng.choice(len(mixture.shares), size, p=mixture.shares)
        y = np.zeros((size, mixture.locations.shape[1]))
        for label in range(k):
            extra = (each[label] for each in one_column(mixture)[2:])
            count = int(np.count_nonzero(labels == label))
            own = self.components.draw(count, rng, mixture.scales[label], *extra)
            y[labels == label] = mixture.locations[label] + own
        x = self.scaling.to_user(y)
        x = np.clip(x, np.finfo(float).tiny if self.family.positive else -1e150, 1e150)
        x[labels == k] = self._atom
        return x, labels

    def sample_like(self, templates: Observations, rng: np.random.Generator) -> Array:
        """One row (n, d) for each template, from its group's mixture and within its window."""
        x, groups = np.empty(templates.values.shape), templates.column("group")
        for group in np.unique(groups).astype(int):
            own, places = self.in_group(group), np.flatnonzero(groups == group)
            if templates.truncated:
                below, above = (templates.column(end)[places] for end in WINDOW)
                x[places, 0] = own._sample_within(below, above, rng)
            else:
                x[places] = own.sample(len(places), rng)[0]
        return x

    def impute(self, rows: Observations, rng: np.random.Generator) -> Observations:
        """The rows with each missing cell drawn from one mixture, given the cells seen."""
        table, mixture = rows.table.copy(), self.mixture
        for stratum, places in placed_strata(rows, self.scaling):
            if not stratum.kind.missing:
                continue
            chances = np.cumsum(evaluate(self.components, mixture, stratum)[1], axis=0)
            labels = (chances[:-1] < rng.random(len(stratum))).sum(axis=0)
            terms = Terms(*arguments(self.components, mixture, stratum.kind)[1][1:6])
            z = terms.whitening[labels] @ (stratum.values - mixture.locations[labels])[..., None]
            noise = (np.eye(rows.n_columns) - terms.seen[labels]) @ rng.normal(size=z.shape)
            if mixture.extras is not None:
                dfs, n_seen = 1 / mixture.extras[labels], rows.n_columns - len(stratum.kind.missing)
                spread = (dfs + np.square(z).sum(axis=(1, 2))) / rng.chisquare(dfs + n_seen)
                noise *= np.sqrt(spread)[:, None, None]
            x = self.scaling.to_user(
                mixture.locations[labels] + (mixture.scales[labels] @ (z + noise))[..., 0]
            )
            table[places, : rows.n_columns] = np.where(
                np.isnan(rows.values[places]), x, rows.values[places]
            )
        return rows.changed(table=table)

    def _sample_within(self, below: Array, above: Array, rng: np.random.Generator) -> Array:
        """By inversion on a grid of the log odds, which is nearly straight in both tails."""
        chances = special.expit(np.linspace(-34, 34, 513))
        ends = self._working(np.array([below.min(), below.max(), above.min(), above.max()]))
        near = self.mixture.sds.max() * np.sinh(np.linspace(-11, 11, 129)) / 1e3
        y = np.append(self._working(self.component_quantiles(chances)), ends[:, None] + near)
        y = np.unique(y[np.abs(y) < 1e99])
        odds = np.clip(self._log_tail(False, y) - self._log_tail(True, y), -1e300, 1e300)
        low, high = (
            special.log_expit(-np.interp(self._working(end), y, odds)) for end in (below, above)
        )
        log_sf = low + np.log1p(rng.random(len(below)) * np.expm1(high - low))
        drawn = np.log(np.maximum(-np.expm1(log_sf), 1e-300)) - log_sf
        x = np.clip(self.scaling.to_user(np.interp(drawn, odds, y)), below, above)
        mass = self._mass * ((below <= self._atom) & (self._atom <= above))
        rest = (1 - self._mass) * (np.exp(low) - np.exp(high))
        return np.where(rng.random(len(x)) * (mass + rest) < mass, self._atom, x)

    @property
    def _mass(self) -> Array:
        """(..., 1): the share of the point mass. None is as good as one of zero at infinity."""
        return self.mixture.shares[..., self.mixture.weights.shape[-1] :].sum(-1, keepdims=True)

    @property
    def _atom(self) -> float:
        return min(self.scaling.atoms, default=np.inf)

    def _working(self, x: Any) -> Array:
        return self.scaling.to_working(np.asarray(x, dtype=float)[..., None])[..., 0]

    def _tail(self, upper: Any, y: Array) -> Array:
        tails = np.where(y[..., None, :] == -np.inf, upper, np.exp(self._log_tails(upper, y)))
        return (self.mixture.weights[..., None] * tails).sum(axis=-2)

    def _log_tail(self, upper: bool, y: Array) -> Array:
        weights = self.mixture.weights[..., None]
        return special.logsumexp(self._log_tails(upper, y), axis=-2, b=weights)

    def _log_tails(self, upper: Any, y: Array) -> Array:
        locations, *shape = one_column(self.mixture)
        u = np.clip(y[..., None, :] - locations, -1e100, 1e100)
        with np.errstate(all="ignore"):
            return self.components.log_tail(upper, u, *shape)

    def _solve(self, target: Array) -> Array:
        """The working quantiles of the components together, which lie between their own."""
        from scipy.optimize import elementwise

        batch = replace(self, mixture=self.mixture.continuous().flatten())
        flat, (locations, *shape) = target.reshape(-1, target.shape[-1]), one_column(batch.mixture)
        own = locations + self.components.quantile(flat[:, None], *shape)
        low, high = (own - shape[0]).min(axis=1), (own + shape[0]).max(axis=1)

        def excess(y: Array, index: Array, chance: Array) -> Array:
            upper = chance > 0.5
            tail = batch.take(index.astype(int))._tail(upper[..., None, None], y[..., None])[..., 0]
            return np.where(upper, 1 - chance - tail, tail - chance)

        index = np.arange(len(low))[:, None]
        roots = elementwise.find_root(excess, (low, high), args=(index, flat))
        # A quantile too small for a float64 has no sign change, and stays at the lower end.
        return np.where(roots.success, roots.x, low).reshape(target.shape)

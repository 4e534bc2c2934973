"""Random data for any set of options, and what plain SciPy makes of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import dask.array
import numpy as np
from scipy import optimize, special, stats
from support import TWO_OF, Seen, scipy_components

from mixcheck import Observations
from mixcheck.core.combinations import OPTIONS, REFUSED

# SciPy's CensoredData has one column and is in memory, so these cannot even be asked for.
UNSPEAKABLE = {frozenset(("scipy", other)) for other in ("columns", "partitioned")}
CLASHES = {frozenset(pair) for pair in REFUSED} | UNSPEAKABLE
PAIRS = {frozenset(pair) for pair in combinations(OPTIONS, 2)} - CLASHES
STEP = 0.5
# For each family: the parameter that is fixed, its true first value, and the one that is shared.
CONSTRAINTS = {
    "gaussian": ("means", 6.0, "covariances"),
    "gamma": ("rates", 1 / 0.6, "shapes"),
    "lognormal": ("log_means", np.log(5), "log_sds"),
    "weibull": ("scales", 6.0, "shapes"),
    "student_t": ("locations", 6.0, "dfs"),
    "exponential": ("rates", 0.5, "weights"),
}
POSITIVE = ("shapes", "rates", "scales", "log_sds", "dfs")


def covering(seed):
    """Random sets of options, until each pair that goes together has been in one."""
    rng, left = np.random.default_rng(seed), sorted(map(sorted, PAIRS))
    while left:
        chosen = set(left[rng.integers(len(left))])
        for option in rng.permutation(list(OPTIONS)).tolist():
            if rng.random() < 0.6 and not any({option, each} in CLASHES for each in chosen):
                chosen.add(option)
        left = [pair for pair in left if not chosen.issuperset(pair)]
        yield tuple(sorted(chosen))


@dataclass
class Case:
    """Two components in two groups, seen as the `options` say. `seed` picks the variants."""

    options: tuple
    seed: int

    def __post_init__(self):
        rng, has = np.random.default_rng(self.seed), self.options.__contains__
        families = ["gaussian", "student_t"] if has("columns") else list(TWO_OF)
        if has("shared"):  # equal weights would leave no weight to test
            families = [each for each in families if each != "exponential"]
        self.family, n = str(rng.choice(families)), 700
        self.kind = str(rng.choice(["zero", "never"])) if has("point_mass") else None
        if self.kind == "never" and (not has("censored") or self.family == "exponential"):
            self.kind = "zero"
        groups, subjects = (np.arange(n) % 3 == 1) * 1, np.arange(n) // 21 * 3 + np.arange(n) % 3
        upper = rng.random(n) < np.where(groups, 0.65, 0.35) + rng.uniform(-0.25, 0.25, n)[subjects]
        x = np.where(upper, *(each.rvs(n, rng) for each in TWO_OF[self.family][::-1]))
        at_point = (rng.random(n) < 0.15 + 0.1 * groups) & has("point_mass")
        x = np.where(at_point, np.inf if self.kind == "never" else 0, x)
        self.given, self.seen, kept = self._recorded(x, rng)
        if has("columns"):
            self.given["x"] = np.column_stack([x, 2 * upper + x / 3 + rng.standard_t(4, n)])
            self.given["x"][rng.random(n) < 0.2 * rng.integers(2), 1] = np.nan
        self.groups, self.subjects = groups[kept] ^ groups[kept][0], subjects[kept]
        self.sampling = has("weights") and rng.random() < 0.6
        self.weights = rng.integers(1, 4, kept.sum()) if has("weights") else np.ones(kept.sum())
        if self.sampling:
            self.weights = (self.weights + 0.3) * np.where(self.groups, 1, 7)
        if not has("groups"):
            self.groups = 0 * self.groups
        mass = {"groups": self.groups if has("groups") else None, "point_mass": self.kind}
        self.seen = self.seen._replace(**mass)

    def _recorded(self, x, rng):
        """The arguments of `Observations`, the same rows for SciPy, and which were recorded."""
        has, n, given = self.options.__contains__, len(x), {}
        low, first, high = np.quantile(x[np.isfinite(x) & (x > 0)], [0.06, 0.15, 0.97])
        half = STEP / 2 * has("rounded")
        values = np.round(x / STEP) * STEP if half else x
        if half and self.kind != "zero" and self.family not in ("gaussian", "student_t"):
            values = np.maximum(values, STEP)
        lower, upper = values - half, values + half
        if has("censored"):
            limits = np.round(rng.uniform(0.8 * high, 3 * high, n))
            event = values <= limits
            values = np.where(event, values, limits)
            lower, upper = np.where(event, lower, limits), np.where(event, upper, np.inf)
            given["event"] = event
        given["x"] = values
        if has("censored") and not half and rng.random() < 0.6:
            wide, left = (np.arange(n) % 3 == 0) & event & (x > 0), (x < first) & (x > 0)
            lower, upper = np.where(wide, np.floor(x), lower), np.where(wide, np.ceil(x), upper)
            if not has("truncated") and not self.kind:
                lower, upper = np.where(left, -np.inf, lower), np.where(left, first, upper)
            given = {"lower": lower, "upper": upper}
        below, above = np.full(n, -np.inf), np.full(n, np.inf)
        if has("truncated"):
            exempt = (np.arange(n) % 2 == 0) & (self.kind == "zero" or rng.random() < 0.5)
            below = np.where(exempt, below, np.ceil(low) + rng.choice([0, 0.2]) * bool(half))
            given["truncated_below"] = below
            if not has("censored") and rng.random() < 0.5:
                given["truncated_above"] = above = np.full(n, np.floor(high))
        kept = (values >= below) & (values <= above)
        if half:  # the outer edges of the first and the last cell that could be recorded
            below, above = np.ceil(below / STEP) * STEP - half, np.floor(above / STEP) * STEP + half
            given = {name: each[kept] for name, each in given.items()} | {"rounded_to": STEP}
        else:
            given = {name: each[kept] for name, each in given.items()}
        return given, Seen(*(each[kept] for each in (lower, upper, below, above))), kept

    @property
    def x(self):
        if "scipy" in self.options:
            return stats.CensoredData(interval=np.column_stack(self.seen[:2]))
        if "partitioned" in self.options:
            return Observations(**{name: _lazy(each) for name, each in self.given.items()})
        return Observations(**self.given)

    @property
    def arguments(self):
        """Those of `check`, besides the data, the family and K."""
        name, value, shared = CONSTRAINTS[self.family]
        weights = _lazy(self.weights) if "partitioned" in self.options else self.weights
        every = {
            "point_mass": ("point_mass", self.kind),
            "groups": ("groups", self.groups),
            "subjects": ("subjects", self.subjects),
            "ordered": ("ordered", True),
            "weights": ("sample_weight", weights),
            "fixed": (
                "fixed",
                {name: [[value, 2.0] if "columns" in self.options else value, None]},
            ),
            "shared": ("shared", [shared]),
        }
        return dict(every[option] for option in self.options if option in every)

    @cached_property
    def counts(self):
        """Sampling weights are worth Kish's effective rows, in each group."""
        totals, squares = (np.bincount(self.groups, self.weights**power) for power in (1, 2))
        return self.weights * (totals / squares)[self.groups] if self.sampling else self.weights

    def log_joint(self, named):
        """(labels, n): log P(label, row), before truncation."""
        weights, mass = (each[..., self.groups] for each in _by_group(named))
        if "columns" in self.options:
            return np.log(weights) + _log_densities(named, self.given["x"])
        rows, found = self.seen._replace(below=-np.inf, above=np.inf, groups=None), []
        with np.errstate(all="ignore"):
            for each, weight in zip(scipy_components(named), weights, strict=True):
                alone = rows.log_likelihoods({"weights": [1]}, [each])
                found.append(np.log(weight * (1 - mass)) + alone)
            point = np.inf if self.kind == "never" else 0
            holds = (rows.upper == point) | ((rows.lower < point) & (point <= rows.upper))
            return np.array([*found, np.log(mass * holds)][: 2 + bool(self.kind)])

    def chances(self, named):
        """(n,): the probability of each row's window."""
        if "truncated" not in self.options:
            return np.ones(len(self.groups))
        weights, mass = (each[..., self.groups] for each in _by_group(named))
        below, above, point = self.seen.below, self.seen.above, self.kind
        inside = [each.sf(below) - each.sf(above) for each in scipy_components(named)]
        holds = above == np.inf if point == "never" else below <= 0
        return (1 - mass) * (weights * inside).sum(axis=0) + mass * holds

    def log_likelihoods(self, named):
        return special.logsumexp(self.log_joint(named), axis=0) - np.log(self.chances(named))

    def pooled(self, named):
        """The weights and the point mass of the whole population."""
        sizes, (weights, mass) = (
            np.bincount(self.groups, self.weights / self.chances(named)),
            _by_group(named),
        )
        rest = weights @ (sizes * (1 - mass))
        return np.append(rest / rest.sum(), sizes @ mass / sizes.sum())

    def tail(self, named, x):
        *weights, mass = self.pooled(named)
        rest = np.dot(weights, [each.sf(x) for each in scipy_components(named)])
        return (1 - mass) * rest + mass * (self.kind == "never" or x < 0)

    def quantile(self, named, q):
        return optimize.brentq(lambda x: self.tail(named, x) - (1 - q), 1e-9, 1e4)

    def linearized(self, named):
        """The nats left to gain, the first weight's standard error, and each row's influence."""
        moves = list(self._moves(named))
        steps = 1e-3 * np.eye(len(moves))

        def at(step):
            moved = {name: np.array(values, dtype=float) for name, values in named.items()}
            for move, size in zip(moves, step, strict=True):
                move(moved, size)
            return moved

        def slopes(function, centre=0):
            return (
                np.array([function(at(centre + s)) - function(at(centre - s)) for s in steps])
                / 2e-3
            )

        scores = slopes(self.log_likelihoods)
        information = [
            slopes(self.log_likelihoods, -s) - slopes(self.log_likelihoods, s) for s in steps
        ]
        covariance = np.linalg.inv(np.array(information) @ self.counts / 2e-3)
        gradient, along = scores @ self.counts, slopes(self.pooled)[:, 0]
        error = np.sqrt(along @ covariance @ along)
        return gradient @ covariance @ gradient / 2, error, along @ covariance @ scores

    def _moves(self, named):
        """For each free parameter, a function that moves it by a step."""
        fixed, _, shared = CONSTRAINTS[self.family]
        weights, mass = (
            ("group_weights", "group_point_masses")
            if "groups" in self.options
            else ("weights", "point_mass")
        )
        for group in np.ndindex(np.shape(named[weights])[1:]):
            yield _mover(weights, [(0, *group)], "logit", [(1, *group)])
            if self.kind:
                yield _mover(mass, [group], "logit")
        own = set(named) - {"weights", "point_mass", "group_weights", "group_point_masses"}
        for name in sorted(own - ({"means"} if self.family != "gaussian" else set())):
            owners = [[0, 1]] if name == shared and "shared" in self.options else [[0], [1]]
            for ks in owners[name == fixed and "fixed" in self.options :]:
                if name == "dfs" and named[name][ks[0]] > 1e3:  # on its bound
                    continue
                for place in {tuple(sorted(each)) for each in np.ndindex(named[name].shape[1:])}:
                    places = {(k, *each) for k in ks for each in (place, place[::-1])}
                    yield _mover(name, places, "log" if name in POSITIVE else "identity")


def _mover(name, places, link, rest=()):
    def move(named, step):
        values = named[name]
        for place in places:
            old = values[place]
            moved = {"identity": old + step, "log": old * np.exp(step)}
            values[place] = (
                special.expit(special.logit(old) + step) if link == "logit" else moved[link]
            )
        for other in rest:
            values[other] = 1 - values[place]

    return move


def _lazy(values):
    return dask.array.from_array(values, chunks=200) if np.ndim(values) else values


def _by_group(named):
    weights = np.reshape(named.get("group_weights", named["weights"]), (2, -1))
    masses = named.get("group_point_masses", named.get("point_mass", 0))
    return weights, np.broadcast_to(masses, weights.shape[1:])


def _log_densities(named, x):
    """(K, n), of two columns of which the second may be missing."""
    first = {
        name: values[(slice(None), *[slice(1)] * (np.ndim(values) - 1))]
        for name, values in named.items()
    }
    whole = [each.logpdf(np.nan_to_num(x)) for each in scipy_components(named)]
    margins = [each.logpdf(x[:, 0]) for each in scipy_components(first)]
    return np.where(np.isnan(x[:, 1]), margins, whole)

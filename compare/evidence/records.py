"""The evidence as finished values. Nothing here looks at rows, so a diagnostic tests without a fit.

Arrays of shape (Q,) follow `Evidence.quantities`. A record that is None was not measured.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.findings import Reason
from mixcheck.compare.posterior.records import Sampling, TheirDraws
from mixcheck.compare.quantities import Quantity, share_quantities
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.model import Model
from mixcheck.core.wording import figure

NO_RECORD = "an earlier release kept no record of it"


class Starts(NamedTuple):
    """What became of EM's starts."""

    total: int
    collapsed: int = 0
    abandoned: int = 0  # stopped when they had fallen hopelessly behind
    at_mle: int = 0  # none, if every start collapsed
    converged: bool = True
    unfinished: bool = False
    spike: bool = False  # a higher maximum was set aside as a chance clump


class Audit(NamedTuple):
    """An estimate made elsewhere, and where EM takes it. Components are numbered as the MLE's."""

    order: tuple[int, ...]  # ours[j] is theirs[order[j]]
    centres: Array  # (K,), in the user's units
    counts: Array  # (K,), the rows that each component takes
    distinct_rows: Array  # (K,)
    collapsed: Array  # (K,), by the rule that EM's own starts must meet
    collapses: bool = False  # when EM runs on
    gain: float = 0.0  # the nats that running on gains
    moves: Array = np.zeros(1)  # (Q,), and the standard errors by which it moves each quantity
    is_rounded_maximum: bool = False
    shortfall: float = 0.0  # the nats by which a higher maximum beats the one that it leads to
    higher_starts: int = 0  # that reached this higher one
    differing: tuple[int, ...] = ()  # the components in which it differs
    from_best: Array = np.zeros(1)  # (Q,), the standard errors from where it leads to the MLE
    identical: tuple[int, ...] = ()  # components that are alike, in it or where it leads
    variational: bool = False  # it was not meant to maximise the likelihood
    n_switched_off: int = 0  # a variational fit's empty components, which were left out
    own_type: str = ""  # a pipeline's covariance type, if that holds only in its own units
    own_bic_loss: float = 0.0  # the BIC that this type costs, or the equal values in plain numbers

    @property
    def is_close(self) -> bool:
        """Whether running EM on would change no conclusion."""
        return self.gain <= thresholds.SHORT_GAIN and self.moves.max() <= thresholds.NOTABLE_MOVE


class Agreement(NamedTuple):
    """NumPyro's account of EM's maximum."""

    plain_gap: float = 0.0  # the plain model's log-likelihood there, less EM's
    allowance: float = 0.0  # the nats that float64 alone can explain
    sampled_gap: float = 0.0  # the largest seen between the sampled likelihood and the plain one
    optimum_gain: float = 0.0  # the log-likelihood at its flat-prior optimum, less EM's
    optimum_distances: Array = np.zeros(1)  # (Q,), in standard errors
    optimiser_failed: bool = False  # it reached no point that could be held against EM's
    slope: float = 0.0  # of its log-likelihood at EM's maximum, in nats for a standard error
    curvature_error: float = 0.0  # the largest relative one, along EM's standard errors

    @property
    def is_stationary(self) -> bool:
        """Whether it too sees a maximum there, as sharp as EM says."""
        sharp = self.curvature_error <= thresholds.CURVATURE_ERROR
        return sharp and self.slope <= thresholds.SAME_OPTIMUM


class Heap(NamedTuple):
    column: int
    value: float
    rows: float
    expected: float | None  # None where the neighbours alone show it to be a heap
    end: str = ""  # "lower" or "upper", if it is the column's least or greatest value
    component: int | None = None


class Grid(NamedTuple):
    """Rounding that matters."""

    step: float
    move: float  # the standard errors by which cells move a parameter; infinite for a collapse
    quantity: str  # which one, in words
    is_even: bool
    allowed_for: bool  # the fit uses the cells


class Gap(NamedTuple):
    """How far the data's distribution function lies from the fit's."""

    size: float  # the root of Anderson-Darling's A² / n
    largest: float  # the largest difference in probability
    column: int | None  # None for the rows' Mahalanobis distances


class Goodness(NamedTuple):
    gap: Gap
    p_value: float | None  # None if the gap is too small to need a test
    chance_size: float  # the largest gap that passes
    misfits: bool = False


class Strays(NamedTuple):
    """The range of a column that holds the most surprising excess of rows."""

    column: int
    low: float
    high: float
    rows: float
    surprise: float  # nats


class Gross(NamedTuple):
    """The values of a column that lie far outside the range of all its others."""

    column: int
    low: float  # that range
    high: float
    named: str  # the values, with their rows
    expected: float  # rows as far out as the furthest, by the fit


class Edge(NamedTuple):
    """An end at which the data stop abruptly, while the fit runs on."""

    end: str  # "lower" or "upper"
    value: float
    expected: float  # rows beyond it


class GroupShift(NamedTuple):
    """What the likelihood gains if each group has components of its own."""

    gain: float
    p_value: float
    group: str  # whose component moves most
    component: int
    quantity: str


class Rival(NamedTuple):
    """Another model of the same rows."""

    model: Model
    gain: float  # in log-likelihood
    extra_parameters: int
    bic_gain: float  # how much lower its BIC is
    plausible: bool = False  # the data cannot rule it out
    shares: Array = np.zeros((0, 0))  # as `Shares.estimates`; empty if it has another K
    errors: Array = np.zeros((0, 0))
    # The fields of its mixture, in the user's units. There are none where it has no shares, or
    # where a sample of the rows showed that it is hopeless or changes nothing.
    mixture: dict[str, Array] | None = None

    @property
    def score(self) -> float:
        """Its gain, less a nat for each extra parameter, as in AIC."""
        return self.gain - self.extra_parameters


class Shares(NamedTuple):
    """What the robust intervals rest on.

    Arrays have the shape of `share_values`, and `quantities` names their entries.
    """

    clusters: tuple[tuple[int, ...], ...]
    estimates: Array
    errors: Array
    design_effects: Array  # the factor on each variance for dependence or sampling weights
    dfs: Array  # the degrees of freedom that this factor rests on
    design: str = ""  # "order", "subjects" or "weights", if that widens anything
    is_sorted: bool = False  # the rows' order shows only how the file was written
    rivals: tuple[Rival, ...] = ()  # with the same K
    is_singular: bool = False  # the information, so that some errors mean nothing
    order_untested: str = NO_RECORD  # why, if it is so
    # The cause, the factor and the degrees of freedom of the largest effect on any parameter.
    worst_design: tuple[str, float, float] | None = None

    @property
    def quantities(self) -> list[Quantity]:
        return share_quantities(self.clusters, self.estimates)

    @property
    def plausible(self) -> list[Rival]:
        return [each for each in self.rivals if each.plausible]

    @property
    def is_misshapen(self) -> bool:
        """Whether the data rule out the fit's own shape."""
        return any(each.score > thresholds.PLAUSIBLE_SHAPE for each in self.rivals)

    @property
    def labels(self) -> dict[int, Quantity]:
        """The shares of the labels in all the data, by their places in the flattened arrays."""
        overall = enumerate(self.quantities[: self.estimates.shape[1]])
        return {place: each for place, each in overall if each.role != "cluster"}

    def moves(self, rival: Rival) -> Array:
        """The standard errors by which a rival moves each share.

        A more flexible one wanders by chance, so its own errors count, up to a point.
        """
        errors = np.fmin(np.fmax(self.errors, rival.errors), thresholds.RIVAL_ERRORS * self.errors)
        errors = errors * np.sqrt(self.design_effects)
        return np.abs(rival.shares - self.estimates) / np.where(errors > 1e-9, errors, np.inf)


class Unseen(NamedTuple):
    """The range within which rows could be observed."""

    low: float
    high: float
    shares: Array  # (K,), of each component that lies outside it


class RivalModes(NamedTuple):
    subject: str  # "The MLE" or "The estimate"
    mass: float  # of all modes but the subject's
    largest: float  # of the heaviest among them
    weights: Array  # its weights
    components: tuple[int, ...]  # in which it differs


class WeakestDirection(NamedTuple):
    """The combination of parameters about which unknown labels hide the most."""

    text: str
    components: tuple[int, ...]
    information_kept: float
    rows: tuple[int, ...]  # the two rows of the comparison table that it moves most


class Identification(NamedTuple):
    weakest: WeakestDirection
    weight_ends: Array  # (K, 2), 95%
    times_known_labels: Array  # (K,), their widths against those that counting labels would give
    singular: bool = False
    defined: bool = True  # every standard error is a number
    shifts: Array | None = None  # (Q,), posterior sds to the MLE beyond what known labels give
    sd_ratios: Array | None = None  # (Q,), posterior sd over standard error


class PriorPull(NamedTuple):
    """(Q,) each, or None without a MAP or converged draws."""

    to_map: Array | None = None  # standard errors
    when_squared: Array | None = None  # posterior sds
    when_halved: Array | None = None
    precision_share: Array | None = None
    map_failed: bool = False
    is_default: bool = True


@dataclass(frozen=True)
class Evidence:
    model: Model
    names: tuple[str, ...]
    n: float
    starts: Starts
    quantities: tuple[Quantity, ...] = ()
    audit: Audit | None = None
    their_draws: TheirDraws | None = None
    agreement: Agreement | None = None
    heaps: tuple[Heap, ...] = ()
    outliers: tuple[Heap, ...] = ()  # the most isolated values, if every start collapsed
    grid: Grid | None = None
    goodness: Goodness | None = None
    has_exact_rows: bool | None = None
    fewest_values: float = np.inf  # distinct ones, in any column
    strays: Strays | None = None
    gross: tuple[Gross, ...] = ()
    edge: Edge | None = None
    group_shift: GroupShift | None = None
    rivals: tuple[Rival, ...] = ()  # other shapes with the same K, and any family with fewer
    spare_first: tuple[int, ...] = ()  # the components, from the one that would be missed least
    shares: Shares | None = None
    unseen: Unseen | None = None
    identification: Identification | None = None
    prior: PriorPull | None = None
    sampling: Sampling | None = None
    no_posterior: str = ""  # why there is none: "collapsed" or "partitioned"
    rival_modes: RivalModes | None = None
    mle_mode_sampled: bool = True

    def describe(self, row: int) -> str:
        """Words for one quantity, such as "component 2's weight"."""
        return self.quantities[row].describe(self.names)

    def owners(self, chosen: Array) -> list[int | None]:
        """The components behind the quantities that a mask picks."""
        return [self.quantities[row].component for row in np.flatnonzero(chosen)]

    def exceeding(self, text: str, values: Array | None, limits: Any) -> Iterator[Reason]:
        """If any quantity's value is over its limit. `text` takes the worst one's name, its
        value, and that to two digits."""
        if values is not None and (values > limits).any():
            row = int(np.nanargmax(values / limits))
            limit = np.broadcast_to(limits, values.shape)[row]
            words = text.format(self.describe(row), values[row], figure(values[row], 2))
            yield Reason(words, self.owners(values > limits), values[row], limit)

"""What is kept of draws, ours and the user's, as plain values."""

from typing import NamedTuple

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array


class Sampling(NamedTuple):
    """How the sampler fared. R-hat and ESS are the worst over all parameters."""

    n_chains: int
    n_draws: int  # in each chain
    rhat_before: float
    rhat_after: float
    ess: float
    divergent: float = 0.0
    n_collapsed_chains: int = 0  # set aside, and not among `n_chains`
    n_massless_chains: int = 0  # among `n_chains`, but in modes with under 0.1% of the mass
    reweighted: bool = False  # the posterior was resampled by the modes' masses
    switched_between_chains: bool = False
    switched_within_chains: float = 0.0
    likelihood_error: float = 0.0  # nats between the sampled likelihood and the plain model's
    sampler: str = "nuts"  # or "independence", "adaptive" or "theirs"
    unsettled: tuple[int, ...] = ()  # components with a parameter that fails R-hat or ESS
    switched: tuple[int, ...] = ()  # components whose labels were permuted
    cut_short: bool = False  # by the limit on work, before the chains had kept `max_draws`

    @property
    def resolved(self) -> bool:
        """Whether the draws can be believed."""
        mixed = self.rhat_after <= thresholds.MAX_RHAT and self.ess >= thresholds.MIN_ESS
        return mixed and self.divergent <= thresholds.MAX_DIVERGENT


class Differences(NamedTuple):
    """Draws made elsewhere against ours, and what a fair prior and chance explain.

    Arrays follow the quantities, and then each component's weight in each of `groups`.
    """

    shifts: Array  # our posterior sds, by which their median lies beyond both ours and the MLE
    shifts_allowed: Array
    width_ratios: Array  # their 80% interval over ours
    ratios_allowed: Array  # either way
    groups: tuple[str, ...] = ()


class TheirDraws(NamedTuple):
    """A posterior made elsewhere, relabelled into the MLE's order."""

    sampling: Sampling
    order: tuple[int, ...]  # in most draws, ours[j] is theirs[order[j]]
    mean: Array  # (Q,), in the user's units, like the next three
    sd: Array
    lower: Array  # 95%
    upper: Array
    shortfalls: Array  # (chains,), the nats by which the maximum near each is below the best
    ranks: Array  # (chains,), the share of our draws that fit worse than its median; or NaN
    differences: Differences | None = None  # None unless our own draws can be believed
    misfit: float = 0.0  # the nats by which their median is below the maximum, less one a parameter
    reading: str = ""  # which variables were taken for our parameters, in words

    @property
    def stuck(self) -> Array:
        """(chains,): which ones stayed at a maximum that the posterior has no use for."""
        typical = self.ranks >= thresholds.RIVAL_MASS
        return (self.shortfalls > thresholds.STUCK_SHORTFALL) & ~typical

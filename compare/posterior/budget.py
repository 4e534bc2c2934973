"""The work that all the samplers of one check may do. It is counted, so a seed gives one answer."""

from dataclasses import dataclass

from mixcheck.models.target import Target

MAX_DRAWS = 8000
USUAL_WORK = 4 * 10**9  # some five seconds on two cores, in the units of `Target.cost`
_WORK_PER_DRAW = 5 * 10**6  # for each that the user allows a chain


@dataclass
class Budget:
    max_draws: int = MAX_DRAWS  # that a chain may keep
    work: float = USUAL_WORK  # that is left

    @classmethod
    def of(cls, max_draws: int | None, most_that_fit: int = MAX_DRAWS) -> "Budget":
        """Whoever gives `max_draws` is ready to wait for them."""
        if max_draws is None:
            return cls(min(MAX_DRAWS, most_that_fit))
        return cls(max_draws, max(USUAL_WORK, max_draws * _WORK_PER_DRAW))


def cost_of_trial(target: Target) -> int:
    """One evaluation, with what Metropolis does around it."""
    return target.cost + 6000


def cost_of_leapfrog(target: Target) -> int:
    """One gradient, with what NUTS does around it."""
    return 2 * target.cost + 2000

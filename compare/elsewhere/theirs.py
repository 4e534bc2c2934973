"""The user's own estimate or draws, through a check's stages. Where there is neither, they idle."""

from dataclasses import dataclass, replace
from typing import Any

from mixcheck.compare.elsewhere.audit import Followed, audit, follow
from mixcheck.compare.elsewhere.chains import FollowedChains, follow_chains, judge_draws
from mixcheck.compare.elsewhere.estimate import Estimate
from mixcheck.compare.evidence.records import Audit
from mixcheck.compare.fit import Estimation
from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.posterior.records import TheirDraws
from mixcheck.compare.relabelling.reading import Sampled
from mixcheck.compare.relabelling.structure import implied_model
from mixcheck.compare.request import AUTO, Specification
from mixcheck.core import thresholds
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.core.model import Model, covariance_named, read_fixed
from mixcheck.core.parameters import Parameters
from mixcheck.em.search.maxima import Maximum


@dataclass(frozen=True)
class Judged:
    audit: Audit | None = None
    estimate: Parameters | None = None  # with its components in our order
    maximum: Maximum | None = None  # the one of ours that the estimate leads to, unless it is lower
    draws: TheirDraws | None = None


@dataclass(frozen=True)
class Leads:
    """Where EM goes from the user's estimate, or from each of their chains."""

    estimate: Followed | None = None
    chains: FollowedChains | None = None

    def added_to(self, estimation: Estimation) -> Estimation:
        own = self.estimate or self.chains
        return estimation if own is None else estimation.including(own.search)

    def judged(self, fitted: Fitted, posterior: Posterior | None) -> Judged:
        if self.chains is not None and posterior is not None:
            return Judged(draws=judge_draws(self.chains, fitted, posterior))
        if self.estimate is None:
            return Judged()
        found, parameters = audit(self.estimate, fitted)
        is_best = found.shortfall <= thresholds.ESTIMATE_GAIN
        sound = is_best and not found.identical and not found.own_type
        return Judged(found, parameters, self.estimate.destination if sound else None)


@dataclass(frozen=True)
class Theirs:
    """What the user made elsewhere, and the model that it and the other arguments ask for."""

    wanted: Specification
    estimate: Estimate | None = None
    draws: Sampled | None = None

    @classmethod
    def read(
        cls, estimate: Any, draws: Any, names: Any, rows: Observations, options: dict[str, Any]
    ) -> "Theirs":
        """`options` are the arguments of `Specification.of`."""
        if estimate is None and draws is None and names is None:
            return cls(Specification.of(**options))
        # K alone does not mean Gaussian here.
        asked = Specification.of(options.pop("family") or AUTO, **options)
        if estimate is not None and draws is not None:
            raise InputError("Give an estimate or draws, not both; each has a check of its own.")
        if names is not None and draws is None:
            raise InputError("names= says which variables of draws= are which; give the draws too.")
        if estimate is not None:
            given = Estimate.read(estimate, rows, asked)
            return cls(given.wanted(asked), estimate=given)
        family = None if asked.family is None else asked.family.name
        fixed = dict(asked.fixed)
        sampled = Sampled.read(
            draws, rows, names, family, asked.covariance_type, fixed, asked.point_mass
        )
        return cls(_wanted_by(sampled, asked), draws=sampled)

    def narrowed(self, fitter: Fitter) -> "Theirs":
        """Equal values in an estimate are a constraint, unless the free maximum rounds to them."""
        if self.estimate is None or (wanted := self.estimate.narrowed(self.wanted)) == self.wanted:
            return self
        free = fitter.fit(self.wanted.candidates(fitter.source)[0])
        if audit(follow(self.estimate, free), free)[0].is_rounded_maximum:
            return self
        bic_loss = fitter.fit(wanted.candidates(fitter.source)[0]).bic - free.bic
        return Theirs(wanted, replace(self.estimate, bic_loss=bic_loss))

    @property
    def as_stated(self) -> bool:
        """Whether the values must be taken as exact, as the user's own software took them."""
        return self.draws is not None or (self.estimate is not None and not self.estimate.in_cells)

    def followed(self, fitted: Fitted) -> Leads:
        return Leads(
            None if self.estimate is None else follow(self.estimate, fitted),
            None if self.draws is None else follow_chains(self.draws, fitted),
        )


def _wanted_by(sampled: Sampled, asked: Specification) -> Specification:
    k, kind = sampled.model.n_components, asked.covariance_type
    if asked.n_components not in (None, k):
        raise InputError(f"The draws have {k} components, but K is given as {asked.n_components}.")
    fixed = asked.fixed or read_fixed(sampled.constants())
    stated = Model(
        sampled.model.family, k, covariance_named(kind), fixed=fixed, shared=asked.shared
    )
    model = implied_model(stated, sampled.mixture, any_type=kind is None)
    return replace(
        asked,
        family=model.family,
        n_components=k,
        covariance_type=model.covariance.name,
        fixed=fixed,
        shared=model.shared,
    )

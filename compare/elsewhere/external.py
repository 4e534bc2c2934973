"""The user's own estimate or draws: the model that they ask for, and where EM takes them."""

from dataclasses import replace
from typing import Any, TypeAlias

from mixcheck.compare.elsewhere.audit import RefinedEstimate, audit, refine_estimate
from mixcheck.compare.elsewhere.chains import RefinedChains, refine_chains
from mixcheck.compare.elsewhere.estimate import Estimate
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.relabelling.implied import implied_model
from mixcheck.compare.relabelling.reading import Sampled
from mixcheck.compare.request import AUTO, Specification
from mixcheck.core.errors import InputError
from mixcheck.core.model import Model, read_fixed

External: TypeAlias = Estimate | Sampled | None
Refined: TypeAlias = RefinedEstimate | RefinedChains | None


def read_external(
    estimate: Any, draws: Any, names: Any, fitter: Fitter, options: dict[str, Any]
) -> tuple[Specification, External]:
    """The model to fit, and what was handed in. `options` are those of `Specification.of`."""
    if estimate is not None and draws is not None:
        raise InputError("Give an estimate or draws, not both; each has a check of its own.")
    if names is not None and draws is None:
        raise InputError("names= says which variables of draws= are which; give the draws too.")
    if estimate is None and draws is None:
        return Specification.of(**options), None
    # K alone does not mean Gaussian here.
    asked = Specification.of(options.pop("family") or AUTO, **options)
    if estimate is not None:
        given = _narrowed(Estimate.read(estimate, fitter.source.local, asked), fitter)
        return _specification(given.model), given
    sampled = Sampled.read(draws, fitter.source.local, names, asked)
    stated = replace(sampled.model, fixed=asked.fixed or read_fixed(sampled.constants()))
    model = implied_model(stated, sampled.mixture, any_type=asked.covariance_type is None)
    return _specification(model), sampled


def _specification(model: Model) -> Specification:
    return Specification(model.family, model.n_components, model.covariance.name, **model.structure)


def _narrowed(estimate: Estimate, fitter: Fitter) -> Estimate:
    """Equal values in an estimate are a constraint, unless the free maximum rounds to them."""
    if estimate.implied is None:
        return estimate
    free = fitter.fit(estimate.model)
    if audit(refine_estimate(estimate, free), free)[0].is_rounded_maximum:
        return estimate
    bic_loss = fitter.fit(estimate.implied).bic - free.bic
    return replace(estimate, model=estimate.implied, bic_loss=bic_loss)


def takes_values_as_exact(external: External) -> bool:
    """Other software does, so ours must too. Only our own fits may be of rounding cells."""
    return isinstance(external, Sampled) or (external is not None and not external.in_cells)


def refine(external: External, solution: Solution) -> Refined:
    """Run EM on from the estimate, or from each chain."""
    if isinstance(external, Sampled):
        return refine_chains(external, solution)
    return None if external is None else refine_estimate(external, solution)

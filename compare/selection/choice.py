"""Choose among many models by BIC, with a full search only for those that come close."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.core.model import Model
from mixcheck.core.wording import listed

MOST_CHOSEN_COMPONENTS = 12
CLOSE = 6.0  # in BIC; below this, Kass and Raftery would not call the evidence strong
_MOST_SEARCHED = 3


@dataclass(frozen=True)
class Choice:
    """Every candidate that was fitted, the best first."""

    fits: tuple[Fitted, ...]

    @property
    def best(self) -> Fitted:
        return self.fits[0]

    @property
    def note(self) -> str:
        """What was chosen, and what came close."""
        best, n_columns = self.best, self.best.source.n_columns
        kinds = {(each.model.family, each.model.covariance) for each in self.fits}
        sizes = [each.model.n_components for each in self.fits]
        close = [
            f"{name_model(each.model, n_columns)} (+{each.bic - best.bic:.1f})"
            for each in self.fits[1:4]
            if each.bic < best.bic + CLOSE
        ]
        text = f"BIC chose {name_model(best.model, n_columns)} among {len(self.fits)} models."
        if len(kinds) == 1:
            text = f"BIC chose K={best.model.n_components}, from 1 to {max(sizes)}."
        if best.model.n_components == MOST_CHOSEN_COMPONENTS:
            text += " That is the most it tries; give K to go further."
        return f"{text} Close behind: {listed(close)}." if close else f"{text} Nothing came close."


def name_model(model: Model, n_columns: int) -> str:
    """'gamma with K=2', or 'gaussian (tied) with K=3'."""
    shown = model.family.multivariate and (n_columns > 1 or model.covariance.shared)
    return f"{model.family.name}{f' ({model.covariance.name})' * shown} with K={model.n_components}"


def choose(fitter: Fitter, candidates: Sequence[Model], grow: bool) -> Choice:
    """With `grow`, each candidate gains components for as long as it may yet win."""
    fits = {model: fitter.screen(model) for model in candidates}
    histories = {model: [fits[model].bic] for model in candidates} if grow else {}
    for k in range(2, MOST_CHOSEN_COMPONENTS + 1):
        lowest = min(each.bic for each in fits.values())
        for template, history in list(histories.items()):
            model = template.with_components(k)
            if _may_yet_win(history, lowest) and fitter.allows(model):
                fits[model] = fitter.screen(model)
                history.append(fits[model].bic)
            else:
                del histories[template]
    searched: set[Model] = set()
    while True:
        ranked = sorted(fits.values(), key=lambda each: each.bic)
        close = [each for each in ranked[:_MOST_SEARCHED] if each.bic <= ranked[0].bic + CLOSE / 2]
        waiting = [each for each in close if each.model not in searched]
        if not waiting:
            return Choice(tuple(ranked))
        fits[waiting[0].model] = _searched(fitter, waiting[0])
        searched.add(waiting[0].model)


def _may_yet_win(history: list[float], lowest: float) -> bool:
    """Until two more components in a row fail to help, or the last one helped far too little."""
    since_best = len(history) - 1 - int(np.argmin(history))
    if len(history) < 3 or min(history) <= lowest + CLOSE:
        return since_best < 2
    return min(history) - 2 * max(min(history[:-1]) - history[-1], 0) < lowest


def _searched(fitter: Fitter, screened: Fitted) -> Fitted:
    full = fitter.fit(screened.model)
    if screened.bic < full.bic - 1e-2:
        return full.including(full.refine(screened.mle.mixture.take(None)))
    return full

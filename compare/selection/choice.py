"""The one search over K: short searches of many models, and full ones of those that come close."""

from collections.abc import Iterable, Sequence

import numpy as np

from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.request import Specification
from mixcheck.core.model import Model
from mixcheck.core.wording import listed

MOST_CHOSEN_COMPONENTS = 12
CLOSE = 6.0  # in BIC; below this, Kass and Raftery would not call the evidence strong
_MOST_SEARCHED = 3
_MOST_GUIDES = 2


def ranked(fits: Iterable[Solution]) -> list[Solution]:
    """The best by BIC first."""
    return sorted(fits, key=lambda each: each.bic)


def describe_choice(fits: Sequence[Solution]) -> str:
    """What was chosen, and what came close."""
    best, n_columns = fits[0], fits[0].source.n_columns
    kinds = {(each.model.family, each.model.covariance) for each in fits}
    sizes = [each.model.n_components for each in fits]
    close = [
        f"{name_model(each.model, n_columns)} (+{each.bic - best.bic:.1f})"
        for each in fits[1:4]
        if each.bic < best.bic + CLOSE
    ]
    text = f"BIC chose {name_model(best.model, n_columns)} among {len(fits)} models."
    if len(kinds) == 1:
        text = f"BIC chose K={best.model.n_components}, from 1 to {max(sizes)}."
    if best.model.n_components == MOST_CHOSEN_COMPONENTS:
        text += " That is the most it tries; give K to go further."
    return f"{text} Close behind: {listed(close)}." if close else f"{text} Nothing came close."


def name_model(model: Model, n_columns: int) -> str:
    """'gamma with K=2', or 'gaussian (tied) with K=3'."""
    shown = model.family.multivariate and (n_columns > 1 or model.covariance.shared)
    return f"{model.family.name}{f' ({model.covariance.name})' * shown} with K={model.n_components}"


def choose(specification: Specification, fitter: Fitter) -> list[Solution]:
    """The choice of `check` and `fit`."""
    candidates = specification.candidates(fitter.source)
    if specification.is_one_model:
        return [fitter.fit(candidates[0])]
    most = specification.n_components or MOST_CHOSEN_COMPONENTS
    return search_closest(fitter, _grow(fitter, candidates, most))


def _grow(fitter: Fitter, candidates: Sequence[Model], most: int) -> list[Solution]:
    """Candidates of one size each gain components, up to the `most`, while they may yet win.

    At each size the leader has fresh starts. The others start from the best fits of that size.
    """
    fits = [fitter.screen(model) for model in candidates]
    histories = {each.model: [each.bic] for each in fits}
    for k in range(candidates[0].n_components + 1, most + 1):
        lowest, level = min(each.bic for each in fits), list[Solution]()
        for model, history in sorted(histories.items(), key=lambda each: each[1][-1]):
            bar = min(each.bic for each in (*fits, *level)) + CLOSE
            guides = ranked(level)[:_MOST_GUIDES]
            larger = _may_yet_win(history, lowest) and fitter.resized(
                model, k, guides=guides, bic=bar
            )
            if larger:
                level.append(larger)
                history.append(larger.bic)
            else:
                del histories[model]
        fits += level
    return ranked(fits)


def search_closest(fitter: Fitter, fits: list[Solution]) -> list[Solution]:
    """Give the full search to the leaders by BIC, until none of them has had only the short one."""
    for each in fits[:_MOST_SEARCHED]:
        if each.screened and each.bic <= fits[0].bic + CLOSE / 2:
            lead = min((fit.bic for fit in fits if not fit.screened), default=np.inf)
            searched = (search_fully(fitter, each, lead) if fit is each else fit for fit in fits)
            return search_closest(fitter, ranked(searched))
    return fits


def search_fully(fitter: Fitter, screened: Solution, bic: float = np.inf) -> Solution:
    """The full search, which keeps a higher maximum that the short one found."""
    full = fitter.fit(screened.model, np.inf if screened.bic < bic else bic)
    if screened.bic < full.bic - 1e-2:
        return full.including(full.refine(screened.mle.mixture.take(None)))
    return full


def _may_yet_win(history: list[float], lowest: float) -> bool:
    """Until two more components in a row fail to help, or the last one helped far too little."""
    since_best = len(history) - 1 - int(np.argmin(history))
    if len(history) < 3 or min(history) <= lowest + CLOSE:
        return since_best < 2
    return min(history) - 2 * max(min(history[:-1]) - history[-1], 0) < lowest

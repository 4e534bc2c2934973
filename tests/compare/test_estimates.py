"""Estimates made elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.decomposition import PCA
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PowerTransformer, StandardScaler
from support import APART, FAITHFUL, TWO_GAMMAS, WAITING, clusters, codes, finding, handed_in

import mixcheck
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.diagnostics.advice import settle
from mixcheck.compare.diagnostics.notes import notes_on
from mixcheck.compare.elsewhere.audit import audit
from mixcheck.compare.elsewhere.external import refine, takes_values_as_exact
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.fitter import Fitter
from mixcheck.compare.quantities import quantities
from mixcheck.core.data.source import Source
from mixcheck.em import GammaMixture

EXACT = {"tol": 1e-10, "max_iter": 2000, "n_init": 3, "reg_covar": 0, "random_state": 0}


class Audited:
    """The stages of a check that judge an estimate, which need no compiled code."""

    def __init__(self, x, estimate, groups=None, **options):
        specification, given = handed_in(x, estimate, groups=groups, **options)
        fitter = Fitter(Source.of(x, groups=groups), 0)
        estimation = estimate_by_em(fitter, specification, as_stated=takes_values_as_exact(given))
        refined = refine(given, estimation.solution)
        solution = estimation.including(refined.search).solution
        found, self.estimate = audit(refined, solution)
        known = (solution.model, solution.data.names, solution.data.n, solution.starts)
        evidence = Evidence(*known, quantities(solution.layout), audit=found)
        self.findings = settle(diagnose(evidence), evidence, specification, False, lambda: None)[0]
        self.model = solution.model
        said = [f"{each.message} {each.advice}" for each in self.findings]
        self.words = " ".join([*said, *notes_on(evidence)])


@pytest.mark.parametrize(
    ("steps", "kind", "shown"),
    [
        ([StandardScaler()], "full", "full"),
        ([MinMaxScaler(), "passthrough", make_pipeline(PCA(whiten=True))], "tied", "tied"),
        ([StandardScaler()], "diag", "diag"),
        ([StandardScaler()], "spherical", "diag"),
        ([StandardScaler(), PCA()], "diag", "full"),
    ],
)
def test_a_pipeline_is_judged_in_the_users_units(steps, kind, shown):
    theirs = make_pipeline(*steps, GaussianMixture(2, covariance_type=kind, **EXACT)).fit(FAITHFUL)
    audited = Audited(FAITHFUL, theirs)
    assert codes(audited) <= {"misfit"}
    assert audited.model.covariance_type == shown
    assert ("only in its own units" in audited.words) == (kind != shown)
    corners = theirs[:-1].transform(pd.DataFrame([[0, 0], [1, 0], [0, 1]], columns=list(FAITHFUL)))
    volume = np.log(abs(np.linalg.det(corners[1:] - corners[0])))
    assert_allclose(
        audited.estimate.log_likelihood, len(FAITHFUL) * (theirs.score(FAITHFUL) + volume)
    )


def test_a_pipelines_own_model_may_still_be_unfinished_or_unsuitable():
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([[0, 0], [8, 0]], 150, axis=0), [1, 30])
    mixture = GaussianMixture(2, covariance_type="spherical", means_init=[[-1, 0], [1, 0]], **EXACT)
    theirs = make_pipeline(StandardScaler(), mixture).fit(x)
    assert codes(Audited(x, theirs)) == {"misfit"}
    mixture.means_[0, 1] += 0.3
    assert "not_converged" in codes(Audited(x, theirs))


def test_a_search_gives_its_best_fit_and_the_numbers_are_mapped():
    x, mixture = WAITING.to_frame(), GaussianMixture(2, means_init=[[1], [-1]], **EXACT)
    grid = {"gaussianmixture__covariance_type": ["full"]}
    audited = Audited(x, GridSearchCV(make_pipeline(StandardScaler(), mixture), grid, cv=2).fit(x))
    assert not audited.findings
    assert_allclose(audited.estimate.means.ravel(), [54.615, 80.091], atol=0.01)
    assert "components 2 and 1 are numbered 1 and 2" in audited.words


@pytest.mark.parametrize(("share", "wanted"), [(0.38, set()), (0.31, {"not_converged"})])
def test_a_rounded_estimate_must_have_the_right_point_mass(share, wanted):
    x = np.append(clusters(10, 20, size=310), np.zeros(380))
    given = {"weights": [0.5, 0.5], "means": [10, 20], "sds": [1, 1], "point_mass": share}
    assert codes(Audited(x, given, point_mass="zero")) == wanted


@pytest.mark.parametrize(("share", "wanted"), [(0.25, set()), (0.33, {"not_converged"})])
def test_a_rounded_estimate_must_have_the_right_weights_in_each_group(share, wanted):
    x, groups = np.sort(clusters(10, 20, size=400)), np.repeat([0, 1, 0, 1], [100, 300, 300, 100])
    x = np.concatenate([np.random.default_rng(0).permutation(half) for half in np.split(x, 2)])
    given = {"weights": [0.5, 0.5], "means": [10, 20], "sds": [1, 1]}
    given["group_weights"] = [[share, 1 - share], [1 - share, share]]
    assert codes(Audited(x, given, groups)) == wanted


def test_an_estimate_must_have_the_degrees_of_freedom_that_are_fixed():
    given = {"weights": [0.75, 0.25], "locations": [0, 30], "scales": [1, 1], "dfs": [50, 50]}
    with pytest.raises(mixcheck.InputError, match="does not meet the fixed"):
        Audited(APART, given, fixed={"dfs": [4, 4]})


def test_infinite_degrees_of_freedom_stay_fixed_through_json():
    fit = mixcheck.fit(APART, "student_t", 2, fixed={"dfs": [np.inf, None]})
    specification, _ = handed_in(APART, json.loads(json.dumps(fit.to_dict())))
    assert dict(specification.fixed)["dfs"] == (1e6, None)


def test_a_positive_family_may_be_rescaled():
    x = TWO_GAMMAS[:, None]
    assert not Audited(x, make_pipeline(MaxAbsScaler(), GammaMixture(2)).fit(x)).findings


@pytest.mark.parametrize(
    ("step", "cause"),
    [(PowerTransformer(), "'powertransformer' .* not an affine"), (PCA(1), "'pca' .* into 1")],
)
def test_a_step_that_cannot_be_undone_is_refused_by_name(step, cause):
    theirs = make_pipeline(StandardScaler(), step, GaussianMixture(2, random_state=0))
    with pytest.raises(mixcheck.InputError, match=cause):
        handed_in(FAITHFUL, theirs.fit(FAITHFUL))


@pytest.mark.parametrize(("k", "kind", "name"), [(2, "full", "VVV"), (3, "tied", "EEE")])
def test_mclusts_layout_is_taken_as_it_is(k, kind, name):
    fit = GaussianMixture(k, covariance_type=kind, random_state=0).fit(FAITHFUL)
    covariances = np.broadcast_to(fit.covariances_, (k, 2, 2))
    theirs = {"pro": fit.weights_, "mean": fit.means_.T, "sigma": np.moveaxis(covariances, 0, -1)}
    variance = {"modelName": [name], "sigma": theirs["sigma"].tolist()}
    for given in (
        theirs,
        dict(zip(("weights", "means", "covariances"), theirs.values(), strict=True)),
        {"parameters": {"pro": theirs["pro"], "mean": theirs["mean"], "variance": variance}},
    ):
        specification, found = handed_in(FAITHFUL, given)
        scales = found.mixture.scales
        assert_allclose(found.mixture.locations, fit.means_)
        assert_allclose(scales @ scales.mT, covariances)
        assert specification.covariance_type == kind


def test_mclusts_one_variance_is_a_tied_fit():
    # Mclust(faithful$waiting, 2, "E"), to four digits.
    audited = Audited(WAITING, {"pro": [0.3608, 0.6392], "mean": [54.61, 80.09], "sigmasq": 34.45})
    assert not audited.findings
    assert audited.model.covariance_type == "tied"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"weights": [0.356, 0.644], "means": [[2.04, 4.29], [54.5, 80]], "sds": [1, 2]}, "ambig"),
        ({"pro": [0.4, 0.6], "mean": np.eye(2), "sigma": [1, 2]}, "shape"),
        ({"pro": [0.4, 0.6], "mean": np.eye(2), "sigma": np.eye(2), "modelName": "VEV"}, "VEV"),
    ],
)
def test_a_layout_that_cannot_be_read_is_refused(given, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        handed_in(FAITHFUL, given)


@pytest.mark.parametrize("kind", ["tied", "full"])
def test_equal_covariances_are_shared_unless_the_user_says_that_they_are_free(kind):
    fit = GaussianMixture(2, covariance_type="tied", **EXACT).fit(FAITHFUL)
    given = {"weights": fit.weights_, "means": fit.means_, "covariances": [fit.covariances_] * 2}
    audited = Audited(FAITHFUL, given, covariance_type=None if kind == "tied" else kind)
    assert audited.model.covariance_type == kind
    assert codes(audited) == (set() if kind == "tied" else {"not_converged"})


@pytest.mark.parametrize("written", [lambda sd: [sd, sd], float, lambda sd: [round(sd, 2)] * 2])
def test_an_equal_sd_is_shared_and_what_that_costs_is_named(written):
    x = FAITHFUL[["eruptions"]]
    tied, free = (GaussianMixture(2, covariance_type=t, **EXACT).fit(x) for t in ("tied", "full"))
    sd = written(tied.covariances_.item() ** 0.5)
    audited = Audited(x, {"lambda": tied.weights_, "mu": tied.means_, "sigma": sd})  # as mixtools
    assert (audited.model.covariance_type, codes(audited)) == ("tied", {"misfit"})
    assert_allclose(finding(audited, "misfit").value, tied.bic(x) - free.bic(x), atol=1e-3)


@pytest.mark.parametrize(
    ("family", "own"), [("gamma", stats.gamma), ("weibull", stats.weibull_min)]
)
def test_equal_shapes_are_shared(family, own):
    """The components are so far apart that each row's is known."""
    parts = [own(9, scale=1).ppf((np.arange(60) + 0.5) / 60), 99 * own(11).rvs(40, random_state=0)]

    def cost(logs):
        shape, *scales = np.exp(logs)
        return -sum(own.logpdf(x, shape, 0, s).sum() for x, s in zip(parts, scales, strict=True))

    shape, *scales = np.exp(optimize.minimize(cost, np.log([10, 1, 99])).x)
    given = {"weights": [0.6, 0.4], "shapes": [shape, shape], "scales": scales}
    audited = Audited(np.concatenate(parts), given, family=family)
    assert (audited.model.shared, codes(audited)) == (("shapes",), set())


def test_sds_that_are_equal_only_by_rounding_stay_free():
    audited = Audited(
        WAITING, {"weights": [0.361, 0.639], "means": [54.6, 80.1], "sds": [5.87] * 2}
    )
    assert (audited.model.covariance_type, codes(audited)) == ("full", set())


def test_a_fit_that_stopped_a_little_short_gets_only_a_note():
    x = FAITHFUL[["eruptions"]]
    early, exact = (GaussianMixture(2, **own).fit(x) for own in ({"random_state": 0}, EXACT))
    short, audited = len(x) * (exact.score(x) - early.score(x)), Audited(x, early)
    assert short > 0.05
    assert not audited.findings
    assert f"stopped {short:.2f} short" in audited.words


def test_a_variational_fit_is_described_as_one():
    x = clusters(0, 5)[:, None]
    theirs = BayesianGaussianMixture(n_components=3, max_iter=1000, random_state=0).fit(x)
    audited = Audited(x, theirs)
    assert audited.model.n_components == 2
    assert "switched off 1 component" in audited.words
    assert "does not maximise the likelihood" in finding(audited, "not_converged").message
    for words in (audited.words, Audited(x, theirs, n_components=3).words):
        assert "tol" not in words
        assert "far from the data" not in words


def test_identical_components_are_a_saddle():
    x = clusters(0, 5, 10)
    audited = Audited(x, {"weights": [1, 1, 1], "means": [5, 5, 5], "sds": [x.std().round(2)] * 3})
    assert codes(audited) == {"local_optimum"}
    assert finding(audited, "local_optimum").components == (0, 1, 2)
    assert "saddle" in audited.words
    assert "a maximum" not in audited.words


ZEROS = np.append(TWO_GAMMAS, np.zeros(40))


@pytest.mark.parametrize(
    ("x", "options"),
    [
        *((TWO_GAMMAS, {"family": name}) for name in ("gamma", "lognormal", "weibull")),
        (TWO_GAMMAS**3, {"family": "exponential"}),
        (FAITHFUL, {"family": "student_t", "covariance_type": "diag", "shared": ["dfs"]}),
        *((FAITHFUL, {"covariance_type": kind}) for kind in ("tied", "diag", "spherical")),
        (APART, {"fixed": {"means": [None, 0.5], "weights": [0.3, 0.7]}}),
        (TWO_GAMMAS, {"family": "gamma", "shared": ["shapes"]}),
        (ZEROS, {"family": "gamma", "point_mass": "zero"}),
        (APART, {"groups": np.arange(len(APART)) % 3}),
        (clusters(0, 6, size=1000).round(), {}),
    ],
)
def test_our_own_fit_survives_json(x, options):
    fit = mixcheck.fit(x, n_components=2, **options)
    for given in (fit, fit.mle):
        audited = Audited(x, json.loads(json.dumps(given.to_dict())), options.get("groups"))
        assert audited.model == fit.model
        assert not audited.findings
        assert_allclose(audited.estimate.log_likelihood, fit.mle.log_likelihood)


def test_a_results_table_of_shapes_is_not_taken_for_a_parameter():
    given = mixcheck.fit(TWO_GAMMAS**3, "exponential", 2).to_dict() | {"shapes": []}
    assert handed_in(TWO_GAMMAS**3, given)[0].family.name == "exponential"


def test_an_estimates_groups_are_found_by_name():
    groups = np.where((APART > 15) | (np.arange(len(APART)) % 2 == 0), "a", "b")
    groups[np.flatnonzero(APART > 15)[:5]] = "b"
    fit = mixcheck.fit(APART, n_components=2, groups=groups)
    order = np.argsort(groups == fit.groups[0])
    assert not Audited(APART[order], fit.to_dict(), groups[order]).findings

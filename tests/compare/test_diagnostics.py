"""Each diagnostic on either side of its limit, and the advice, from evidence made by hand."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from mixcheck.compare.diagnostics import DIAGNOSTICS, diagnose
from mixcheck.compare.diagnostics.advice import settle
from mixcheck.compare.diagnostics.notes import notes_on
from mixcheck.compare.evidence import records
from mixcheck.compare.evidence.records import Evidence, Heap, Rival
from mixcheck.compare.findings import Code, Finding, verdict_of
from mixcheck.compare.posterior.records import Differences
from mixcheck.compare.quantities import quantities
from mixcheck.compare.request import Specification
from mixcheck.core import thresholds as limits
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.families import GAMMA, GAUSSIAN
from mixcheck.core.model import COVARIANCE_TYPES, Model
from mixcheck.core.wording import figure

MODEL, N = Model(GAUSSIAN, 2), 1000
TIED = replace(MODEL, covariance=COVARIANCE_TYPES["tied"])
WEIGHTS = np.array([[0.4, 0.6, 0.4, 0.6]])  # of the components, and of the clusters
AUDIT = records.Audit(
    (0, 1), np.array([0, 9]), np.array([400, 600]), np.array([400, 600]), np.zeros(2, bool)
)
SOUND = Evidence(
    MODEL,
    ("x",),
    N,
    records.Starts(100, at_mle=90),
    quantities(layout_of(MODEL, Scaling.none(MODEL))),
    agreement=records.Agreement(),
    goodness=records.Goodness(records.Gap(0.01, 0.01, 0), None, limits.GAP_MATTERS),
    spare_first=(0, 1),
    shares=records.Shares(
        ((0,), (1,)), WEIGHTS, 0 * WEIGHTS + 0.02, 0 * WEIGHTS + 1, WEIGHTS * np.inf
    ),
    identification=records.Identification(
        records.WeakestDirection("", (), 1, (0, 1)),
        np.array([[0.37, 0.43], [0.57, 0.63]]),
        np.ones(2),
    ),
    prior=records.PriorPull(np.zeros(6)),
    sampling=records.Sampling(4, 1000, 1.0, 1.0, 2000),
)


def having(**fields):
    return replace(SOUND, **fields)


def part(name, **fields):
    """The sound evidence, with some fields of one record changed."""
    return having(**{name: (getattr(SOUND, name) or AUDIT)._replace(**fields)})


def second_mean(value, others=0.0):
    return np.where(np.arange(6) == 3, value, others)


def rival(model, bic_gain, gain=50.0):
    return having(rivals=(Rival(model, gain, 0, bic_gain),))


def shape_moving(errors, plausible=True, own_error=0):
    moved = WEIGHTS + 0.02 * errors * np.array([1, -1, 1, -1])
    rival = Rival(Model(GAMMA, 2), 0, 0, 0, plausible, moved, 0 * moved + 0.02 * own_error)
    return part("shares", rivals=(rival,))


def group_shift(gain, p_value):
    return having(group_shift=records.GroupShift(gain, p_value, "after", 1, "mean"))


def wide_weight(width, times):
    ends = np.array([[0.3, 0.3 + width], [0.7 - width, 0.7]])
    return part("identification", weight_ends=ends, times_known_labels=np.full(2, times))


def rival_mode(mass):
    return having(rival_modes=records.RivalModes("The MLE", mass, mass, np.array([0.7, 0.3]), (1,)))


def grid(is_even=True, allowed_for=False, move=2.0):
    return having(grid=records.Grid(1, move, "component 1's sd", is_even, allowed_for))


def heap(value, end="", **fields):
    return having(heaps=(Heap(0, value, 50, 2, end, 1),), **fields)


def their_draws(shortfall=0.0, shift=0.0, ratio=1.0, misfit=0.0, **sampling):
    """With a shift of 1 and a ratio of 2 allowed."""
    differences = Differences(second_mean(shift), np.ones(6), second_mean(ratio, 1), np.full(6, 2))
    own, chains = (
        SOUND.sampling._replace(**sampling),
        (np.array([0, shortfall]), np.array([0.5, 0])),
    )
    return having(
        their_draws=records.TheirDraws(own, (0, 1), *np.ones((4, 6)), *chains, differences, misfit)
    )


def found(evidence):
    return [(str(each.code), each.cause) for each in diagnose(evidence)]


# The code and cause, the limit, and the evidence for a measured value. These fire above the limit.
ABOVE = [
    ("not_converged", "estimate", limits.SHORT_GAIN, lambda v: part("audit", gain=v)),
    (
        "not_converged",
        "estimate",
        limits.NOTABLE_MOVE,
        lambda v: part("audit", moves=second_mean(v)),
    ),
    (
        "local_optimum",
        "estimate",
        limits.SAME_HEIGHT,
        lambda v: part("audit", shortfall=v, differing=(1,)),
    ),
    ("disagreement", "", limits.LIKELIHOOD_ERROR, lambda v: part("agreement", plain_gap=-v)),
    (
        "disagreement",
        "",
        limits.LIKELIHOOD_ERROR + 3,
        lambda v: part("agreement", plain_gap=v, allowance=3),
    ),
    ("disagreement", "", limits.LIKELIHOOD_ERROR, lambda v: part("agreement", sampled_gap=v)),
    ("disagreement", "", limits.LIKELIHOOD_ERROR, lambda v: part("agreement", optimum_gain=-v)),
    (
        "disagreement",
        "",
        limits.SAME_OPTIMUM,
        lambda v: part("agreement", optimum_distances=second_mean(v)),
    ),
    ("misfit", "groups", limits.GAIN_MATTERS * N, lambda v: group_shift(v, 1e-9)),
    ("misfit", "covariance", limits.CLEAR_BIC, lambda v: replace(rival(MODEL, v), model=TIED)),
    (
        "misfit",
        "covariance",
        limits.COVARIANCE_MATTERS * N,
        lambda v: replace(rival(MODEL, 50, v), model=TIED),
    ),
    ("misfit", "edge", limits.EDGE_ROWS, lambda v: having(edge=records.Edge("lower", 500, v))),
    (
        "misfit",
        "strays",
        limits.STRAY_SURPRISE,
        lambda v: having(strays=records.Strays(0, 30, 31, 4, v)),
    ),
    ("misfit", "family", limits.CLEAR_BIC, lambda v: rival(Model(GAMMA, 2), v)),
    ("misfit", "family", limits.GAIN_MATTERS * N, lambda v: rival(Model(GAMMA, 2), 50, v)),
    ("disagreement", "", limits.SAME_OPTIMUM, lambda v: part("agreement", slope=v)),
    ("disagreement", "", limits.CURVATURE_ERROR, lambda v: part("agreement", curvature_error=v)),
    (
        "misfit",
        "pipeline",
        limits.CLEAR_BIC,
        lambda v: part("audit", own_bic_loss=v, own_type="diag"),
    ),
    ("misfit", "equal", limits.CLEAR_BIC, lambda v: part("audit", own_bic_loss=v)),
    ("local_optimum", "draws", limits.STUCK_SHORTFALL, their_draws),
    ("sampler_unresolved", "draws", limits.MAX_RHAT, lambda v: their_draws(rhat_after=v)),
    ("draws_differ", "moved", 1, lambda v: their_draws(shift=v)),
    ("draws_differ", "far", limits.GRAVE_MISFIT, lambda v: their_draws(misfit=v)),
    ("draws_differ", "sure", 2, lambda v: their_draws(ratio=1 / v)),
    ("draws_differ", "vague", 2, lambda v: their_draws(ratio=v)),
    ("family_sensitive", "", limits.SHAPE_MOVE, shape_moving),
    *(
        (
            "dependent_rows",
            design,
            limits.DEPENDENCE_WIDENS,
            lambda v, d=design: part("shares", design=d, design_effects=0 * WEIGHTS + v**2),
        )
        for design in ("order", "subjects")
    ),
    ("unsupported_component", "smaller", 0, lambda v: rival(Model(GAUSSIAN, 1), v)),
    ("unsupported_component", "family", 0, lambda v: rival(Model(GAMMA, 1), v)),
    ("weakly_identified", "", limits.WIDE_WEIGHT, lambda v: wide_weight(v, 9)),
    ("weakly_identified", "", limits.TIMES_KNOWN_LABELS, lambda v: wide_weight(0.3, v)),
    (
        "weakly_identified",
        "",
        limits.POSTERIOR_SHIFT,
        lambda v: part("identification", shifts=second_mean(v)),
    ),
    (
        "weakly_identified",
        "",
        limits.SD_RATIO,
        lambda v: part("identification", sd_ratios=second_mean(v, 1)),
    ),
    (
        "weakly_identified",
        "",
        limits.SD_RATIO,
        lambda v: part("identification", sd_ratios=second_mean(1 / v, 1)),
    ),
    ("rival_modes", "", limits.RIVAL_MASS, rival_mode),
    (
        "prior_sensitive",
        "default",
        limits.PRIOR_PULL,
        lambda v: part("prior", to_map=second_mean(v)),
    ),
    (
        "prior_sensitive",
        "default",
        limits.PRIOR_PULL,
        lambda v: part("prior", when_squared=second_mean(v)),
    ),
    (
        "prior_sensitive",
        "default",
        limits.PRIOR_PULL,
        lambda v: part("prior", when_halved=second_mean(v)),
    ),
    (
        "prior_sensitive",
        "chosen",
        limits.PRIOR_SHARE,
        lambda v: part("prior", precision_share=second_mean(v), is_default=False),
    ),
    ("sampler_unresolved", "unsettled", limits.MAX_RHAT, lambda v: part("sampling", rhat_after=v)),
    (
        "sampler_unresolved",
        "unsettled",
        limits.MAX_DIVERGENT,
        lambda v: part("sampling", divergent=v),
    ),
]
BELOW = [
    ("misfit", "groups", limits.GROUP_P_VALUE, lambda v: group_shift(50, v)),
    ("not_checked", "few values", 6, lambda v: having(fewest_values=v)),
    ("sampler_unresolved", "unsettled", limits.MIN_ESS, lambda v: part("sampling", ess=v)),
]
PRESENT = [
    ("degenerate", "every start", having(starts=records.Starts(100, 100))),
    ("degenerate", "every start", heap(5, starts=records.Starts(100, 100))),
    ("degenerate", "spike", part("audit", collapsed=np.array([True, False]))),
    ("degenerate", "spike", part("audit", collapses=True)),
    ("degenerate", "empty", part("audit", collapses=True, counts=np.array([N, 0]))),
    ("not_converged", "flat", part("starts", converged=False)),
    ("search_unfinished", "", part("starts", unfinished=True)),
    ("disagreement", "", part("agreement", plain_gap=np.nan)),
    ("ties", "", heap(5)),
    ("ties", "lower", heap(0, "lower")),
    ("ties", "lower", heap(4, "lower")),
    ("ties", "upper", heap(99, "upper")),
    ("rounding", "stated", grid()),
    ("rounding", "stated", grid(move=np.inf)),
    ("rounding", "bins", grid(is_even=False, allowed_for=True)),
    ("misfit", "shape", part("goodness", misfits=True)),
    ("weakly_identified", "", part("identification", singular=True)),
    ("sampler_unresolved", "unsettled", part("sampling", rhat_after=np.nan)),
    ("sampler_unresolved", "collapsed", having(sampling=None, no_posterior="collapsed")),
    ("not_checked", "partitioned", having(sampling=None, no_posterior="partitioned")),
    ("not_checked", "optimiser", part("agreement", optimiser_failed=True, optimum_gain=-9)),
    ("not_checked", "goodness", part("goodness", gap=records.Gap(np.nan, np.nan, 0))),
    ("not_checked", "errors", part("identification", defined=False)),
    ("not_checked", "map", part("prior", to_map=None, map_failed=True)),
    ("not_checked", "mode", having(mle_mode_sampled=False)),
    ("label_switching", "", part("sampling", switched_between_chains=True, rhat_before=1.8)),
]
LIMITED = [(*rule, 1) for rule in ABOVE] + [(*rule, -1) for rule in BELOW]
FAULTY = [make(limit + side * 1e-4) for _, _, limit, make, side in LIMITED]
FAULTY += [evidence for *_, evidence in PRESENT]


@pytest.mark.parametrize(("code", "cause", "limit", "make", "side"), LIMITED)
def test_a_finding_begins_at_its_limit(code, cause, limit, make, side):
    assert found(make(limit - side * 1e-4)) == []
    assert found(make(limit + side * 1e-4)) == [(code, cause)]
    (finding,) = diagnose(make(limit + side * 1e-4))
    assert finding.value != finding.limit
    assert None not in (finding.value, finding.limit)


@pytest.mark.parametrize(("code", "cause", "evidence"), PRESENT)
def test_a_finding_without_a_limit(code, cause, evidence):
    assert found(evidence) == [(code, cause)]


@pytest.mark.parametrize(
    "evidence",
    [
        SOUND,
        part("audit"),
        part("audit", gain=3, is_rounded_maximum=True),
        grid(allowed_for=True),
        shape_moving(5, plausible=False),
        part("shares", design="weights", design_effects=0 * WEIGHTS + 9),
        part("shares", is_sorted=True),
    ],
)
def test_what_only_looks_like_a_fault_gets_no_finding(evidence):
    assert found(evidence) == []


@pytest.mark.parametrize(
    ("limit", "make", "milder"),
    [
        (limits.GRAVE_GAIN, lambda v: part("audit", gain=v, moves=second_mean(1)), "caution"),
        (limits.GRAVE_GAIN, lambda v: part("audit", shortfall=v), "caution"),
        (limits.NOTABLE_MOVE, lambda v: part("audit", gain=0.2, moves=np.full(6, v)), "caution"),
        (
            limits.NOTABLE_MOVE,
            lambda v: part("audit", shortfall=0.2, from_best=np.full(6, v)),
            "caution",
        ),
        (limits.COMPARABLE_RHAT, lambda v: their_draws(rhat_after=v), "inconclusive"),
        (
            limits.GRAVE_SHIFT + 1 - limits.POSTERIOR_SHIFT,
            lambda v: their_draws(shift=-v),
            "caution",
        ),
        (limits.GRAVE_WIDTH * 2 / limits.DRAWS_WIDTH, lambda v: their_draws(ratio=v), "caution"),
        (
            limits.GRAVE_WIDTH * 2 / limits.DRAWS_WIDTH,
            lambda v: their_draws(ratio=1 / v),
            "caution",
        ),
    ],
)
def test_work_made_elsewhere_is_rejected_once_the_harm_is_grave(limit, make, milder):
    assert verdict_of(diagnose(make(limit - 1e-4))) == milder
    assert verdict_of(diagnose(make(limit + 1e-4))) == "rejected"


def test_a_finding_that_rejects_comes_first():
    evidence = replace(their_draws(rhat_after=1.58), edge=records.Edge("lower", 500, 99))
    assert found(evidence) == [("sampler_unresolved", "draws"), ("misfit", "edge")]


def test_the_cases_above_reach_every_diagnostic():
    assert all(any(list(each(evidence)) for evidence in FAULTY) for each in DIAGNOSTICS)


def test_labels_that_swap_often_are_more_than_harmless():
    rare, often = (
        {
            code
            for code, _ in found(
                part("sampling", switched_within_chains=limits.SWITCHING_SHARE + v)
            )
        }
        for v in (-1e-4, 1e-4)
    )
    assert (rare, often) == ({"label_switching"}, {"label_switching", "weakly_identified"})


def test_a_finding_names_its_component_from_0_and_its_text_from_1():
    (finding,) = diagnose(part("prior", to_map=second_mean(2)))
    assert (finding.components, finding.value, finding.limit) == ((1,), 2, limits.PRIOR_PULL)
    assert "component 2's mean by 2.0 standard errors" in finding.message


def test_the_gravest_finding_sets_the_verdict():
    order = [Code.LABEL_SWITCHING, Code.NOT_CHECKED, Code.MISFIT, Code.DISAGREEMENT]
    verdicts = [verdict_of(Finding(code, "") for code in order[:count]) for count in range(5)]
    assert verdicts == ["trusted", "trusted", "inconclusive", "caution", "rejected"]


def test_figures_in_messages_are_written_out():
    assert [figure(value, 2) for value in (0.0314, 163, 12_345)] == ["0.031", "160", "12,000"]


@pytest.mark.parametrize(
    ("evidence", "words"),
    [
        (part("audit", order=(1, 0)), "components 2 and 1 are numbered 1 and 2"),
        (
            having(unseen=records.Unseen(-np.inf, 9, np.array([0, 0.8]))),
            "component 2 (80%) lies above 9",
        ),
        (part("shares", is_sorted=True), "pass ordered=True"),
    ],
)
def test_notes(evidence, words):
    (note,) = notes_on(evidence)
    assert words in note


def together(*parts):
    changes = [{k: v for k, v in vars(each).items() if v is not vars(SOUND)[k]} for each in parts]
    return having(**{name: value for each in changes for name, value in each.items()})


def settled(evidence, wanted=None, capped=False):
    wanted = wanted or Specification.of("gaussian", 2)
    return settle(diagnose(evidence), evidence, wanted, capped, lambda: None)


def test_advice_on_any_two_faults_neither_contradicts_itself_nor_deletes_rows():
    contradictions = [
        ("Use the MLE", "may not be the MLE"),
        ("Use the MLE", "There is no fit"),
        ("Use the MLE", "Trust neither"),
        ("Use the MLE", "EM did not reach a maximum"),
        ("Report the estimates", "Do not read"),
        ("Report the shares", "Do not read the single weights"),
    ]
    wrong = {}
    for evidence in (together(*pair) for pair in combinations(FAULTY, 2)):
        findings, step = settled(evidence)
        advice = " ".join([step.text, *(each.advice for each in findings)])
        text = " ".join([advice, *(each.message for each in findings)])
        assert all(each.advice for each in findings)
        assert not re.search(r"(?i)\b(delet|drop|remov|discard|exclud|skip|without those)", advice)
        for pair in contradictions:
            if all(phrase in text for phrase in pair):
                wrong[pair] = found(evidence)
    assert wrong == {}


@pytest.mark.parametrize(
    ("evidence", "call"),
    [
        (heap(99, "upper"), "Observations(x, event=x < 99)"),
        (heap(4, "lower"), "write <4"),
        (heap(0, "lower"), 'point_mass="zero"'),
        (having(edge=records.Edge("lower", 500, 99)), "Observations(x, truncated_below=500.0)"),
        (grid(), "rounded_to="),
        (heap(1234567.25, "upper"), "event=x < 1234567.25)"),
    ],
)
def test_advice_shows_the_call_that_models_the_rows(evidence, call):
    assert call in settled(evidence)[0][0].advice


def test_findings_with_one_cause_are_one_finding():
    spare = rival(Model(GAUSSIAN, 1), 9)
    evidence = together(spare, wide_weight(0.5, 9), part("prior", to_map=second_mean(2)))
    (finding,), step = settled(evidence)
    assert finding.code == "unsupported_component"
    assert finding.explains == ("weakly_identified", "prior_sensitive")
    assert step.options == {"family": "gaussian", "n_components": 1}


def test_a_check_that_bic_chose_leads_nowhere_but_to_a_point_mass():
    steps = [settled(evidence, Specification.of(None, None))[1].options for evidence in FAULTY]
    assert [each for each in steps if each] == [{"family": "auto", "point_mass": "zero"}]


def test_only_a_cap_that_the_user_set_is_lifted():
    short = part("sampling", ess=50)
    assert settled(short, capped=True)[1].options == MODEL.options() | {"max_draws": None}
    assert settled(short)[1].options is None


@pytest.mark.parametrize(
    ("move", "error", "is_found"), [(1.4, 1.5, False), (1.6, 1.5, True), (2.1, 9, True)]
)
def test_a_flexible_shape_may_wander_by_its_own_error_up_to_a_point(move, error, is_found):
    codes = [each.code for each in diagnose(shape_moving(move, own_error=error))]
    assert (Code.FAMILY_SENSITIVE in codes) == is_found


@pytest.mark.parametrize(("move", "is_found"), [(0.005, False), (0.02, True)])
def test_among_very_many_rows_a_shape_must_move_a_weight_noticeably(move, is_found):
    shares = shape_moving(move / 0.02).shares._replace(errors=0 * WEIGHTS + 1e-4)
    codes = [each.code for each in diagnose(having(shares=shares))]
    assert (Code.FAMILY_SENSITIVE in codes) == is_found

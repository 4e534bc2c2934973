"""What is printed: the answer first, on about a screen, and nothing that the evidence lacks."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import APART, WAITING, clusters, ideal
from unsampled import renamed, unsampled

import mixcheck
from mixcheck import terminal
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.findings import Code, Finding
from mixcheck.display import grids, recipes, summaries
from mixcheck.display.grids import frame_section


def words_of(shown):
    return " ".join((shown if isinstance(shown, str) else terminal.as_text(shown)).split())


def with_findings(result, *codes, cause=""):
    findings = tuple(Finding(code, f"Saw {code}.", f"Mend {code}.", cause=cause) for code in codes)
    return replace(result, findings=findings)


def test_the_answer_leads_in_plain_ascii(faithful):
    printed, (low, high) = repr(faithful), faithful.weight_intervals()[0]
    parts = (f"36.1% (95% interval {low:.1%} to {high:.1%})", "Verdict: trusted", "Next step")
    places = [words_of(printed).index(part) for part in parts]
    assert places == sorted(places)
    assert len(printed.splitlines()) <= 30
    assert faithful.explain().isascii()
    assert max(map(len, faithful.explain().splitlines())) <= 80


def test_everything_adds_the_evidence_and_names_the_sampler(faithful):
    assert "R-hat" not in repr(faithful)
    assert all(title in faithful.explain() for title in ("Parameters", "other shapes", "Maxima"))
    for sampler, name in (("nuts", "NUTS"), ("independence", "Independence Metropolis")):
        text = replace(faithful, sampling=faithful.sampling._replace(sampler=sampler)).explain()
        assert name in text
        assert ("divergent" in text) == (sampler == "nuts")


def test_thirteen_columns_fit_on_a_screen():
    rows = np.random.default_rng(0).normal(size=(300, 13)) + np.tile([[0], [5], [10]], (100, 1))
    printed = repr(unsampled(rows, "gaussian", 3, covariance_type="diag"))
    assert "3 clusters, of 33.3%" in words_of(printed)
    assert len(printed.splitlines()) <= 30


def test_a_components_median_and_range_are_its_own():
    text = words_of(repr(unsampled(APART, "gaussian", 2)))
    assert "component 2 25.0%" in text
    assert f"30.00 {30 - 1.645 * APART[APART > 15].std():.2f} to" in text


def test_clusters_come_before_their_components():
    x = ideal((400, stats.norm(0)), (300, stats.norm(1.8, 1.6)), (300, stats.norm(30)))
    text = words_of(repr(unsampled(x, "gaussian", 3)))
    assert text.index("components 1 + 2 70.0%") < text.index("component 2")
    assert "shares are solid" in text


def test_one_cluster_shows_no_groups():
    assert "the data alone do not show groups" in words_of(
        repr(unsampled(clusters(0, 1.5), "gaussian", 2))
    )


def test_a_point_mass_leads_and_differs_between_groups():
    x = np.concatenate([np.zeros(30), ideal((150, stats.gamma(3))), np.zeros(120)])
    groups = np.repeat(["wet", "dry"], 150)
    text = words_of(repr(unsampled(x, "gamma", 1, point_mass="zero", groups=groups)))
    assert "An estimated 50.0%" in text
    assert "From wet to dry, the share at zero differs by +60.0 points" in text
    assert "a clear difference" in text


def test_no_difference_is_announced_where_the_components_differ():
    result = unsampled(APART, "gaussian", 2, groups=np.arange(200) % 2)
    assert "may be chance" in words_of(repr(result))
    text = words_of(repr(with_findings(result, Code.MISFIT, cause="groups")))
    assert "would mislead" in text
    assert "differs by" not in text


def test_a_check_without_evidence_is_named_and_not_claimed():
    text = words_of(repr(unsampled(np.sort(APART), "gaussian", 2)))
    assert not any(claim in text for claim in ("chains agree", "confirms", "no dependence"))
    assert all(f"Not run: {name}." in text for name in ("sampling", "goodness", "dependence"))


def test_one_component_says_how_far_apart_unseen_groups_could_be():
    text = words_of(repr(unsampled(ideal((150, stats.norm())), "gaussian", 1)))
    distance = float(re.search(r"overlap.* lie ([\d.]+) of their sds", text)[1])
    for factor, k in ((0.9, 1), (1.1, 2)):
        x = ideal((75, stats.norm()), (75, stats.norm(factor * distance)))
        assert mixcheck.fit(x, "gaussian").n_components == k


def test_shares_of_subjects_are_said_to_be_of_rows():
    result = unsampled(APART, "gaussian", 2, subjects=np.arange(200) % 50)
    assert "shares of rows" in words_of(repr(result))


def test_a_rejected_fit_is_not_to_be_reported(faithful):
    text = words_of(repr(with_findings(faithful, Code.DISAGREEMENT)))
    assert text.index("do not report") < text.index("36.1%")


def test_every_finding_has_plain_words():
    assert len({code.meaning for code in Code} - {""}) == len(Code)


def test_the_next_call_has_the_arguments_of_the_next_step(faithful):
    options = {"family": "gaussian", "n_components": 2, "fixed": {"means": [0.0, None]}}
    prior = mixcheck.Prior(location_width=3)
    result = replace(faithful, seed=4, prior=prior, step=Step("Again.", options))
    call = recipes.next_call(result).replace("mixcheck.check(x,", "dict(")
    assert eval(call, {"mixcheck": mixcheck}) == result.next_step


@pytest.mark.parametrize(("lifted", "cap"), [({}, "--max-draws 100"), ({"max_draws": None}, "")])
def test_the_next_command_is_whole_and_survives_being_pasted(faithful, lifted, cap):
    data = "mixcheck check 'my data.csv' --event failed --weights n --group site --component 1"
    command = f"{data} -k3 --family=gamma --estimate a.json --save b.nc --max-draws 100"
    step = Step("Again.", {"n_components": 2, "fixed": {"means": [0.0, None]}, **lifted})
    printed = repr(replace(faithful, step=step, command=command))
    pasted = printed.partition("Again.\n")[2].replace("\\\n", "").partition("\n")[0]
    assert shlex.split(pasted) == shlex.split(f"{data} {cap} -k 2 --fixed means=0.0,_")


def test_the_next_command_does_not_bring_back_an_examples_point_mass(faithful):
    origin = {"source": "the example circuits", "command": "mixcheck check --example circuits"}
    for options, flags in (({}, "none"), ({"point_mass": "zero"}, "zero")):
        result = replace(faithful, step=Step("Again.", options), **origin)
        assert recipes.next_call(result).endswith(f"circuits --point-mass {flags}")


def test_names_are_neither_markup_nor_control_codes(faithful):
    assert "[red]\\x1b[2J" in repr(renamed(faithful, "[red]\x1b[2J"))


def test_a_table_counts_components_from_one(faithful):
    cut = faithful.cut_points()
    text = words_of([frame_section("Cut points", cut)])
    assert f" 1 2 {cut['mle'][0]:.1f}" in text
    noted = pd.DataFrame({"mle": [np.inf], "note": ["beyond"]}, index=pd.Index([0.99], name="q"))
    assert words_of([frame_section("Q", noted)]).endswith("0.99 inf Row 1: beyond.")
    assert "none" in words_of([frame_section("Cut points", cut[:0])])


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.361, 0.3, 0.459), ("36.1%", "30.0% to 45.9%")),
        ((0.00021, 0.00012, 0.00034), ("0.021%", "0.012% to 0.034%")),
        ((0.5, 0.5, 0.5), ("50.0%", "fixed")),
    ],
)
def test_percentages_keep_the_digits_that_matter(numbers, expected):
    assert grids.percentages(*numbers) == expected


def test_fits_and_choices_print():
    fit = mixcheck.fit(WAITING, "gaussian", 2, shared="sds")
    text = words_of(summaries.of_fit(fit, 3))
    assert all(
        part in text for part in ("shared sds", "3 rows with an empty", f"BIC {fit.bic:.1f}")
    )
    chosen = mixcheck.select(WAITING, "gaussian", [1, 2])
    assert f"*{chosen.table['bic'].min():.1f}" in words_of(summaries.of_selection(chosen, 0))
    pruned = mixcheck.prune(APART, "gaussian", 4)
    assert "2 of 4 components" in words_of(summaries.of_pruned(pruned, 0))


def test_a_relabelling_prints_its_summary():
    means = (
        np.array([[0.0, 30], [30, 0]])[:, None]
        + np.random.default_rng(0).normal(size=(2, 50, 2)) / 9
    )
    draws = {"weights": np.full(means.shape, 0.5), "means": means, "sds": np.ones(means.shape)}
    text = words_of(summaries.of_relabelling(mixcheck.compare.relabel(draws, APART), None, 0))
    assert "between chains" in text
    assert "--output" in text

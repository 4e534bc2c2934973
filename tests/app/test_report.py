"""The HTML report and the notebook view, read as text and in a real browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from support import WAITING
from unsampled import renamed

import mixcheck
from mixcheck import report
from mixcheck.display.recipes import python_call

MARKUP = "<script>alert(1)</script>"
NAMES = (MARKUP, "$\\nosuch{$ 待ち\x1b")

# Shows the page in frames of a phone's and a desktop's width, and writes down what it measures.
PROBE = """<!DOCTYPE html><meta charset="utf-8">
<iframe width="360" srcdoc="PAGE"></iframe><iframe width="1100" srcdoc="PAGE"></iframe>
<pre id="found"></pre>
<script>onload = () => found.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    widths: [...page.images].map(image => image.naturalWidth),
    scripts: page.scripts.length,
    heading: page.querySelector("h1").textContent,
    verdictTop: page.querySelector(".verdict").offsetTop,
    verdictColour: getComputedStyle(page.querySelector(".verdict")).backgroundColor,
  })))</script>"""


def text_of(page):
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


def sections_of(page):
    return re.findall(r'<section id="(\w+)"', page)


def pictures_of(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(picture)) for picture in found]


@pytest.fixture(scope="module")
def page(faithful):
    return report.page(faithful)


@pytest.fixture(scope="module")
def oddly_named_page(faithful_2d):
    command = f"mixcheck check {'long/' * 40}{MARKUP}.csv"
    origin = {"source": f'"{MARKUP}.csv', "command": command, "n_skipped": 1234}
    notes = (f"A note on {MARKUP}.",)
    return report.page(replace(renamed(faithful_2d, *NAMES), **origin, notes=notes))


@pytest.fixture(scope="module")
def rejected():
    guess = {"weights": [0.5, 0.5], "means": [50, 75], "sds": [4, 9]}
    waiting = mixcheck.example("faithful")["waiting"].value_counts()
    return mixcheck.check(
        waiting.index.to_numpy(),
        sample_weight=waiting.to_numpy(),
        estimate=guess,
        prior=mixcheck.Prior(weight_concentration=0.5),
        random_state=7,
    )


def test_the_answer_comes_first_and_the_record_last(faithful, page):
    order = "answer verdict checks shapes weights fit robust parameters modes labels"
    order += " identifiability record"
    assert [name for name in sections_of(page) if name != "findings"] == order.split()
    text = text_of(page)
    low, high = faithful.weight_intervals()[0]
    # The weight is the one published for these data.
    assert text.index(f"36.1% (95% interval {low:.1%} to {high:.1%})") < text.index("Verdict")
    for words in ("Verdict: trusted", "weight 1 0.361", "Dirichlet(1)", f"numpy {np.__version__}"):
        assert words in text
    assert f"Seed {faithful.seed}" in text


def test_the_page_needs_nothing_from_outside(page):
    addresses = re.findall(r'\b(?:src|srcset|href)="(?!#)(.{5})', page)
    assert set(addresses) == {"data:"}
    assert not re.search(r"<script|@import|url\(", page)


def test_a_loaded_result_writes_the_same_page(faithful, page, tmp_path):
    faithful.save(tmp_path / "fit.nc")
    with matplotlib.rc_context({"axes.facecolor": "black", "text.usetex": True}):
        settings = matplotlib.rcParams.copy()
        assert mixcheck.load(tmp_path / "fit.nc").report(tmp_path / "fit.html") is None
        assert dict.__eq__(settings, matplotlib.rcParams)
    assert (tmp_path / "fit.html").read_text(encoding="utf-8") == page


def test_a_report_needs_no_pyplot(faithful, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # importing it now fails
    monkeypatch.delattr(matplotlib, "pyplot", raising=False)
    page = report.page(replace(faithful, drawn=None, sampling=None, map=None))
    assert "no posterior" in text_of(page)
    assert "labels" not in sections_of(page)


def test_a_failure_leaves_the_old_report(faithful, tmp_path, monkeypatch):
    path = tmp_path / "fit.html"
    path.write_text("old")
    monkeypatch.setattr(report.pages, "page", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        faithful.report(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_names_stay_text(oddly_named_page):
    assert "<script" not in oddly_named_page
    assert "\x1b" not in oddly_named_page
    text = text_of(oddly_named_page)
    for words in (f'"{MARKUP}.csv', f"A note on {MARKUP}.", "1,234 rows", f"long/{MARKUP}.csv"):
        assert words in text
    drawn = [*pictures_of(oddly_named_page)[0].itertext()]
    assert MARKUP in drawn
    assert "$\\nosuch{$ 待ち\\x1b" in drawn


def test_a_rejected_estimate_leads_with_what_to_do(rejected):
    page = report.page(rejected)
    text = text_of(page)
    assert rejected.map is None
    assert sections_of(page)[:4] == ["answer", "verdict", "findings", "estimate"]
    assert "Verdict: rejected" in text
    assert text.index("Your estimate is rejected") < text.index("36.1%")
    assert text.index(rejected.step.text) < text.index("What was found")
    assert all(note in text for note in rejected.notes)


def test_the_python_call_reproduces_the_result(rejected):
    given = {
        "x": rejected.rows.values,
        "sample_weight": rejected.rows.counts,
        "estimate": rejected.estimate,
    }
    again = eval(python_call(rejected), {"mixcheck": mixcheck, **given})
    assert (again.seed, again.prior, again.n) == (7, rejected.prior, 272)
    np.testing.assert_allclose(again.weight_intervals(), rejected.weight_intervals(), atol=0.01)


@pytest.mark.slow
def test_a_life_test_in_groups_is_shown_and_its_call_repeats_it():
    rng = np.random.default_rng(0)
    times = np.where(rng.random(300) < 0.4, np.inf, rng.exponential(2, 300))
    given = {
        "x": mixcheck.Observations(np.minimum(times, 12), event=times < 12),
        "groups": np.repeat(["before", MARKUP], 150),
        "subjects": np.arange(300) // 2,
    }
    options = {"point_mass": "never", "max_draws": 100, "sampler": "nuts", "random_state": 3}
    result = mixcheck.check(family="exponential", n_components=1, **given, **options)
    page, never = report.page(result), result.point_masses
    assert "<script" not in page
    assert not {"weights", "labels"} & {*sections_of(page)}
    for words in (f"{never['mle'][0]:.1%}", f"{MARKUP} {never['mle'][2]:.1%}", "Kaplan-Meier"):
        assert words in text_of(page)
    assert eval(python_call(result), {"mixcheck": mixcheck, **given}).to_dict() == result.to_dict()


def test_the_call_of_a_choice_by_bic_chooses_again(faithful):
    chosen = replace(faithful, asked={"family": "auto"})
    assert "family='auto'" in python_call(chosen)
    assert "n_components" not in python_call(chosen)


def test_draws_made_elsewhere_stand_beside_ours(faithful):
    chains = faithful.posterior["posterior"]
    draws = {name: chains[name].to_numpy() for name in ("weights", "means", "covariances")}
    result = mixcheck.check(WAITING, draws=draws)
    text = text_of(result._repr_html_())
    assert f"our mean 95% interval weight 1 {draws['weights'][..., 0].mean():.3f}" in text
    assert "draws=draws" in python_call(result)


def test_a_result_of_the_first_format_is_shown():
    text = text_of(report.page(mixcheck.load(Path(__file__).parent / "saved" / "format-1.nc")))
    assert "36.1%" in text
    assert "posterior's chains agree" not in text  # they had not settled


def test_a_lognormal_whose_mean_overflows_is_still_drawn():
    x = np.random.default_rng(0).lognormal(0, 35, 30)
    result = mixcheck.check(x, "lognormal", 1)
    assert np.isinf(result.posterior["posterior"]["means"]).any()
    assert sections_of(report.page(result))[-4:] == ["fit", "parameters", "modes", "record"]


def test_a_fit_whose_starts_all_collapsed_still_shows_its_data():
    guess = {"weights": [0.5, 0.5], "means": [0, 1], "sds": [0.1, 0.2]}
    result = mixcheck.check(np.repeat([0.0, 1.0], 20), estimate=guess)
    page = report.page(result)
    assert result.mle is None
    assert sections_of(page) == ["answer", "verdict", "findings", "estimate", "checks", "record"]
    assert len(pictures_of(page)) == 1
    assert "degenerate" in text_of(result._repr_html_())


def test_a_summary_of_many_rows_is_disclosed(faithful):
    kept = replace(faithful, rows=faithful.rows.distinct(), rows_kept="summary")
    assert "summary of the rows" in text_of(report.page(kept))


def test_the_notebook_view_styles_only_itself(faithful):
    fragment = renamed(faithful, MARKUP)._repr_html_()
    assert "Verdict: trusted" in text_of(fragment)
    assert "<script" not in fragment
    assert len(pictures_of(fragment)) == 1
    rules = re.findall(r"([^{}]+)\{([^}]*)\}", re.search(r"<style>(.*)</style>", fragment, re.S)[1])
    selectors = [each.split()[0] for group, _ in rules for each in group.split(",")]
    assert set(selectors) == {".mixcheck"}
    assert set(re.findall(r"\bcolor: (\S+);", " ".join(body for _, body in rules))) == {"inherit"}


@pytest.fixture
def browser(tmp_path):
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("There is no chromium on PATH.")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    return [found, *flags.split(), profile, *["--no-sandbox"] * as_root]


def test_a_browser_fits_the_page_to_a_phone_and_a_desktop(browser, oddly_named_page, tmp_path):
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE.replace("PAGE", html.escape(oddly_named_page)), encoding="utf-8")
    command = [*browser, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    phone, desktop = json.loads(html.unescape(re.search(r'<pre id="found">(.+?)</pre>', dom)[1]))
    for view in (phone, desktop):
        assert view["overflow"] == 0
        assert view["scripts"] == 0
        assert MARKUP in view["heading"]
        assert view["verdictTop"] < 700
        assert view["verdictColour"] != "rgba(0, 0, 0, 0)"
        assert len(view["widths"]) == len(pictures_of(oddly_named_page))
        assert min(view["widths"]) > 0
    assert phone["widths"][0] < desktop["widths"][0]

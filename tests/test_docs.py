"""The manual is held against the code: its examples, links, names, options and limits."""

import inspect
import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import typer
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import mixcheck
from mixcheck import em, models, plots
from mixcheck.cli.commands import app
from mixcheck.compare import relabel
from mixcheck.compare.findings import Code, Verdict
from mixcheck.core import thresholds
from mixcheck.core.families import FAMILIES
from mixcheck.examples import EXAMPLES

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = {page.name: page for page in [*MANUAL, ROOT / "CHANGELOG.md"]}
SLOW_PAGES = {"dask.md", "guide.md", "intervals.md", "models.md"}  # they compile further models


def text_of(*names):
    return "\n".join(PAGES[name].read_text(encoding="utf-8") for name in names)


def blocks_in(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


def missing_from(text, names):
    """Those of the names that stand in no code span or block."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return sorted(set(names) - set(re.findall(r"\w+", code)))


WHOLE_MANUAL = text_of(*(page.name for page in MANUAL))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_PAGES))
        for name in PAGES
        if blocks_in(name, "python")
    ],
)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(compile("\n".join(blocks_in(name, "python")), name, "exec"), {})
    plt.close("all")


@pytest.mark.parametrize("block", blocks_in("migrating.md", "json"), ids=["mclust", "ours"])
def test_the_estimates_in_json_are_trusted(block):
    waiting = mixcheck.example("faithful")["waiting"]
    assert mixcheck.check(waiting, estimate=json.loads(block)).verdict == "trusted"


# A share's interval rests on draws, which differ between versions of JAX. Its ends moved by up to
# 0.4 points over 12 seeds. Every other figure comes from EM, whose starts NumPy draws.
INTERVAL, MONTE_CARLO_POINTS = r"([\d.]+)% to ([\d.]+)%", 0.5
SHOWN = blocks_in("README.md", "text")[0]


def assert_same_answer(shown, printed):
    """Down to the next step. Whether the sampler swapped labels, as a note below says, is luck."""
    answers = [re.match(r"(?s).*?Next step.*?\n\n", text)[0] for text in (shown, printed)]
    answers = [" ".join(answer.split()) for answer in answers]
    assert re.sub(INTERVAL, "", answers[0]) == re.sub(INTERVAL, "", answers[1])
    ends = [np.array(re.findall(INTERVAL, answer), float) for answer in answers]
    assert_allclose(*ends, rtol=0, atol=MONTE_CARLO_POINTS + 1e-9)


def test_the_readme_shows_what_is_printed(monkeypatch):
    monkeypatch.setattr("mixcheck.cli.commands.prepare_process", lambda: None)
    (line,) = re.findall(r"uv run mixcheck (.*)", blocks_in("README.md", "sh")[0])
    printed = CliRunner().invoke(app, line, catch_exceptions=False).stdout
    assert_same_answer(SHOWN, re.sub(r"(?m) +$", "", printed))


def test_any_wrong_figure_in_the_readme_would_fail():
    figures = list(re.finditer(r"\d+", SHOWN.split("Next step")[0]))
    ends = {match.end(i) for match in re.finditer(INTERVAL, SHOWN) for i in (1, 2)}
    assert ends
    for figure in (each for each in figures if each.end() not in ends):  # but for those tenths
        wrong = f"{SHOWN[: figure.start()]}{int(figure[0]) + 1}{SHOWN[figure.end() :]}"
        with pytest.raises(AssertionError):
            assert_same_answer(wrong, SHOWN)


def test_the_readmes_test_command_is_that_of_ci():
    (command,) = re.findall(r"^uv run pytest.*", blocks_in("README.md", "sh")[0], re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_links_every_page_and_lesson():
    files = [*MANUAL[1:], *(ROOT / "notebooks").glob("*.ipynb")]
    links = re.findall(r"\]\(([^)#]*)", text_of("README.md"))
    assert {file.relative_to(ROOT).as_posix() for file in files} <= set(links)


@pytest.mark.parametrize("name", ["architecture.md", "em.md"])
def test_the_source_files_that_are_named_exist(name):
    paths = re.findall(r"`((?:app|core|em|models|compare|tests|docs)/[\w./]*)`", text_of(name))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_public_names_are_documented():
    methods = [name for name in vars(mixcheck.Result) if not name.startswith("_")]
    names = {*mixcheck.__all__, *em.__all__, *models.__all__, *plots.__all__, *methods}
    assert not missing_from(
        WHOLE_MANUAL, names - {"passed", "outcomes", "quantities", "recorded_shares", "with_shares"}
    )
    assert not missing_from(text_of("api.md"), EXAMPLES)


@pytest.mark.parametrize(
    ("function", "page"),
    [
        *((getattr(mixcheck, name), "api.md") for name in ("check", "fit", "select", "prune")),
        (mixcheck.Observations, "observations.md"),
        (mixcheck.Prior, "models.md"),
        (relabel, "elsewhere.md"),
    ],
)
def test_every_argument_is_documented(function, page):
    assert not missing_from(text_of(page), inspect.signature(function).parameters)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_is_listed_with_its_parameters(name):
    (row,) = re.findall(rf"^\| `{name}` \|.*", text_of("models.md"), re.MULTILINE)
    own, aliases = (re.findall(r"`(\w+)`", cell) for cell in row.split("|")[3:5])
    assert own == [each.name for each in FAMILIES[name].parameters]
    assert aliases == [each.name for each in FAMILIES[name].aliases]


def test_the_commands_options_are_those_documented():
    commands = typer.main.get_command(app).commands.values()
    real = {
        flag
        for command in commands
        for each in command.params
        for flag in each.opts + each.secondary_opts
    }
    pages = [p.name for p in MANUAL if p.name not in ("calibration.md", "performance.md")]
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text_of(*pages, "CHANGELOG.md")))
    assert named - {"--help"} == {flag for flag in real if flag.startswith("--")}


def test_the_help_names_every_family():
    options = typer.main.get_command(app).commands["check"].params
    (family,) = (each for each in options if "--family" in each.opts)
    assert set(re.findall(r"\w+", family.help)) == {"auto", "or", *FAMILIES}


@pytest.mark.parametrize("verdict", Verdict)
def test_each_verdict_lists_its_findings_in_order(verdict):
    text, codes = text_of("verdict.md"), [code for code in Code if code.verdict == verdict]
    (row,) = re.findall(rf"^\| `{verdict}` \|.*", text, re.MULTILINE)
    assert re.findall(r"`(\w+)`", row.split("|")[3]) == codes
    if verdict != Verdict.TRUSTED:
        section = text.split(f"\n## {verdict.capitalize()}\n")[1].split("\n## ")[0]
        assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == codes


def test_every_threshold_is_stated_with_its_value():
    marked = re.findall(
        r"([\d.]+)(%?)<!-- (\w+) -->", text_of("verdict.md", "em.md", "observations.md")
    )
    stated = {(name, float(figure) / (100 if percent else 1)) for figure, percent, name in marked}
    assert stated == {(name, value) for name, value in vars(thresholds).items() if name.isupper()}

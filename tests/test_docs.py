"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from mixcheck.compare.findings import Code

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples_in(name):
    return re.findall(r"^```python\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", [name for name in PAGES if examples_in(name)])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(compile("\n".join(examples_in(name)), name, "exec"), {})
    plt.close("all")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_every_finding_is_explained():
    assert all(f"`{code}`" in text_of("verdict.md") for code in Code)

"""The lessons run from top to bottom, and are stored fit to read."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def n_pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


def complaints(notebook):
    """Errors and warnings."""
    return [
        o for o in outputs_of(notebook) if o.output_type == "error" or o.get("name") == "stderr"
    ]


def verdicts(notebook):
    texts = (o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs_of(notebook))
    return re.findall(r"\b(?:trusted|caution|rejected|inconclusive)\b", " ".join(texts))


def test_the_lessons_are_numbered_in_order():
    assert [path.name[0] for path in LESSONS] == list("123456")


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_is_stored_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert n_pictures(notebook) >= 3
    assert not complaints(notebook)
    assert not any("execution" in cell.metadata for cell in code)
    assert "site-packages" not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=() if path.name[0] == "3" else pytest.mark.slow)
        for path in LESSONS
    ],
)
def test_a_lesson_runs_and_reaches_its_stored_verdicts(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws into the notebook
    stored, fresh = (nbformat.read(path, as_version=4) for _ in range(2))
    client = NotebookClient(fresh, timeout=600, resources={"metadata": {"path": str(tmp_path)}})
    client.execute()
    assert not complaints(fresh)
    assert n_pictures(fresh) == n_pictures(stored)
    assert verdicts(fresh) == verdicts(stored)

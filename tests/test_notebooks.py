"""The lessons and their answers run from top to bottom, and are stored fit to read."""

import json
import re

import nbformat
import pytest

from notebooks.execute import LESSONS, execute, read

ANSWER = re.compile(r"<details>.*?</details>", re.DOTALL)


def outputs_of(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def n_pictures(cells):
    shown = [output.get("data", {}) for output in outputs_of(cells)]
    return sum("image/png" in each or "<img" in each.get("text/html", "") for each in shown)


def complaints(cells):
    """Errors and warnings."""
    return [o for o in outputs_of(cells) if o.output_type == "error" or o.get("name") == "stderr"]


def verdicts(cells):
    texts = (o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs_of(cells))
    return re.findall(r"\b(?:trusted|caution|rejected|inconclusive)\b", " ".join(texts))


def code_of_answers(cells):
    answers = "".join(answer for cell in cells for answer in ANSWER.findall(cell.source))
    return re.findall(r"```python\n(.*?)```", answers, re.DOTALL)


def test_the_lessons_are_numbered_in_order():
    assert [path.name[0] for path in LESSONS] == list("123456789")


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_is_stored_with_clean_outputs(path):
    notebook = read(path)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert n_pictures(code) >= 3
    assert not complaints(code)
    assert not any("execution" in cell.metadata for cell in code)
    paths = r"site-packages|(?<![\w/+])/(?:tmp|home|root|work|Users)/"
    assert not re.search(paths, json.dumps(outputs_of(code)))


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_each_exercise_has_a_folded_answer(path):
    exercises = read(path).cells[-1].source
    assert exercises.startswith("## Exercises")
    asked = re.findall(r"^\*\*(\d)\.\*\*", ANSWER.sub("", exercises), re.MULTILINE)
    assert len(asked) >= 3
    assert re.findall(r"<details>\n<summary>Answer (\d)</summary>", exercises) == asked


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=() if path.name[0] == "9" else pytest.mark.slow)
        for path in LESSONS
    ],
)
def test_a_lesson_and_its_answers_run_and_reach_the_stored_verdicts(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws into the notebook
    stored, fresh = read(path).cells, read(path)
    fresh.cells += map(nbformat.v4.new_code_cell, code_of_answers(stored))
    execute(fresh)
    assert not complaints(fresh.cells)
    lesson = fresh.cells[: len(stored)]
    assert n_pictures(lesson) == n_pictures(stored)
    assert verdicts(lesson) == verdicts(stored)

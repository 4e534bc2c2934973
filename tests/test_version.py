"""The version follows the commit, or pip would keep the old code."""

import re
import shutil
import subprocess
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

import mixcheck

ROOT = Path(__file__).parents[1]
RELEASE = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))[0]


def test_every_kind_of_build_names_the_newest_release_in_the_changelog():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert project["tool"]["setuptools_scm"]["fallback_version"] == RELEASE
    assert mixcheck.__version__ == version("mixcheck")
    assert mixcheck.__version__.partition(".post")[0] == RELEASE


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, ["git", "uv"])), reason="builds from a repository")
def test_each_commit_has_one_higher_version_however_it_is_fetched(tmp_path, monkeypatch):
    def run(*words, folder=tmp_path / "clone"):
        subprocess.run(words, cwd=folder, check=True, capture_output=True)

    def built(name):
        run("uv", "build", folder=tmp_path / name)  # the wheel is made from the sdist
        return max((tmp_path / name / "dist").glob("*.whl")).name.split("-")[1]

    def commit(seconds):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{seconds} +0000")
        run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-ma")
        return built("clone")

    for folder in ("app", "core", "em", "models", "compare"):
        (tmp_path / "clone" / folder).mkdir(parents=True)
    for name in ("pyproject.toml", "README.md", ".git_archival.txt", ".gitattributes"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    for folder in (tmp_path / "clone").glob("*/"):
        (folder / "__init__.py").touch()
    shutil.copytree(tmp_path / "clone", tmp_path / "copy")
    run("git", "init")
    run("git", "add", ".")
    first, second = commit(1_800_000_000), commit(1_800_000_001)
    assert first.startswith(f"{RELEASE}.post1800000000+g")
    assert second.startswith(f"{RELEASE}.post1800000001+g")
    run("git", "clone", "--depth=1", (tmp_path / "clone").as_uri(), "../shallow")
    run("git", "archive", "-o", "../archive.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "archive.zip", tmp_path / "archive")
    assert [built(name) for name in ("shallow", "archive", "copy")] == [second, second, RELEASE]

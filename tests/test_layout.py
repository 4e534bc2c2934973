"""The import table, on which the independence of the two sides rests."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "core": set(),
    "em": {"core"},
    "models": {"core"},
    "compare": {"core", "em", "models"},
}


def layers_imported(source, package):
    """The folders whose code `source` imports; anything else under mixcheck is app."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            names += [[*base, alias.name] for alias in node.names]
    ours = [name[1:2] for name in names if name[0] == "mixcheck"]
    return {name[0] if name and name[0] in MAY_IMPORT else "app" for name in ours}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_each_layer_imports_only_what_it_may(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    for file in files:
        package = ["mixcheck", *file.relative_to(ROOT).parts[:-1]]
        found = layers_imported(file.read_text(encoding="utf-8"), package)
        assert found - {layer} <= MAY_IMPORT[layer], file


@pytest.mark.parametrize(
    ("line", "layer"),
    [
        ("import mixcheck.models.gamma", "models"),
        ("from mixcheck import models", "models"),
        ("from ..models import gamma", "models"),
        ("from mixcheck import check", "app"),
    ],
)
def test_every_form_of_import_is_seen(line, layer):
    assert layers_imported(line, ["mixcheck", "em"]) == {layer}


def test_compare_names_no_family_but_the_default():
    for file in (ROOT / "compare").rglob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        words = {node.value for node in nodes if isinstance(node, ast.Constant)}
        assert not words & {"gamma", "lognormal"}, file


def test_importing_starts_nothing_and_fitting_changes_no_setting():
    program = """
import sys, mixcheck
assert not {"jax", "matplotlib", "pandas"} & set(sys.modules)
import jax, mixcheck.em, mixcheck.models
mixcheck.check
jax.config.update("jax_num_cpu_devices", 2)  # raises once JAX has started
cache = jax.config.jax_compilation_cache_dir
mixcheck.em.GaussianMixture(1).fit([1.0, 2.0, 4.0, 8.0])
assert jax.numpy.ones(1).dtype == "float32"
assert jax.config.jax_compilation_cache_dir == cache
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

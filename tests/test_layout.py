"""The import table, on which the independence of the two sides rests, and the shape of the tree."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "core": set(),
    "em": {"core"},
    "models": {"core"},
    "compare": {"core", "em", "models"},
}
SOURCES = [file for folder in ("app", *MAY_IMPORT) for file in (ROOT / folder).rglob("*.py")]
MOST_FILES = 14  # in one folder, besides __init__.py


def package_of(file):
    return ["mixcheck", *file.relative_to(ROOT).parts[file.is_relative_to(ROOT / "app") : -1]]


def names_imported(nodes, package):
    """Each of our names that is imported anywhere in `nodes`, as a list of its parts."""
    names = []
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            names += [[*base, alias.name] for alias in node.names]
    return [name for name in names if name[0] == "mixcheck"]


def layers_imported(source, package):
    """The folders whose code `source` imports; anything else under mixcheck is app."""
    ours = [name[1:2] for name in names_imported([ast.parse(source)], package)]
    return {name[0] if name and name[0] in MAY_IMPORT else "app" for name in ours}


def import_circle(sources):
    """A circle, if there is one, among texts keyed like ("mixcheck", "em", "__init__")."""
    modules = {parts: parts[:-1] if parts[-1] == "__init__" else parts for parts in sources}
    known, graph = set(modules.values()), {}
    for parts, source in sources.items():
        nodes = ast.parse(source).body
        if parts[-1] == "__init__":  # a package's lazy names stand under `if TYPE_CHECKING`
            nodes = [
                n for n in nodes if not (isinstance(n, ast.If) and "lazy_names" in ast.dump(n))
            ]
        names = map(tuple, names_imported(nodes, list(parts[:-1])))
        graph[modules[parts]] = {name if name in known else name[:-1] for name in names}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        return [".".join(module) for module in reversed(circle.args[1])]
    return None


def test_there_is_no_import_circle():
    sources = {(*package_of(file), file.stem): file.read_text(encoding="utf-8") for file in SOURCES}
    circle = import_circle(sources)
    assert circle is None, " imports ".join(circle)


@pytest.mark.parametrize(
    "back",
    [
        "import mixcheck.a",
        "def later():\n    from mixcheck import a",
        "if TYPE_CHECKING:\n    from .a import A",
    ],
)
def test_every_form_of_circle_is_seen(back):
    forth = {("mixcheck", "a"): "from mixcheck.b import B"}
    assert import_circle(forth | {("mixcheck", "b"): ""}) is None
    assert set(import_circle(forth | {("mixcheck", "b"): back})) == {"mixcheck.a", "mixcheck.b"}


def test_a_folder_holds_about_a_dozen_files():
    counts = Counter(file.parent for file in SOURCES if file.stem != "__init__")
    assert not {str(folder): count for folder, count in counts.items() if count > MOST_FILES}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_each_layer_imports_only_what_it_may(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    for file in files:
        found = layers_imported(file.read_text(encoding="utf-8"), package_of(file))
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
        assert not words & {"gamma", "lognormal", "weibull", "exponential", "student_t"}, file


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


@pytest.mark.parametrize("module", ["families", "samplers.nuts"])
def test_numpyro_stays_whole_if_arviz_came_first(module):
    """ArviZ loads NumPyro lazily, and `import numpyro.distributions` would then load it twice."""
    code = (
        f"import arviz_base, mixcheck.models.{module}, numpyro;"
        "numpyro.distributions.distribution, numpyro.infer.util"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

"""Imports and includes point one way. Those in functions and for type checkers count too."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "python" / "pcakit"
#: From the bottom up. Each may import only from itself and from those before it.
LAYERS = [
    "_cpu",
    "_core",
    "_base",
    "_input",
    "_moments",
    "_estimator",
    "_pca",
    "_regression",
    "plot",
    "__init__",
]
CORE = PACKAGE.parents[1] / "cpp" / "src"
#: Likewise for includes. The first is the public interface, in cpp/include.
CORE_LAYERS = [
    "pcakit",
    "runtime",
    "kernels",
    "input",
    "matrix",
    "linalg",
    "accuracy",
    "moments",
    "pca",
    "regression",
    "components",
    "apply",
    "gaps",
    "storage",
]


def import_graph(package):
    """For each module, as a path such as "_base/errors", the package's modules that it imports."""
    files = [*package.rglob("*.py"), *package.rglob("*.pyi")]
    graph = {file.relative_to(package).with_suffix("").as_posix(): set() for file in files}

    def module_of(parts):
        """The longest start of a dotted name that is a module."""
        starts = ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]
        found = (name for start in starts for name in (start, f"{start}/__init__") if name in graph)
        return next(found, "__init__")

    for file in files:
        path = file.relative_to(package).with_suffix("")
        for name in imported_names(file, (package.name, *path.parent.parts)):
            if name[0] == package.name:
                graph[path.as_posix()].add(module_of(name[1:]))
    return graph


def imported_names(file, folder):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = folder[: len(folder) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ([*start, *module, alias.name] for alias in node.names)


def upward_imports(graph):
    height = {module: LAYERS.index(module.partition("/")[0]) for module in graph}
    return sorted((a, b) for a in graph for b in graph[a] if height[b] > height[a])


def test_every_module_is_in_a_layer():
    assert {module.partition("/")[0] for module in import_graph(PACKAGE)} == set(LAYERS)


def test_no_import_points_upwards():
    assert upward_imports(import_graph(PACKAGE)) == []


def test_no_include_points_upwards():
    files = [(file, file.relative_to(CORE).parts[0]) for file in CORE.rglob("*.?pp")]
    files += [(file, "pcakit") for file in (CORE.parent / "include").rglob("*.hpp")]
    assert {layer for _, layer in files} == set(CORE_LAYERS)
    upward = [
        (file.name, used)
        for file, layer in files
        for used in re.findall(r'#include "([^/"]+)/', file.read_text(encoding="utf-8"))
        if CORE_LAYERS.index(used) > CORE_LAYERS.index(layer)
    ]
    assert upward == []


def test_there_is_no_cycle():
    graphlib.TopologicalSorter(import_graph(PACKAGE)).prepare()


@pytest.mark.parametrize(
    "source",
    [
        "from .._input import table",
        "import pcakit._input.table",
        "def late():\n    from .._input.table import Table",
        "if TYPE_CHECKING:\n    from pcakit._input.table import Table",
    ],
)
def test_a_wrong_import_is_caught(source, tmp_path):
    package = tmp_path / "pcakit"
    for name, text in {
        "_base/errors": source,
        "_input/table": "from .._base import errors",
    }.items():
        (package / name).parent.mkdir(parents=True)
        (package / f"{name}.py").write_text(text)
    graph = import_graph(package)
    assert upward_imports(graph) == [("_base/errors", "_input/table")]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()

"""Imports point down only, have no cycles, and load nothing heavy at start-up."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import meshgp
from meshgp.solvers.selection import SOLVERS

ROOT = Path(meshgp.__file__).parent
LAYERS = [
    "cli",
    "io plot sklearn",
    "design emulation",
    "fitting",
    "posterior",
    "gls mean_model",
    "observations",
    "duplicates",
    "solvers",
    "priors",
    "kernels trends",
    "domains",
    "functionals linalg",
    "support",
]
DEPTHS = {package: depth for depth, layer in enumerate(LAYERS) for package in layer.split()}
HEAVY_PACKAGES = {"jax", "numba", "matplotlib", "trimesh", "networkx", "pandas"}


def find_imported_names(path):
    """Yield every dotted name that a file imports, also within functions and for type checking."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def find_internal_imports(package):
    """Yield pairs of a file and a name within meshgp, split at its dots."""
    for path in [*ROOT.glob(f"{package}.py"), *ROOT.glob(f"{package}/**/*.py")]:
        names = (name.split(".") for name in find_imported_names(path))
        yield from ((path.relative_to(ROOT), name) for name in names if name[0] == "meshgp")


def find_loaded_packages(code, *arguments):
    """Return the packages that a new interpreter has imported by the time that it exits."""
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{report}\n{code}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {name.partition(".")[0] for name in result.stderr.split()}
    assert "meshgp" in loaded
    return loaded


def test_every_package_has_a_layer():
    packages = {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
    assert packages - {"__init__", "__main__"} == set(DEPTHS)


@pytest.mark.parametrize("package", DEPTHS)
def test_imports_point_down_only(package):
    """The top-level names reach into every layer, so only the command line may use them."""
    violations = []
    for path, name in find_internal_imports(package):
        target = name[1] if name[1:] and name[1] in DEPTHS else "cli"
        if target != package and DEPTHS[target] <= DEPTHS[package]:
            violations.append(f"{path} imports {'.'.join(name)}")
    assert not violations


def test_modules_have_no_import_cycle():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.rglob("*.py")
    }
    imports = {
        module: {name if name in paths else name.rpartition(".")[0] for name in find_imported_names(path)}
        for module, path in paths.items()
    }
    assert set(TopologicalSorter(imports).static_order()) >= paths.keys()


def test_concrete_solvers_are_imported_only_within_their_package():
    names = {
        name[-1] for package in DEPTHS.keys() - {"solvers"} for _, name in find_internal_imports(package)
    }
    assert not names & {type(solver).__name__ for solver in SOLVERS}


@pytest.mark.parametrize("package", DEPTHS)
def test_no_private_name_is_imported(package):
    imports = find_internal_imports(package)
    assert not [(path, name) for path, name in imports if name[-1][0] == "_" != name[-1][-1]]


@pytest.mark.parametrize("code", ["import meshgp", "from meshgp import *"])
def test_importing_loads_nothing_heavy(code):
    assert not find_loaded_packages(code) & HEAVY_PACKAGES


def test_help_loads_no_numpy():
    run_as_module = "import runpy; runpy.run_module('meshgp', run_name='__main__')"
    assert not find_loaded_packages(run_as_module, "--help") & {"numpy", "scipy", *HEAVY_PACKAGES}

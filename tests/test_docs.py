"""The documentation's code runs, its links resolve, and it lists the whole public interface."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import meshgp as mg
from meshgp.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def run_commands(script):
    """Run the `meshgp` commands in `script`. The other commands install, test or benchmark."""
    for line in re.split(r"\n| && ", script.replace("\\\n", " ")):
        if line.startswith("meshgp "):
            try:
                status = main(shlex.split(line, comments=True)[1:])
            except SystemExit as error:  # as after --help
                status = error.code
            assert status == 0, line


@parametrize_pages
def test_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    namespace = {}
    for block in CODE_BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            line_padding = "\n" * text.count("\n", 0, block.start(2))  # tracebacks then show page lines
            exec(compile(line_padding + code, page, "exec"), namespace)
        elif language in ("bash", "sh"):
            run_commands(code)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@parametrize_pages
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", read_prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in find_anchors(target), f"{name}#{anchor}"


def collect_public_callables():
    """Map each name, as the interface page spells it, to its callable."""
    callables = {name: getattr(mg, name) for name in mg.__all__}
    for package in "design", "io", "plot":
        module = getattr(mg, package)
        callables |= {
            f"{package}.{name}": getattr(module, name) for name in module.__all__ if name not in callables
        }
    callables |= {f"Graph.{name}": getattr(mg.Graph, name) for name in ("from_edges", "from_networkx")}
    return callables | {"sklearn.MeshGPRegressor": mg.sklearn.MeshGPRegressor}


def format_signature(call):
    """Return the signature of `call` without `self` and annotations."""
    signature = inspect.signature(call)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def test_interface_page_lists_every_name_and_argument():
    result_types = (
        mg.Basis,
        mg.Emulator,
        mg.Posterior,
        mg.Prediction,
        mg.Sites,
        mg.io.Observations,
        mg.io.Table,
    )
    without_signature = (*result_types, mg.InputError, mg.Notice, mg.TooLargeError)
    expected = [
        name if call in without_signature else name + format_signature(call)
        for name, call in collect_public_callables().items()
    ]
    methods = inspect.getmembers(mg.Posterior, inspect.isfunction)
    expected += [name + format_signature(method) for name, method in methods if not name.startswith("_")]
    page = read_prose(ROOT / "docs" / "interface.md")
    assert [entry for entry in expected if f"`{entry}`" not in page] == []

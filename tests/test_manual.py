"""The tutorials, the examples in the docs, and the docstrings of public names."""

import inspect
import os
import re

import nbformat
import pytest
from nbclient import NotebookClient

import clexplore as cx
from clexplore import examples
from clexplore.shaders import glsl
from tests.helpers import ROOT

TUTORIALS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


def executed(notebook, folder):
    if "#version" in str(notebook) and not glsl.compiler() and not os.environ.get("CI"):
        pytest.skip("glslang is not installed")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("file", TUTORIALS, ids=lambda file: file.stem)
def test_a_tutorial_checks_its_answer_and_draws_a_picture(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    assert any("assert " in cell.source for cell in notebook.cells)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    # A reader may run any cell twice.
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(each) for each in sources for _ in range(2)]
    outputs = executed(notebook, tmp_path)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.stem
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.setenv("CLEXPLORE_TUNING", str(tmp_path / "tuning.sqlite"))
    cells = list(map(nbformat.v4.new_code_cell, EXAMPLE.findall(page.read_text())))
    outputs = executed(nbformat.v4.new_notebook(cells=cells), tmp_path)
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def public_names():
    for module in (cx, cx.flow, cx.ore, cx.random, cx.plot, examples):
        for name in set(module.__all__) - {"SCALE_SOURCE"}:
            yield name, getattr(module, name)
            for member, value in (
                vars(getattr(module, name)).items()
                if inspect.isclass(getattr(module, name))
                else ()
            ):
                if not member.startswith("_") and (
                    inspect.isfunction(value) or isinstance(value, property)
                ):
                    yield f"{name}.{member}", value


def test_every_public_name_has_a_docstring_with_an_example():
    assert [name for name, value in public_names() if ">>>" not in (value.__doc__ or "")] == []

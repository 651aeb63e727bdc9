"""Sphinx's settings for the reference, which `./run docs` builds under build/reference/.

The source folder starts empty. `setup` writes a page into it for each name in an `__all__`.
"""

import inspect
import sys
from enum import Enum
from pathlib import Path

from ipywidgets import Widget

import clexplore as cx
from clexplore import examples
from clexplore.records.record import Record

project = "clexplore"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
default_role = "code"
autosummary_generate = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_rtype = False
python_use_unqualified_type_names = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"
html_title = "clexplore reference"
html_show_copyright = html_copy_source = False
html_theme_options = {"page_width": "1150px", "sidebar_width": "260px", "font_family": "sans-serif"}

MODULES = {
    "clexplore": cx,
    **{f"clexplore.{name}": getattr(cx, name) for name in ("flow", "ore", "plot", "random")},
    "clexplore.examples": examples,
}
# These are public too, but `from clexplore import *` leaves them out.
BEYOND_ALL = {"clexplore": ["DevicePicker", "range"]}


def write(app, file, title, *lines):
    text = "\n".join([title, "=" * len(title), "", *lines, ""])
    Path(app.srcdir, f"{file}.rst").write_text(text, encoding="utf-8")


def class_lines(full, kind):
    lines = [f".. autoclass:: {full}"]
    if issubclass(kind, Enum):
        return [*lines, "   :members:", "   :undoc-members:"]
    if issubclass(kind, Widget):  # Its members serve its own front end.
        return lines
    foreign = ", ".join(
        base.__name__ for base in kind.__mro__ if "clexplore" not in base.__module__
    )
    options = ["members:", "special-members: __call__", f"inherited-members: {foreign}"]
    return [*lines, *(f"   :{option}" for option in options)]


def write_name(app, path, name):
    """Writes one name's page, and gives the name of its file."""
    module = MODULES[path]
    value, full = getattr(module, name), f"{path}.{name}"
    if isinstance(value, cx.Model):  # Its parameters and its docstring are its function's.
        setattr(module, name, value := value.tracer.function)
    if inspect.isclass(value):
        lines = class_lines(full, value)
    elif callable(value):
        lines = [f".. autofunction:: {full}"]
        if value is cx.load:  # Its result's class has no public name, and so no page.
            lines += ["", *class_lines(f"{Record.__module__}.Record", Record)]
    elif isinstance(value, Path):
        lines = [f".. autodata:: {full}", "   :no-value:"]
    else:
        kind = type(value)
        lines = [
            f".. py:data:: {full}",
            "",
            *class_lines(f"{kind.__module__}.{kind.__name__}", kind),
        ]
    # Some file systems cannot tell `Model` from `model`.
    file = f"{full}-class" if inspect.isclass(value) else full
    write(app, file, name, *lines)
    return file


def write_pages(app):
    sys.modules.update(MODULES)  # `cx.plot` cannot otherwise be imported by that name.
    for path, module in MODULES.items():
        names = sorted({*module.__all__, *BEYOND_ALL.get(path, ())}, key=lambda x: (x.lower(), x))
        files = [f"   {write_name(app, path, name)}" for name in names]
        table = [".. autosummary::", "   :nosignatures:", "", *(f"   {name}" for name in names)]
        contents = [".. toctree::", "   :hidden:", "", *files]
        write(app, path, path, f".. automodule:: {path}", "", *table, "", *contents)
    introduction = (
        "Every public name has a page with its arguments, its result and an example. The examples "
        "assume `import clexplore as cx` and `import numpy as np`. Models such as `put` come from "
        "`clexplore.examples`, and `run` is `put.run()`. Examples of draws and of other functions "
        "of one path are lines from the body of a model."
    )
    contents = [".. toctree::", "   :maxdepth: 2", "   :titlesonly:", ""]
    write(app, "index", html_title, introduction, "", *contents, *(f"   {x}" for x in MODULES))


def describe_path(app, what, name, value, options, lines):
    """A path has only its class's docstring, which says nothing of the file."""
    if isinstance(value, Path):
        lines[:] = [f"The path of the package's file `{value.name}`.", ""]


def setup(app):
    app.connect("autodoc-process-docstring", describe_path)
    app.connect("builder-inited", write_pages)

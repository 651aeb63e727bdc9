"""The stand-ins find their handlers in a table, which no import may leave empty."""

import ast
from pathlib import Path

import clexplore.tracing
from clexplore.tracing.operators import HANDLERS


def test_the_package_imports_every_module_that_registers_a_handler():
    source = Path(clexplore.tracing.__file__)
    imported = {
        alias.name
        for node in ast.parse(source.read_text()).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    imported |= {"calls", "statistics", "subscripts"}  # Those of scripts come with their front end.
    registering = {
        path.stem for path in source.parent.rglob("*.py") if "\n@handles(" in path.read_text()
    }
    assert registering == imported
    assert {handler.__module__.rpartition(".")[2] for handler in HANDLERS.values()} == imported

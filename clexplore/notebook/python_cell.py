"""A `%%clkernel` cell of Python: its last function becomes a model, and runs."""

import ast
from functools import partial
from typing import Any

from clexplore.notebook.flags import MagicError
from clexplore.notebook.tracebacks import called_from
from clexplore.simulate.model import model
from clexplore.simulate.run import Run


def run_python(text: str, file: str, namespace: dict[str, Any], settings: dict[str, Any]) -> Run:
    tree = ast.parse(text, file)
    functions = [statement for statement in tree.body if isinstance(statement, ast.FunctionDef)]
    if not functions:
        raise MagicError(
            "%%clkernel needs a function that returns a value: def price(spot=100): ..."
        )
    exec(compile(tree, file, "exec", dont_inherit=True), namespace)
    last = functions[-1]
    namespace[last.name] = made = model(namespace[last.name])
    return called_from(file, last.lineno, partial(made.run, **settings))

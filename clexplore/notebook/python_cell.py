"""Runs the Python below a cell magic, so that its errors have the cell's own number and lines."""

import ast
from functools import partial
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from clexplore.notebook.flags import MagicError
from clexplore.notebook.tracebacks import called_from
from clexplore.simulate.model import Model, model
from clexplore.simulate.run import Run
from clexplore.simulate.vectorised import Vectorised, vectorised


def cached(shell: InteractiveShell, text: str) -> str:
    """A file name for the text, which tracebacks show as this cell."""
    # IPython 9 has moved `execution_count` on by now, and IPython 8 has not.
    return str(shell.compile.cache(text, shell.displayhook.prompt_count))


def run_below(shell: InteractiveShell, magic: str, cell: str) -> None:
    """Run a cell as IPython would, with its magics, and show its last expression."""
    blank = cell[: len(cell) - len(cell.lstrip())].count("\n")  # IPython drops these lines.
    text = f"# {magic}" + "\n" * (1 + blank) + shell.transform_cell(cell)
    file = cached(shell, text)
    body = shell.transform_ast(ast.parse(text, file)).body
    shown = [body.pop()] if body and isinstance(body[-1], ast.Expr) else []
    compiler: Any = shell.compile  # It takes trees too, and knows the session's future imports.
    first = compiler(ast.Module(body, []), file, "exec")
    for code in first, compiler(ast.Interactive(shown), file, "single"):
        exec(code, shell.user_global_ns, shell.user_ns)


def run_python(
    text: str, file: str, namespace: dict[str, Any], settings: dict[str, Any], count: str | None
) -> Run:
    """The last function becomes a model, or a script with this path count, and runs."""
    made, line = last_model(text, file, namespace, settings, count)
    return called_from(file, line, partial(made.run, **settings))


def last_model(
    text: str, file: str, namespace: dict[str, Any], settings: dict[str, Any], count: str | None
) -> tuple[Model, int]:
    """Run the text, and bind its last function anew. Also gives that function's line."""
    tree = ast.parse(text, file)
    functions = [statement for statement in tree.body if isinstance(statement, ast.FunctionDef)]
    if not functions:
        raise MagicError("This needs a function that returns a value: def price(spot=100): ...")
    exec(compile(tree, file, "exec", dont_inherit=True), namespace)
    name, line = functions[-1].name, functions[-1].lineno
    if count:
        # A call says how many paths it wants, and only a run has a use for Greeks.
        kept = {key: settings[key] for key in settings.keys() - {"paths", "greeks", "greeks_of"}}
        namespace[name] = called_from(
            file, line, partial(vectorised, namespace[name], count, **kept)
        )
    if isinstance(namespace[name], Vectorised):
        return namespace[name].model, line
    namespace[name] = made = model(namespace[name])
    return made, line

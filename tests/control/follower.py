"""Notes what plain Python gives each variable on one path. It shares nothing with the tracer."""

import ast
import inspect
import textwrap
from unittest import mock

import numpy as np

import clexplore as cx


class _Noting(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        node.decorator_list = []
        return self.generic_visit(node)

    def visit_Assign(self, node):
        targets = getattr(node, "targets", None) or [node.target]
        stored = (each for target in targets for each in ast.walk(target))
        names = [x.id for x in stored if type(x) is ast.Name and type(x.ctx) is ast.Store]
        return [node, *(ast.parse(f"_note({node.lineno}, {x!r}, {x})").body[0] for x in names)]

    visit_AugAssign = visit_Assign

    def visit_If(self, node):
        self.generic_visit(node)
        node.test = (
            ast.parse(f"_note({node.lineno}, 'if', bool({ast.unparse(node.test)}))").body[0].value
        )
        return node

    visit_IfExp = visit_If


def assignments(function, z):
    """By line and name, the numbers in turn. Only the function's own lines are noted."""
    lines, first = inspect.getsourcelines(function)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    found = {}

    def note(line, name, value):
        if isinstance(value, int | float | np.number | np.bool_ | np.ndarray) and name != "_":
            for index in list(np.ndindex(np.shape(value)))[:4]:
                label = f"{name}[{', '.join(map(str, index))}]" if index else name
                found.setdefault((line, label), []).append(float(np.asarray(value)[index]))
        return value

    namespace = {**function.__globals__, "_note": note}
    exec(ast.unparse(_Noting().visit(tree)), namespace)
    with mock.patch.object(cx, "zeros", np.zeros):
        namespace[function.__name__](z.copy())
    return found

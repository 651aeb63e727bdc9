"""Rewrites a function's syntax tree, so that whatever depends on a value's truth asks the tracer.

Each block of an `if` or a loop becomes a function that shares all the variables, and that returns
how it was left. `hooks` has the functions that the new code calls.
"""

import ast
import copy
from typing import Any, TypeVar

from clexplore.tracing.rewriting.scopes import bound_names, declared, holds, loop_exits
from clexplore.tracing.rewriting.sources import Definition
from clexplore.tracing.transcript import RETURN, ROUND

HOOKS = "the hooks of clexplore"
"""A constant that stands for the module until the code is compiled."""
BLOCK = "_cx_block"

_Node = TypeVar("_Node", bound=ast.AST)
_Definition = TypeVar("_Definition", bound=Definition)

_YIELDS = (ast.Yield, ast.YieldFrom, ast.Await)
_ASKING = (ast.In, ast.NotIn, ast.Is, ast.IsNot)
_NEUTRAL = {"sum": 0, "any": False, "all": True}
_SIGNAL, ITEM = "_cx_signal", "_cx_item"


def _at(node: _Node, place: ast.AST) -> _Node:
    """Give the nodes that have no position the first line of `place`."""
    for each in ast.walk(node):
        if "lineno" in each._attributes and not hasattr(each, "lineno"):
            line, column = place.lineno, place.col_offset  # type: ignore[attr-defined]
            vars(each).update(
                lineno=line, end_lineno=line, col_offset=column, end_col_offset=column
            )
    return node


def _hook(name: str, *args: Any) -> ast.expr:
    given = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in args]
    return ast.Call(ast.Attribute(ast.Constant(HOOKS), name, ast.Load()), given, [])  # type: ignore[arg-type]


def _arguments(*names: str) -> ast.arguments:
    return ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])


def _later(value: ast.expr) -> ast.expr:
    return ast.Lambda(_arguments(), value)


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _noting(name: str, value: object, place: ast.AST) -> ast.stmt:
    return _at(ast.Expr(_hook("noted", name, value)), place)


def rewritten(definition: Definition) -> Definition:
    return _function(copy.deepcopy(definition))


def _function(node: _Definition) -> _Definition:
    if isinstance(node, ast.Lambda):
        node.body = _at(_hook("noted", RETURN, _Expressions(node.args).visit(node.body)), node)
    else:
        node.body = [_at(each, node) for each in _Statements(node).body()]
    return node


class _Expressions(ast.NodeTransformer):
    """Rewrites the expressions of one function or lambda into calls of hooks."""

    def __init__(self, arguments: ast.arguments) -> None:
        self._first = [each.arg for each in (*arguments.posonlyargs, *arguments.args)][:1]

    def visit(self, node: ast.AST) -> Any:
        found = super().visit(node)
        return _at(found, node) if isinstance(found, ast.expr) and found is not node else found

    def _can_wait(self, *values: ast.expr) -> bool:
        """Whether these expressions would mean the same inside a lambda."""
        return not holds(values, ast.NamedExpr, *_YIELDS)

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        return _function(node)

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        """Leave a class as it is. Its methods are rewritten when they are called."""
        return node

    visit_AsyncFunctionDef = visit_MatchValue = visit_MatchClass = visit_MatchMapping = (
        visit_ClassDef
    )
    visit_TypeAlias = visit_ClassDef

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not self._can_wait(*node.values[1:]):
            return self.generic_visit(node)
        values: list[ast.expr] = list(map(self.visit, node.values))
        *firsts, found = values
        for first in reversed(firsts):
            found = _hook(
                "both" if isinstance(node.op, ast.And) else "one_of", first, _later(found)
            )
        return found

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not self._can_wait(node.body, node.orelse):
            return self.generic_visit(node)
        arms = (_later(self.visit(each)) for each in (node.body, node.orelse))
        return _hook("either", _hook("tested", self.visit(node.test)), *arms)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        self.generic_visit(node)
        node.value = _at(_hook("noted", node.target.id, node.value), node)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _hook("negated", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        is_plain = len(node.ops) == 1 and not isinstance(node.ops[0], _ASKING)
        can_wait = self._can_wait(*node.comparators)
        self.generic_visit(node)
        if is_plain or not can_wait:
            node.left = self._operand(node.left) if is_plain else node.left
            return node
        names = tuple(type(op).__name__ for op in node.ops)
        return _hook("chained", node.left, names, *map(_later, node.comparators))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (
            isinstance(node.func, ast.Name)
            and node.func.id == "super"
            and not node.args
            and self._first
        ):
            node.args = [_at(_load(name), node) for name in ("__class__", *self._first)]
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in _NEUTRAL and len(node.args) == 1:
            node.args = [_at(self._unfiltered(node.args[0], _NEUTRAL[node.func.id]), node)]
        node.func = _at(_hook("callee", node.func), node)
        return node

    def _unfiltered(self, items: ast.expr, neutral: object) -> ast.expr:
        """On the paths that drop an item of a comprehension, it becomes one that adds nothing."""
        if not isinstance(items, ast.GeneratorExp | ast.ListComp) or not items.generators[-1].ifs:
            return items
        tests = items.generators[-1].ifs
        if not self._can_wait(items.elt, *tests):
            return items
        items.elt = _hook("kept", tests.pop(), _later(items.elt), neutral)
        return _hook("without_skipped", items)

    def _operand(self, node: ast.expr) -> ast.expr:
        return node if isinstance(node, ast.Constant) else _at(_hook("operand", node), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        node.left = self._operand(node.left)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _at(_hook("subject", node.subject), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        label = [ast.unparse(node)] if isinstance(node.ctx, ast.Store) else []
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not holds([node.slice], ast.Slice, ast.Starred):
            return _hook("item", node.value, node.slice)
        hook = "Items" if isinstance(node.ctx, ast.Load) else "ItemTarget"
        node.value = _at(_hook(hook, node.value, *label), node)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        label = [ast.unparse(node)] if isinstance(node.ctx, ast.Store) else []
        self.generic_visit(node)
        hook = "owner" if isinstance(node.ctx, ast.Load) else "Attributes"
        node.value = _at(_hook(hook, node.value, *label), node)
        return node


class _Statements(_Expressions):
    """Rewrites the statements of one function too, moving each block into an inner function."""

    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function.args)
        self._function, body = function, function.body
        self._globals, self._nonlocals = (
            declared(body, kind) for kind in (ast.Global, ast.Nonlocal)
        )
        parameters = [each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)]
        own = (name for name in bound_names(body) if name not in self._globals + self._nonlocals)
        self._parameters, self._locals = parameters, list(dict.fromkeys([*parameters, *own]))
        self._in_blocks = holds(body, ast.If, ast.For, ast.While, ast.Assert) and not holds(
            body, *_YIELDS
        )
        """Whether all its statements are in blocks, which return how they were left."""
        self._loops: list[int | None] = []
        """The label of each loop around, or None if it stays a loop of Python's."""
        self._count = 0

    def body(self) -> list[ast.stmt]:
        function = self._function
        head: list[ast.stmt] = [
            ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1)
            for name in self._locals
            if name not in self._parameters
        ]
        given = (_hook("given", name, _load(name)) for name in self._own_parameters())
        body: list[ast.stmt] = [_at(ast.Expr(each), function) for each in given]
        is_paused = holds(function.body, *_YIELDS)
        if self._in_blocks:
            block = self._block(function.body)
            body += [block, ast.Return(_hook("function", _load(block.name)))]
        else:
            head = [*self._declarations([]), *head]
            body += self._all(function.body)
        return head + (body if is_paused else [ast.With([ast.withitem(_hook("Call"))], body)])

    def _own_parameters(self) -> list[str]:
        given = self._function.args
        return [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]

    def _declarations(self, own: list[str]) -> list[ast.stmt]:
        shared = own + self._nonlocals
        return [ast.Global(self._globals)] * bool(self._globals) + [ast.Nonlocal(shared)] * bool(
            shared
        )

    def _all(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        self.generic_visit(holder := ast.Module(statements, []))
        return holder.body

    def visit(self, node: ast.AST) -> Any:
        found = super().visit(node)
        if not isinstance(node, ast.stmt):
            return found
        return [_at(each, node) for each in (found if isinstance(found, list) else [found])]

    def generic_visit(self, node: ast.AST) -> Any:
        is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        shared = set(bound_names([node])) & {*self._globals, *self._nonlocals} if is_simple else ()
        super().generic_visit(node)
        return [ast.Expr(_hook("shared", min(shared))), node] if shared else node

    def _block(self, statements: list[ast.stmt], *parameters: str) -> ast.FunctionDef:
        self._count += 1
        name = f"{BLOCK}_{self._count}"
        body = [*self._declarations(self._locals), *self._all(statements), ast.Pass()]
        return ast.FunctionDef(name, _arguments(*parameters), body, [])  # type: ignore[call-overload, no-any-return]

    def _is_movable(self, node: ast.stmt) -> bool:
        """Whether it can go in a block: in a generator, only if it neither yields nor leaves."""
        if self._in_blocks:
            return True
        stays = self._loops[-1:] == [None] and loop_exits([node])
        return not stays and not holds([node], ast.Return, *_YIELDS)

    def _run(
        self, hook: str, first: ast.expr, blocks: list[ast.FunctionDef | None], *more: object
    ) -> list[ast.stmt]:
        call = _hook(hook, first, *(block and _load(block.name) for block in blocks), *more)
        signal = ast.NamedExpr(ast.Name(_SIGNAL, ast.Store()), call)
        return [*filter(None, blocks), ast.If(signal, [ast.Return(_load(_SIGNAL))], [])]

    def _otherwise(self, node: ast.If | ast.For | ast.While) -> ast.FunctionDef | None:
        return self._block(node.orelse) if node.orelse else None

    def visit_If(self, node: ast.If, is_noted: bool = True) -> list[ast.stmt]:
        if not self._is_movable(node):
            self.generic_visit(node)
            return [node]
        test = _hook("tested", self.visit(node.test)) if is_noted else self.visit(node.test)
        return self._run("branch", test, [self._block(node.body), self._otherwise(node)])

    def visit_For(self, node: ast.For | ast.While) -> list[ast.stmt]:
        if not self._is_movable(node):
            self._loops.append(None)
            self.generic_visit(node)
            self._loops.pop()
            return [node]
        label, exits = len(self._loops), tuple(sorted(loop_exits(node.body)))
        self._loops.append(label)
        if isinstance(node, ast.For):
            body = self._block(
                [_at(ast.Assign([node.target], _load(ITEM)), node), *node.body], ITEM
            )
        else:
            body = self._block(node.body)
        self._loops.pop()
        body.body.insert(len(self._declarations(self._locals)), _noting(ROUND, None, node))
        blocks = [body, self._otherwise(node)]
        if isinstance(node, ast.For):
            return self._run("for_loop", self.visit(node.iter), blocks, label, exits)
        test = self._block([])
        test.body.append(ast.Return(self.visit(node.test)))
        return [test, *self._run("while_loop", _load(test.name), blocks, label, exits)]

    visit_While = visit_For

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.AST:
        label = self._loops[-1]
        return (
            node
            if label is None
            else ast.Return(_hook("Exit", (type(node).__name__.lower(), label)))
        )

    visit_Continue = visit_Break

    def visit_Return(self, node: ast.Return) -> ast.AST:
        value = _hook("noted", RETURN, node.value and self.visit(node.value))
        return ast.Return(_hook("Exit", "return", value) if self._in_blocks else value)

    def visit_Assert(self, node: ast.Assert) -> ast.AST | list[ast.stmt]:
        failure = ast.Raise(
            ast.Call(_load("AssertionError"), [node.msg] if node.msg else [], []), None
        )
        check = _at(ast.If(ast.UnaryOp(ast.Not(), node.test), [failure], []), node)
        return self.visit_If(check, is_noted=False) if __debug__ else ast.Pass()

    def visit_Raise(self, node: ast.Raise) -> list[ast.AST]:
        return [ast.Expr(_hook("raising")), self.generic_visit(node)]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        kinds = [copy.deepcopy(each.type) or _load("BaseException") for each in node.handlers]
        yields = holds(node.body, *_YIELDS)
        self.generic_visit(node)
        guard = _hook("trying", _later(ast.Tuple(kinds, ast.Load())), bool(node.finalbody))
        node.body = node.body if yields else [ast.With([ast.withitem(guard)], node.body)]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        return _function(node)

    def visit_Global(self, node: ast.AST) -> ast.AST:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | list[ast.stmt]:
        return (
            self.visit(_at(ast.Assign([node.target], node.value), node))
            if node.value
            else ast.Pass()
        )

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> list[ast.AST]:
        names = bound_names(node.targets if isinstance(node, ast.Assign) else [node.target])
        found = self.generic_visit(node)
        hook = "named" if isinstance(node, ast.Assign) else "updated"
        notes = [ast.Expr(_hook(hook, name, _load(name))) for name in names]
        return [*(found if isinstance(found, list) else [found]), *notes]

    visit_AugAssign = visit_Assign

"""Copies the source of some of tabrl's functions and classes, with all that they use, into the text of one module.

An exported policy thereby runs the library's own code. Annotations, the compiler's decorators, and methods that no
copied code names are left out.
"""

import ast
import copy
import functools
import importlib
import importlib.util
import inspect
import symtable
from collections.abc import Iterable, Iterator
from typing import Any

_COMPILERS = {"inlined", "jitable", "kernel"}  # decorators, whose functions give the same numbers in plain Python


def copied_source(roots: Iterable[Any]) -> str:
    """Imports and then definitions, each after those that it uses."""
    places = [(root.__module__, root.__name__) for root in roots]
    attributes = {"action"}
    while True:  # a method that is kept may name more methods
        copier = _Copier(frozenset(attributes))
        for module, name in places:
            copier.add(module, name)
        if copier.attributes <= attributes:
            return "\n".join(sorted(copier.imports)) + "\n\n\n" + "\n\n\n".join(copier.definitions)
        attributes |= copier.attributes


class _Copier:
    def __init__(self, methods: frozenset[str]) -> None:
        self.methods = methods
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.attributes: set[str] = set()  # that the copied code reads, each also as "owner.name"
        self.homes: dict[str, str] = {}  # the module of each definition

    def add(self, module: str, name: str) -> None:
        statement = _statements(module).get(name)
        if isinstance(statement, ast.ImportFrom) and statement.level:
            package = importlib.import_module(module).__package__
            self.add(importlib.util.resolve_name("." * statement.level + (statement.module or ""), package), name)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            self.imports.add(ast.unparse(statement))
        elif statement is None:
            assert name not in vars(importlib.import_module(module)), f"{module}.{name} has no source to copy"
        elif name in self.homes:
            assert self.homes[name] == module, f"{module} and {self.homes[name]} both define {name}"
        else:
            self.homes[name] = module
            text, names, attributes = _pruned(statement, _unused_methods(statement, self.methods))
            self.attributes |= attributes
            for used in sorted(names):
                self.add(module, used)
            self.definitions.append(text)


def _unused_methods(statement: ast.stmt, named: frozenset[str]) -> frozenset[str]:
    if not isinstance(statement, ast.ClassDef):
        return frozenset()

    def is_used(method: ast.FunctionDef) -> bool:
        if "classmethod" in map(ast.unparse, method.decorator_list):
            return f"{statement.name}.{method.name}" in named
        return method.name.startswith("__") or method.name in named

    return frozenset(one.name for one in statement.body if isinstance(one, ast.FunctionDef) and not is_used(one))


@functools.cache
def _pruned(statement: ast.stmt, unused_methods: frozenset[str]) -> tuple[str, set[str], set[str]]:
    """Its text, with the global names and the attributes that it reads."""
    pruned = ast.fix_missing_locations(_Pruner(unused_methods).visit(ast.parse(ast.unparse(statement))))
    read = [node for node in ast.walk(pruned) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)]
    text = ast.unparse(pruned)
    names = set(_globals_in(symtable.symtable(text, "copy", "exec")))
    return text, names, {name for node in read for name in (node.attr, ast.unparse(node))}


@functools.cache
def _statements(module: str) -> dict[str, ast.stmt]:
    """The statement at the top level that binds each name. An import is narrowed to that name."""
    found: dict[str, ast.stmt] = {}
    for statement in ast.parse(inspect.getsource(importlib.import_module(module))).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            found |= {alias.asname or alias.name: copy.replace(statement, names=[alias]) for alias in statement.names}  # type: ignore[arg-type]
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            found |= {node.id: statement for node in ast.walk(target) if isinstance(node, ast.Name)}
    return found


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_global() and symbol.is_referenced() and not symbol.get_name().startswith("__"):
            yield symbol.get_name()
    for inner in scope.get_children():
        yield from _globals_in(inner)


class _Pruner(ast.NodeTransformer):
    def __init__(self, unused_methods: frozenset[str]) -> None:
        self.unused_methods = unused_methods

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        body: list[ast.stmt] = []
        for member in _without_examples(node.body):
            if isinstance(member, ast.AnnAssign):  # a field, which must have some annotation
                body.append(copy.replace(member, annotation=ast.Name("object")))
            elif not isinstance(member, ast.FunctionDef) or member.name not in self.unused_methods:
                body.append(self.visit(member))
        node.body = body or [ast.Pass()]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list = [one for one in node.decorator_list if ast.unparse(one) not in _COMPILERS]
        node.returns = None
        node.body = _without_examples(node.body)
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return None if node.value is None else ast.Assign([node.target], node.value)


def _without_examples(body: list[ast.stmt]) -> list[ast.stmt]:
    """A docstring keeps its first paragraph, since the rest may be about the library."""
    match body[0]:
        case ast.Expr(ast.Constant(str(text))):
            return [ast.Expr(ast.Constant(text.split("\n\n")[0])), *body[1:]]
    return body

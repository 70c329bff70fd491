"""The syntax tree of a function, in a form that is the same under every version of Python."""

import __future__

import ast
import functools
import inspect
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

# These change nothing that a function computes. A decorator's effect is found by following the object that it returns.
_IGNORED = {"annotation", "returns", "type_comment", "type_params", "decorator_list", "kind", "ctx"}


def syntax_of(code: CodeType) -> tuple[Any, ...] | None:
    """A function's syntax tree as nested tuples, without comments, layout, docstrings and annotations.

    None if the source is missing, or is not what now runs.
    """
    try:
        lines, _ = inspect.findsource(code)
        tree, compiled = _parsed("".join(lines), code.co_flags & __future__.annotations.compiler_flag)
    except OSError, SyntaxError, ValueError:
        return None
    if code not in compiled:  # the file has been edited since it was imported
        return None
    candidates = [node for node in ast.walk(tree) if _may_define(node, code)]
    return _normalized(candidates[-1]) if candidates else None  # the innermost comes last


@functools.lru_cache(maxsize=32)
def _parsed(source: str, flags: int) -> tuple[ast.Module, set[CodeType]]:
    """The tree, and the code that it compiles to: whole, as a script is, and by statements, as a notebook's cell is."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    compiled: set[CodeType] = set()
    with warnings.catch_warnings(action="ignore"):  # Python gave them when it first read this source
        tree = ast.parse(source)
        for statements in [tree.body, *([statement] for statement in tree.body)]:
            module = compile(ast.Module(statements, []), "<source>", "exec", flags, dont_inherit=True)
            compiled.update(_nested_code(module))
    return tree, compiled


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_code(constant)


def _may_define(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        first_line = min(part.lineno for part in [node, *node.decorator_list])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # Several lambdas may share a line, so go by where the instructions come from.
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno, node.body.end_col_offset
    spans: Any = [((line, first), (last_line, last)) for line, last_line, first, last in code.co_positions() if last]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def _normalized(node: Any) -> Any:
    """Fields that are empty are left out, since a later Python may add more of them."""
    if isinstance(node, list):
        return tuple(_normalized(item) for item in node if not _is_docstring(item))
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _normalized(value)) for name, value in ast.iter_fields(node) if value and name not in _IGNORED]
    return type(node).__name__, *fields


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

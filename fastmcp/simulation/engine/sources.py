"""A function's source, and the variables and text in it that can bear on its result."""

import ast
import copy
import functools
import linecache
import re
import symtable
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

# Statements that only report, wait or end the program. What they alone use is no setting.
_WITHOUT_EFFECT = re.compile(
    "print|debug|info|warn(ing)?|error|log|write.*|flush|dump|save.*|to_csv|sleep|_?exit|kill|interrupt_main"
)
_CLOCKS = re.compile("(time|perf_counter|monotonic|process_time)(_ns)?|now")


class Mentions(NamedTuple):
    """The variables and the text that a function uses."""

    variables: frozenset[str]  # global or of a closure
    texts: frozenset[str]
    parts: Mapping[str, set[str]]  # of the variables that occur only as `name.part` or `name["part"]`


def source_of(code: CodeType) -> str | None:
    """A function's source without comments, docstring and decorators. `inspect` would give a lambda's whole line."""
    linecache.checkcache(code.co_filename)
    steps = [(line, start) for line, _, start, end in code.co_positions() if line and start is not None and end]
    for node in reversed(_definitions("".join(linecache.getlines(code.co_filename)))):  # inner ones first
        if isinstance(node, ast.Lambda):
            begins, ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
            if code.co_name == "<lambda>" and steps and all(begins <= step <= ends for step in steps):
                return ast.unparse(node)
        elif node.name == code.co_name and _first_line(node) == code.co_firstlineno:
            bare = copy.copy(node)
            bare.decorator_list = []
            if ast.get_docstring(node) is not None:
                bare.body = node.body[1:] or [ast.Pass()]
            return ast.unparse(bare)
    return None


def same_source(one: str, other: str) -> bool:
    """Whether two sources are the same but for their layout, which differs between versions of Python."""
    try:
        return one == other or ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except SyntaxError:  # of a later Python
        return False


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def mentions_of(code: CodeType, source: str | None) -> Mentions:
    """What a function uses. Without its source, the names of attributes pass for variables too."""
    if source is not None:
        return _mentions_in(source)
    names = {name for each in with_inner(code) for name in each.co_names if name not in code.co_varnames}
    texts = {item for each in with_inner(code) for item in each.co_consts if isinstance(item, str)}
    return Mentions(frozenset({*names, *code.co_freevars}), frozenset(texts), {})


def attributes_read(code: CodeType) -> set[str] | None:
    """The attributes that a function reads of its first argument. None if it uses it otherwise, or has no source."""
    source = source_of(code)
    return _parts_in(ast.parse(source)).get(code.co_varnames[0]) if source and code.co_argcount else None


@functools.lru_cache(maxsize=256)
def _mentions_in(source: str) -> Mentions:
    pruned = re.sub(r"\bnonlocal\b", "global", source)  # the function stands alone
    tree = ast.parse(pruned)
    while (shorter := ast.unparse(_Pruner(tree).visit(tree))) != pruned:
        pruned = shorter
    scopes = [symtable.symtable(pruned, "function", "exec")]
    for scope in scopes:  # the list grows
        scopes += scope.get_children()
    symbols = (symbol for scope in scopes for symbol in scope.get_symbols())
    variables = (symbol.get_name() for symbol in symbols if symbol.is_global() and symbol.is_referenced())
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    texts = (item for item in constants if isinstance(item, str))
    return Mentions(frozenset(variables), frozenset(texts), _parts_in(tree))


def _parts_in(tree: ast.AST) -> dict[str, set[str]]:
    """The attributes and keys that are read of each variable which is never used whole."""
    parts, whole = defaultdict(set), set()
    for node in ast.walk(tree):
        match node:
            case (
                ast.Attribute(value=ast.Name(id=name), attr=part)
                | ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(part)))
            ):
                parts[name].add(part)
            case _:
                whole |= {child.id for child in ast.iter_child_nodes(node) if isinstance(child, ast.Name)}
    return {name: own for name, own in parts.items() if name not in whole}


class _Pruner(ast.NodeTransformer):
    """Takes out logging, timing and guards, and then what served only those."""

    def __init__(self, tree: ast.AST) -> None:
        nodes = list(ast.walk(tree))
        self._needed = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        self._needed |= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.Raise() | ast.Assert():
                return ast.Pass()
            case ast.Expr(value=value) if _calls(value, _WITHOUT_EFFECT):
                return ast.Pass()
            case ast.Assign(targets=[ast.Name(id=name)]) if name not in self._needed:
                return ast.Pass()
            case ast.If(body=body) | ast.With(body=body):
                if all(isinstance(statement, ast.Pass) for statement in [*body, *getattr(node, "orelse", [])]):
                    return ast.Pass()
            case ast.BinOp(left=ast.Call(args=[]) as left, op=ast.Sub()) if _calls(left, _CLOCKS):
                return left
        return node


def _calls(node: ast.AST, names: re.Pattern[str]) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return bool(names.fullmatch(name))
    return False


@functools.lru_cache(maxsize=64)
def _definitions(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    except SyntaxError:  # the file has been edited since it was run
        return []


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno

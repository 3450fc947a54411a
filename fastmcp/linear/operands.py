"""Messages for a formula that does arithmetic on text or on booleans."""

import ast
import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.levels import spells_number
from fastmcp.linear.formula import Expression
from fastmcp.linear.variables import Factor, Variable


def text_at_fault(
    expression: Expression, variables: Mapping[str, Variable], evaluated: Callable[[dict[str, Floats]], Any]
) -> str | None:
    """Why the expression failed, if it runs once numbers stand in for a column of text."""
    replaced = {}
    for placeholder, name in expression.columns.items():
        factor = variables[name]
        if isinstance(factor, Factor) and (texts := [level for level in factor.levels if isinstance(level, str)]):
            replaced[placeholder] = np.arange(1.0, len(factor.codes) + 1)
            with contextlib.suppress(Exception):  # the user's code may raise anything
                evaluated(replaced)
                example = min(texts, key=spells_number)  # a word, if there is one
                return f"it needs numbers, but column {name!r} holds text, such as {example!r}"
    return None


def check_sums_of_booleans(expression: Expression, variables: Mapping[str, Variable]) -> None:
    """Warn of a sum of booleans, which NumPy takes for "or" where R counts them, and refuse their difference."""

    def is_boolean(node: ast.AST) -> bool:
        if isinstance(node, ast.Name) and node.id in expression.columns:
            variable = variables[expression.columns[node.id]]
            return isinstance(variable, Factor) and all(isinstance(level, bool) for level in variable.levels)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd | ast.BitOr):
            return is_boolean(node.left) and is_boolean(node.right)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
            return is_boolean(node.operand)
        return isinstance(node, ast.Compare)

    if expression.is_column:
        return
    for node in ast.walk(ast.parse(expression.code, mode="eval")):
        match node:
            case ast.BinOp(op=ast.Add()) if is_boolean(node):
                checks.warn(
                    f"{expression.name} adds booleans, which gives True where any is True; to count them, multiply "
                    "each by 1, as in I(1 * a + 1 * b)"
                )
                return
            case ast.BinOp(left, ast.Sub(), right) if is_boolean(left) and is_boolean(right):
                raise ValueError(f"{expression.name} subtracts booleans; multiply each by 1, as in I(1 * a - 1 * b)")
            case ast.UnaryOp(ast.USub(), operand) if is_boolean(operand):
                raise ValueError(f"{expression.name} negates a boolean; multiply it by -1, as in I(-1 * a)")

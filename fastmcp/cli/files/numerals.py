"""Numbers as spreadsheets and people write them."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fastmcp._core.checks import Floats

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "?"})
MARKS = ".", ","

_FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # not NFKC, which would make 10² into 102
_PLAIN = _FULL_WIDTH | {ord("\N{MINUS SIGN}"): "-", ord("\N{RIGHT SINGLE QUOTATION MARK}"): "'"}
_ONE_DIGIT = str.maketrans("23456789", "11111111")


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?P<grouping>[{grouping} '])\d{{3}}(?:(?P=grouping)\d{{3}})*(?![eE])|\d+"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"(?:[-+]?(?:[$€£¥] ?)?|[$€£¥] ?-){digits} ?[%$€£¥]?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_FLOAT = {".": str.maketrans("", "", ", '%$€£¥"), ",": str.maketrans(",", ".", ". '%$€£¥")}


def parse(cells: Sequence[str], mark: str) -> Floats:
    """The values of cells under a decimal mark: NaN where one is missing, and infinite where it is no number.

    >>> parse(["1.234,5", "12,5%", "NA", "1.5"], ",").tolist()
    [1234.5, 0.125, nan, inf]
    """
    text = "\n".join(cells).translate(_PLAIN)
    shapes = text.translate(_ONE_DIGIT).split("\n")  # a million numbers have few shapes, so few need the pattern
    units = {shape: _unit(shape, mark) for shape in set(shapes)}
    values = np.fromiter(map(units.__getitem__, shapes), np.float64, len(cells))
    valid = np.isfinite(values)
    digits = np.array(text.translate(_TO_FLOAT[mark]).split("\n"), object)
    values[valid] = digits[np.flatnonzero(valid)].astype(np.float64) / values[valid]
    return values


def _unit(cell: str, mark: str) -> float:
    """What the digits of a cell are divided by; or else NaN or infinity, as in `parse`."""
    if _PATTERNS[mark].fullmatch(cell):
        return 100 if cell.endswith("%") else 1
    return math.nan if cell.lower() in MISSING else math.inf


def is_number(cell: str) -> bool:
    """Whether it is one under either decimal mark."""
    return any(pattern.fullmatch(cell.translate(_PLAIN)) for pattern in _PATTERNS.values())


def only_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark under which all the cells are numbers or missing, if there is just one."""
    marks = [mark for mark in MARKS if not any(_unit(cell.translate(_PLAIN), mark) == math.inf for cell in cells)]
    return marks[0] if len(marks) == 1 else None


def typed_number(text: str) -> float:
    """A number in an option, with a decimal point or as a fraction. NaN if it is none, as 30,40 could be one or two.

    >>> typed_number("2.5"), typed_number("-1/4"), typed_number("30,40")
    (2.5, -0.25, nan)
    """
    try:
        value, *divisors = map(float, text.translate(_PLAIN).split("/", 1))
        value /= math.prod(divisors)
    except (ValueError, ZeroDivisionError):
        return math.nan
    return value if math.isfinite(value) else math.nan

"""Options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from fastmcp._core import checks

_LONGEST_RANGE = 10**6
_PICTURES = ".png", ".svg", ".pdf"


def whole_numbers(text: str) -> list[int]:
    """
    >>> whole_numbers("1-3, 7")
    [1, 2, 3, 7]
    """
    numbers: list[int] = []
    for item in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", item)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span.stop - span.start > _LONGEST_RANGE:
            raise ArgumentTypeError(f"{text!r} is not a list of whole numbers and ranges, such as 1-5,8")
        numbers += span
    return numbers


def whole_number(text: str) -> int:
    """Digits, or a power of ten such as 1e6."""
    match = re.fullmatch(r"(\d+)(?:[eE](\d\d?))?", text.replace("_", ""))
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(int(match[1]) * 10 ** int(match[2] or 0))


def new_file(text: str) -> Path:
    """A path to write to. It is checked now, so that a long run does not end in a typing error."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise ArgumentTypeError(f"{text!r} is not a file name in an existing folder")
    return path


def picture(text: str) -> Path:
    if Path(text).suffix.lower() not in _PICTURES:
        raise ArgumentTypeError(f"{text!r} must end in one of {', '.join(_PICTURES)}")
    checks.optional_module("matplotlib", "plot")
    return new_file(text)


def add_plot(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", type=picture, metavar="FILE", help=f"draw {what} to a .png, .svg or .pdf file")


def add_seed_and_threads(parser: ArgumentParser, seed: int | None = 0) -> None:
    default = "the file's, or 0" if seed is None else seed
    parser.add_argument("--seed", type=whole_number, default=seed, metavar="N", help=f"(default: {default})")
    parser.add_argument("--threads", type=_thread_count, metavar="N", help="(default: all cores)")


def _thread_count(text: str) -> int:
    threads = whole_number(text)
    if not threads:
        raise ArgumentTypeError("it must be at least 1")
    return threads


def add_table(parser: ArgumentParser, file_required: bool = True) -> None:
    about = "a table with a row of column names: text, a workbook, or - for standard input"
    parser.add_argument("file", metavar="FILE", help=about).required = file_required
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="of a workbook, or its number from 1 (default: the first)")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to leave out")
    add("--omit-missing", action="store_true", help="leave out missing values instead of stopping")
    add("--spellings", choices=["merge", "keep"], help="what to do with labels such as Ill, ILL and ill.")
    add("--skip", type=whole_numbers, default=[], metavar="LINES", help="lines to leave out, such as 2 or 1-3,40")
    add("--header", type=whole_number, metavar="LINE", help="the line of the column names (default: found)")
    add("--sep", type=_separator, metavar="CHAR", help="what separates cells (default: comma, semicolon or tab)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , (default: found)")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="such as windows-1252 (default: utf-8)")


class Encoding(NamedTuple):
    name: str
    decode: Callable[[bytes], str]


def _encoding(name: str) -> Encoding:
    """A decoder. Names that browsers know work as there, so a byte-order mark overrides them. Others are Python's."""
    if webencodings.lookup(name):
        return Encoding(name, lambda data: webencodings.decode(data, name, errors="strict")[0])
    try:
        "".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is unknown; try a name such as windows-1252 or shift_jis") from None
    return Encoding(name, lambda data: data.decode(name).removeprefix("\ufeff"))


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", r"\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character, or the word tab")
    return separator


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument("--y", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument("--x", nargs="+", action="extend", metavar="COLUMN", help="the inputs (default: the others)")
    parser.add_argument("--task", choices=["regression", "classification"], help="(default: as --y suggests)")


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that the user set, so that the library's defaults stay the only ones."""
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}

"""From a file to its column names and rows of text. What is left out is reported on stderr."""

import csv
import io
import itertools
import re
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import webencodings

from fastmcp.cli.numerals import MISSING, is_number
from fastmcp.cli.output import note
from fastmcp.cli.summaries import summary_rows, unnamed_summary

MOST_BYTES = 500 * 10**6
_TOP_ROWS, _TOP_CHARACTERS = 100, 10**6  # where the separator and the column names are sought
_INDEX_NAME = re.compile(r"(Unnamed: 0(\.\d+)*)?")  # pandas gives such a name to an index that it has read back


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Grid(NamedTuple):
    names: list[str]
    rows: list[Row]  # each as long as `names`
    separator: str


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_grid(options: Namespace, wanted: Sequence[str], lone_separator: str | None = None) -> Grid:
    """`wanted` are names that the user gave. They tell the header from whatever lies above it.

    With `lone_separator`, the file may hold just the one wanted column. That is then taken for its separator.
    """
    text = _read_text(options.file, options.encoding)
    is_lone = lone_separator is not None and _has_lone_name(text, wanted)
    separator = options.sep or (is_lone and lone_separator) or _find_separator(text)
    skipped = set(options.skip)
    rows = [row for row in _split(text, separator) if row.line not in skipped]
    if not rows:
        raise ValueError("the file is empty")
    if not is_lone and all(len(row.cells) == 1 for row in rows):
        raise ValueError("the file has one column; if no comma, semicolon or tab separates its cells, give --sep")
    at = _find_header(rows[:_TOP_ROWS], wanted) if options.header is None else _row_at(rows, options.header)
    if at:
        note(f"left out what is above the column names in line {rows[at].line}")
    header = rows[at]
    body = _without_footer([row for row in rows[at + 1 :] if row.cells != header.cells or _holds_numbers(row)])
    if not body:
        raise ValueError(f"there are no rows under the column names in line {header.line}")
    if is_lone and (blank := set(range(body[0].line, body[-1].line)) - {row.line for row in body} - skipped):
        note(f"left out the empty lines, from line {min(blank)}")  # in one column, they may be missing values
    unnamed = [""] if _lacks_index_name(header, body, separator, text) else []
    return _rectangle(unnamed + header.cells, body, separator)


def _read_text(file: str, encoding: str) -> str:
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
        data = None if file != "-" and Path(file).stat().st_size > MOST_BYTES else stream.read(MOST_BYTES + 1)
    if data is None or len(data) > MOST_BYTES:
        raise ValueError(f"the file is past the limit of {MOST_BYTES // 10**6} MB; pass arrays to the library instead")
    try:
        text = _decoded(data, encoding)
    except LookupError:
        raise ValueError(f"unknown --encoding {encoding!r}; try a name such as windows-1252 or shift_jis") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {encoding} text; give --encoding, such as windows-1252, or save the file as CSV UTF-8"
        ) from None
    if "\0" in text:
        raise ValueError(f"the file is not {encoding} text; give --encoding, such as utf-16le, or save it as CSV UTF-8")
    return unicodedata.normalize("NFC", text)


def _decoded(data: bytes, encoding: str) -> str:
    """By the names that browsers know, and failing those by Python's, such as latin-1 and cp850."""
    if webencodings.lookup(encoding) is None:
        return data.decode(encoding).removeprefix("\ufeff")
    return str(webencodings.decode(data, encoding, errors="strict")[0])


def _split(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything, without padding and with each run of white space as one plain space."""
    if separator != " ":  # the strict reader would refuse padding after a closing quotation mark
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|\Z)', '"', text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            stripped = [" ".join(cell.split()) for cell in cells]
            if any(stripped):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {line} has an unmatched quotation mark, or is no table row ({error})") from None


def _find_separator(text: str) -> str:
    """The one that sets most of the text free as numbers: the wrong one cuts "1,5;2,5" through them."""

    def numeric_content(separator: str) -> tuple[int, int]:
        top = itertools.islice(_split(text[:_TOP_CHARACTERS], separator, strict=False), _TOP_ROWS)
        rows = [row for row in top if len(row.cells) > 1]
        return sum(len(cell) for row in rows for cell in row.cells if is_number(cell)), len(rows)

    return max("\t;,", key=numeric_content)


def _has_lone_name(text: str, wanted: Sequence[str]) -> bool:
    """Whether the one wanted name has a line to itself, and shares none with other names."""
    lines = text[:_TOP_CHARACTERS].splitlines()[:_TOP_ROWS]
    cells = ([folded(cell.strip('" ')) for cell in re.split("[\t;,]", line)] for line in lines)
    naming = [row for row in cells if folded(wanted[0]) in row]
    return len(wanted) == 1 and bool(naming) and all(len(row) == 1 for row in naming)


def _holds_numbers(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _row_at(rows: list[Row], line: int) -> int:
    lines = [row.line for row in rows]
    if line not in lines:
        raise ValueError(f"--header is {line}, but that line holds nothing")
    return lines.index(line)


def _find_header(rows: list[Row], wanted: Sequence[str]) -> int:
    def width(at: int) -> int:
        return len(rows[at].filled)

    def is_under_names(at: int) -> bool:
        """Then it is data, even if it holds a label that the user took for a column."""
        return _holds_numbers(rows[at]) and any(width(above) >= max(2, width(at) - 1) for above in range(at))

    names = set(map(folded, wanted))
    naming = [at for at, row in enumerate(rows) if names and names <= set(map(folded, row.cells))]
    naming = [at for at in naming if not is_under_names(at)]
    if naming:
        return max(naming, key=width)
    start = next((at for at in range(len(rows) - 1) if _both_data(rows[at], rows[at + 1])), len(rows))
    above = [at for at in range(start) if width(at) > 1]
    # A title or an export's details are narrower than the table, or stand apart from it.
    above = [at for at in above if rows[above[-1]].line - rows[at].line == above[-1] - at]
    widest = [at for at in above if width(at) == max(map(width, above))]
    if start == len(rows):
        return widest[0] if widest else 0
    if len(widest) > 1:
        first, second = (rows[at].line for at in widest[:2])
        raise ValueError(f"lines {first} and {second} could both be the column names; leave one out with --skip")
    if widest and width(widest[0]) >= width(start) - 1:
        return widest[0]
    if not rows[start].cells[0] and rows[start + 1].cells[0]:  # numbers for names, after an unnamed index
        return start
    line = rows[start].line
    raise ValueError(
        f"the numbers in line {line} have no full row of names above them; "
        f"add one or, if they are the names, give --header {line}"
    )


def _both_data(row: Row, below: Row) -> bool:
    pairs = zip(row.cells, below.cells, strict=False)
    return any(all(is_number(cell) or (cell and cell.lower() in MISSING) for cell in pair) for pair in pairs)


def _without_footer(rows: list[Row]) -> list[Row]:
    end = len(rows)
    while end and len(rows[end - 1].filled) == 1 and not _holds_numbers(rows[end - 1]):
        end -= 1
    # A lone label right under the data is a row whose values are missing; a footnote stands apart.
    while 0 < end < len(rows) and rows[end].line == rows[end - 1].line + 1 and rows[end].filled[0][0] not in "#`":
        end += 1
    if 0 < end < len(rows):
        note(f"left out the text under the table, from line {rows[end].line}")
        rows = rows[:end]
    cells = [row.cells for row in rows]
    summaries, doubtful = summary_rows(cells)
    if not (summaries or doubtful):
        sure, possible = unnamed_summary(cells)
        summaries = 1 if sure else 0
        if possible and not sure:
            line = rows[-1].line
            note(f"line {line} could sum up the rows above it, but is read as data; if it is none, --skip {line}")
    for row in rows[len(rows) - summaries :]:
        note(f"left out line {row.line}, which sums up the rows above it")
    for row in rows[len(rows) - doubtful :]:
        note(f"line {row.line} is called {row.filled[0]!r}, but is read as data; if it is none, --skip {row.line}")
    return rows[: len(rows) - summaries]


def _lacks_index_name(header: Row, body: list[Row], separator: str, text: str) -> bool:
    """R's write.table starts each row with its name, and gives those no cell in the header."""
    if not all(len(row.cells) == len(header.cells) + 1 for row in body) or not any(row.cells[-1] for row in body):
        return False
    # Between commas, only R's quotes tell this from one column of unquoted decimal commas.
    firsts = {row.cells[0] for row in body}
    quoted = f'"{body[0].cells[0]}",' in text
    return len(firsts) == len(body) and all(map(_could_name_a_row, firsts)) and (separator != "," or quoted)


def _could_name_a_row(cell: str) -> bool:
    return cell.isdigit() or not is_number(cell)


def _rectangle(names: list[str], body: list[Row], separator: str) -> Grid:
    """Without a leading index and empty unnamed columns, and with short rows filled up."""
    indexed = 0
    while indexed < len(names) and _INDEX_NAME.fullmatch(names[indexed]) and (names[indexed] or not indexed):
        cells = [row.cells[indexed] for row in body if indexed < len(row.cells)]
        if not all(map(_could_name_a_row, cells)):
            break
        indexed += 1
        if any(cells):
            note(f"left out the unnamed column {indexed}, as row names")
    kept = [column for column in range(indexed, len(names)) if names[column]]
    nameless = [column for column in range(indexed, len(names)) if not names[column]]
    for row in body:
        row.cells.extend([""] * (len(names) - len(row.cells)))
        for column in (*nameless, *range(len(names), len(row.cells))):
            if row.cells[column]:
                raise ValueError(
                    f"line {row.line} has {row.cells[column]!r} in column {column + 1}, which has no name; "
                    f"name the column, quote cells that hold {separator!r}, or give --header or --sep"
                )
        row.cells[:] = [row.cells[column] for column in kept]
    return Grid([names[column] for column in kept], body, separator)

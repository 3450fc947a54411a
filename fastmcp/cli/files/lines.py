"""Where the rows of a text lie. Whole-file work is done on bytes, and only the rows that are asked for are split."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags
from fastmcp.cli.output import note

Places: TypeAlias = NDArray[np.signedinteger[Any]]  # in 32 bits, where there is one for each row

MOST_CELLS = 10**8
_BYTES_AT_ONCE = 2**20
_STAND_IN = "\x1f"  # for a separator of several bytes, which pandas' fast parser does not take


def tidied(cells: Collection[str]) -> list[str]:
    """The cells without padding, with each run of white space as one space, and with their accents composed."""
    text = " ".join("\0".join(cells).split())  # as one text, this takes no step of Python for each cell
    text = unicodedata.normalize("NFC", text).replace(" \0", "\0").replace("\0 ", "\0")
    return text.split("\0") if len(cells) else []


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Lines:
    """The rows of a text, counted from 0. `numbers` are the lines of the file on which they start, counted from 1."""

    def __init__(self, text: bytes, separator: str) -> None:
        self._given = separator
        self.separator = separator if separator.isascii() else _STAND_IN
        self._text = text if separator.isascii() else text.replace(separator.encode(), _STAND_IN.encode())
        if len(text) > MOST_CELLS and text.count(b"\n") + text.count(separator.encode()) > MOST_CELLS:
            raise ValueError(f"the file is past the limit of {MOST_CELLS:,} cells; pass arrays to the library instead")
        self.starts = _line_starts(self._text)
        self.numbers = np.arange(1, len(self.starts), dtype=np.int32)
        if b'"' in text:
            self._join_quoted_lines()

    def raw(self, row: int) -> bytes:
        return self._text[self.starts[row] : self.starts[row + 1]]

    def cells(self, row: int) -> list[str]:
        try:
            return self.tidied(next(self._split(iter([self.raw(row)]))))
        except csv.Error as error:
            raise ValueError(f"line {self.numbers[row]} is no table row ({error})") from None

    def tidied(self, cells: Collection[str]) -> list[str]:
        return tidied(cells if self._given.isascii() else [cell.replace(_STAND_IN, self._given) for cell in cells])

    def matching(self, pattern: bytes) -> Places:
        """The rows in which a match of the pattern ends."""
        ends = np.fromiter((match.end() - 1 for match in re.finditer(pattern, self._text)), np.int32)
        return np.searchsorted(self.starts, ends, side="right") - 1

    def filled(self) -> Flags:
        """Which rows hold anything but separators, quotation marks and white space."""
        nothing = rb'(?:[ \t\f\v"%s]|\xc2\xa0|\xe3\x80\x80)*+\n' % re.escape(self.separator.encode())
        filled = np.ones(len(self.numbers), bool)
        filled[0] = not re.match(nothing, self._text)
        could_start_nothing = np.isin(range(256), list(b' \t\f\v"\n\xc2\xe3' + self.separator.encode()))
        if could_start_nothing[np.frombuffer(self._text, np.uint8)[self.starts[:-1]]].any():  # else spare the search
            filled[self.matching(rb"\n(?=%s)" % nothing) + 1] = False
        return filled

    def widths(self) -> Places:
        """The number of cells in each row. Quotation marks within a cell, as for inches, can put it out."""
        text, marks = io.BytesIO(self._text), b'"\n' + self.separator.encode()
        pieces = iter(lambda: text.read(_BYTES_AT_ONCE) + text.readline(), b"")
        return np.concatenate([_widths(_only(piece, marks).replace(b'""', b"")) for piece in pieces])

    def text_of(self, rows: Places) -> Iterator[memoryview]:
        """The text of rising rows, in unbroken stretches."""
        breaks = np.flatnonzero(np.diff(rows) > 1)
        starts, ends = self.starts[rows[np.r_[0, breaks + 1]]], self.starts[rows[np.r_[breaks, -1]] + 1]
        return map(memoryview(self._text).__getitem__, map(slice, starts, ends))

    def _split(self, lines: Iterator[bytes], strict: bool = False) -> Any:
        return csv.reader(map(bytes.decode, lines), delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _join_quoted_lines(self) -> None:
        """Makes a space of each line break within quotes. Left to pandas, a stray quote would swallow rows unseen."""
        if b'"' not in _only(self._text, b'"\n').replace(b'""', b""):  # much quicker than the search below
            return
        left_open = rb'"(?<![^%s\n ]")(?:[^"\n]++|"")*+\n' % re.escape(self.separator.encode())
        stream, continues = io.BytesIO(self._text), np.zeros(len(self.starts), bool)
        doubtful = []
        for row in self.matching(left_open):
            if continues[row]:
                continue
            stream.seek(self.starts[row])
            reader = self._split((re.sub(rb'" +', b'"', line) for line in stream), strict=True)  # padding is no fault
            try:
                cells = next(reader)
            except csv.Error:
                raise ValueError(f"line {row + 1} has an unmatched quotation mark; close it or remove it") from None
            last = row + reader.line_num - 1
            continues[row + 1 : last + 1] = True
            widths = {self.raw(line).count(self.separator.encode()) + 1 for line in (row, last)}
            if last > row and len(cells) > 1 and widths == {len(cells)}:  # both are whole rows, as with ditto marks
                doubtful.append(f"lines {row + 1} to {last + 1}")
        if doubtful:
            note(f"warning: quotation marks make one row of {doubtful[0]}; if these are several, remove the marks")
        text = np.frombuffer(self._text, np.uint8).copy()
        text[self.starts[continues] - 1] = ord(" ")
        self._text, self.starts, self.numbers = text.tobytes(), self.starts[~continues], self.numbers[~continues[:-1]]


def _only(text: bytes, kept: bytes) -> bytes:
    return text.translate(None, bytes(set(range(256)) - set(kept)))


def _widths(marks: bytes) -> Places:
    """The number of cells in each line, of which only the separators and quotation marks are left."""
    if b'"' not in marks:
        return np.diff(_line_starts(marks))
    shapes = marks.split(b"\n")[:-1]
    widths = {shape: len(re.sub(rb'"[^"]*"', b"", shape)) + 1 for shape in set(shapes)}  # few of them differ
    return np.fromiter(map(widths.__getitem__, shapes), np.int32, len(shapes))


def _line_starts(text: bytes) -> Places:
    """Where each line starts, and lastly where the text ends."""
    codes, starts = np.frombuffer(text, np.uint8), [np.zeros(1, np.int32)]
    for first in range(0, len(codes), _BYTES_AT_ONCE):
        starts.append(np.flatnonzero(codes[first : first + _BYTES_AT_ONCE] == ord("\n")).astype(np.int32) + first + 1)
    return np.concatenate(starts)

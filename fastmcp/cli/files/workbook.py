"""A program that prints one sheet of the workbook on its standard input as CSV, with a line for each row.

Its arguments are the decimal mark to write, and perhaps the sheet's name. A note or a refusal goes to stderr.
It runs apart because the reader can crash on a damaged file, and it imports nothing of ours so as to start at once.
"""

import csv
import io
import sys
import zipfile
from typing import Any, NoReturn

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # .xlsx and .ods are zip files, and .xls is a compound file
REFUSED = 3  # the exit status
_MOST_UNPACKED_BYTES, _MOST_CELLS = 500 * 10**6, 20 * 10**6


def main(mark: str, name: str | None = None) -> None:
    import python_calamine as calamine

    data = sys.stdin.buffer.read()
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(b"PK") else []
    if sum(part.file_size for part in parts) > _MOST_UNPACKED_BYTES:
        _refuse(f"unpacked, the workbook is past the limit of {_MOST_UNPACKED_BYTES // 10**6} MB; save it as CSV")
    try:
        book = calamine.load_workbook(io.BytesIO(data))
    except calamine.PasswordError:
        _refuse("the workbook has a password; save a copy without it")
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    if name is None:
        sheet = _first_filled(book, [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible])
    else:
        sheet = book.get_sheet_by_name(_spelled(name, [each.name for each in sheets]), load_merged_cells=False)
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > _MOST_CELLS:
        _refuse(f"the sheet's {rows:,} x {columns:,} cells are past the limit of {_MOST_CELLS:,}; save it as CSV")
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="") as out:
        csv.writer(out, lineterminator="\n").writerows([_as_text(cell, mark) for cell in row] for row in cells)


def _refuse(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(REFUSED)


def _first_filled(book: Any, names: list[str]) -> Any:
    filled = (sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).end)
    first = next(filled, None)
    if first is None:
        _refuse("the workbook is empty")
    if next(filled, None):
        print(f"read the sheet {first.name!r}; --sheet names another of {', '.join(map(repr, names))}", file=sys.stderr)
    return first


def _spelled(typed: str, names: list[str]) -> str:
    """The name of the sheet that was typed, in any case or as its number from 1."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.strip().casefold(): name for name in names} | {name: name for name in names}
    found = known.get(typed) or known.get(typed.strip().casefold())
    if found is None:
        _refuse(f"there is no sheet {typed!r}; the sheets are {', '.join(map(repr, names))}")
    return found


def _as_text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).upper()
    return " ".join(str(getattr(cell, "value", cell)).replace("\0", " ").split())  # an error's value is its #DIV/0!


if __name__ == "__main__":
    main(*sys.argv[1:])

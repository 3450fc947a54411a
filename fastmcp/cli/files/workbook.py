"""One sheet of an Excel or OpenDocument workbook as CSV, with a line for each row."""

import csv
import io
import zipfile
from typing import Any

from fastmcp._core import checks
from fastmcp.cli.output import listed, note

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # .xlsx and .ods are zip files, and .xls is a compound file
MOST_UNPACKED_BYTES, MOST_CELLS = 500 * 10**6, 20 * 10**6


def as_csv(data: bytes, name: str | None, mark: str) -> str:
    """The named sheet, or else the first that shows anything. Numbers get this decimal mark."""
    calamine = checks.optional_module("python_calamine", "excel")
    try:
        _require_small(data)
        sheet = _chosen_sheet(calamine, calamine.load_workbook(io.BytesIO(data)), name)
    except calamine.PasswordError:
        raise ValueError("the workbook has a password; save a copy without it") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"the file is no workbook that can be read ({error}); unpack it, or save it as CSV") from None
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > MOST_CELLS:
        raise ValueError(f"the sheet's {rows:,} x {columns:,} cells are past the limit of {MOST_CELLS:,}; use CSV")
    text, cells = io.StringIO(), sheet.to_python(skip_empty_area=False, preserve_errors=True)
    csv.writer(text, lineterminator="\n").writerows([_as_text(cell, mark) for cell in row] for row in cells)
    return text.getvalue()


def _require_small(data: bytes) -> None:
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(b"PK") else []
    if sum(part.file_size for part in parts) > MOST_UNPACKED_BYTES:
        raise ValueError(f"unpacked, the workbook is past the limit of {MOST_UNPACKED_BYTES // 10**6} MB; use CSV")


def _chosen_sheet(calamine: Any, book: Any, name: str | None) -> Any:
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if name is not None:
        return book.get_sheet_by_name(_spelled(name, names), load_merged_cells=False)
    visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    filled = (sheet for each in visible if (sheet := book.get_sheet_by_name(each, load_merged_cells=False)).end)
    first = next(filled, None)
    if first is None:
        raise ValueError("the workbook is empty")
    if next(filled, None):
        note(f"read the sheet {first.name!r}; --sheet names another of {listed(names)}")
    return first


def _spelled(typed: str, names: list[str]) -> str:
    """The name of the sheet that was typed, in any case or as its number from 1."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.strip().casefold(): name for name in names} | {name: name for name in names}
    if found := known.get(typed) or known.get(typed.strip().casefold()):
        return found
    raise ValueError(f"there is no sheet {typed!r}; the sheets are {listed(names)}")


def _as_text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).upper()
    return " ".join(str(getattr(cell, "value", cell)).replace("\0", " ").split())  # an error's value is its #DIV/0!

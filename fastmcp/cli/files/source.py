"""From a file, a workbook or standard input to UTF-8 text in which every line ends with a line feed."""

import re
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from fastmcp._core import checks
from fastmcp.cli.files import workbook
from fastmcp.cli.options import Encoding
from fastmcp.cli.output import note

MOST_BYTES = 500 * 10**6


class Source(NamedTuple):
    text: bytes
    separator: str | None  # if it is known
    is_workbook: bool


def read_source(options: Namespace) -> Source:
    with sys.stdin.buffer if options.file == "-" else Path(options.file).open("rb") as stream:
        is_too_large = options.file != "-" and Path(options.file).stat().st_size > MOST_BYTES
        data = b"" if is_too_large else stream.read(MOST_BYTES + 1)
    if is_too_large or len(data) > MOST_BYTES:
        raise ValueError(f"the file is past the limit of {MOST_BYTES // 10**6} MB; pass arrays to the library instead")
    if data.startswith(workbook.SIGNATURES):
        return Source(_sheet_as_csv(data, options), ",", is_workbook=True)
    if options.sheet is not None:
        raise ValueError("--sheet is for a workbook, and the file is text")
    text = _decoded(data, options.encoding).encode()
    if re.match(rb"\s*<(\?xml|!doctype|html|table)\b", text, re.IGNORECASE):  # as many a web site's ".xls" is
        raise ValueError("the file is HTML or XML; open it in a spreadsheet, and save it as .xlsx or CSV")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Source(text if text.endswith(b"\n") else text + b"\n", options.sep, is_workbook=False)


def _sheet_as_csv(data: bytes, options: Namespace) -> bytes:
    checks.optional_module("python_calamine", "excel")
    python = [sys.executable, "-P", "-X", "utf8", "-W", "ignore"]
    arguments = [options.decimal or ".", *([] if options.sheet is None else [options.sheet])]
    done = subprocess.run([*python, workbook.__file__, *arguments], input=data, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode == workbook.REFUSED:
        raise ValueError(said)
    if done.returncode:
        raise ValueError("the file is no workbook, or is damaged or too large; unpack it, or save it as CSV")
    if said:
        note(said)
    return done.stdout or b"\n"


def _decoded(data: bytes, encoding: Encoding) -> str:
    no_text = (
        f"the file is neither {encoding.name} text nor a workbook; "
        "unpack it, save it as CSV UTF-8, or give --encoding, such as utf-16le"
    )
    try:
        text = encoding.decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cure = "give --encoding, such as windows-1252, or save the file as CSV UTF-8"
        raise ValueError(no_text if b"\0" in data else f"line {line} is not {encoding.name} text; {cure}") from None
    if "\0" in text:
        raise ValueError(no_text)
    return text

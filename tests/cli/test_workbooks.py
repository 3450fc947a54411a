"""Workbooks give what their CSV gives. Those in workbooks/ were saved by LibreOffice, from examples/yields.csv."""

import csv
import datetime
import io
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

SAVED = sorted((Path(__file__).parent / "workbooks").iterdir())
BLOCKED = "--value", "yield", "--group", "variety", "--block", "field", "--json"


def save(name="t.xlsx", hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def means(outcome):
    return {group["group"]: group["mean"] for group in outcome.json["groups"]}


@pytest.mark.parametrize("file", SAVED, ids=lambda file: file.suffix)
def test_titles_blank_rows_totals_and_footnotes_are_as_in_csv(fastmcp, examples, file):
    outcome = fastmcp("compare", file, *BLOCKED)
    assert outcome.json == fastmcp("compare", examples / "yields.csv", *BLOCKED).json
    assert "read the sheet 'Yields'" in outcome.err
    assert "left out line 25, which sums up" in outcome.err
    assert "'#DIV/0!' in line 4, column 'b'" in fastmcp("compare", file, "--sheet", "faults").error
    assert means(fastmcp("compare", file, "--sheet", 2, "--skip", 4, "--json")) == {"a": 1.75, "b": 6}


@pytest.mark.parametrize(
    ("example", "command"),
    [
        ("markers", ["screen", "--y", "status"]),
        ("curve", ["select", "--y", "force"]),
        ("growth", ["compare", "--formula", "gain ~ diet * sex + age", "--group", "diet"]),
    ],
)
def test_every_command_reads_them(fastmcp, examples, example, command):
    file = examples / f"{example}.csv"
    rows = [[c if c[0].isalpha() else float(c) for c in row] for row in csv.reader(file.read_text().splitlines())]
    assert fastmcp(*command, "--json", save(data=rows)).json == fastmcp(*command, "--json", file).json


def test_new_rows_come_from_another_sheet(fastmcp):
    save(old=[["x", "y"], *([x, 2 * x + x % 2 / 100] for x in range(30))], new=[["x"], [4], [10.5]])
    outcome = fastmcp("select", "t.xlsx", "--y", "y", "--predict", "t.xlsx", "--predict-sheet", "new", "--json")
    assert outcome.json["predictions"] == pytest.approx([8, 21], abs=0.02)


def test_the_default_sheet_is_visible_and_holds_something(fastmcp, monkeypatch):
    table = [["a", "b"], [1, 5], [3, 7]]
    outcome = fastmcp("compare", save(empty=[], old=[["c", "d"], [1, 2]], new=table, hidden=["old"]), "--json")
    assert (means(outcome), outcome.err) == ({"a": 2, "b": 6}, "")
    assert "the sheets are 'empty', 'old', 'new'" in fastmcp("compare", "t.xlsx", "--sheet", "other").error
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("t.xlsx").read_bytes())))
    assert means(fastmcp("compare", "-", "--json")) == {"a": 2, "b": 6}


def test_cells_of_every_kind_are_labels(fastmcp):
    labels = ["007", 7, 1.125, True, datetime.date(2024, 3, 1), "two\nlines", 'a "b", c']
    save(data=[["g", "v"], *([label, n] for n, label in enumerate(labels * 2))])
    found = means(fastmcp("compare", "t.xlsx", "--group", "g", "--json"))
    assert list(found) == ["007", "7", "1.125", "TRUE", "2024-03-01", "two lines", 'a "b", c']


def test_numbers_stored_as_text_do_not_change_the_true_ones(fastmcp):
    save(data=[["a", "b"], [1.125, "1,5"], [2.375, "2,5"]])
    assert means(fastmcp("compare", "t.xlsx", "--json")) == {"a": 1.75, "b": 2}
    save(data=[["a", "b"], [1.125, 0.5], ["2,375", 1.5]])
    assert "'2,375' in line 3, column 'a', is stored as text" in fastmcp("compare", "t.xlsx").error
    assert means(fastmcp("compare", "t.xlsx", "--json", "--decimal", ",")) == {"a": 1.75, "b": 1}
    save(data=[["a", "b"], ["1,125", 0.5], ["2,375", 1.5]])
    assert "could be" in fastmcp("compare", "t.xlsx").error


def test_refusals_name_their_cause(fastmcp, monkeypatch):
    assert "--sheet is for a workbook" in fastmcp("compare", "t.csv", "--sheet", 1, table="a,b\n1,2\n").error
    assert "is HTML or XML" in fastmcp("compare", "t.csv", table="<!DOCTYPE html>\n<table></table>").error
    assert "the sheet has one column" in fastmcp("compare", save(data=[["a,b"], ["1,2"]])).error
    assert "the workbook is empty" in fastmcp("compare", save(data=[])).error
    assert "the file is empty" in fastmcp("compare", "t.xlsx", "--sheet", 1).error
    save(data=[["a", "b"], *[[]] * 1999, {16000: 1}])
    assert "2,001 x 16,000 cells are past the limit" in fastmcp("compare", "t.xlsx").error
    with zipfile.ZipFile("t.xlsx", "a") as book:
        book.writestr("picture", "")
        book.getinfo("picture").file_size = 10**9
    assert "unpacked, the workbook is past the limit" in fastmcp("compare", "t.xlsx").error
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "'excel' extra" in fastmcp("compare", "t.xlsx").error

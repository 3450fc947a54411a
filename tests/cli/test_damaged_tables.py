"""Files and formulas that are damaged at random give a result or one clear line, and never a traceback."""

import io
import random
import re
import zipfile
from pathlib import Path

import pytest

from fastmcp.cli.files import grid

TRIES = 60
PIECES = [*',;\t"\n\r .-%$e0\0=é\ufeff', "", "NA", "inf", "1e999", "1e308", "Total", "TRUE", "9" * 30, ",,,", '""']
TERMS = [
    *"~+-*/:^()`'.,|01 ]{é", "", "**", "diet", "age", "gain", "sex", "animal", "C(", "I(", "log(", "poly(", "bs(",
    "scale(", ", 2)", "levels=[", "1e999", "== 'f'", "lambda", "__class__",
]  # fmt: skip
COMMANDS = {
    "yields.csv": ["compare", "--value", "yield", "--group", "variety", "--block", "field"],
    "growth.csv": ["compare", "--formula", "gain ~ diet * sex + age", "--group", "diet"],
    "markers.csv": ["screen", "--y", "status"],
    "curve.csv": ["select", "--y", "force", "--family", "polynomial", "--predict", "t.csv"],
    "wide": ["compare"],
}
WIDE = b"Trial 7\n;a;b;c\n1;1,5;2;30%\n2;2,5;4;10%\n3;1.003,5;9;20%\n4;7;1;5%\nTotal;1.014,5;16;65%\n\nSource: lab\n"
FLAGS = [[], [], ["--omit-missing"], ["--spellings", "merge"], ["--skip", "2"], ["--header", "2"], ["--out", "r.md"]]
# Words of Python, NumPy or pandas that would show a fault which we had not foreseen.
NOT_OURS = re.compile(r"tokeniz|could not convert|invalid literal|operand|ufunc|dtype|broadcast|codec|NoneType|float")


def damaged(data, rng, pieces):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(min(len(data), rng.choice([40, len(data)])) + 1)
        gone = rng.choice([0, 0, 1, 1, 3, 20, len(data)])
        data = data[:at] + rng.choice(pieces).encode() + data[at + gone :]
    return data


def assert_is_answered(outcome):
    assert all(line.startswith("fastmcp: ") for line in outcome.err.splitlines())
    assert outcome.json if outcome.status == 0 else not NOT_OURS.search(outcome.error)


@pytest.mark.parametrize("name", COMMANDS)
def test_text(fastmcp, examples, name):
    rng, statuses = random.Random(0), set()
    clean = WIDE if name == "wide" else (examples / name).read_bytes()
    for _ in range(TRIES):
        outcome = fastmcp(*COMMANDS[name], "--json", "t.csv", *rng.choice(FLAGS), table=damaged(clean, rng, PIECES))
        assert_is_answered(outcome)
        statuses.add(outcome.status)
    assert statuses == {0, 2}


@pytest.mark.parametrize("name", ["yields.csv", "growth.csv", "wide"])
def test_text_is_read_alike_in_pieces(fastmcp, examples, monkeypatch, name):
    rng, clean = random.Random(1), WIDE if name == "wide" else (examples / name).read_bytes()
    for _ in range(TRIES):
        command, table = [*COMMANDS[name], "--json", "t.csv", *rng.choice(FLAGS)], damaged(clean, rng, PIECES)
        whole = fastmcp(*command, table=table)
        with monkeypatch.context() as patch:
            patch.setattr(grid, "_BYTES_IN_A_PIECE", len(clean) // rng.choice([2, 5]))
            assert fastmcp(*command) == whole


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_workbooks(fastmcp, ending):
    rng, clean = random.Random(0), (Path(__file__).parent / "workbooks" / f"yields.{ending}").read_bytes()
    for attempt in range(TRIES // 2):
        data = overwritten(clean, rng) if ending == "xls" or attempt % 3 == 0 else damaged_within(clean, rng)
        assert_is_answered(fastmcp(*COMMANDS["yields.csv"], "--json", "t.csv", table=data))


def overwritten(data, rng):
    data = bytearray(data[: rng.choice([len(data)] * 5 + [rng.randrange(10, len(data))])])
    for _ in range(rng.choice([1, 3, 20])):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def damaged_within(data, rng):
    """A sound zip file, one of whose parts is not."""
    clean, packed = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    chosen = rng.choice([name for name in clean.namelist() if re.search("sheet1|content|workbook|Strings", name)])
    with zipfile.ZipFile(packed, "w") as book:
        for name in clean.namelist():
            book.writestr(name, damaged(clean.read(name), rng, PIECES) if name == chosen else clean.read(name))
    return packed.getvalue()


@pytest.mark.parametrize("formula", ["gain ~ diet * sex + age", "log(gain) ~ C(diet) + poly(age, 2) + I(age / 7):sex"])
def test_formulas(fastmcp, examples, formula):
    rng, statuses = random.Random(0), set()
    for _ in range(2 * TRIES):
        words = re.findall(r"\w+\(?|.", formula)
        for _ in range(rng.choice([1, 1, 2, 3])):
            at = rng.randrange(len(words))
            words[at : at + rng.choice([0, 1])] = [rng.choice(TERMS)]
        group = rng.choice([[], ["--group", "diet"]])
        outcome = fastmcp("compare", examples / "growth.csv", f"--formula={''.join(words)}", *group, "--json")
        assert_is_answered(outcome)
        statuses.add(outcome.status)
    assert statuses == {0, 2}

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from fastmcp.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    @property
    def error(self):
        """The one line that a failure must end with."""
        assert (self.status, self.out) == (2, "")
        assert self.err.count("fastmcp: error: ") == 1
        assert self.err.splitlines()[-1].startswith("fastmcp: error: ")
        return self.err.splitlines()[-1]


@pytest.fixture
def examples():
    return Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def fastmcp(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. `table` is saved there as t.csv first."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, table=None):
        if table is not None:
            Path("t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:  # --help
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run

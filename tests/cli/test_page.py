"""The manual's page on the command line is true."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fastmcp import cli

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "command-line.md").read_text("utf-8")
SESSIONS = re.findall(r"^```console\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.split()[2])
def test_the_commands_print_what_it_shows(fastmcp, examples, session):
    shutil.copytree(examples, "examples")
    for step in session.split("$ fastmcp ")[1:]:
        command, _, shown = step.partition("\n")
        outcome = fastmcp(*shlex.split(command))
        assert outcome.status == 0, outcome.err
        assert doctest.OutputChecker().check_output(shown, outcome.out, doctest.ELLIPSIS), outcome.out


@pytest.mark.parametrize("command", cli._COMMANDS)
def test_it_names_every_option(fastmcp, command):
    assert set(re.findall(r"--[a-z-]+", fastmcp(command, "--help").out)) <= set(re.findall(r"--[a-z-]+", PAGE))

"""The `fastmcp` command. Each subcommand is a module with `EXAMPLE`, `add_options` and `run`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from fastmcp.cli import saving
from fastmcp.cli.output import note, with_flags
from fastmcp.kernels import jit

_COMMANDS = "demo", "select", "compare", "screen", "simulate", "warmup"
_TAKE_ANY_ENDING = "select", "simulate"  # for --out, as scripts rely on
_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


@jit.without_garbage_collection()  # imports leave none
def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """The parser of the command that the arguments start with, or else of all, which take longer to import."""
    # No abbreviations: a script that used one would break when a later option shares its prefix.
    parser = _Parser("fastmcp", description=sys.modules["fastmcp"].__doc__, allow_abbrev=False)
    parser.epilog = "example: fastmcp demo"
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    named = [name for name in _COMMANDS if name in arguments[:1]]
    for name in named or _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_options(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        out = saving.any_file if name in _TAKE_ANY_ENDING else saving.table_file
        command.add_argument("--out", type=out, metavar="FILE", help="save the tables to a .csv or .md file")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    atexit.register(gc.freeze)  # a last collection of Numba's and pandas' objects would add a quarter to a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show is no failure
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {with_flags(str(message))}")
            arguments = sys.argv[1:] if argv is None else list(argv)
            options = _parser(arguments).parse_args(arguments)
            if options.out:
                saving.require_unread(options, options.out)
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        note("interrupted")
        return _INTERRUPTED
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return _BAD_INPUT
    except (ValueError, ArithmeticError, ImportError, MemoryError, RuntimeError) as error:
        note(f"error: {with_flags(str(error)) or 'out of memory'}")
        return _BAD_INPUT
    return 0

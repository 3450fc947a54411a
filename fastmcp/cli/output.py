"""Results go to stdout, and everything else to stderr."""

import json
import math
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from tqdm import tqdm

from fastmcp._core.results import Table, printable
from fastmcp.inference.omnibus import TestResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

_MOST_LISTED = 12
_FLAGS = {
    "higher_is_better=True": "--higher-is-better",
    "higher_is_better=False": "--lower-is-better",
    "exact=False": "--no-exact",
    "exact= ": "--no-exact ",
    "standard_error='harmonic'": "--standard-error harmonic",
    "and Estimates hold none; use 'single-step'": "so it does not go with --formula; use --method single-step",
    "use 'single-step', or contrasts()": "use --method single-step, or --contrasts",
    "so only compare takes it; use 'single-step'": "so it does not go with --contrasts; use --adjust single-step",
    "contrasts() tests": "--contrasts pairs tests",
    "'max-t-stepdown'": "max-t-stepdown",
    "among the factors and by": "among --group and --by",
    "use type=2": "use --anova-type 2",
}


def note(message: str) -> None:
    print(f"fastmcp: {printable(message)}", file=sys.stderr)


def listed(names: Sequence[Any]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more


def with_flags(message: str) -> str:
    """The library's advice, as one would type it here."""
    message = re.sub(
        r"\b(task|loss|method|rule|index|probe|adjust|alternative|best|by|cov)='([\w-]+)'", r"--\1 \2", message
    )
    message = re.sub(r"\bscores=range\((\d+)\)", lambda k: f"--scores {','.join(map(str, range(int(k[1]))))}", message)
    message = re.sub(r"\bat=\{'([^']+)': \[\.\.\.\]\}", r"--at \1=VALUE", message)
    message = re.sub(
        r"\b(?:adjust|control|alternative|best|trim|k_ratio|resamples|at|scores|standard_error)=(?![\w'{\[])",
        _flag,
        message,
    )
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)
    return message


def _flag(argument: re.Match[str]) -> str:
    return "--" + argument[0].removesuffix("=").replace("_", "-")


def progress(steps: Sequence[T], what: str) -> Iterable[T]:
    """A bar on a terminal, and silence elsewhere."""
    return tqdm(steps, what, leave=False, disable=None)


def show(options: Namespace, report: object, fields: Mapping[str, Any]) -> None:
    print(json.dumps(_plain(fields), indent=2) if options.json else report)


def records(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def omnibus_fields(test: TestResult) -> dict[str, Any]:
    return {"name": test.name, "statistic": test.statistic, "df": test.df, "pvalue": test.pvalue}


def _plain(value: Any) -> Any:
    """Python's own types, with None for the NaN and infinities that JSON cannot spell."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def panels(path: Path, columns: int, rows: int = 1, height: float = 4.2) -> Iterator[list["Axes"]]:
    """Axes to draw on, which are then saved. No window opens."""
    from matplotlib.figure import Figure

    figure = Figure((6.4 * columns, height * rows), layout="constrained")
    yield list(figure.subplots(rows, columns, squeeze=False).flat)
    figure.savefig(path, dpi=150)

"""The file format of score tables: one JSON object, which docs/scores.md describes."""

import json
import math
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp.models.family import Status
from fastmcp.selection.tables import read_sizes

FORMAT = "fastmcp-scores"
_LAST_STATUS = {1: Status.FAILED, 2: Status.NOT_RUN}  # by version


def _stored_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_stored_label(part) for part in label]
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if label is None or isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    raise ValueError(f"the label {label!r} cannot be saved; use text, finite numbers, None or tuples of them")


def _read_label(stored: Any) -> Hashable:
    return tuple(map(_read_label, stored)) if isinstance(stored, list) else stored


def write(scores: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the fields of Scores in the lowest version that holds them, so that earlier releases can read it."""
    was_raced = (scores["status"] == Status.NOT_RUN).any()
    record = {
        "format": FORMAT,
        "version": 2 if was_raced else 1,
        "labels": _stored_label(scores["labels"]),
        "complexity": scores["complexity"],
        "loss": scores["loss"],
        "higher_is_better": bool(scores["higher_is_better"]),
        "n_train": scores["n_train"],
        "n_test": scores["n_test"],
        "values": np.where(np.isnan(scores["values"]), np.array(None), scores["values"]).tolist(),
        "status": scores["status"].tolist(),
    }
    Path(path).write_text(json.dumps(record, allow_nan=False) + "\n", encoding="utf-8")


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read and check a file, and return the fields of Scores."""
    try:
        return _fields(json.loads(Path(path).read_text(encoding="utf-8")))
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as scores: {cause}") from None


def _fields(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"its format is not {FORMAT!r}")
    if record["version"] not in list(_LAST_STATUS):
        raise ValueError(f"it has version {record['version']!r}, and this release reads versions 1 and 2")
    for name, kind in {"labels": list, "complexity": str, "loss": str, "higher_is_better": bool}.items():
        if not isinstance(record[name], kind):
            raise ValueError(f"{name} must be a {kind.__name__}, not {record[name]!r}")
    labels = tuple(map(_read_label, record["labels"]))
    values, status = checks.floats("values", record["values"]), checks.floats("status", record["status"])
    if values.ndim != 3 or not values.size or status.shape != values.shape:
        raise ValueError("values and status must both be shaped (models, repeats, folds)")
    if not len(labels) == len(set(labels)) == len(values):
        raise ValueError(f"labels must be {len(values)} different names")
    checks.require("status", status, np.isin(status, range(_LAST_STATUS[record["version"]] + 1)), "a Status")
    valid = np.where(status >= Status.FAILED, np.isnan(values), np.isfinite(values))
    checks.require("values", values, valid, "null where a fit failed or was not run, and finite elsewhere")
    ran = np.count_nonzero(status != Status.NOT_RUN, axis=(1, 2))
    unfailed = ran[~(status == Status.FAILED).any(axis=(1, 2))]
    if len(unfailed) and (unfailed.max() < values[0].size or unfailed.min() < min(2, values[0].size)):
        raise ValueError("in a race some model must run on every split, and each on at least two")
    n_train, n_test = read_sizes(record["n_train"], record["n_test"])
    fields = {name: record[name] for name in ("loss", "higher_is_better", "complexity")}
    return fields | {
        "labels": labels,
        "values": values,
        "status": status.astype(np.uint8),
        "n_train": n_train,
        "n_test": n_test,
    }

"""Files that appear whole or not at all, so that processes can share a folder and be killed."""

import json
import os
import uuid
from pathlib import Path
from typing import Any


def write_whole(file: Path, content: bytes, exclusive: bool = False) -> None:
    """Write under a hidden name, and then rename. If `exclusive`, an existing file gives FileExistsError."""
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as handle:
            handle.write(content)
            handle.flush()
            os.fsync(handle.fileno())
        if exclusive:
            _link(partial, file)
        else:
            partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _link(partial: Path, file: Path) -> None:
    """Unlike a rename, a link never takes the place of another process's file."""
    try:
        os.link(partial, file)
    except OSError:  # it exists, or the file system has no links
        if file.exists():
            raise FileExistsError(file) from None
        partial.replace(file)


def write_json(file: Path, record: dict[str, Any], exclusive: bool = False) -> None:
    write_whole(file, json.dumps(record, indent=1).encode() + b"\n", exclusive)


def read_json(file: Path, *required: str) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        return {**record, **{name: record[name] for name in required}}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is damaged ({error!r}); restore it, or start a new store") from None

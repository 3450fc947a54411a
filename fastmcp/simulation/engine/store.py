"""Finished chunks on disk. docs/studies.md describes the format."""

import contextlib
import io
import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp.simulation.engine.tally import Tally

FORMAT, VERSION = "fastmcp-study", 2
_CHUNK_NAME = re.compile(r"(\d{12})-(\d{12})\.npz")
_OF_THE_SYSTEM = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "desktop.ini", "Thumbs.db", "@eaDir"}


class Store:
    """Any number of processes may share one: chunks are only ever added, and each file appears whole."""

    def __init__(self, path: str | os.PathLike[str], rng: seeds.Seed) -> None:
        self.root = Path(path).expanduser()
        self.root.mkdir(parents=True, exist_ok=True)
        self._manifest = self.root / "study.json"
        self.seed = seeds.key_of(rng)
        has_files = any(file.name not in _OF_THE_SYSTEM for file in self.root.glob("[!.]*"))
        if not self._manifest.exists():
            if has_files:
                raise ValueError(f"store {self.root} holds other files, and no study.json; use an empty folder")
            with contextlib.suppress(FileExistsError):  # another process came first
                _write_json(self._manifest, self._header(), exclusive=True)
        stored = _read_json(self._manifest, "format", "version", "seed")
        if stored["format"] != FORMAT or stored["version"] not in range(1, VERSION + 1):
            found = f"{stored['format']} version {stored['version']}"
            raise ValueError(f"store {self.root} is {found}; this release reads {FORMAT} up to version {VERSION}")
        if rng is not None and self.seed != stored["seed"]:
            raise ValueError(f"store {self.root} has another seed: {stored['seed']} there and {self.seed} here")
        self.seed, self._version = stored["seed"], stored["version"]

    def _header(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, "seed": self.seed}

    def folders(self) -> list["Folder"]:
        """Those that no other replaces. Of names that count up, "-2" comes before "-10"."""
        paths = [file.parent for file in self.root.glob("*/scenario.json")]
        folders = [self.folder(path.name) for path in sorted(paths, key=lambda path: (len(path.name), path))]
        replaced = {folder.record.get("replaces") for folder in folders}
        return [folder for folder in folders if folder.path.name not in replaced]

    def folder(self, name: str) -> "Folder":
        path = self.root / name
        return Folder(path, self.seed, _read_json(path / "scenario.json", "scenario", "block_size"))

    def write_record(self, name: str, record: dict[str, Any], exclusive: bool) -> "Folder":
        """If `exclusive`, it raises FileExistsError where the folder has a record."""
        if self._version < VERSION:
            _write_json(self._manifest, self._header())
            self._version = VERSION
        (self.root / name).mkdir(exist_ok=True)
        _write_json(self.root / name / "scenario.json", record, exclusive)
        return Folder(self.root / name, self.seed, record)


class Folder:
    """One scenario's record and chunks."""

    def __init__(self, path: Path, seed: int, record: dict[str, Any]) -> None:
        self.path, self.record = path, record
        self._seed = seed

    def chunks(self) -> list[range]:
        matches = map(_CHUNK_NAME.fullmatch, sorted(os.listdir(self.path)))
        return [range(int(match[1]), int(match[2])) for match in matches if match]

    def _file(self, chunk: range) -> tuple[Path, str]:
        """A chunk's path, and the identity that is written inside it."""
        name = f"{chunk.start:012d}-{chunk.stop:012d}"
        return self.path / f"{name}.npz", f"{self._seed}/{self.path.name}/{name}"

    def save(self, chunk: range, tally: Tally) -> None:
        file, identity = self._file(chunk)
        content = io.BytesIO()
        np.savez(content, identity=identity, **dict(list(tally._asdict().items())[:5]))
        _write(file, content.getvalue())

    def load(self, chunk: range, quietly: bool = False) -> Tally | None:
        file, identity = self._file(chunk)
        if not file.exists():
            return None
        content = io.BytesIO(file.read_bytes())
        try:
            with np.load(content, allow_pickle=False) as arrays:
                if arrays.zip.testzip() or arrays["identity"] != identity:
                    raise ValueError("its checksum or identity is wrong")
                return Tally(int(arrays["replicates"]), *(arrays[name] for name in Tally._fields[1:5]))
        except Exception as error:  # zipfile and NumPy raise a dozen kinds for damaged bytes
            if not quietly:
                checks.warn(f"chunk {file} is damaged, and is recomputed: {error}")
            return None


def _write(file: Path, content: bytes, exclusive: bool = False) -> None:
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


def _write_json(file: Path, record: dict[str, Any], exclusive: bool = False) -> None:
    _write(file, json.dumps(record, indent=1).encode() + b"\n", exclusive)


def _read_json(file: Path, *required: str) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        return {**record, **{name: record[name] for name in required}}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is damaged ({error!r}); restore it, or start a new store") from None

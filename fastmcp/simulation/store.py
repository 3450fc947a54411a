"""Finished chunks on disk. docs/studies.md describes the format."""

import io
import json
import os
import uuid
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp import _seeds
from fastmcp.simulation.chunks import Job
from fastmcp.simulation.description import differences, digest
from fastmcp.simulation.tally import Tally

FORMAT, VERSION = "fastmcp-study", 1


class Store:
    """Any number of processes may share one: files are only ever added, and each appears whole."""

    def __init__(self, path: str | os.PathLike[str], rng: _seeds.Seed) -> None:
        self._root = Path(path).expanduser()
        self._folders: dict[int, Path] = {}
        self._root.mkdir(parents=True, exist_ok=True)
        has_files, manifest = any(self._root.glob("[!.]*")), self._root / "study.json"
        if not manifest.exists():
            if has_files:
                raise ValueError(f"store {self._root} holds other files, and no study.json; use an empty folder")
            self.seed = _seeds.key_of(rng)
            _write_json(manifest, {"format": FORMAT, "version": VERSION, "seed": self.seed})
            return
        stored = _read_json(manifest, "format", "version", "seed")
        if (stored["format"], stored["version"]) != (FORMAT, VERSION):
            found = f"{stored['format']} version {stored['version']}"
            raise ValueError(f"store {self._root} is {found}; this release reads {FORMAT} up to version {VERSION}")
        self.seed = stored["seed"] if rng is None else _seeds.key_of(rng)
        if self.seed != stored["seed"]:
            raise ValueError(f"store {self._root} has another seed: {stored['seed']} there and {self.seed} here")

    def admit(self, jobs: list[Job]) -> list[Job]:
        """The jobs, with the block sizes that the store has for them. Every stored scenario must be among them."""
        names, known = [digest(job.description) for job in jobs], {}
        given = dict(zip(names, (job.description for job in jobs), strict=True))
        for file in sorted(self._root.glob("*/scenario.json")):
            stored, name = _read_json(file, "scenario", "block_size"), file.parent.name
            if name not in given:  # a later release, or another Python, may describe it a little differently
                found, name = min(
                    ((differences(stored["scenario"], given[n]), n) for n in given), key=lambda c: len(c[0])
                )
                if found:
                    nearest = f"Against scenario {names.index(name)}, the nearest: {'; '.join(found)}"
                    raise ValueError(f"store {self._root} holds a different scenario. {nearest}")
            known[name] = file.parent, stored["block_size"]
        admitted = []
        for job, name in zip(jobs, names, strict=True):
            if name not in known:
                (self._root / name).mkdir(exist_ok=True)
                record = {"scenario": job.description, "block_size": job.block_size}
                _write_json(self._root / name / "scenario.json", record)
                known[name] = self._root / name, job.block_size
            self._folders[job.position] = known[name][0]
            admitted.append(replace(job, block_size=known[name][1]))
        return admitted

    def _file(self, job: Job, chunk: range) -> tuple[Path, str]:
        """A chunk's path, and the identity that is written inside it."""
        folder, name = self._folders[job.position], f"{chunk.start:012d}-{chunk.stop:012d}"
        return folder / f"{name}.npz", f"{self.seed}/{folder.name}/{name}"

    def save(self, job: Job, chunk: range, tally: Tally) -> None:
        (file, identity), content = self._file(job, chunk), io.BytesIO()
        np.savez(content, identity=identity, **tally._asdict())
        _write(file, content.getvalue())

    def load(self, job: Job, chunk: range) -> Tally | None:
        file, identity = self._file(job, chunk)
        if not file.exists():
            return None
        content = io.BytesIO(file.read_bytes())
        try:
            with np.load(content, allow_pickle=False) as arrays:
                if arrays.zip.testzip() or arrays["identity"] != identity:
                    raise ValueError("its checksum or identity is wrong")
                return Tally(int(arrays["replicates"]), *(arrays[name] for name in Tally._fields[1:]))
        except Exception as error:  # zipfile and NumPy raise a dozen kinds for damaged bytes
            warnings.warn(f"chunk {file} is damaged, and is recomputed: {error}", stacklevel=2)
            return None


def _write(file: Path, content: bytes) -> None:
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as handle:
            handle.write(content)
            handle.flush()
            os.fsync(handle.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _write_json(file: Path, record: dict[str, Any]) -> None:
    _write(file, json.dumps(record).encode() + b"\n")


def _read_json(file: Path, *fields: str) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        return {name: record[name] for name in fields}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is damaged ({error!r}); restore it, or start a new store") from None

"""Finished chunks on disk. docs/studies.md describes the format."""

import io
import json
import os
import uuid
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp._core import seeds
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import STATE, differences, digest
from fastmcp.simulation.engine.tally import Tally

FORMAT, VERSION = "fastmcp-study", 1


class Store:
    """Any number of processes may share one: files are only ever added, and each appears whole."""

    def __init__(self, path: str | os.PathLike[str], rng: seeds.Seed) -> None:
        self._root = Path(path).expanduser()
        self._folders: dict[int, Path] = {}
        self._root.mkdir(parents=True, exist_ok=True)
        has_files, manifest = any(self._root.glob("[!.]*")), self._root / "study.json"
        if not manifest.exists():
            if has_files:
                raise ValueError(f"store {self._root} holds other files, and no study.json; use an empty folder")
            self.seed = seeds.key_of(rng)
            _write_json(manifest, {"format": FORMAT, "version": VERSION, "seed": self.seed})
            return
        stored = _read_json(manifest, "format", "version", "seed")
        if (stored["format"], stored["version"]) != (FORMAT, VERSION):
            found = f"{stored['format']} version {stored['version']}"
            raise ValueError(f"store {self._root} is {found}; this release reads {FORMAT} up to version {VERSION}")
        self.seed = stored["seed"] if rng is None else seeds.key_of(rng)
        if self.seed != stored["seed"]:
            raise ValueError(f"store {self._root} has another seed: {stored['seed']} there and {self.seed} here")

    def admit(self, jobs: list[Job]) -> list[Job]:
        """The jobs, with the block sizes that the store has for them. Every stored scenario must be among them."""
        names, known = _names(jobs), {}
        # Folders that look alike are claimed in turn, so "-2" must come before "-10".
        found = sorted(self._root.glob("*/scenario.json"), key=lambda file: (len(file.parent.name), file))
        files = {file.parent.name: file for file in found}
        unclaimed = {name: job for name, job in zip(names, jobs, strict=True) if name not in files}
        for name, file in files.items():
            stored = _read_json(file, "scenario", "block_size")
            if name not in names:  # a later release, or another Python, may describe it a little differently
                name = self._claim(file.parent, stored["scenario"], unclaimed, jobs)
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

    def _claim(self, folder: Path, stored: Any, unclaimed: dict[str, Job], jobs: list[Job]) -> str:
        """The name of the job that a stored scenario stands for, which is then no longer unclaimed."""

        def doubts(job: Job) -> tuple[list[str], list[str]]:
            found = differences(stored, job.description)
            return [each for each in found if each[0] != STATE], [each[1:] for each in found if each[0] == STATE]

        nearest = min(unclaimed.values() or jobs, key=lambda job: [len(kind) for kind in doubts(job)])
        certain, possible = doubts(nearest)
        if certain or not unclaimed:
            raise ValueError(
                f"store {self._root} holds a different scenario, in {folder.name}. Against scenario "
                f"{nearest.position}, the nearest: {'; '.join(certain + possible) or 'it is stored twice'}"
            )
        if possible:
            advice = f"It is taken for state that leaves the results alone; if it is a setting, delete {folder}"
            warnings.warn(f"in scenario {nearest.position}, {'; '.join(possible)}. {advice}", stacklevel=4)
        name = next(name for name, job in unclaimed.items() if job is nearest)
        del unclaimed[name]
        return name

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


def _names(jobs: list[Job]) -> list[str]:
    """A folder for each job. Jobs that look alike may still differ in what no description sees, so they count up."""
    seen, names = Counter[str](), []
    for job in jobs:
        name = digest(job.description)
        names.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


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

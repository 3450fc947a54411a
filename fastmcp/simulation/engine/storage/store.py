"""Finished chunks on disk. docs/stores.md describes the format."""

import contextlib
import os
from pathlib import Path
from typing import Any

from fastmcp._core import seeds
from fastmcp.simulation.engine.storage.files import read_json, write_json
from fastmcp.simulation.engine.storage.folder import Folder

FORMAT, VERSION = "fastmcp-study", 3
_OF_THE_SYSTEM = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "desktop.ini", "Thumbs.db", "@eaDir"}


class Store:
    """A folder of results. Processes may share one, since chunks are only ever added and each file appears whole."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.root = Path(path).expanduser()
        self._manifest = self.root / "study.json"
        if not self._manifest.exists():
            raise ValueError(f"{self.root} is no store: it has no study.json")
        stored = read_json(self._manifest, "format", "version", "seed")
        if stored["format"] != FORMAT or stored["version"] not in range(1, VERSION + 1):
            found = f"{stored['format']} version {stored['version']}"
            raise ValueError(f"store {self.root} is {found}; this release reads {FORMAT} up to version {VERSION}")
        self.seed: int = stored["seed"]
        self._version = stored["version"]

    @classmethod
    def for_writing(cls, path: str | os.PathLike[str], rng: seeds.Seed) -> "Store":
        """Open a store, or begin one. Without `rng`, the seed is the stored one."""
        root, seed = Path(path).expanduser(), seeds.key_of(rng)
        root.mkdir(parents=True, exist_ok=True)
        has_files = any(file.name not in _OF_THE_SYSTEM for file in root.glob("[!.]*"))
        if not (root / "study.json").exists():
            if has_files:
                raise ValueError(f"store {root} holds other files, and no study.json; use an empty folder")
            with contextlib.suppress(FileExistsError):  # another process came first
                write_json(root / "study.json", _header(seed), exclusive=True)
        store = cls(root)
        if rng is not None and seed != store.seed:
            raise ValueError(f"store {root} has another seed: {store.seed} there and {seed} here")
        return store

    def folders(self) -> list[Folder]:
        """The folders that no other replaces. Of names that are numbered, "-2" comes before "-10"."""
        paths = [file.parent for file in self.root.glob("*/scenario.json")]
        folders = [self.folder(path.name) for path in sorted(paths, key=lambda path: (len(path.name), path))]
        replaced = {folder.record.get("replaces") for folder in folders}
        return [folder for folder in folders if folder.path.name not in replaced]

    def folder(self, name: str) -> Folder:
        path = self.root / name
        return Folder(path, self.seed, read_json(path / "scenario.json", "scenario", "block_size"))

    def _upgrade(self) -> None:
        """Raise the store's version, before anything is written that an earlier release would misread."""
        if self._version < VERSION:
            write_json(self._manifest, _header(self.seed))
            self._version = VERSION

    def write_record(self, name: str, record: dict[str, Any], exclusive: bool) -> Folder:
        """Write a folder's scenario.json. If `exclusive`, an existing one gives FileExistsError."""
        self._upgrade()
        (self.root / name).mkdir(exist_ok=True)
        write_json(self.root / name / "scenario.json", record, exclusive)
        return Folder(self.root / name, self.seed, record)


def _header(seed: int) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "seed": seed}

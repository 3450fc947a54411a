"""One folder of a store: the record of a scenario or a part of one, and its chunks."""

import io
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.attempts import Failure
from fastmcp.simulation.engine.storage.files import write_whole
from fastmcp.simulation.engine.storage.outline import Outline
from fastmcp.simulation.engine.tally import Failures, Kept, Tally
from fastmcp.simulation.engine.totals import Cells

# A chunk of only some of the folder's rows and measures names them by two masks.
_CHUNK_NAME = re.compile(r"(\d{12})-(\d{12})(?:-([0-9a-f]+)-([0-9a-f]+))?\.npz")
_SUMS = "sums", "products", "counts", "samples"


@dataclass(frozen=True, eq=False)
class Folder:
    path: Path
    seed: int
    record: dict[str, Any]  # its scenario.json
    only: Cells | None = None  # what is read and written, where a call lacks some of its rows or measures

    @cached_property
    def outline(self) -> Outline:
        return Outline.of_record(self.record, self._first_chunk)

    @cached_property
    def all_cells(self) -> Cells:
        return Cells(*map(tuple, self.record["cells"])) if "cells" in self.record else self.outline.cells

    @property
    def cells(self) -> Cells:
        return self.only or self.all_cells

    def restricted(self, cells: Cells) -> "Folder":
        """A view that reads and writes only these cells, which must be in the folder's order."""
        return replace(self, only=None if cells == self.all_cells else cells)

    def listing(self) -> dict[Cells | None, list[range]]:
        """The chunks on disk, by what they hold. None stands for all."""
        listing: dict[Cells | None, list[range]] = {None: []}
        for match in filter(None, map(_CHUNK_NAME.fullmatch, sorted(os.listdir(self.path)))):
            start, stop, row_mask, measure_mask = match.groups()
            cells = None
            if row_mask:
                rows, measures = self.all_cells
                cells = Cells(_named_by(row_mask, rows), _named_by(measure_mask, measures))
            listing.setdefault(cells, []).append(range(int(start), int(stop)))
        return listing

    @cached_property
    def _sources(self) -> list[Cells | None]:
        """The kinds of chunk that hold all that is wanted."""
        if self.only is None:
            return [None]
        return [cells for cells in self.listing() | {self.only: []} if not cells or cells.each() >= self.only.each()]

    def chunks(self) -> list[range]:
        listing = self.listing()
        found = {chunk for cells in self._sources for chunk in listing.get(cells, [])}
        return sorted(found, key=lambda chunk: (chunk.start, chunk.stop))

    def save(self, chunk: range, tally: Tally) -> None:
        file, identity = self._file(chunk, self.only)
        content = io.BytesIO()
        np.savez(content, identity=identity, **_as_arrays(tally))
        write_whole(file, content.getvalue())

    def load(
        self,
        chunk: range,
        keep: bool = False,
        is_usable: Callable[[Tally], bool] = bool,
        if_damaged: str = "recomputed",
    ) -> Tally | None:
        """A chunk's tally, or None if no usable file holds it. With `keep`, it has any kept values too.

        A damaged file gives a warning that ends in `if_damaged`, unless that is empty.
        """
        for cells in self._sources:
            tally = self._read(chunk, cells, keep, if_damaged)
            if tally and self.only and self.only != cells:
                held = cells or self.all_cells
                rows = [held.rows.index(row) for row in self.only.rows]
                measures = [held.measures.index(measure) for measure in self.only.measures]
                tally = tally.take(rows, measures)
                tally = tally.with_items(max(len(self.outline.items[row]) for row in self.only.rows))
            if tally and is_usable(tally):
                return tally
        return None

    def _read(self, chunk: range, cells: Cells | None, keep: bool, if_damaged: str) -> Tally | None:
        file, identity = self._file(chunk, cells)
        if not file.exists():
            return None
        with file.open("rb") as handle:
            try:
                with np.load(handle, allow_pickle=False) as arrays:
                    if arrays.zip.testzip() or arrays["identity"] != identity:
                        raise ValueError("its checksum or identity is wrong")
                    return _from_arrays(arrays, keep)
            except Exception as error:  # zipfile and NumPy raise a dozen kinds for damaged bytes
                if if_damaged:
                    checks.warn(f"chunk {file} is damaged, and is {if_damaged}: {error}")
                return None

    def _first_chunk(self) -> Tally | None:
        return next(filter(None, (self._read(chunk, None, False, "") for chunk in self.listing()[None])), None)

    def _file(self, chunk: range, cells: Cells | None) -> tuple[Path, str]:
        """A chunk's path, and the identity that is written inside it."""
        masks = map(_mask_of, cells, self.all_cells) if cells else ()
        name = "-".join([f"{chunk.start:012d}", f"{chunk.stop:012d}", *masks])
        return self.path / f"{name}.npz", f"{self.seed}/{self.path.name}/{name}"


def _mask_of(some: tuple[str, ...], names: tuple[str, ...]) -> str:
    return f"{sum(1 << names.index(name) for name in some):x}"


def _named_by(mask: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for position, name in enumerate(names) if int(mask, 16) >> position & 1)


def _as_arrays(tally: Tally) -> dict[str, Any]:
    arrays = {name: getattr(tally, name) for name in ("replicates", *_SUMS)}
    if tally.failures:
        together, unpaired, listed = tally.failures
        arrays |= {"failed_together": together, "unpaired": unpaired}
        arrays |= {"failures": [each[:2] for each in listed], "errors": [each.error for each in listed]}
    return arrays | (tally.kept._asdict() if tally.kept else {})


def _from_arrays(arrays: Mapping[str, Any], keep: bool) -> Tally:
    failures = None
    if "failures" in arrays:
        listed = zip(arrays["failures"].tolist(), arrays["errors"].tolist(), strict=True)
        first = tuple(Failure(replicate, row, error) for (replicate, row), error in listed)
        failures = Failures(arrays["failed_together"], arrays["unpaired"], first)
    kept = Kept(*(arrays[name] for name in Kept._fields)) if keep and "values" in arrays else None
    sums, products, counts, samples = (arrays[name] for name in _SUMS)
    return Tally(int(arrays["replicates"]), sums, products, counts, samples, failures, kept)

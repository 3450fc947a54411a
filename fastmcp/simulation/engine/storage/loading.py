"""Reads a store as it stands, without the code of its scenarios."""

import bisect
import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fastmcp._core import checks
from fastmcp.simulation.engine.description import differences
from fastmcp.simulation.engine.scenario import NAMED_ARGUMENTS
from fastmcp.simulation.engine.storage.earlier_records import may_be_miscounted
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.storage.outline import StoredScenario
from fastmcp.simulation.engine.storage.store import Store
from fastmcp.simulation.engine.tally import Kept
from fastmcp.simulation.engine.totals import Part, Results, Total


class Loaded(NamedTuple):
    scenarios: tuple[StoredScenario, ...]
    seed: int
    results: tuple[Results, ...]
    counts_failures: bool


def load_store(path: str | os.PathLike[str]) -> Loaded:
    store = Store(path)
    folders = [folder for folder in store.folders() if any(folder.listing().values())]
    scenarios, results = [], []
    for together in _by_scenario(folders):
        parts = [part for folder in together for part in _parts_of(folder) if part.tally.replicates]
        if parts:
            scenarios.append(_scenario_of(together, parts))
            results.append(Results(scenarios[-1]._cells, sorted(parts, key=lambda part: -part.tally.replicates)))
    if not scenarios:
        raise ValueError(f"store {store.root} holds no results yet")
    if any(part.replicates != (range(part.tally.replicates),) for each in results for part in each.parts):
        checks.warn(f"store {store.root} lacks some replicates, as when shards are still to come; the rest are used")
    if doubtful := next((folder for folder in folders if may_be_miscounted(folder.record)), None):
        checks.warn(
            f"the release that wrote {doubtful.path} could take a true null hypothesis for a false one, in a one-sided "
            "test or where means are equal but for rounding; simulate corrects such a store"
        )
    counts_failures = any(folder.record.get("counts_failures") for folder in folders)
    counts_failures |= any(part.tally.failures for each in results for part in each.parts)
    return Loaded(tuple(scenarios), store.seed, tuple(results), counts_failures)


def _by_scenario(folders: list[Folder]) -> list[list[Folder]]:
    """The folders that were last used as parts of one scenario, in the order of the calls."""
    earlier = [folder for folder in folders if "position" not in folder.record]
    with contextlib.suppress(TypeError):  # earlier versions kept no order
        earlier = sorted(earlier, key=lambda folder: (folder.outline.kind, *folder.outline.columns.items()))
    placed: dict[tuple[int, int], list[list[Folder]]] = defaultdict(list)
    for folder in (folder for folder in folders if "position" in folder.record):
        alike = placed[folder.record["position"], folder.record["key"]]
        together = next((each for each in alike if all(_can_join(folder, other) for other in each)), None)
        if together is None:
            alike.append([folder])
        else:
            together.append(folder)
    return [[folder] for folder in earlier] + [together for place in sorted(placed) for together in placed[place]]


def _can_join(one: Folder, other: Folder) -> bool:
    """Whether two folders can be parts of one scenario: they share no cell, and define no name in two ways."""
    stored, given = one.record["scenario"], other.record["scenario"]
    for argument in stored.keys() & given.keys() & set(NAMED_ARGUMENTS):
        entries = dict(given[argument])
        if any(any(differences(entry, entries.get(name, entry))) for name, entry in stored[argument]):
            return False
    return not one.all_cells.each() & other.all_cells.each()


def _scenario_of(folders: list[Folder], parts: list[Part]) -> StoredScenario:
    """The scenario of these folders. Each one's outline is that of a whole call, so the largest gives the order."""
    outlines = sorted((folder.outline for folder in folders), key=lambda outline: -len(outline.cells.each()))
    rows = _in_order([each.rows for each in outlines], [part.cells.rows for part in parts])
    measures = _in_order([each.measures for each in outlines], [part.cells.measures for part in parts])
    items = {row: folder.outline.items[row] for folder in folders for row in folder.all_cells.rows}
    return StoredScenario(replace(outlines[0], rows=rows, measures=measures, items=items))


def _in_order(orders: list[tuple[str, ...]], held: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in orders for name in names if any(name in own for own in held)))


def _parts_of(folder: Folder) -> Iterable[Part]:
    """The results of the whole folder, and of any rows and measures that have been run further alone."""
    for cells in folder.listing():
        view = folder.restricted(cells or folder.all_cells)
        total = Total(view.cells, 0)
        chunks = []
        for chunk in _most_replicates(view.chunks()):
            if tally := view.load(chunk, if_damaged="left out"):
                total.add(chunk, tally)
                chunks.append(chunk)
        yield replace(total.part(keep=False), kept=partial(_read_kept, view, chunks))


def _read_kept(folder: Folder, chunks: list[range]) -> Kept | None:
    kept = []
    for chunk in chunks:
        tally = folder.load(chunk, keep=True, is_usable=lambda tally: bool(tally.kept), if_damaged="")
        if not (tally and tally.kept):
            return None
        kept.append(tally.kept)
    return Kept.joined(kept)


def _most_replicates(chunks: list[range]) -> list[range]:
    """The chunks that cover most replicates without overlap, by weighted interval scheduling.

    Overlapping ones are left by a study that was extended, or run with another chunk size.
    """
    chunks = sorted(chunks, key=lambda chunk: chunk.stop)
    stops = [chunk.stop for chunk in chunks]
    before = [bisect.bisect_right(stops, chunk.start) for chunk in chunks]
    most = [0]  # among the first so many chunks
    for chunk, earlier in zip(chunks, before, strict=True):
        most.append(max(most[-1], most[earlier] + len(chunk)))
    chosen, count = [], len(chunks)
    while count:
        if most[count] == most[count - 1]:
            count -= 1
        else:
            chosen.append(chunks[count - 1])
            count = before[count - 1]
    return chosen[::-1]

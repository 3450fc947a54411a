"""Finds the folders whose plain arguments are a job's, and the rows and measures that they share with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import differences, digest
from fastmcp.simulation.engine.scenario import NAMED_ARGUMENTS
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.totals import Cells


class Index:
    """By the arguments that hold no object, so that a large grid need not compare every job with every folder."""

    def __init__(self, folders: Iterable[Folder]) -> None:
        self._by_names: dict[tuple[str, ...], dict[str, list[Folder]]] = defaultdict(lambda: defaultdict(list))
        for folder in folders:
            stored = folder.record["scenario"]
            names = tuple(name for name in stored if name not in NAMED_ARGUMENTS and "{" not in str(stored[name]))
            self._by_names[names][digest([stored[name] for name in names])].append(folder)

    def sharing(self, job: Job) -> Iterator[tuple[Folder, Cells]]:
        for names, by_values in self._by_names.items():
            for folder in by_values.get(digest([job.description.get(name) for name in names]), []):
                if (cells := _shared(folder, job)) and all(cells):
                    yield folder, cells


def _shared(folder: Folder, job: Job) -> Cells | None:
    """In the folder's order."""
    stored, given, named = folder.record["scenario"], job.description, job.scenario._named()
    if folder.record.get("key", job.key) != job.key or stored.keys() - given.keys():
        return None
    if any(differences(stored | {argument: given[argument] for argument in named}, given)):
        return None
    rows, measures = job.scenario._cells
    if not named:  # it cannot be run in parts
        return Cells(rows, measures)
    for argument in named.keys() & stored.keys():
        same = _same_entries(stored[argument], given[argument], list(named[argument]))
        rows, measures = (rows, same) if argument == "measures" else (same, measures)
    if "measures" not in named and measures != folder.all_cells.measures:
        return None
    held = folder.all_cells
    return Cells(
        *(tuple(name for name in own if name in wanted) for own, wanted in zip(held, (rows, measures), strict=True))
    )


def _same_entries(stored: Any, given: Any, names: list[str]) -> tuple[str, ...]:
    """From two lists of names with their definitions. A very long list stands by its digest."""
    if isinstance(stored, str) or isinstance(given, str):
        return tuple(names) if stored == given else ()
    held = dict(stored)
    return tuple(name for name, entry in given if name in held and not any(differences(held[name], entry)))

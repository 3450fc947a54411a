"""Finds the folders whose plain arguments are a job's, and the rows and measures that they share with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import differences, digest, holds_objects
from fastmcp.simulation.engine.scenario import NAMED_ARGUMENTS
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.totals import Cells


class FolderIndex:
    """Folders by their arguments that hold no object, so that a large grid need not compare each job with each."""

    def __init__(self, folders: Iterable[Folder]) -> None:
        self._by_names: dict[tuple[str, ...], dict[str, list[Folder]]] = defaultdict(lambda: defaultdict(list))
        for folder in folders:
            stored = folder.record["scenario"]
            names = tuple(name for name in stored if name not in NAMED_ARGUMENTS and not holds_objects(stored[name]))
            self._by_names[names][digest([stored[name] for name in names])].append(folder)

    def sharing(self, job: Job) -> Iterator[tuple[Folder, Cells]]:
        """The folders that hold some of the job's rows and measures, each with those."""
        for names, by_values in self._by_names.items():
            for folder in by_values.get(digest([job.description.get(name) for name in names]), []):
                if (cells := _shared(folder, job)) and not cells.is_empty:
                    yield folder, cells


def _shared(folder: Folder, job: Job) -> Cells | None:
    """The rows and measures that both have, in the folder's order. None if their other arguments differ."""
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
        if argument == "measures":
            measures = same
        else:
            rows = same
    if "measures" not in named and measures != folder.all_cells.measures:
        return None
    return folder.all_cells.among(rows, measures)


def _same_entries(stored: Any, given: Any, names: list[str]) -> tuple[str, ...]:
    """The names that two lists of (name, definition) define alike. A very long list stands by its digest."""
    if isinstance(stored, str) or isinstance(given, str):
        return tuple(names) if stored == given else ()
    held = dict(stored)
    return tuple(name for name, entry in given if name in held and not any(differences(held[name], entry)))

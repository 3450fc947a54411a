"""What a study shows of a scenario beside its numbers. A store keeps it, and so opens without the scenario's code."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from fastmcp._core.options import Label, labelled, labels_of
from fastmcp._core.registry import is_built_in
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.simulation.engine.scenario import Scenario, as_condition
from fastmcp.simulation.engine.storage import earlier_records
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.engine.totals import Cells


@dataclass(frozen=True, kw_only=True)
class Outline:
    kind: str
    rows: tuple[str, ...]
    measures: tuple[str, ...]
    items: dict[str, tuple[Any, ...]]  # by row
    columns: dict[str, Any]  # the conditions and the settings
    row_heading: str = Scenario.row_heading
    item_heading: str = Scenario.item_heading
    picks_heading: str = Scenario._picks_heading
    sampled_measure: str | None = None
    groups: int = 1  # for how many a condition may have a value each
    true_means: tuple[float, ...] | None = None
    labels: dict[str, Any] = field(default_factory=dict)  # of a grid
    details: dict[str, Any] = field(default_factory=dict)  # what tells it from scenarios that look alike

    @classmethod
    def of(cls, scenario: Scenario) -> "Outline":
        return cls(
            kind=scenario.kind,
            rows=tuple(scenario.rows),
            measures=tuple(scenario.measures),
            items={row: as_condition(scenario._items_of(row)) for row in scenario.rows},
            columns={
                name: as_condition(value) for name, value in (scenario.conditions() | scenario._settings()).items()
            },
            row_heading=scenario.row_heading,
            item_heading=scenario.item_heading,
            picks_heading=scenario._picks_heading,
            sampled_measure=scenario.sampled_measure,
            groups=len(scenario._for_each_group(0)),
            true_means=getattr(scenario, "true_means", None) if is_built_in(type(scenario)) else None,
            labels={name: as_condition(tuple(label)) for name, label in labels_of(scenario).items()},
            details=scenario._details(),
        )

    @classmethod
    def of_record(cls, record: dict[str, Any], first_chunk: Callable[[], Tally | None]) -> "Outline":
        entries = _with_tuples(record.get("outline") or earlier_records.outline_of(record, first_chunk))
        return cls(**entries | {"items": {row: _in_full(items) for row, items in entries["items"].items()}})

    def as_json(self) -> dict[str, Any]:
        entries = {each.name: getattr(self, each.name) for each in fields(self)}
        return entries | {"items": {row: _in_short(items) for row, items in self.items.items()}}

    @property
    def cells(self) -> Cells:
        return Cells(self.rows, self.measures)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _in_short(items: tuple[Any, ...]) -> Any:
    """Items that are 0, 1, 2, ... or all pairs of groups stand by their number, since there may be millions."""
    forms = {"numbered": len(items)}, {"pairs_of": math.isqrt(2 * len(items)) + 1}
    return next((form for form in forms if repr(_in_full(form)) == repr(items)), items)


def _in_full(items: Any) -> tuple[Any, ...]:
    match items:
        case {"numbered": count}:
            return tuple(range(count))
        case {"pairs_of": groups}:
            return tuple(zip(*(side.tolist() for side in all_pairs(groups)), strict=True))
    return tuple(items)


class StoredScenario(Scenario):
    """Stands for a scenario in a loaded study. It has the names and the conditions, and cannot run."""

    _runs = False

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        names = "kind", "measures", "row_heading", "item_heading", "sampled_measure", "true_means"
        vars(self).update({name: getattr(outline, name) for name in names}, _picks_heading=outline.picks_heading)
        labelled(self, {name: Label(*label) for name, label in outline.labels.items()})

    def __repr__(self) -> str:
        return f"StoredScenario({', '.join(f'{name}={value!r}' for name, value in self.conditions().items())})"

    @property
    def rows(self) -> tuple[str, ...]:
        return self._outline.rows

    @property
    def items(self) -> tuple[Any, ...]:
        return self._items_of(self.rows[0])

    def _items_of(self, row: str) -> tuple[Any, ...]:
        return self._outline.items[row]

    def conditions(self) -> dict[str, Any]:
        return dict(self._outline.columns)

    def _given(self) -> dict[str, Any]:
        return {}

    def _details(self) -> dict[str, Any]:
        return self._outline.details

    def _for_each_group(self, value: Any) -> tuple[Any, ...]:
        return (value,) * self._outline.groups

    def replay(self, key: int, replicate: int) -> Any:
        raise ValueError(WITHOUT_CODE)

    def run(self, key: int, replicates: range) -> Tally:
        raise ValueError(WITHOUT_CODE)


WITHOUT_CODE = (
    "a loaded study has the results of its scenarios, but not their code; "
    "give the scenarios and the store to simulate, which reads what is stored"
)

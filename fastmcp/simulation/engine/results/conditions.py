"""The columns of a study's frame that tell its scenarios apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from fastmcp._core.options import labels_of
from fastmcp._core.registry import is_built_in
from fastmcp.simulation.engine.scenario import Scenario

Record = dict[str, Any]
_RESERVED = "scenario", "replicates", "rate", "replicate", "failures", "failed", "error"
PATTERN = "pattern of means"  # the label that holds what a grid's effect scales


def condition_columns(scenarios: Sequence[Scenario]) -> list[Record]:
    """Each scenario's conditions by column. Every column can be sorted and grouped by."""
    records = [scenario.conditions() | scenario._settings() for scenario in scenarios]
    records = _with_labels(records, scenarios)
    if _ties(records, scenarios):
        _tell_apart(records, scenarios)
    for name in dict.fromkeys(name for record in records for name in record):
        _make_sortable(name, records, scenarios)
    return records


def require_distinct_columns(scenario: Scenario) -> None:
    """Refuse a scenario that would give a study's frame two columns of one name, which would hide the first."""
    if is_built_in(type(scenario)) and not any(map(callable, scenario._named().get("measures", {}).values())):
        return
    shared = ["scenario", "replicates", scenario.row_heading, *(scenario.conditions() | scenario._settings())]
    estimates = [*scenario.measures, *(f"{measure}_mcse" for measure in scenario.measures)]
    breakdown = [scenario.item_heading, "rate", "rate_mcse"] if scenario.items else []
    for own in estimates, breakdown:
        name, uses = Counter(shared + own).most_common(1)[0]
        if uses > 1:
            raise ValueError(
                f"{type(scenario).__name__} would give a study two columns named {name!r}; rename the field or measure"
            )


def _with_labels(records: list[Record], scenarios: Sequence[Scenario]) -> list[Record]:
    """A grid's labels in the place of their values. Its effect comes first, with the pattern if there are several."""
    shown = [{name: label.shown for name, label in labels_of(each).items()} for each in scenarios]
    several_patterns = len({own[PATTERN] for own in shown if PATTERN in own and "means" not in own}) > 1
    labelled = []
    for record, labels, scenario in zip(records, shown, scenarios, strict=True):
        first = {}
        if PATTERN in labels:
            first = {"pattern": labels.pop(PATTERN), "effect": labels.pop("effect")}
            if "means" in labels or not several_patterns:
                del first["pattern"]
        taken = {*_RESERVED, *scenario.measures, scenario.row_heading, scenario.item_heading}
        columns = {f"{name}_label" if name in taken else name: label for name, label in labels.items()}
        level = {"alpha_value": record["alpha"]} if "alpha" in labels and "alpha" in record else {}  # tables need it
        labelled.append(first | record | columns | level)
    return labelled


def _ties(records: list[Record], scenarios: Sequence[Scenario]) -> list[list[int]]:
    """The positions of scenarios whose rows in the frame would look alike."""
    alike = defaultdict(list)
    for position, (record, scenario) in enumerate(zip(records, scenarios, strict=True)):
        alike[repr((record, scenario.rows))].append(position)
    return [positions for positions in alike.values() if len(positions) > 1]


def _tell_apart(records: list[Record], scenarios: Sequence[Scenario]) -> None:
    """Add a column for each deeper argument, such as a network's decay, in which those that look alike differ."""
    details = [scenario._details() for scenario in scenarios]
    ties = _ties(records, scenarios)
    paths = dict.fromkeys(path for tie in ties for position in tie for path in details[position])
    taken = {name for record in records for name in record}.union(_RESERVED, scenarios[0].measures)
    taken |= {scenarios[0].row_heading, scenarios[0].item_heading}
    for path in paths:
        if all(own.get(path) == own.get(path.rpartition(".")[0]) for own in details):  # a wrapper's name, once more
            continue
        if any(len({repr(details[position].get(path)) for position in tie}) > 1 for tie in ties):
            short = path.rpartition(".")[2]
            name = next(name for name in (short, path, f"{path} in full") if name[0].isalpha() and name not in taken)
            taken.add(name)
            for record, own in zip(records, details, strict=True):
                record[name] = own.get(path)


def _make_sortable(name: str, records: list[Record], scenarios: Sequence[Scenario]) -> None:
    present = [(record, scenario) for record, scenario in zip(records, scenarios, strict=True) if name in record]
    if name != "correlation" and any(isinstance(record[name], tuple) for record, _ in present):  # that one is by pair
        for record, scenario in present:
            if isinstance(record[name], int | float):
                record[name] = scenario._for_each_group(record[name])
    try:
        sorted({record[name] for record, _ in present})
    except TypeError:
        for record, _ in present:
            record[name] = str(record[name])

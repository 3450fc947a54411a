"""A rule's choices on a block's score tables, as `select` would make them one by one."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fastmcp._core.checks import Ints
from fastmcp._core.marks import is_batched
from fastmcp._core.registry import is_built_in
from fastmcp.selection.batched import batched_choices
from fastmcp.selection.criteria import Criterion
from fastmcp.selection.rules import Minimum, Rule, UsersRule, choices_of, name_of
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables
from fastmcp.simulation.engine.attempts import MalformedResult
from fastmcp.simulation.scenarios.selection.score_readers import Reading, for_batched

NO_CHOICE = -1
_CLEAR_LEAD = 1e-11  # relative to a score, and far more than `Evidence` takes for rounding


def batched_function(rule: Rule) -> Any:
    """The user's function behind a rule if it is batched, and otherwise None."""
    return rule.function if isinstance(rule, UsersRule) and is_batched(rule.function) else None


def choose(rule: Rule, reading: Reading, key: int, largest_batch: int | None) -> Ints:
    """The position of each table's choice. A model that failed on some split is left out."""
    choices = np.full(len(reading.replicates), NO_CHOICE)
    if isinstance(rule, UsersRule) and largest_batch is None:
        evidence = reading.tables.evidence
        positions = {label: position for position, label in enumerate(evidence.labels)}
        all_scored = len(positions) > 1 and not np.isnan(evidence.means).any()
        for at, choice in reading.singly(lambda scores: _of_function(rule, scores, positions, all_scored)):
            choices[at] = choice
    else:
        for part, chosen in reading.together(lambda tables, some: _of_tables(rule, tables, key, some), largest_batch):
            choices[part] = chosen
    return choices


def _of_function(rule: UsersRule, scores: Scores, positions: dict[Hashable, int], all_scored: bool) -> int:
    if not all_scored:
        scores = scores._of_models(~np.isnan(scores.means))
        if len(scores.labels) < 2:
            return positions[scores.labels[0]] if scores.labels else NO_CHOICE
    choice = rule.function(scores)
    if not isinstance(choice, Hashable) or choice not in (positions if all_scored else scores.labels):
        raise MalformedResult(f"the rule {name_of(rule)} returned {choice!r}, which is not among {scores.labels}")
    return positions[choice]


def _of_tables(rule: Rule, tables: Tables, key: int, replicates: range) -> Ints:
    """Tables in which the same models failed are given to the rule together, without those models."""
    evidence = tables.evidence
    failed = np.isnan(evidence.means)
    if len(evidence.labels) > 1 and not failed.any():
        return _of_whole_tables(rule, tables, key, replicates)
    choices = np.full(len(tables), NO_CHOICE)
    patterns, kinds = np.unique(failed, axis=0, return_inverse=True)
    for kind, pattern in enumerate(patterns):
        members, scored = np.flatnonzero(kinds == kind), np.flatnonzero(~pattern)
        if len(scored) > 1:
            some = tables.take(members).of_models(scored)
            choices[members] = scored[_of_whole_tables(rule, some, key, replicates[members[0] :])]
        elif len(scored):
            choices[members] = scored[0]
    return choices


def _of_whole_tables(rule: Rule, tables: Tables, key: int, replicates: range) -> Ints:
    if batched_function(rule):
        return of_batched(rule, tables, key, replicates)
    if type(rule) is Minimum or isinstance(rule, Criterion):
        return _best(tables)
    reads_sizes = rule._needs_sizes or not (is_built_in(type(rule)) and is_built_in(type(rule._procedure)))
    choices = np.empty(len(tables), np.int64)
    for members, evidence in tables.alike(reads_sizes):
        choices[members] = choices_of(rule, evidence, MalformedResult)
    return choices


def _best(tables: Tables) -> Ints:
    """The best model in each table. `Evidence.best` sorts to find ties, so it is asked only where a lead is slight."""
    evidence = tables.evidence
    if evidence.higher_is_better or (evidence.values[0, 0].size > 1 and evidence.values.min() < 0):
        return evidence.best
    means = np.ascontiguousarray(evidence.means.T)  # so that the long axis is the inner one
    lowest = means.min(axis=0)
    near = means <= lowest + _CLEAR_LEAD * np.abs(lowest)
    best: Ints = near.argmax(axis=0)
    if np.count_nonzero(near) > len(best):
        close = np.flatnonzero(near.sum(axis=0) > 1)
        best[close] = tables.take(close).evidence.best
    return best


def of_batched(rule: Rule, tables: Tables, key: int, batch: range) -> Ints:
    return batched_choices(batched_function(rule), for_batched(tables, key, batch), MalformedResult)

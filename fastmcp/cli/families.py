"""The family of models that the options of `select` ask for."""

import math
from argparse import Namespace
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import fastmcp as fm
from fastmcp._core.registry import is_built_in
from fastmcp.cli import options as shared
from fastmcp.cli.output import listed, note
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.family import FAMILIES, Family
from fastmcp.selection.naming import FAMILY_AND_SIZE
from fastmcp.selection.rules import CRITERIA

AUTO = "auto"
USUAL_SIZES = range(1, 11)
_SPLINE_DF = *range(2, 11), 12, 15, 20
_CENTRES, _HIDDEN = (5, 10, 20, 40), (2, 5, 10)
_ROWS_A_TERM, _MOST_TERMS = 2, 300  # past these, least squares is wild or slow
_FEWEST_TO_RANK = 4  # inputs


def named_family(options: Namespace, X: Any, y: Any, rows: int) -> Family:
    """The family that --family names. `rows` are those of the smallest training set."""
    name, inputs = options.family, X.shape[1]
    kind: Any = FAMILIES[name]
    if not is_built_in(kind):
        return _users_family(kind, options.sizes)
    if kind.tasks == (REGRESSION,) and y.dtype.kind != "f":
        raise ValueError(f"column {y.name!r} holds classes, which --family {name} cannot predict; give --family auto")
    if kind is fm.Spline and (inputs > 1 or _has_levels(X)):
        raise ValueError(
            f"a spline takes one input, of numbers; pick one of {listed(list(X))} with --x, or give --family auto"
        )
    if kind is fm.Subsets:
        return _subsets(options.sizes or range(inputs + 1))
    sizes = options.sizes or USUAL_SIZES
    if not options.sizes and kind is fm.Polynomial and inputs > 1:
        sizes = _degrees(USUAL_SIZES, X, rows) or [1]
    elif not options.sizes and kind.complexity == "features":
        sizes = USUAL_SIZES[:inputs]
        if len(sizes) < inputs:
            note(f"tries at most {len(sizes)} of the {inputs} inputs; to try them all, give --sizes 1-{inputs}")
    family: Family = kind(sizes, **shared.given(options, "restarts", "decay"))
    return family


def _subsets(sizes: Sequence[int]) -> Family:
    if list(sizes) != list(range(min(sizes), max(sizes) + 1)):
        raise ValueError("--family subsets takes --sizes as one range, such as 1-4")
    return fm.Subsets(min_size=min(sizes), max_size=max(sizes))


def _users_family(kind: Any, sizes: Any) -> Family:
    """A family that the user registered. It keeps its own defaults, and its first argument need not be its sizes."""
    try:
        family: Family = kind(labels=tuple(sizes)) if sizes else kind()
    except TypeError as error:
        raise ValueError(f"--family {kind.name} can set only the labels, from --sizes: {error}") from None
    return family


def every_family(options: Namespace, X: Any, rows: int) -> Family:
    """The families that suit the task and the inputs, simplest first, in the sizes that the rows can determine."""
    families: dict[Hashable, Family] = {family.name: family for family in _candidates(options, X, rows)}
    if options.rule in CRITERIA:  # they need a likelihood
        families = {
            name: each for name, each in families.items() if type(each) in (fm.Linear, fm.Polynomial, fm.Spline)
        }
    if not families:
        raise ValueError(f"too few rows to fit any family: a training set has only {rows}")
    joined = fm.Families(families)
    vars(joined)["complexity"] = FAMILY_AND_SIZE
    return joined


def _candidates(options: Namespace, X: Any, rows: int) -> Iterator[Family]:
    def sizes(usual: Iterable[int], below: float) -> list[int]:
        return [size for size in options.sizes or usual if 0 < size < below]

    inputs, numbers_only, terms = X.shape[1], not _has_levels(X), rows / _ROWS_A_TERM
    distinct = len(X.drop_duplicates())
    is_curve = options.task == REGRESSION and inputs == 1 and numbers_only
    doublings = (2**power for power in range(inputs.bit_length()))
    if numbers_only and inputs >= _FEWEST_TO_RANK and (few := sizes(doublings, min(inputs, terms))):
        yield fm.TopFeatures(few)
    if not is_curve and _terms(X, 1) < rows:
        yield fm.Linear([inputs])
    degrees = _degrees(sizes(USUAL_SIZES, distinct), X, rows) if options.task == REGRESSION else []
    if degrees := [degree for degree in degrees if is_curve or degree > 1]:
        yield fm.Polynomial(degrees)
    if is_curve and (df := sizes(_SPLINE_DF, min(distinct, terms))):
        yield fm.Spline(df)
    if not is_curve and (centres := sizes(_CENTRES, min(distinct, terms))):
        yield fm.RBF(centres)
    if rows > 1 and (hidden := sizes(_HIDDEN, math.inf)):
        training: dict[str, Any] = {"decay": AUTO} | shared.given(options, "restarts", "decay")
        yield fm.MLP(hidden, **training)


def _has_levels(X: Any) -> bool:
    return any(dtype.kind != "f" for dtype in X.dtypes)


def _terms(X: Any, degree: int) -> int:
    """The most terms that a polynomial can have, if each level's indicator is one more input."""
    width = sum(1 if column.dtype.kind == "f" else column.nunique() - 1 for _, column in X.items())
    return math.comb(width + degree, degree)


def _degrees(degrees: Iterable[int], X: Any, rows: int) -> list[int]:
    if not any(dtype.kind == "f" for dtype in X.dtypes):
        return []
    most = min(rows / _ROWS_A_TERM, _MOST_TERMS)
    return [degree for degree in degrees if _terms(X, degree) <= most or (degree == 1 and _terms(X, 1) <= rows)]

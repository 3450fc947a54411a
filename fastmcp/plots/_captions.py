"""What the plots of a comparison say of it."""

import itertools
import textwrap
from collections.abc import Sequence

from fastmcp._core.checks import Flags
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.naming import Named, settings
from fastmcp.comparison.result import Comparison
from fastmcp.plots._canvas import literal

_WIDEST_TITLE = 54  # characters


def quantity_of(result: Comparison) -> str:
    if result.on_ranks:
        first = "smallest" if result.higher_is_better is None else "best"
        return f"mean rank{response_of(result, 'of')} (1 is the {first})"
    return f"{result.quantity}{response_of(result)}"


def response_of(result: Named, preposition: str = "") -> str:
    """Words to follow a quantity, if the response has a name."""
    if result.response is None:
        return ""
    return f" {preposition} {literal(result.response)}" if preposition else f" {literal(result.response)}"


def row_names(names: Sequence[Sequence[object]], estimable: Flags) -> list[str]:
    """The names along an axis, from a row of them for each level of `by`. Those that are not estimable say so."""
    flat = zip(itertools.chain.from_iterable(names), estimable.ravel(), strict=True)
    return [str(name) if known else f"{name} (not estimable)" for name, known in flat]


def level_names(result: Named) -> list[str]:
    """The name of each level of `by`, with a line for each of its factors."""
    return ["\n".join(map(literal, settings(result.by, level))) for level in result.levels]


def title_of(result: Comparison | Contrasts) -> str:
    return f"{' '.join(map(literal, result.title.split(' ')))}, alpha = {result.alpha:g}"  # by words, so none is cut


def title_lines(result: Comparison | Contrasts, most_characters: int, break_long_words: bool = False) -> list[str]:
    """The title, wrapped between its words, but never within "alpha = 0.05"."""
    title = title_of(result).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    lines = textwrap.wrap(title, most_characters, break_on_hyphens=False, break_long_words=break_long_words)
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


def wrapped_title_of(result: Comparison | Contrasts) -> str:
    """The title, in lines that fit over the axes of a new figure."""
    return "\n".join(title_lines(result, _WIDEST_TITLE))

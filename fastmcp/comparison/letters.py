"""Compact letters: two groups share a letter exactly when they do not differ."""

import itertools
import string
import sys
import unicodedata
from collections.abc import Iterator

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.interrupts import check_stop

MOST_LETTERS = 5000  # enough for any test with one critical difference, which needs no more letters than groups


class TooManyLetters(ValueError):
    """Where pairs have their own errors, the letters can number up to a quarter of the groups squared."""


def _alphabet() -> Iterator[str]:
    """One character a letter, however many are needed, so that a set of letters is a plain string."""
    others = map(chr, range(ord("À"), sys.maxunicode))
    readable = (
        c for c in others if unicodedata.category(c) in ("Lu", "Ll", "Lo") and unicodedata.bidirectional(c) == "L"
    )
    return itertools.chain(string.ascii_letters, readable)


def _lowest(members: int) -> int:
    """The position of the lowest bit that is set."""
    return (members & -members).bit_length() - 1


def compact_letters(means: Floats, reject: Flags, most_for_a_group: int = MOST_LETTERS) -> list[str]:
    """Each group's letters, from "a" at the largest mean.

    Each letter is a maximal set of groups that are all alike, grown from a pair that shares no letter yet.
    Sets of groups are integers, a bit for each.
    """
    order = np.argsort(-means, kind="stable")
    rows = np.packbits(~reject[np.ix_(order, order)], axis=1, bitorder="little")
    alike = [int.from_bytes(row.tobytes(), "little") for row in rows]
    unlettered = alike.copy()  # for each group, those like it with which it shares no letter yet
    letters = [""] * len(alike)
    alphabet = itertools.islice(_alphabet(), MOST_LETTERS)
    positions = order.tolist()
    for first in range(len(alike)):
        while unlettered[first]:
            check_stop()
            partners = unlettered[first] & ~(1 << first)
            second = _lowest(partners) if partners else first  # a group that is like no other has its own letter
            candidates, members, chosen = alike[first] & alike[second], [], 0
            while candidates:
                members.append(_lowest(candidates))
                chosen |= 1 << members[-1]
                candidates &= alike[members[-1]] & ~chosen
            if (letter := next(alphabet, None)) is None:
                raise TooManyLetters(f"these groups need more than {MOST_LETTERS:,} letters; read the pairs instead")
            unchosen = ~chosen
            for member in members:
                letters[positions[member]] += letter
                unlettered[member] &= unchosen
                if len(letters[positions[member]]) > most_for_a_group:
                    raise TooManyLetters(f"a group has more than {most_for_a_group} letters")
    return letters

"""Phrases for reports and messages."""


def counted(count: int, plural: str) -> str:
    """A number with its noun, whose plural ends in a plain s.

    >>> counted(1, "hidden units"), counted(2000, "rows")
    ('1 hidden unit', '2,000 rows')
    """
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"

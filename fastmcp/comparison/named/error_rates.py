"""What a report says that a procedure controls."""

from fastmcp._core.checks import Floats

FAMILYWISE = "Controls the familywise error rate."
IN_LARGE_SAMPLES = "Controls the familywise error rate, in large samples."
PER_COMPARISON = "Controls the error rate of each comparison; does not control the familywise error rate."
IF_ALL_EQUAL = "Holds its level if all means are equal; does not control the familywise error rate otherwise."


def note_on_small_groups(sizes: Floats) -> str:
    """A caveat for tests on Welch's df, if the first table, which the report shows, has a very small group."""
    if sizes[0].min() >= 5:
        return ""
    return "A group's variance rests on under 5 values, so the error rate can be well above alpha."

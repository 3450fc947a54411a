"""The distributions behind the tests: t and F, the studentized range, and the maxima of several t statistics."""

"""Studies of comparison procedures."""

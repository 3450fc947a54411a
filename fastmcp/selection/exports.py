"""Public names of this package that the top level re-exports."""

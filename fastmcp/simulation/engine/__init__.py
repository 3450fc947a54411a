"""Runs any scenario: in chunks, on threads or an executor, into tallies and a store."""

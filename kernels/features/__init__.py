"""Relevance indices and random probes."""

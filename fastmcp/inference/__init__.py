"""Estimates, hypotheses about them, and adjustments for testing many at once."""

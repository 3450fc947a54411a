"""Stores: their files, the check of what they hold, and loading them without code."""

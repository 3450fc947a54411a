"""Families of models, ordered from simple to complex."""

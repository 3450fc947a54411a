"""A finished study, and its frames and tables."""

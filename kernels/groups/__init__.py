"""Moments, ranks and decisions for batches of tables, and the power study built on them."""

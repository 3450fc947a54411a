"""The fastest NumPy and JAX versions of the benchmarks' jobs that we know, their data, and a suite for rules."""

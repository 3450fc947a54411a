"""Which groups differ: omnibus tests, pairwise procedures, letters and p-value adjustment."""

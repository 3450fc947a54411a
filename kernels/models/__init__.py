"""Fits and test errors of polynomials, linear models and networks."""

"""A SIMD vector type, and the arithmetic on it."""

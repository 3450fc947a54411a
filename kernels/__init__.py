"""Numba kernels: arrays and scalars in, arrays out. They are serial, release the GIL and validate nothing."""

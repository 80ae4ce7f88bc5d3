"""Numba kernels. Python allocates their state and steers them; they run without the GIL."""

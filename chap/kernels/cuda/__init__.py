"""CUDA kernels and their launchers. Only `device` may be imported without CuPy."""

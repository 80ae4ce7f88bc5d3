"""Inner loops: Numba for the CPU, CUDA C++ for the GPU."""

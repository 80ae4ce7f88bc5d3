// Replicas of an Ising model. Each takes a row of the grid.

#include "common.cuh"
#include "ising/layout.py"

__device__ inline signed char* spins_of(const Replicas& replicas) {
  return replicas.spins + size_t(blockIdx.y) * replicas.size;
}

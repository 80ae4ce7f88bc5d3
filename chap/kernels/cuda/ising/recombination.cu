// The energies of replicas, and their recombination by the connected parts in which they differ, as
// in `kernels/cpu/qubo/partition_crossover.py`. A team of lanes takes a spin's row of couplings.

#include "ising/replicas.cuh"

constexpr int SAME = -1;  // in place of a parent, for a spin that is in no part

struct Row {
  int spin, member, first, end;

  __device__ explicit Row(const Replicas& replicas)
      : spin(thread_number() / replicas.team), member(threadIdx.x % replicas.team) {
    const bool exists = spin < replicas.size;
    first = exists ? replicas.couplings.start[spin] + member : 0;
    end = exists ? replicas.couplings.start[spin + 1] : 0;
  }
};

__device__ inline double team_sum(double value, int width) {
  for (int gap = 1; gap < width; gap *= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
  return value;
}

// The energies must be zero.
extern "C" __global__ void fill_fields(Replicas replicas, double* energies) {
  const Row row(replicas);
  const signed char* spins = spins_of(replicas);
  double field = 0;
  for (int k = row.first; k < row.end; k += replicas.team) {
    field += replicas.couplings.value[k] * spins[replicas.couplings.other[k]];
  }
  const double energy = team_sum(field ? field * spins[row.spin] / 2 : 0, 32);
  if (threadIdx.x % 32 == 0 && energy) atomicAdd(energies + blockIdx.y, energy);
  field = team_sum(field, replicas.team);
  if (row.member == 0 && row.spin < replicas.size) {
    replicas.fields[size_t(blockIdx.y) * replicas.size + row.spin] = field;
  }
}

// A union-find forest over one receiver's spins. A parent is never above its child, so any order of
// links and shortcuts keeps it a forest.
struct Forest {
  Part* parts;

  __device__ Forest(const Replicas& replicas, Part* all)
      : parts(all + size_t(blockIdx.y) * replicas.size) {}

  __device__ bool holds(int i) const { return parts[i].parent != SAME; }

  __device__ int root(int i) const {
    for (int parent; (parent = __ldcg(&parts[i].parent)) != i; i = parent) {
      const int above = __ldcg(&parts[parent].parent);
      if (above != parent) __stcg(&parts[i].parent, above);
    }
    return i;
  }

  __device__ void join(int a, int b) const {
    while ((a = root(a)) != (b = root(b))) {
      if (atomicCAS(&parts[max(a, b)].parent, max(a, b), min(a, b)) == max(a, b)) return;
    }
  }
};

extern "C" __global__ void mark_differences(Replicas receivers, Part* parts,
                                            const signed char* states, const int* donors, int sign) {
  const int i = thread_number();
  if (i >= receivers.size) return;
  const int given = sign * states[size_t(donors[blockIdx.y]) * receivers.size + i];
  Forest(receivers, parts).parts[i] = {spins_of(receivers)[i] == given ? SAME : i, 0, 0};
}

extern "C" __global__ void join_parts(Replicas receivers, Part* parts) {
  const Row row(receivers);
  const Forest forest(receivers, parts);
  if (row.first >= row.end || !forest.holds(row.spin)) return;
  for (int k = row.first; k < row.end; k += receivers.team) {
    const int j = receivers.couplings.other[k];
    if (j < row.spin && forest.holds(j)) forest.join(row.spin, j);
  }
}

extern "C" __global__ void weigh_parts(Replicas receivers, Part* parts) {
  const Row row(receivers);
  const Forest forest(receivers, parts);
  const signed char* spins = spins_of(receivers);
  const bool differs = row.spin < receivers.size && forest.holds(row.spin);
  double border = 0;
  for (int k = row.first; differs && k < row.end; k += receivers.team) {
    const int j = receivers.couplings.other[k];
    if (!forest.holds(j)) border += receivers.couplings.value[k] * spins[j];
  }
  border = team_sum(border, receivers.team);
  if (differs && row.member == 0) {
    Part& part = forest.parts[forest.root(row.spin)];
    atomicAdd(&part.size, 1);
    if (border) atomicAdd(&part.gain, 2 * spins[row.spin] * border);
  }
}

extern "C" __global__ void flip_parts(Replicas receivers, Part* parts, int largest) {
  const int i = thread_number();
  const Forest forest(receivers, parts);
  if (i >= receivers.size || !forest.holds(i)) return;
  const Part& part = forest.parts[forest.root(i)];
  if (part.gain >= 0 && part.size <= largest) spins_of(receivers)[i] *= -1;
}

// Metropolis sweeps over replicas of an Ising model, by the rule of `kernels/cpu/qubo/metropolis.py`.

#include "ising/replicas.cuh"

// A stream of exponential variates for each thread.
struct Noise {
  unsigned counter;

  __device__ explicit Noise(unsigned seed)
      : counter(mixed_bits(seed + mixed_bits(blockIdx.y * 0x1000193u + thread_number()))) {}

  __device__ float next() { return -__logf((mixed_bits(counter += 0x9e3779b9u) + 1.f) * 0x1p-32f); }
};

// One trial for each spin that has its seats in this warp. They all have one colour.
template <typename Bond>
__device__ void try_flips(const Seats& seats, const Bond* __restrict__ bonds, int warp,
                          signed char* spins, float temperature, Noise& noise) {
  const int lane = threadIdx.x % 32, seat = __ldg(seats.seats + 32 * warp + lane);
  const int end = __ldg(seats.first_step + warp + 1);
  decltype(Bond::value * 1) field = 0;
#pragma unroll 4
  for (int step = __ldg(seats.first_step + warp); step < end; ++step) {
    const Bond bond = bonds[32 * size_t(step) + lane];
    field += bond.value * spins[bond.other];
  }
  const int i = seat >> TEAM_BITS, width = 1 << seat % (1 << TEAM_BITS);
  const int widest = __shfl_sync(ALL_LANES, width, 0);
  for (int distance = 1; distance < widest; distance *= 2) {
    const auto others = __shfl_xor_sync(ALL_LANES, field, distance);
    if (distance < width) field += others;
  }
  const bool decides = (lane & (width - 1)) == 0 && i != seats.pinned;
  if (decides && -spins[i] * field <= temperature * noise.next()) spins[i] = -spins[i];
}

// A block keeps a replica in shared memory through all sweeps.
template <typename Bond>
__device__ void sweep_resident(const Replicas& replicas, const Seats& seats, const Bond* bonds,
                               const float* temperatures, int sweeps, unsigned seed) {
  extern __shared__ signed char spins[];
  signed char* stored = spins_of(replicas);
  Noise noise(seed);
  for (int i = threadIdx.x; i < replicas.size; i += SWEEPERS) spins[i] = stored[i];
  __syncthreads();
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const float temperature = temperatures[sweep];
    for (int colour = 0; colour < seats.colours; ++colour) {
      const int first = __ldg(seats.first_warp + colour), end = __ldg(seats.first_warp + colour + 1);
      for (int warp = first + threadIdx.x / 32; warp < end; warp += SWEEPERS / 32) {
        try_flips(seats, bonds, warp, spins, temperature, noise);
      }
      __syncthreads();
    }
  }
  for (int i = threadIdx.x; i < replicas.size; i += SWEEPERS) stored[i] = spins[i];
}

// In dense rows no two spins can flip together. A block tries a window of them at once, makes the
// first flip, and tries those behind it again with the same variates.
template <typename Value>
__device__ void sweep_dense(const Replicas& replicas, const Value* __restrict__ couplings,
                            int pinned, const float* temperatures, int sweeps, unsigned seed) {
  __shared__ int firsts[BLOCK / 32];  // of each warp: twice the thread, plus 1 if its spin is up
  signed char* spins = spins_of(replicas);
  float* fields = replicas.fields + size_t(blockIdx.y) * replicas.size;
  Noise noise(seed);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (int window = 0; window < replicas.size; window += BLOCK) {
      const int i = window + threadIdx.x;
      const float allowed = temperatures[sweep] * noise.next();
      const int spin = i < replicas.size && i != pinned ? spins[i] : 0;
      for (int flipped = -1;;) {
        const bool flips = spin && int(threadIdx.x) > flipped && -spin * fields[i] <= allowed;
        const unsigned votes = __ballot_sync(ALL_LANES, flips);
        const int offer = flips ? 2 * threadIdx.x + (spin > 0) : 2 * BLOCK;
        __syncthreads();
        if (threadIdx.x % 32 == max(__ffs(votes) - 1, 0)) firsts[threadIdx.x / 32] = offer;
        __syncthreads();
        int first = 2 * BLOCK;
        for (const int each : firsts) first = min(first, each);
        if ((flipped = first / 2) == BLOCK) break;
        if (flipped == threadIdx.x) spins[i] = -spin;
        // Each thread reads only the fields that it writes.
        const Value* row = couplings + size_t(window + flipped) * replicas.size;
        const float change = first % 2 ? -2 : 2;
#pragma unroll 8
        for (int j = threadIdx.x; j < replicas.size; j += BLOCK) fields[j] += change * row[j];
      }
    }
  }
}

#define SWEEPS(kind, Bond, Value)                                                                  \
  extern "C" __global__ void __launch_bounds__(SWEEPERS)                                           \
      sweep_resident_##kind(Replicas replicas, Seats seats, const Bond* bonds,                     \
                            const float* temperatures, int sweeps, unsigned seed) {                \
    sweep_resident(replicas, seats, bonds, temperatures, sweeps, seed);                            \
  }                                                                                                \
  extern "C" __global__ void sweep_dense_##kind(Replicas replicas, const Value* couplings,         \
                                                int pinned, const float* temperatures, int sweeps, \
                                                unsigned seed) {                                   \
    sweep_dense(replicas, couplings, pinned, temperatures, sweeps, seed);                          \
  }

SWEEPS(narrow, NarrowBond, short)
SWEEPS(wide, WideBond, float)

// A replica that is too large for shared memory takes a row of the grid, and a launch for a colour.
extern "C" __global__ void sweep_colour(Replicas replicas, Seats seats, const WideBond* bonds,
                                        int colour, float temperature, unsigned seed) {
  Noise noise(seed);
  const int warp = seats.first_warp[colour] + thread_number() / 32;
  if (warp < seats.first_warp[colour + 1]) {
    try_flips(seats, bonds, warp, spins_of(replicas), temperature, noise);
  }
}

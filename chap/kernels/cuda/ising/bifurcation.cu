// The oscillators of discrete simulated bifurcation. Each replica takes a row of the grid.

#include "common.cuh"
#include "ising/layout.py"

constexpr float FIRST_SWING = 0.1f;

// Halves are handled by their bits, since NVRTC may not find the header that defines them.
__device__ inline unsigned short half_sign(float x) { return x < 0 ? 0xbc00 : 0x3c00; }

__device__ inline float widened(unsigned half) {
  return 0x1p112f * __int_as_float((half & 0x8000) << 16 | (half & 0x7fff) << 13);
}

extern "C" __global__ void scatter(Phases phases, unsigned seed) {
  const int i = thread_number();
  if (i >= phases.pitch) return;
  const size_t at = size_t(blockIdx.y) * phases.pitch + i;
  const unsigned bits = mixed_bits(seed + mixed_bits(at));
  phases.positions[at] = i == phases.pinned ? 1 : FIRST_SWING * short(bits) * 0x1p-15f;
  phases.momenta[at] = FIRST_SWING * short(bits >> 16) * 0x1p-15f;
  phases.signs[at] = half_sign(phases.positions[at]);
}

// A symplectic Euler step, between walls at ±1 that take all momentum.
extern "C" __global__ void oscillate(Phases phases, float pressure) {
  const int i = thread_number();
  if (i >= phases.pitch || i == phases.pinned) return;
  const size_t at = size_t(blockIdx.y) * phases.pitch + i;
  const float step = phases.time_steps[blockIdx.y];
  float x = phases.positions[at];
  float y = phases.momenta[at] - step * (pressure * x + widened(phases.fields[at]));
  x += step * y;
  if (abs(x) > 1) x = copysign(1.f, x), y = 0;
  phases.positions[at] = x, phases.momenta[at] = y, phases.signs[at] = half_sign(x);
}

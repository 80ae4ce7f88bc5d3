// The descent on the augmented Lagrangian, as in `kernels/cpu/qubo/semidefinite.py`.

#include "semidefinite/node.cuh"

// Each spin's penalties add up to a fixed part of its scale, which keeps the steps stable.
__device__ inline void set_penalties(const Node& node, float penalty) {
  float* crowding = node.own.scratch;
  if (threadIdx.x < node.size) crowding[threadIdx.x] = 0;
  __syncthreads();
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) {
    for (int corner = 0; corner < 3; ++corner) {
      const int i = node.point.triangles[t].spin(corner);
      atomicAdd(crowding + i, 1 / node.own.norms[i]);
    }
  }
  __syncthreads();
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) {
    const Triangle triangle = node.point.triangles[t];
    node.penalties[t] = penalty / (crowding[triangle.spin(0)] + crowding[triangle.spin(1)] +
                                   crowding[triangle.spin(2)]);
  }
  __syncthreads();
}

__device__ inline void price(const Node& node, float averaging) {
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) {
    const Triangle triangle = node.point.triangles[t];
    float slack = 1, &multiplier = node.point.multipliers[t];
    for (int pair = 0; pair < 3; ++pair)
      slack += triangle.sign(pair) * node.at(triangle.high(pair), triangle.low(pair));
    const float price = max(multiplier - node.penalties[t] * slack, 0.f);
    multiplier += averaging * (price - multiplier);
    if (price > 0) node.subtract(triangle, price);
  }
  __syncthreads();
}

// The Lagrangian takes the place of X.
__device__ inline void mirror(const Node& node) {
  for (int i = first_row(); i < node.end_row(); ++i) {
    for (int j = lane(); j < i; j += 32) node.at(i, j) = node.at(j, i);
  }
  __syncthreads();
}

// A heavy-ball step along the sphere.
__device__ inline void move(const Node& node, const Settings& settings,
                            float (&velocity)[WARP_SPINS]) {
  float gradient[WARP_SPINS] = {};
  for (int j = 0; j < node.size && first_row() < node.size; ++j) {
    const float other = node.vector(j);
#pragma unroll
    for (int a = 0; a < WARP_SPINS; a += 4) {
      const Quadruple weights = four_from(&node.at(j, first_row() + a));
#pragma unroll
      for (int k = 0; k < 4; ++k) gradient[a + k] += weights.at[k] * other;
    }
  }
  __syncthreads();
#pragma unroll
  for (int a = 0; a < WARP_SPINS; ++a) {
    const int i = first_row() + a;
    if (i >= node.size) continue;
    const float before = node.vector(i), radial = Team<32>::sum(gradient[a] * before);
    velocity[a] =
        settings.momentum * velocity[a] - node.own.steps[i] * (gradient[a] - radial * before);
    const float after = before + velocity[a];
    node.vector(i) = after * rsqrtf(Team<32>::sum(after * after) + 1e-20f);
    if (lane() == 0) node.own.diagonal[i] += settings.averaging * (radial - node.own.diagonal[i]);
  }
  __syncthreads();
}

// Directions that are out of use die away, and without noise would take long to return.
__device__ inline void shake(const Node& node, float noise, unsigned seed) {
  for (int i = first_row(); i < node.end_row(); ++i) {
    const float uniform = mixed_bits(seed + i * RANK + lane()) * 0x1p-32f - 0.5f;
    const float shaken = node.vector(i) + noise * uniform * sqrtf(12.f / RANK);
    node.vector(i) = shaken * rsqrtf(Team<32>::sum(shaken * shaken) + 1e-20f);
  }
  __syncthreads();
}

__device__ inline void descend(const Node& node, const Settings& settings) {
  float velocity[WARP_SPINS] = {};
  set_penalties(node, settings.penalty);
  for (int iteration = 0; iteration < settings.iterations; ++iteration) {
    node.fill_matrix();
    price(node, settings.averaging);
    mirror(node);
    move(node, settings, velocity);
  }
}

// The most violated triangles replace those whose multipliers have faded.

#include "semidefinite/node.cuh"

constexpr int LEVELS = 32;  // of violation, which is at most a half
constexpr int FILTER_WORDS = 4096;

__device__ inline void append(const Node& node, Triangle triangle, float multiplier) {
  const int t = atomicAdd(&node.own.count, 1);
  if (t < node.room) node.point.triangles[t] = triangle, node.point.multipliers[t] = multiplier;
}

__device__ inline float sum_of_multipliers(const Node& node) {
  float sum = 0;
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) sum += node.point.multipliers[t];
  return block_sum(sum);
}

__device__ inline void drop_faded(const Node& node, float faded) {
  const int count = node.own.count;
  const float least = faded * sum_of_multipliers(node) / max(count, 1);
  if (threadIdx.x == 0) node.own.count = 0;
  for (int first = 0; first < count; first += blockDim.x) {
    const int t = min(first + int(threadIdx.x), count - 1);
    const Triangle triangle = node.point.triangles[t];
    const float multiplier = node.point.multipliers[t];
    __syncthreads();
    if (first + threadIdx.x < count && multiplier > least) append(node, triangle, multiplier);
  }
  __syncthreads();
}

// Of this pair with an earlier spin. Its bits are zero if none is violated by more than `least`.
__device__ inline Triangle most_violated(const Node& node, int i, int j, float least, int& level) {
  const float pair = node.at(i, j);
  float worst = 1 + least;
  int third = -1;
  for (int k = 0; k < j; ++k) {
    const float a = node.at(i, k), b = node.at(j, k),
                sides = max(abs(a + b) - pair, abs(a - b) + pair);
    if (sides > worst) worst = sides, third = k;
  }
  if (third < 0) return {};
  const float a = node.at(i, third), b = node.at(j, third);
  const bool is_opposite = abs(a + b) - pair < abs(a - b) + pair,
             flips_i = (is_opposite ? a - b : a + b) > 0;
  level = min(int(2 * LEVELS * (worst - 1)), LEVELS - 1);
  return Triangle::of(2 * third, 2 * j + (flips_i != is_opposite), 2 * i + flips_i);
}

// A pair's candidate waits above the diagonal, with its level in the high bits. A Bloom filter
// keeps out those that the node has. With each seed, it errs on other ones.
__device__ inline void renew_triangles(const Node& node, const Settings& settings, unsigned seed) {
  __shared__ unsigned filter[FILTER_WORDS];
  __shared__ int quotas[LEVELS];
  const auto hash = [seed](Triangle triangle) {
    return mixed_bits(triangle.bits + seed) % (32 * FILTER_WORDS);
  };
  for (int word = threadIdx.x; word < FILTER_WORDS; word += blockDim.x) filter[word] = 0;
  if (threadIdx.x < LEVELS) quotas[threadIdx.x] = 0;
  node.fill_matrix();
  drop_faded(node, settings.faded);
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) {
    const unsigned bit = hash(node.point.triangles[t]);
    atomicOr(filter + bit / 32, 1u << bit % 32);
  }
  __syncthreads();
  for (int i = first_row(); i < node.end_row(); ++i) {
    for (int j = lane(); j < i; j += 32) {
      int level = 0;
      const Triangle found = most_violated(node, i, j, settings.least_violation, level);
      const bool is_new = found.bits && !(filter[hash(found) / 32] >> hash(found) % 32 & 1);
      node.at(j, i) = __int_as_float(is_new ? found.bits | unsigned(level) << 3 * LITERAL_BITS : 0);
      if (is_new) atomicAdd(quotas + level, 1);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    int wanted = min(settings.triangles_per_spin * node.size, node.room - node.own.count);
    for (int level = LEVELS - 1; level >= 0; --level)
      wanted -= quotas[level] = min(quotas[level], wanted);
  }
  __syncthreads();
  for (int i = first_row(); i < node.end_row(); ++i) {
    for (int j = lane(); j < i; j += 32) {
      const unsigned bits = __float_as_uint(node.at(j, i));
      if (bits && atomicAdd(quotas + (bits >> 3 * LITERAL_BITS), -1) > 0)
        append(node, {bits % (1 << 3 * LITERAL_BITS)}, 0);
    }
  }
  __syncthreads();
}

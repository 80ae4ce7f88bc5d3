// A block's node, with V and one square matrix in shared memory.
//
// A warp owns WARP_SPINS rows of both. The matrix holds X below its diagonal, and above it the cost
// less the priced triangles. All threads must call each function, which ends with a barrier.

#include "semidefinite/layout.py"
#include "team.cuh"

constexpr int VECTOR_PITCH = RANK + PADDING;

struct __align__(16) Quadruple {
  float at[4];
};

__device__ inline Quadruple four_from(const float* first) { return *(const Quadruple*)first; }
__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int first_row() { return threadIdx.x / 32 * WARP_SPINS; }

__device__ inline float block_sum(float own) {
  __shared__ float sums[32];
  own = Team<32>::sum(own);
  if (lane() == 0) sums[threadIdx.x / 32] = own;
  __syncthreads();
  const float total = Team<32>::sum(lane() < blockDim.x / 32 ? sums[lane()] : 0.f);
  __syncthreads();
  return total;
}

// Three ascending literals, of which the first is even. A literal is twice a spin, plus 1 for its
// opposite.
struct Triangle {
  unsigned bits;

  __device__ static Triangle of(unsigned a, unsigned b, unsigned c) {
    const unsigned low = min(a, min(b, c)), high = max(a, max(b, c)), flip = low & 1;
    return {(low ^ flip) | (a ^ b ^ c ^ low ^ high ^ flip) << LITERAL_BITS |
            (high ^ flip) << 2 * LITERAL_BITS};
  }
  __device__ int literal(int corner) const {
    return (bits >> corner * LITERAL_BITS) % (1 << LITERAL_BITS);
  }
  __device__ int spin(int corner) const { return literal(corner) >> 1; }
  __device__ int low(int pair) const { return spin(pair / 2); }
  __device__ int high(int pair) const { return spin(pair ? 2 : 1); }
  __device__ float sign(int pair) const {
    return (literal(pair / 2) ^ literal(pair ? 2 : 1)) & 1 ? -1.f : 1.f;
  }
};

// One of `Points`.
struct Point {
  int* count;
  Triangle* triangles;
  float *multipliers, *diagonal;

  __device__ Point(const Batch& batch, const Points& points, size_t at)
      : count(points.counts + at),
        triangles((Triangle*)points.triangles + at * batch.room),
        multipliers(points.multipliers + at * batch.room),
        diagonal(points.diagonals + at * batch.spins) {}
};

struct Scalars {
  float norms[MOST_SPINS];  // the scale of each spin
  float steps[MOST_SPINS];
  float diagonal[MOST_SPINS];  // the multipliers of X_ii = 1
  float scratch[MOST_SPINS];
  int count;  // of the triangles
};

struct Node {
  int size, pitch, room;
  float *matrix, *vectors;
  Scalars& own;
  float *cost, *penalties;
  Point point;

  __device__ float& at(int i, int j) const { return matrix[i * pitch + j]; }
  __device__ float& vector(int i) const { return vectors[i * VECTOR_PITCH + lane()]; }
  __device__ int end_row() const { return min(first_row() + WARP_SPINS, size); }

  // A thread's own spin's value, summed over all spins.
  __device__ float sum_of(const float* values) const {
    return block_sum(threadIdx.x < size ? values[threadIdx.x] : 0);
  }

  __device__ void subtract(Triangle triangle, float price) const {
    for (int pair = 0; pair < 3; ++pair) {
      atomicAdd(&at(triangle.low(pair), triangle.high(pair)), -0.5f * price * triangle.sign(pair));
    }
  }

  // X below the diagonal, and the cost from there on.
  __device__ void fill_matrix() const {
    for (int j = lane(); j < end_row() && first_row() < size; j += 32) {
      float products[WARP_SPINS] = {};
      for (int r = 0; r < RANK; r += 4) {
        const Quadruple column = four_from(vectors + j * VECTOR_PITCH + r);
#pragma unroll
        for (int a = 0; a < WARP_SPINS; ++a) {
          const Quadruple row = four_from(vectors + (first_row() + a) * VECTOR_PITCH + r);
          for (int k = 0; k < 4; ++k) products[a] += row.at[k] * column.at[k];
        }
      }
#pragma unroll
      for (int a = 0; a < WARP_SPINS; ++a) {
        if (j < first_row() + a) at(first_row() + a, j) = products[a];
      }
    }
    for (int i = first_row(); i < end_row(); ++i) {
      for (int j = i + lane(); j < size; j += 32) at(i, j) = cost[i * size + j];
    }
    __syncthreads();
  }
};

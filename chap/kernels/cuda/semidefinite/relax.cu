// A block takes a node through the steps of `qubo/semidefinite/branching.py`, until it seems closed
// or should be split. It works in single precision, so the host checks what it advises.

#include "semidefinite/descent.cuh"
#include "semidefinite/separation.cuh"

// The root's cost, with the spins tied. Returns its trace, which is then set to zero.
__device__ float contract(const Node& node, const Batch& batch) {
  const int* literals = batch.literals + size_t(blockIdx.y) * batch.spins;
  for (int at = threadIdx.x; at < node.size * node.pitch; at += blockDim.x) node.matrix[at] = 0;
  __syncthreads();
  for (int at = threadIdx.x; at < batch.spins * batch.spins; at += blockDim.x) {
    const int a = literals[at / batch.spins], b = literals[at % batch.spins];
    atomicAdd(&node.at(a >> 1, b >> 1), (a ^ b) & 1 ? -batch.cost[at] : batch.cost[at]);
  }
  __syncthreads();
  const float trace = block_sum(threadIdx.x < node.size ? node.at(threadIdx.x, threadIdx.x) : 0);
  for (int at = threadIdx.x; at < node.size * node.size; at += blockDim.x) {
    const int i = at / node.size, j = at % node.size;
    node.cost[at] = i == j ? 0 : node.at(i, j);
  }
  __syncthreads();
  return trace;
}

// The steps follow from the largest eigenvalue of the scaled cost, by the power method.
__device__ void set_scales(const Node& node, const Settings& settings) {
  const int i = threadIdx.x, size = i < node.size ? node.size : 0;
  float square = 0;
  for (int j = 0; j < size; ++j) square += node.cost[j * size + i] * node.cost[j * size + i];
  const float mean = block_sum(sqrtf(square)) / node.size,
              norm = sqrtf(square) + (mean > 0 ? 1e-3f * mean : 1);
  float entry = size ? cosf(i) + 0.5f : 0, growth = sqrtf(block_sum(entry * entry));
  for (int power = 0; power < 8; ++power) {
    if (size) node.own.scratch[i] = growth > 0 ? entry / growth : 0;
    __syncthreads();
    entry = 0;
    for (int j = 0; j < size; ++j) entry += node.cost[j * size + i] * node.own.scratch[j] / norm;
    growth = sqrtf(block_sum(entry * entry));
  }
  if (size)
    node.own.norms[i] = norm,
    node.own.steps[i] = settings.step / ((growth + settings.curvature) * norm);
  __syncthreads();
}

// From the parent's relaxation, or from nothing.
__device__ void start(const Node& node, const Batch& batch, const Job& job) {
  for (int i = first_row(); i < first_row() + WARP_SPINS; ++i) node.vector(i) = 0;
  if (threadIdx.x < node.size) node.own.diagonal[threadIdx.x] = 0;
  if (threadIdx.x == 0) node.own.count = 0;
  __syncthreads();
  if (job.parent < 0) return;
  const Point parent(batch, batch.slots, job.parent);
  const float* vectors = batch.slot_vectors + size_t(job.parent) * batch.spins * RANK;
  for (int i = first_row(); i < node.end_row(); ++i) {
    node.vector(i) = vectors[(i + (i >= job.gone)) * RANK + lane()];
    if (lane() == 0) node.own.diagonal[i] = parent.diagonal[i + (i >= job.gone)];
  }
  const auto renamed = [&](int literal) {
    return literal >> 1 == job.gone ? job.joined ^ (literal & 1)
                                    : literal - 2 * (literal >> 1 > job.gone);
  };
  for (int t = threadIdx.x; t < *parent.count; t += blockDim.x) {
    const Triangle old = parent.triangles[t];
    const Triangle merged =
        Triangle::of(renamed(old.literal(0)), renamed(old.literal(1)), renamed(old.literal(2)));
    if (merged.spin(0) < merged.spin(1) && merged.spin(1) < merged.spin(2))
      append(node, merged, parent.multipliers[t]);
  }
  __syncthreads();
}

// Whether Cholesky's method succeeds once the diagonal's multipliers have given up so much in all.
__device__ bool is_certain(const Node& node, float spare) {
  const float part = spare / node.sum_of(node.own.norms);
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x)
    node.subtract(node.point.triangles[t], node.point.multipliers[t]);
  if (const int i = threadIdx.x; i < node.size)
    node.at(i, i) = part * node.own.norms[i] - node.own.diagonal[i];
  for (int k = 0; k < node.size; ++k) {
    __syncthreads();
    const float pivot = node.at(k, k);
    if (!(pivot > 0)) return false;
    for (int i = k + 1 + threadIdx.x / 32; i < node.size; i += blockDim.x / 32) {
      const float factor = node.at(k, i) / pivot;
      for (int j = i + lane(); j < node.size; j += 32) node.at(i, j) -= factor * node.at(k, j);
    }
  }
  return true;
}

// Heavy spins that the relaxation leaves undecided.
__device__ void advise(const Node& node, bool closes, Advice& advice) {
  __shared__ Key best;
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  Key own = 0;
  for (int i = first_row(); i < node.end_row(); ++i) {
    for (int j = lane(); j < i; j += 32) {
      const float score =
          node.own.norms[i] * node.own.norms[j] * (1.001f - min(abs(node.at(i, j)), 1.f));
      own = max(own, ordered(score) << 32 | i << 16 | j);
    }
  }
  own = Team<32>::highest(own);
  if (lane() == 0) atomicMax(&best, own);
  __syncthreads();
  if (threadIdx.x == 0) advice = {closes, int(best & 0xffff), int(best >> 16 & 0xffff)};
}

__device__ void store(const Node& node, const Point& point) {
  if (threadIdx.x == 0) *point.count = node.own.count;
  if (threadIdx.x < node.size) point.diagonal[threadIdx.x] = node.own.diagonal[threadIdx.x];
  for (int t = threadIdx.x; t < node.own.count; t += blockDim.x) {
    point.triangles[t] = node.point.triangles[t], point.multipliers[t] = node.point.multipliers[t];
  }
}

// A node closes if s'Cs is shown to exceed the goal.
extern "C" __global__ __launch_bounds__(32 * MOST_SPINS /
                                        WARP_SPINS) void relax(Batch batch, Settings settings,
                                                               float goal, unsigned seed) {
  extern __shared__ Quadruple memory[];
  __shared__ Scalars scalars;
  const size_t at = blockIdx.y;
  const Job job = batch.jobs[at];
  float* vectors = memory->at;
  float* matrix = vectors + blockDim.x / 32 * WARP_SPINS * VECTOR_PITCH;
  const Node node{job.size,
                  batch.pitch,
                  batch.room,
                  matrix,
                  vectors,
                  scalars,
                  batch.own_costs + at * batch.spins * batch.spins,
                  batch.penalties + at * batch.room,
                  Point(batch, batch.own, at)};
  goal -= contract(node, batch);
  set_scales(node, settings);
  start(node, batch, job);

  const int fewest_steps = job.parent < 0 ? settings.root_steps : settings.fewest_steps;
  bool closes = false;
  float before = 0;
  for (int step = 1;; ++step) {
    seed = mixed_bits(seed + at);
    renew_triangles(node, settings, seed);
    shake(node, job.parent < 0 && step == 1 ? 1 : settings.noise, seed);
    descend(node, settings);
    node.fill_matrix();
    const float estimate = node.sum_of(scalars.diagonal) - sum_of_multipliers(node);
    closes = estimate > goal && is_certain(node, estimate - goal);
    const bool has_tailed_off = estimate + settings.foresight * max(estimate - before, 0.f) < goal;
    __syncthreads();
    if (closes || (step >= fewest_steps && (has_tailed_off || step >= settings.most_steps))) break;
    before = estimate;
  }

  advise(node, closes, batch.advice[at]);
  store(node, node.point);
  if (job.slot < 0) return;
  store(node, Point(batch, batch.slots, job.slot));
  for (int i = first_row(); i < node.end_row(); ++i) {
    batch.slot_vectors[(size_t(job.slot) * batch.spins + i) * RANK + lane()] = node.vector(i);
  }
}

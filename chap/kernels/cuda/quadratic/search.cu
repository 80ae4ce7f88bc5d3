// Annealing and tabu search as in `kernels/cpu/quadratic/`, with a warp, which is a block, for each
// walker.

#include "quadratic/chain.cuh"

constexpr double HEAVIEST = 1e12, LIGHTEST = 1e-12;
constexpr double NO_RISE = 1e-9;  // of the objective

__device__ inline void adapt_weights(Chain& chain) {
  const Settings& settings = chain.settings;
  if (chain.status.violated) {
    FOR_LANES(row, 0, chain.problem.height) {
      if (!chain.is_violated(row)) continue;
      chain.weight[row] = min(chain.weight[row] * settings.weight_growth, HEAVIEST);
    }
    __syncwarp();
  } else if (!settings.is_strict) {
    chain.status.penalty = max(chain.status.penalty * settings.penalty_decay, LIGHTEST);
  }
}

__device__ inline bool mend_a_violated_row(Chain& chain) {
  const int height = chain.problem.height, offset = chain.common.below(height);
  for (int first = 0; first < height; first += 32) {
    const int row = (offset + first + threadIdx.x) % height;
    const unsigned votes = __ballot_sync(ALL_LANES, chain.is_violated(row));
    if (votes) return chain.mend(__shfl_sync(ALL_LANES, row, __ffs(votes) - 1));
  }
  return false;
}

__device__ inline void note_rise(Status& status, double rise) {
  if (rise > NO_RISE * (1 + abs(status.objective))) status.rise = rise;
}

// The lanes look at the next variables of a sweep. Those in no row are judged at once, and the first
// that is not refused opens the chain. Returns what that chain may cost, or -1 without one.
__device__ inline double open_next(Chain& chain, int& cursor) {
  const int width = chain.problem.width, j = (cursor + threadIdx.x) % width;
  const double value = chain.proposal(j, chain.own), rise = chain.rise_of(j, value);
  const double allowed = chain.settings.temperature * chain.own.exponential();
  const bool opens = value != chain.x[j] && (chain.is_in_rows(j) || rise <= allowed);
  const unsigned votes = __ballot_sync(ALL_LANES, opens);
  if (!chain.is_in_rows(cursor)) note_rise(chain.status, __shfl_sync(ALL_LANES, rise, 0));
  cursor = (cursor + (votes ? __ffs(votes) : 32)) % width;
  if (!votes) return -1;
  const Move move = Move{j, value, allowed}.from(__ffs(votes) - 1);
  chain.link(move.variable, move.value);
  return move.harm;
}

__device__ inline void anneal_step(Chain& chain, int& cursor) {
  double allowed = chain.settings.temperature * chain.common.exponential();
  const bool repairs = chain.status.violated && chain.common.below(2);
  if (repairs ? !mend_a_violated_row(chain) : (allowed = open_next(chain, cursor)) < 0) return;
  chain.extend();
  if (!chain.status.violated && !chain.broken) note_rise(chain.status, chain.rise);
  chain.is_allowed() && chain.harm() <= allowed ? chain.commit() : chain.undo();
}

// Each lane finds its best single move. The best of those open chains, and the best chain is made.
__device__ inline void tabu_step(Chain& chain) {
  Status& status = chain.status;
  const double aspired = status.best_objective - status.objective - NO_RISE * abs(status.objective);
  Move opening{-1}, kept{-1};  // lane k keeps link k of the best chain
  FOR_LANES(j, 0, chain.problem.width) {
    const double value = chain.proposal(j, chain.own);
    const bool aspires = !status.violated && !chain.is_in_rows(j) && chain.rise_of(j, value) < aspired;
    if (value != chain.x[j] && (aspires || !chain.is_held(j))) opening.prefer(chain.weighed(j, value));
  }
  int length = 0;
  double least = INFINITE;
  for (int tried = 0; tried < chain.settings.tries; ++tried) {
    const int lane = opening.lane_of_best();
    const Move move = opening.from(lane);
    if (move.variable < 0) break;
    if (lane == threadIdx.x) opening.variable = -1;
    chain.link(move.variable, move.value);
    chain.extend();
    if (chain.is_allowed() && chain.harm() < least) {
      least = chain.harm(), length = chain.length;
      kept.variable = chain.links.variables[min(int(threadIdx.x), length - 1)];
      kept.value = chain.x[kept.variable];
    }
    chain.undo();
  }
  for (int at = 0; at < length; ++at) {
    const Move move = kept.from(at);
    chain.link(move.variable, move.value);
  }
  const int tenure = chain.settings.tenure + chain.own.below(2 * chain.settings.tenure + 1);
  if (threadIdx.x < length) chain.free_from[kept.variable] = status.moves + 1 + tenure;
  chain.commit();
}

extern "C" __global__ void __launch_bounds__(32, 16)
    walk(const __grid_constant__ Problem problem, Walkers walkers,
         const __grid_constant__ Settings settings, long long cycles, unsigned seed) {
  __shared__ Links links;
  Chain chain(Walker(problem, walkers, blockIdx.x), settings, links, walkers.status[blockIdx.x], seed);
  int cursor = chain.common.below(problem.width);
  const long long end = clock64() + cycles;
  do {
    settings.tenure ? tabu_step(chain) : anneal_step(chain, cursor);
    if (++chain.status.moves % settings.period == 0) adapt_weights(chain);
  } while (!__any_sync(ALL_LANES, clock64() > end));
  if (threadIdx.x == 0) walkers.status[blockIdx.x] = chain.status;
}

// Each walker whose parent is another becomes its copy, but keeps its own best point.
extern "C" __global__ void inherit(const __grid_constant__ Problem problem, Walkers walkers,
                                   const int* parents) {
  if (parents[blockIdx.x] == blockIdx.x) return;
  const Walker child(problem, walkers, blockIdx.x), parent(problem, walkers, parents[blockIdx.x]);
  FOR_LANES(j, 0, problem.width) {
    child.x[j] = parent.x[j], child.gradient[j] = parent.gradient[j], child.free_from[j] = 0;
  }
  FOR_LANES(row, 0, problem.height) {
    child.activity[row] = parent.activity[row], child.weight[row] = parent.weight[row];
  }
  if (threadIdx.x == 0) {
    Status &own = walkers.status[blockIdx.x], &given = walkers.status[parents[blockIdx.x]];
    own.objective = given.objective, own.violated = given.violated, own.penalty = given.penalty;
  }
}

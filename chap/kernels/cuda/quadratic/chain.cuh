// The ejection chains of `kernels/cpu/quadratic/chain.py`, built by a whole warp. Its lanes share a
// variable's rows and couplings, and weigh a candidate each for mending a row.

#include "quadratic/walker.cuh"

constexpr int LONGEST = 32;     // links
constexpr int MOST_HURT = 256;  // rows that a chain keeps track of
constexpr int LONGEST_SCAN = 1024;

struct Links {
  int variables[LONGEST];
  double old_values[LONGEST];
  int hurt_rows[MOST_HURT];
  double old_excesses[MOST_HURT];
};

// All lanes call each method together, and hold the same fields but for `own`.
struct Chain : Walker {
  const Settings& settings;
  Links& links;
  Status status;
  Random common, own;
  int length = 0, hurt = 0, broken = 0;  // `broken` is the change in the number of violated rows
  double rise = 0, violation_rise = 0;

  __device__ Chain(const Walker& walker, const Settings& settings, Links& links,
                   const Status& status, unsigned seed)
      : Walker(walker),
        settings(settings),
        links(links),
        status(status),
        common{mixed_bits(seed + mixed_bits(blockIdx.x))},
        own{mixed_bits(~seed + mixed_bits(thread_number()))} {}

  __device__ double harm() const { return rise + status.penalty * violation_rise; }
  __device__ bool must_hold() const { return settings.is_strict && !status.violated; }
  __device__ bool is_allowed() const { return !must_hold() || !broken; }

  // Any lane may ask the next three for a move of its own.
  __device__ bool is_held(int j) const {
    bool is_held = settings.tenure && free_from[j] > status.moves;
    for (int at = 0; at < length; ++at) is_held |= links.variables[at] == j;
    return is_held;
  }

  __device__ double rise_of(int j, double value) const {
    double slope = gradient[j] + problem.square[j] * (value + x[j]);
    for (int at = 0; at < length; ++at) {
      const int other = links.variables[at];
      slope += coupling(other, j) * (x[other] - links.old_values[at]);
    }
    return slope * (value - x[j]);
  }

  __device__ Move weighed(int j, double value) {
    const double noise = (settings.temperature + 1e-6 * status.penalty) * own.exponential();
    return {j, value, rise_of(j, value) + status.penalty * violation_by(j, value) - noise};
  }

  __device__ void link(int j, double value) {
    const double old = x[j];
    rise += rise_of(j, value);
    double change = 0;
    const int end = problem.columns.start[j + 1];
    for (int first = problem.columns.start[j]; first < end; first += 32) {
      const int k = first + threadIdx.x, row = problem.columns.other[min(k, end - 1)];
      const double before = k < end ? activity[row] : 0;
      const double after = k < end ? activity[row] = before + row_change(k, old, value) : 0;
      const double was = excess(row, before), now = excess(row, after);
      change += weight[row] * (violation(row, after) - violation(row, before));
      broken += __popc(__ballot_sync(ALL_LANES, now > TOLERANCE)) -
                __popc(__ballot_sync(ALL_LANES, was > TOLERANCE));
      const bool is_hurt = now > max(was, 0.) + TOLERANCE;
      const unsigned votes = __ballot_sync(ALL_LANES, is_hurt);
      const int place = hurt + __popc(votes & ((1u << threadIdx.x) - 1));
      if (is_hurt && place < MOST_HURT) links.hurt_rows[place] = row, links.old_excesses[place] = was;
      hurt = min(hurt + __popc(votes), MOST_HURT);
    }
    violation_rise += Warp::sum(change);
    if (threadIdx.x == 0) links.variables[length] = j, links.old_values[length] = old, x[j] = value;
    ++length;
    __syncwarp();
  }

  // Add the link that does least harm among some that help this row. False if there is none.
  __device__ bool mend(int row) {
    const double at = activity[row];
    const double need = min(max(at, problem.row_lower[row]), problem.row_upper[row]) - at;
    const int start = problem.rows.start[row], count = problem.rows.start[row + 1] - start;
    const int offset = common.below(count), scanned = min(count, LONGEST_SCAN);
    Move move{-1};
    for (int first = 0, seen = 0; first < scanned && seen < settings.candidates; first += 32) {
      const int k = start + (offset + first + threadIdx.x) % count, j = problem.rows.other[k];
      const double value = mending_value(problem.twin[k], j, need);
      const bool helps = first + threadIdx.x < scanned && value != x[j] && !is_held(j);
      if (helps) move.prefer(weighed(j, value));
      seen += __popc(__ballot_sync(ALL_LANES, helps));
    }
    move = move.from(move.lane_of_best());
    if (move.variable >= 0) link(move.variable, move.value);
    return move.variable >= 0;
  }

  // Mend the rows that the chain has made worse, in the order in which it did.
  __device__ void extend() {
    const int longest = must_hold() ? LONGEST : 1 << common.below(5);
    for (int at = 0; at < hurt && length < longest;) {
      const int row = links.hurt_rows[at];
      const double allowed = max(links.old_excesses[at], 0.) + TOLERANCE;
      if (excess(row, activity[row]) <= allowed) {
        ++at;
      } else if (!mend(row)) {
        if (must_hold()) return;
        ++at;
      }
    }
  }

  __device__ void undo() {
    while (length--) {
      const int j = links.variables[length];
      const double value = x[j], old = links.old_values[length];
      __syncwarp();
      FOR_LANES(k, problem.columns.start[j], problem.columns.start[j + 1]) {
        activity[problem.columns.other[k]] += row_change(k, value, old);
      }
      if (threadIdx.x == 0) x[j] = old;
      __syncwarp();
    }
    forget();
  }

  __device__ void commit() {
    const Sparse& couplings = problem.couplings;
    for (int at = 0; at < length; ++at) {
      const int j = links.variables[at];
      const double step = x[j] - links.old_values[at];
      __syncwarp();
      FOR_LANES(k, couplings.start[j], couplings.start[j + 1]) {
        gradient[couplings.other[k]] += couplings.value[k] * step;
      }
    }
    status.objective += rise, status.violated += broken;
    forget();
    keep_if_best();
  }

  __device__ void keep_if_best() {
    const double objective = status.violated ? INFINITE : status.objective;
    const bool is_better = objective < status.best_objective - 1e-12 * abs(status.objective);
    if (is_better || status.violated < status.fewest_violated) {
      status.fewest_violated = status.violated, status.best_objective = objective;
      FOR_LANES(j, 0, problem.width) best[j] = x[j];
    }
    __syncwarp();
  }

  __device__ void forget() { length = hurt = broken = 0, rise = violation_rise = 0; }
};

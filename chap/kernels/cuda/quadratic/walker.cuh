// One point of a quadratic model, and what each lane of its warp can tell about a single move.

#include "common.cuh"
#include "quadratic/layout.py"
#include "team.cuh"

using Warp = Team<32>;

#define FOR_LANES(k, first, end) for (int k = (first) + threadIdx.x; k < (end); k += 32)

struct Random {
  unsigned counter;

  __device__ unsigned bits() { return mixed_bits(counter += 0x9e3779b9u); }
  __device__ int below(int count) { return __umulhi(bits(), count); }
  __device__ float unit() { return (bits() + 1.f) * 0x1p-32f; }
  __device__ float exponential() { return -__logf(unit()); }
};

struct Move {
  int variable;  // -1 for none
  double value, harm;

  __device__ Move from(int lane) const {
    return {__shfl_sync(ALL_LANES, variable, lane), __shfl_sync(ALL_LANES, value, lane),
            __shfl_sync(ALL_LANES, harm, lane)};
  }

  __device__ void prefer(const Move& other) {
    if (variable < 0 || other.harm < harm) *this = other;
  }

  __device__ int lane_of_best() const {
    return Warp::highest(variable < 0 ? 0 : ordered(-harm) << 32 | threadIdx.x) % 32;
  }
};

struct Walker {
  const Problem& problem;
  double *x, *gradient, *activity, *weight, *best;
  int* free_from;

  __device__ Walker(const Problem& problem, const Walkers& all, size_t number)
      : problem(problem),
        x(all.x + number * problem.width),
        gradient(all.gradient + number * problem.width),
        activity(all.activity + number * problem.height),
        weight(all.weight + number * problem.height),
        best(all.best + number * problem.width),
        free_from(all.free_from + number * problem.width) {}

  __device__ bool is_in_rows(int j) const {
    return problem.columns.start[j] < problem.columns.start[j + 1];
  }

  __device__ double coupling(int first, int second) const {
    if (problem.has_table) return problem.table[first * problem.width + second];
    const Sparse& couplings = problem.couplings;
    for (int low = couplings.start[first], high = couplings.start[first + 1]; low < high;) {
      const int middle = low + (high - low) / 2;
      if (couplings.other[middle] == second) return couplings.value[middle];
      couplings.other[middle] < second ? low = middle + 1 : high = middle;
    }
    return 0;
  }

  // What a variable is multiplied by in a row, apart from itself.
  __device__ double factor(int entry) const {
    double total = problem.columns.value[entry];
    if (!problem.has_row_products) return total;
    for (int k = problem.partners.start[entry]; k < problem.partners.start[entry + 1]; ++k) {
      total += problem.partners.value[k] * x[problem.partners.other[k]];
    }
    return total;
  }

  __device__ double curvature(int entry) const {
    return problem.has_row_products ? problem.curvature[entry] : 0;
  }

  __device__ double row_change(int entry, double old, double value) const {
    return (value - old) * (factor(entry) + curvature(entry) * (value + old));
  }

  __device__ double excess(int row, double at) const {
    return max(problem.row_lower[row] - at, at - problem.row_upper[row]);
  }

  __device__ bool is_violated(int row) const { return excess(row, activity[row]) > TOLERANCE; }

  // Half for failing at all, so that a row is not left almost satisfied.
  __device__ float violation(int row, double at) const {
    const float amount = excess(row, at);
    return amount > TOLERANCE ? 0.5f + __fdividef(0.5f * amount, problem.row_scale[row]) : 0;
  }

  __device__ double violation_by(int j, double value) const {
    double change = 0;
    for (int k = problem.columns.start[j]; k < problem.columns.start[j + 1]; ++k) {
      const int row = problem.columns.other[k];
      const double before = activity[row], after = before + row_change(k, x[j], value);
      change += weight[row] * (violation(row, after) - violation(row, before));
    }
    return change;
  }

  __device__ double bounded(int j, double value) const {
    return min(max(value, problem.lower[j]), problem.upper[j]);
  }

  // A value to start a chain with: a flip, a bound, the parabola's vertex, or a random step.
  __device__ double proposal(int j, Random& random) const {
    const double lower = problem.lower[j], upper = problem.upper[j];
    const bool is_integer = j < problem.integers;
    if (is_integer && upper - lower <= 1) return lower + upper - x[j];
    const bool is_up = x[j] <= lower || (x[j] < upper && random.below(2));
    const double bound = is_up ? upper : lower, sign = is_up ? 1 : -1, part = random.unit();
    const double scale = min(upper - lower, 2 + 2 * abs(x[j]));
    const int kind = random.below(10);
    double value = x[j] + sign * (is_integer + scale * __expf(-6 * part * part));
    if (kind == 0 && problem.square[j] > 0) {
      value = -gradient[j] / (2 * problem.square[j]);
    } else if (kind <= 2 - is_integer && abs(bound) < LARGEST_VALUE) {
      value = bound;
    } else if (is_integer && kind < 8) {
      value = x[j] + sign;
    }
    return bounded(j, min(max(is_integer ? rint(value) : value, -LARGEST_VALUE), LARGEST_VALUE));
  }

  // The nearest at which the entry's row changes by `need`, or comes closest to that.
  __device__ double mending_value(int entry, int j, double need) const {
    const double bend = curvature(entry), slope = factor(entry) + 2 * bend * x[j];
    const double discriminant = slope * slope + 4 * bend * need;
    double step = bend == 0          ? (slope ? need / slope : 0)
                  : discriminant < 0 ? -slope / (2 * bend)
                                     : 2 * need / (slope + copysign(sqrt(discriminant), slope));
    if (j < problem.integers) step = copysign(ceil(abs(step) - 1e-9), step);
    const double value = bounded(j, x[j] + step);
    return abs(value) <= LARGEST_VALUE ? value : x[j];
  }
};

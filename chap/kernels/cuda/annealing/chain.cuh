// A compound move in the making: decisions change one by one, and dependent variables follow.
//
// The warp sees its point as the other warps leave it from moment to moment, plus its own overlay.
// All lanes call every method together.

#include "annealing/point.cuh"

constexpr double FAR_AWAY = 1e30;

// Splits the warp evenly among 1 to 32 items, so that one long column keeps all lanes as busy as
// many short ones do.
struct Teams {
  int width, item, member;

  __device__ explicit Teams(int items)
      : width(1 << (__clz(items - 1) - 27)),
        item(threadIdx.x / width),
        member(threadIdx.x & (width - 1)) {}

  template <typename T, typename Combine>
  __device__ T reduce(T value, Combine combine) const {
    for (int distance = 1; distance < width; distance *= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
  }
};

// What the watched rows come to.
struct Survey {
  float penalty;
  int slot;         // of the first row that is still to be mended, or -1
  double residual;  // of that row
};

struct Chain {
  const MipArrays& mip;
  const Dependents& dependents;
  const Point& point;
  const Overlay& overlay;
  int agenda_start = 0;
  double own_rise = 0;  // this lane's part

  __device__ int id_of(int j) const { return mip.rows + j; }
  __device__ double value(int j) const { return point.value(j) + overlay.delta(id_of(j)); }
  __device__ double rise() const { return Team<32>::sum(own_rise); }
  __device__ bool has_overflowed() const { return overlay.counts.has_overflowed; }
  __device__ bool is_up_to_date() const { return agenda_start == overlay.counts.agenda_end; }

  // A team calls `visit(row, coefficient, the point's residual)` for each entry of column j.
  template <typename Visit>
  __device__ void for_column(const Sparse& matrix, int j, Teams teams, Visit visit) const {
    const int end = matrix.start[j + 1];
#pragma unroll 1
    for (int k = matrix.start[j] + teams.member; k < end; k += teams.width) {
      const int row = matrix.other[k];
      visit(row, matrix.value[k], point.residual(row));
    }
  }

  // Returns its slot.
  __device__ int set_out_to_mend(int row) const {
    const int slot = overlay.insert(row);
    if (slot >= 0) overlay.watch(slot, true);
    return slot;
  }

  // Put a variable on the agenda: a decision to pass its move on, a dependent to be evaluated.
  __device__ void schedule(int j) const {
    if (const int slot = overlay.insert(id_of(j)); slot >= 0) overlay.schedule(slot, agenda_start);
  }

  // Move a decision. The dependents' rows learn of it in `update_dependents`.
  __device__ void move(int j, double shift) {
    if (threadIdx.x == 0) {
      const int slot = overlay.insert(id_of(j));
      if (slot >= 0) record(slot, j, shift);
      if (dependents.feeding.start[j] < dependents.feeding.start[j + 1]) schedule(j);
    }
    bind(j, shift, Teams(1));
    __syncwarp();
  }

  // Evaluate the next 32 variables of the agenda. This is label correction, first in and first out,
  // so it needs no order and copes with cycles. One that does not settle stops at a count of moves,
  // and leaves its broken rows to the chain.
  __device__ void update_dependents() {
    const int count = min(overlay.counts.agenda_end - agenda_start, 32);
    const Teams teams(count);
    const bool has_item = teams.item < count;
    const int slot =
        overlay.agenda()[(agenda_start + teams.item * has_item) & (overlay.slots / 2 - 1)];
    const int j = overlay.id(slot) - mip.rows;
    const bool is_dependent = has_item && dependents.is_dependent[j];
    const Wish wish = wish_of(j, slot, teams, is_dependent);
    const double shift = is_dependent ? wish.shift : has_item ? overlay.deltas[slot] : 0;
    __syncwarp();
    agenda_start += count;
    if (has_item && teams.member == 0) {
      overlay.keys()[slot] &= ~Overlay::LISTED;
      if (is_dependent && shift != 0) record(slot, j, shift);
    }
    __syncwarp();
    if (is_dependent && shift != 0) bind(j, shift, teams);
    if (shift != 0) feed(j, shift, teams);
    __syncwarp();
    if (is_dependent && !wish.holds) {
      for_column(dependents.own, j, teams, [&](int row, double, double residual) {
        if (residual + overlay.delta(row) > TOLERANCE) set_out_to_mend(row);
      });
    }
    __syncwarp();
  }

  __device__ Survey survey() const {
    Survey survey{0, -1, 0};
    for (int first = 0; first < overlay.counts.watched; first += 32) {
      int slot = -1;
      double after = 0;
      if (first + threadIdx.x < overlay.counts.watched) {
        slot = overlay.watched()[first + threadIdx.x];
        const double delta = overlay.deltas[slot], before = point.residual(overlay.id(slot));
        survey.penalty += point.penalty_change(overlay.id(slot), before, delta);
        if (overlay.keys()[slot] & Overlay::WORSENED) after = before + delta;
      }
      if (const unsigned broken = __ballot_sync(ALL_LANES, after > TOLERANCE);
          broken && survey.slot < 0) {
        survey.slot = __shfl_sync(ALL_LANES, slot, __ffs(broken) - 1);
        survey.residual = __shfl_sync(ALL_LANES, after, __ffs(broken) - 1);
      }
    }
    survey.penalty = Team<32>::sum(survey.penalty);
    return survey;
  }

 private:
  struct Wish {
    double shift;
    bool holds;  // the dependent's own rows are sure to, after that shift
  };

  __device__ void record(int slot, int j, double shift) {
    overlay.deltas[slot] += shift;
    atomicAdd(overlay.keys() + slot, Overlay::ONE_MOVE);
    own_rise += mip.cost[j] * shift;
  }

  // Two dependents that bound each other would hold each other in place. So the partner counts as
  // standing where it would go if this one were out of its way.
  __device__ Wish wish_of(int j, int slot, Teams teams, bool is_dependent) const {
    const int partner = is_dependent ? dependents.partner[j] : -1;
    const bool is_paired = partner >= 0;
    double partner_shift = 0;
    if (__any_sync(ALL_LANES, is_paired)) {
      const int k = is_paired ? partner : j;
      partner_shift = best_shift(k, teams, is_paired, dependents.direction[j] * FAR_AWAY).shift;
    }
    Wish wish = best_shift(j, teams, is_dependent, is_paired ? partner_shift : 0);
    if ((overlay.keys()[slot] & Overlay::MOVES) == Overlay::MOVES) wish = {0, false};
    wish.holds &= !is_paired;
    return wish;
  }

  // To the best value that a dependent's own rows allow, after such a shift of its partner.
  __device__ Wish best_shift(int j, Teams teams, bool is_wanted, double partner_shift) const {
    const bool is_integer = j < mip.integers;
    const double x = value(j);
    double least = -INFINITE, most = INFINITE;
    if (is_wanted) {
      for_column(dependents.own, j, teams, [&](int row, double a, double residual) {
        if (partner_shift != 0) residual += dependents.coupling[row] * partner_shift;
        const double limit = x - (residual + overlay.delta(row) - is_integer * TOLERANCE) / a;
        if (a > 0) most = fmin(most, limit);
        else least = fmax(least, limit);
      });
    }
    least = teams.reduce(least, [](double a, double b) { return fmax(a, b); });
    most = teams.reduce(most, [](double a, double b) { return fmin(a, b); });
    if (is_integer) least = ceil(least), most = floor(most);
    double wanted = fmin(fmax(x + dependents.direction[j] * FAR_AWAY, least), most);
    wanted = fmin(fmax(wanted, mip.lower[j]), mip.upper[j]);
    if (fabs(wanted - x) <= NEGLIGIBLE || fabs(wanted) > LARGEST) wanted = x;
    const Wish wish{wanted - x, least - NEGLIGIBLE <= wanted && wanted <= most + NEGLIGIBLE};
    // The members may have read different values of x.
    const int leader = threadIdx.x - teams.member;
    return {__shfl_sync(ALL_LANES, wish.shift, leader),
            bool(__shfl_sync(ALL_LANES, int(wish.holds), leader))};
  }

  __device__ void bind(int j, double shift, Teams teams) const {
    for_column(dependents.binding, j, teams, [&](int row, double a, double residual) {
      const int slot = overlay.insert(row);
      if (slot < 0) return;
      const double after = residual + atomicAdd(overlay.deltas + slot, a * shift) + a * shift;
      const bool is_worsened = a * shift > 0 && after > TOLERANCE;
      if (is_worsened || residual > TOLERANCE) overlay.watch(slot, is_worsened);
    });
  }

  __device__ void feed(int j, double shift, Teams teams) const {
    for_column(dependents.feeding, j, teams, [&](int row, double a, double residual) {
      const int owner = dependents.owner[row], slot = overlay.insert(row);
      const double edge = TOLERANCE - dependents.step[row];  // above it, the row holds its owner
      if (slot < 0) return;
      const double before = residual + atomicAdd(overlay.deltas + slot, a * shift);
      const double after = before + a * shift;
      if (residual > TOLERANCE) overlay.watch(slot, false);
      const bool matters = fmax(before, after) > TOLERANCE || (after <= edge && edge < before);
      if (matters && owner != j) schedule(owner);
    });
  }
};

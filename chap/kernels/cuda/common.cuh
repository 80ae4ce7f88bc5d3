// What all kernels share. `state.py` fills these structs, field for field.
//
// Every per-climber array has the climber as its fastest index. A warp takes one variable or row
// for 32 climbers, a lane each, so its loads and atomics coalesce, and one word holds a binary
// variable for all 32.

typedef unsigned long long Key;  // orders moves, the best highest; 0 stands for none

typedef unsigned short Weight;  // narrow, since scoring short rows is bound by memory traffic
constexpr int HEAVIEST = 0xffff;

constexpr double TOLERANCE = 5e-7;
constexpr double SMALLEST_SHIFT = 1e-6;
constexpr double LARGEST_SHIFT = 1e15;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int BLOCK = 256;

struct Sparse {
  const int* start;
  const int* other;
  const double* value;
};

// Minimise cost'x with every row a'x <= rhs. Binaries come first, then the other integers.
struct Problem {
  Sparse by_row, by_column;
  const double *rhs, *cost, *lower, *upper;
  const float* pull;  // the costs, scaled to 1 on average
  int rows, columns, binaries, integers;
};

// The scalars of 32 climbers.
struct Group {
  Key top_move[32];  // the best improving move of this iteration
  Key drawing[32];   // gathers a random violated row
  double objective[32];
  double cutoff[32];  // the objective to get below
  double best_objective[32];
  int best_violated[32];  // the best point is the one with the fewest violated rows, then cheapest
  int is_best[32];
  int counting[32];   // gathers the number of violated rows
  int drawn_row[32];  // -1 if no row is violated
  int step[32];
  float cost_weight[32];
  float cost_pressure[32];  // the objective's weight, or 0 while it is switched off
  // Settings:
  float weight_decay[32];
  int tenure[32];
  int moves_many[32];     // applies all independent improving moves, not only the best
  int forces_moves[32];   // when stuck, moves for a violated row whatever the score
  int cutoff_is_row[32];  // the objective counts, and gains weight, whenever it is above the cutoff
  int uniform_pull[32];   // all costs count alike
  int swaps[32];          // scores flips in one-hot groups as swaps
};

struct Point {
  unsigned* bits;  // the binaries
  double* values;  // the other variables
};

struct Climbers {
  Point current, best;
  double* residual;
  Weight* weight;
  Key* owner;           // per row: the best move that would disturb it
  float* score;         // per variable: what its move earns on the rows
  double* target;       // per non-binary: where its best shift leads
  int* tabu;            // per variable: until which step it may not rise (+) or fall (-)
  unsigned* improving;  // per variable: a bit for each climber
  Group* groups;
  int count;  // a multiple of 32
};

// One climber's view of the shared arrays.
struct Climber {
  const Problem& problem;
  const Climbers& all;
  int index;

  __device__ int lane() const { return index & 31; }
  __device__ Group& group() const { return all.groups[index >> 5]; }
  __device__ size_t at(int item) const { return size_t(item) * all.count + index; }
  __device__ size_t word(int j) const { return at(j) >> 5; }
  __device__ size_t slot(int j) const { return at(j - problem.binaries); }

  __device__ double value(const Point& point, int j) const {
    return j < problem.binaries ? point.bits[word(j)] >> lane() & 1 : point.values[slot(j)];
  }
  __device__ double value(int j) const { return value(all.current, j); }

  __device__ bool is_tabu(int j, bool up) const {
    return (up ? all.tabu[at(j)] : -all.tabu[at(j)]) > group().step[lane()];
  }

  // The objective's share of a move's score. Like a violated row's, it depends on the direction
  // only, so that a long shift cannot outweigh the rows that it breaks.
  __device__ float cost_gain(int j, bool up) const {
    float pull = problem.pull[j];
    if (group().uniform_pull[lane()]) pull = (pull > 0) - (pull < 0);
    return group().cost_pressure[lane()] * (up ? -pull : pull);
  }
};

__device__ inline size_t thread_number() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// For a grid with a thread for each item and climber, and a row of blocks for each group.
__device__ inline int lane_item() { return thread_number() >> 5; }
__device__ inline int lane_climber() { return blockIdx.y * 32 + (threadIdx.x & 31); }

// Keeps the order of floats.
__device__ inline Key ordered(float score) {
  const unsigned bits = __float_as_uint(score + 0.f);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// Differs with the climber and its step, and never agrees for two items.
__device__ inline unsigned random_bits(const Climber& climber, unsigned item) {
  unsigned bits =
      item + 0x9e3779b9u * (climber.group().step[climber.lane()] * 1021u + climber.index);
  bits = (bits ^ bits >> 16) * 0x7feb352du;
  bits = (bits ^ bits >> 15) * 0x846ca68bu;
  return bits ^ bits >> 16;
}

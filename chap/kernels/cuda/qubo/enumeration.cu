// Visits every state of a QUBO, with one fused add-and-minimum for each (for two, in 16 bits).
//
// The variables are, from the first: register bits b, two more bits u, thread bits t, prefix bits
// p, and those that the block's number fixes. The energy splits as
//
//   F[p][b] + G[t,u][b] + extra[p][u] + base[t,u] + h[p,t].
//
// G stays in registers, F and extra are broadcast from shared memory, and h follows the Gray code
// of p. F and G are shifted to be non-negative. Their sum is then at most the sum of the absolute
// terms that touch b, and no other value exceeds the sum of all absolute terms.
//
// Add-and-minimum runs on the integer units, which take an instruction in every other cycle. So
// half of the words are added by the multipliers, which would be idle, and share a minimum in pairs.

#include "qubo/layout.py"
#include "team.cuh"

constexpr int THREAD_BITS = 7, U_BITS = 2, US = 1 << U_BITS;
constexpr int MOST_VARIABLES = 48;
constexpr int PERIOD = 4;  // of so many words, the first PAIRED go to the multipliers

struct Bits16 {
  typedef int Energy;
  typedef unsigned Word;  // the high half is the low half's state with the last register bit set
  static constexpr int REGISTER_BITS = 6, WORD_BITS = 5, PAIRED = 2;
  static constexpr Word HIGHEST = 0xffffffffu;
  __device__ static Word pack(Energy low, Energy rise) {
    return Word(low) | Word(low + rise) << 16;
  }
  __device__ static Word add_min(Word f, Word g, Word least) {
    return __viaddmin_u16x2(f, g, least);
  }
  __device__ static Word lowest(Word a, Word b, Word c) { return __vimin3_u16x2(a, b, c); }
  __device__ static Energy unpack(Word least) { return min(least, least << 16) >> 16; }
};

struct Bits32 {
  typedef int Energy;
  typedef int Word;
  static constexpr int REGISTER_BITS = 5, WORD_BITS = 5, PAIRED = 2;
  static constexpr Word HIGHEST = 0x7fffffff;
  __device__ static Word pack(Energy low, Energy) { return low; }
  __device__ static Word add_min(Word f, Word g, Word least) { return __viaddmin_s32(f, g, least); }
  __device__ static Word lowest(Word a, Word b, Word c) { return __vimin3_s32(a, b, c); }
  __device__ static Energy unpack(Word least) { return least; }
};

struct Bits64 {
  typedef long long Energy;
  typedef long long Word;
  static constexpr int REGISTER_BITS = 4, WORD_BITS = 4, PAIRED = 0;
  static constexpr Word HIGHEST = 0x7fffffffffffffff;
  __device__ static Word pack(Energy low, Energy) { return low; }
  __device__ static Word add_min(Word f, Word g, Word least) { return min(f + g, least); }
  __device__ static Word lowest(Word a, Word b, Word c) { return min(min(a, b), c); }
  __device__ static Energy unpack(Word least) { return least; }
};

template <typename Width>
struct Sweep {
  typedef typename Width::Energy Energy;
  typedef typename Width::Word Word;
  static constexpr int R = Width::REGISTER_BITS, WORDS = 1 << Width::WORD_BITS;
  static constexpr int T_START = R + U_BITS, P_START = T_START + THREAD_BITS;

  struct Shared {
    __align__(16) Word f[THREADS][WORDS];
    __align__(16) Energy extra[THREADS][US];
    Energy step[INNER - P_START + 1][THREADS];
    Energy pairs[INNER][INNER];
    Energy linear[MOST_VARIABLES];  // with the fixed variables' pair terms folded in
  };

  Shared& shared;
  int inner;
  Word g[US][WORDS];
  Energy base[US];
  Energy lowest;
  unsigned lowest_prefix;

  // The sum of a variable's pair terms with the variables in `set`.
  __device__ Energy field(int variable, unsigned set) const {
    Energy sum = 0;
    for (; set; set &= set - 1) sum += shared.pairs[variable][__ffs(set) - 1];
    return sum;
  }

  __device__ Energy energy(unsigned set) const {
    Energy sum = 0;
    for (; set; set &= set - 1) sum += shared.linear[__ffs(set) - 1] + field(__ffs(set) - 1, set);
    return sum;
  }

  // A word of a table that is linear in b, or also has b's own pair terms.
  template <bool WITH_PAIRS>
  __device__ Word word(int w, const Energy (&fields)[R], Energy shift) const {
    Energy low = -shift, rise = fields[R - 1];
#pragma unroll
    for (int i = 0; i < Width::WORD_BITS; ++i) {
      if (!(w >> i & 1)) continue;
      low += fields[i];
      if (WITH_PAIRS) {
        rise += shared.pairs[R - 1][i];
#pragma unroll
        for (int k = 0; k < i; ++k) low += w >> k & 1 ? shared.pairs[i][k] : 0;
      }
    }
    return Width::pack(low, rise);
  }

  // Returns the least that the fields can add up to.
  __device__ Energy register_fields(unsigned set, bool with_linear, Energy (&fields)[R]) const {
    Energy least = 0;
#pragma unroll
    for (int i = 0; i < R; ++i) {
      fields[i] = field(i, set) + (with_linear ? shared.linear[i] : 0);
      least += min(fields[i], Energy(0));
    }
    return least;
  }

  // `terms` is the symmetric matrix of pair terms, with the linear ones on its diagonal.
  __device__ void load(const long long* terms, int size) {
    const int j = threadIdx.x;
    for (int k = j; k < inner * inner; k += THREADS) {
      const int row = k / inner, column = k % inner;
      shared.pairs[row][column] = row == column ? 0 : terms[row * size + column];
    }
    if (j < size) {
      Energy linear = terms[j * size + j];
      for (int k = max(inner, j + 1); k < size; ++k) {
        if (blockIdx.x >> (k - inner) & 1) linear += terms[j * size + k];
      }
      shared.linear[j] = linear;
    }
    __syncthreads();

    Energy constant = 0, least_pairs = 0;
    for (int k = inner; k < size; ++k)
      constant += blockIdx.x >> (k - inner) & 1 ? shared.linear[k] : 0;
    for (int i = 0; i < R; ++i) {
      for (int k = 0; k < i; ++k) least_pairs += min(shared.pairs[i][k], Energy(0));
    }
    for (int k = P_START; k <= inner; ++k) {
      shared.step[k - P_START][j] = k < inner ? field(k, j << T_START) : 0;
    }
#pragma unroll
    for (int u = 0; u < US; ++u) {
      const unsigned set = j << T_START | u << R;
      Energy fields[R];
      const Energy shift = register_fields(set, false, fields) + least_pairs;
      base[u] = constant + energy(set) + shift;
#pragma unroll
      for (int w = 0; w < WORDS; ++w) g[u][w] = word<true>(w, fields, shift);
    }
  }

  // Each thread fills the tile's row for one prefix.
  __device__ void fill_tile(unsigned prefix) {
    const unsigned set = prefix << P_START;
    Energy fields[R];
    const Energy shift = register_fields(set, true, fields), own = energy(set) + shift;
    const Energy first = field(R, set), second = field(R + 1, set);
    __syncthreads();
#pragma unroll 4
    for (int w = 0; w < WORDS; ++w) shared.f[threadIdx.x][w] = word<false>(w, fields, shift);
#pragma unroll
    for (int u = 0; u < US; ++u) {
      shared.extra[threadIdx.x][u] = own + (u & 1 ? first : 0) + (u & 2 ? second : 0);
    }
    __syncthreads();
  }

  __device__ Energy lowest_in_row(int row) const {
    const Word one = gridDim.z;  // the compiler would turn a constant's product into an addition
    const Word* f = shared.f[row];
    Word least[US];
#pragma unroll
    for (int u = 0; u < US; ++u) least[u] = Width::HIGHEST;
#pragma unroll
    for (int w = 0; w < WORDS; ++w) {
#pragma unroll
      for (int u = 0; u < US; ++u) {
        if (w % PERIOD >= Width::PAIRED) {
          least[u] = Width::add_min(f[w], g[u][w], least[u]);
        } else if (w % PERIOD % 2) {
          least[u] = Width::lowest(f[w - 1] * one + g[u][w - 1], f[w] * one + g[u][w], least[u]);
        }
      }
    }
    Energy low = Width::unpack(least[0]) + base[0] + shared.extra[row][0];
#pragma unroll
    for (int u = 1; u < US; ++u) {
      low = min(low, Width::unpack(least[u]) + base[u] + shared.extra[row][u]);
    }
    return low;
  }

  // Leaves this thread's lowest energy, and the prefix that has it.
  __device__ void run() {
    Energy h = 0;
    lowest = ~0ull >> (65 - 8 * sizeof(Energy));
    lowest_prefix = 0;
    for (unsigned first = 0; first < 1u << (inner - P_START); first += THREADS) {
      fill_tile(gray(first + threadIdx.x));
#pragma unroll 2
      for (int row = 0; row < THREADS; ++row) {
        const unsigned next = first + row + 1, flipped = __ffs(next) - 1;
        const Energy low = lowest_in_row(row) + h;
        if (low < lowest) lowest_prefix = next - 1;
        lowest = min(lowest, low);
        h += shared.step[flipped][threadIdx.x] * (next >> (flipped + 1) & 1 ? -1 : 1);
      }
    }
    lowest_prefix = gray(lowest_prefix);
  }

  __device__ static unsigned gray(unsigned number) { return number ^ number >> 1; }

  // The inner variables of this thread's lowest state, by a Gray code over b and u.
  __device__ unsigned lowest_state() const {
    unsigned state = lowest_prefix << P_START | threadIdx.x << T_START, best = state;
    Energy rise = 0, least = 0;
    for (int number = 1; number < 1 << T_START; ++number) {
      const int i = __ffs(number) - 1;
      state ^= 1 << i;
      rise += (shared.linear[i] + field(i, state)) * (state >> i & 1 ? 1 : -1);
      if (rise < least) least = rise, best = state;
    }
    return best;
  }
};

template <typename Width>
__device__ void block_minimum(const long long* terms, int size, long long* minima) {
  __shared__ typename Sweep<Width>::Shared shared;
  Sweep<Width> sweep{shared, INNER};
  sweep.load(terms, size);
  sweep.run();
  constexpr Key FLIP = ~0ull >> 1;  // turns the lowest signed number into the highest key
  const Key best = Team<THREADS>::highest(Key(static_cast<long long>(sweep.lowest)) ^ FLIP);
  if (threadIdx.x == 0) minima[blockIdx.x] = best ^ FLIP;
}

#define MINIMUM_KERNEL(BITS, BLOCKS_PER_SM)                                      \
  extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)           \
      block_minima_##BITS(const long long* terms, int size, long long* minima) { \
    block_minimum<Bits##BITS>(terms, size, minima);                              \
  }
MINIMUM_KERNEL(16, 3)
MINIMUM_KERNEL(32, 3)
MINIMUM_KERNEL(64, 2)

// A row of blocks for each problem. Each thread finds the lowest of its states, and each block
// writes the lowest `wanted` of those: the energy in the high half, the state in the low.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    low_states(const long long* terms, int size, int wanted, long long* found) {
  __shared__ Sweep<Bits32>::Shared shared;
  Sweep<Bits32> sweep{shared, min(size, INNER)};
  sweep.load(terms + size_t(blockIdx.y) * size * size, size);
  sweep.run();
  constexpr Key FLIP = ~0ull >> 1;
  Key own = (Key(sweep.lowest) << 32 | blockIdx.x << sweep.inner | sweep.lowest_state()) ^ FLIP;
  found += (size_t(blockIdx.y) * gridDim.x + blockIdx.x) * wanted;
  for (int rank = 0; rank < wanted; ++rank) {
    const Key best = Team<THREADS>::highest(own);
    if (own == best) found[rank] = own ^ FLIP, own = 0;
  }
}

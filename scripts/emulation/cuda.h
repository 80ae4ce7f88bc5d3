// As much of CUDA C++ as CHAP's kernels use, for g++ on x86-64.
//
// Each thread of a block is a fibre, which runs until its next warp-wide or block-wide operation.
// The lanes take their turns in changing order, so that a missing __syncwarp shows, and lanes that
// meet at different operations end the program.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#define __CUDA_ARCH__ 750
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

using std::abs, std::copysign, std::isfinite;

struct Index {
  unsigned x, y, z = 1;
};
inline Index threadIdx, blockIdx, blockDim, gridDim;

// Saves this fibre's registers and stack, and goes on in another.
extern "C" void switch_stack(void** from, void* to);
asm(R"(.text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");

namespace emulation {

constexpr size_t STACK = 1 << 16, SHARED = 1 << 18;
constexpr int CYCLES_PER_TURN = 200;

struct Fibre {
  void* stack_pointer;
  bool has_ended;
  int line;  // of the operation at which it waits
  unsigned long long turns, offered[2];
};

struct Block {
  Index index;
  std::vector<Fibre> fibres;
  std::unique_ptr<char[]> stacks, shared;
  std::vector<std::pair<int, size_t>> shared_at;  // the offset of each declaration
  size_t shared_used;
  int alive, waiting, barriers;
};

inline Block* block;
inline void* scheduler;
inline std::function<void()> kernel;

inline Fibre& fibre() { return block->fibres[threadIdx.x]; }
inline void pause(int line) { fibre().line = line, switch_stack(&fibre().stack_pointer, scheduler); }

inline void enter() {
  kernel();
  fibre().has_ended = true, --block->alive;
  pause(0);
}

template <typename T>
T& shared(int declaration) {
  for (auto [known, offset] : block->shared_at) {
    if (known == declaration) return *(T*)(block->shared.get() + offset);
  }
  block->shared_at.push_back({declaration, block->shared_used});
  block->shared_used += (sizeof(T) + 15) / 16 * 16;
  return shared<T>(declaration);
}

// Every lane offers a value. The function that this returns reads any lane's.
template <typename T>
auto exchange(T own, int line) {
  const int side = fibre().turns++ & 1;
  fibre().offered[side] = 0, memcpy(&fibre().offered[side], &own, sizeof(T));
  pause(line);
  return [side, turns = fibre().turns](int lane) {
    const size_t at = threadIdx.x / 32 * 32 + lane % 32;
    T value{};
    if (at < blockDim.x && block->fibres[at].turns >= turns) {
      memcpy(&value, &block->fibres[at].offered[side], sizeof(T));
    }
    return value;
  };
}

inline void begin(Block& fresh, unsigned number, size_t dynamic_bytes) {
  if (!fresh.stacks) fresh.stacks.reset(new char[STACK * blockDim.x]), fresh.shared.reset(new char[SHARED]);
  memset(fresh.shared.get(), 0xab, dynamic_bytes + 4096);
  fresh.index = {number % gridDim.x, number / gridDim.x};
  fresh.shared_at.clear(), fresh.shared_used = (dynamic_bytes + 15) / 16 * 16;
  fresh.alive = blockDim.x, fresh.waiting = fresh.barriers = 0;
  fresh.fibres.assign(blockDim.x, {});
  for (size_t at = 0; at < blockDim.x; ++at) {
    void** top = (void**)(fresh.stacks.get() + STACK * (at + 1));
    top[-2] = (void*)enter, fresh.fibres[at].stack_pointer = top - 8;
  }
}

inline void take_turn(Block& running) {
  static unsigned order;
  block = &running, blockIdx = running.index;
  order = order * 1664525u + 1013904223u;
  if (running.waiting == running.alive) running.waiting = 0, ++running.barriers;
  for (unsigned first = 0; first < blockDim.x; first += 32) {
    int line = 0;
    for (unsigned lane = 0; lane < 32; ++lane) {
      threadIdx.x = first + (lane ^ order >> 27);
      if (threadIdx.x >= blockDim.x || fibre().has_ended) continue;
      switch_stack(&scheduler, fibre().stack_pointer);
      if (fibre().line > 0 && line > 0 && fibre().line != line) {
        fprintf(stderr, "lanes of a warp wait at the lines %d and %d\n", line, fibre().line);
        abort();
      }
      line = std::max(line, fibre().line);
    }
  }
}

// Several blocks run at once, so that they meet in global memory.
inline void run(size_t dynamic_bytes) {
  const unsigned blocks = gridDim.x * gridDim.y;
  std::vector<Block> running(std::min(blocks, blockDim.x > 32 ? 1u : 16u));
  for (unsigned next = 0, busy = 1; std::exchange(busy, 0);) {
    for (Block& each : running) {
      if (!each.alive && next < blocks) begin(each, next++, dynamic_bytes);
      if (each.alive) take_turn(each), ++busy;
    }
  }
}

// `shape` has the grid, the block, the dynamic shared memory, and the arguments' count and sizes.
template <typename... Argument>
bool launch(void (*function)(Argument...), const long* shape, void** values) {
  const long sizes[] = {sizeof...(Argument), sizeof(Argument)...};
  if (memcmp(sizes, shape + 4, sizeof(long)) || memcmp(sizes, shape + 4, sizeof(sizes))) return false;
  gridDim = {unsigned(shape[0]), unsigned(shape[1])}, blockDim = {unsigned(shape[2]), 1};
  [&]<size_t... AT>(std::index_sequence<AT...>) {
    kernel = [&] { function(*(Argument*)values[AT]...); };
    run(shape[3]);
  }(std::index_sequence_for<Argument...>());
  return true;
}

}  // namespace emulation

#define LINE int line = __builtin_LINE()
template <typename T> T __shfl_sync(unsigned, T own, int lane, LINE) { return emulation::exchange(own, line)(lane); }
template <typename T> T __shfl_xor_sync(unsigned, T own, int gap, LINE) { return emulation::exchange(own, line)(threadIdx.x ^ gap); }
inline void __syncwarp(LINE) { emulation::exchange(0, line); }

inline unsigned __ballot_sync(unsigned, bool own, LINE) {
  unsigned word = 0;
  const auto vote = emulation::exchange(own, line);
  for (int lane = 0; lane < 32; ++lane) word |= unsigned(vote(lane)) << lane;
  return word;
}
inline bool __any_sync(unsigned mask, bool own, LINE) { return __ballot_sync(mask, own, line); }

inline void __syncthreads() {
  emulation::Block& block = *emulation::block;
  ++block.waiting;
  for (const int passed = block.barriers; block.barriers == passed;) emulation::pause(-1);
}

inline long long clock64() { return emulation::fibre().turns * emulation::CYCLES_PER_TURN; }

template <typename T> using Same = std::type_identity_t<T>;
template <typename A, typename B> auto min(A a, B b) { return std::min<std::common_type_t<A, B>>(a, b); }
template <typename A, typename B> auto max(A a, B b) { return std::max<std::common_type_t<A, B>>(a, b); }
template <typename T> T atomicAdd(T* at, Same<T> value) { return std::exchange(*at, *at + value); }
template <typename T> T atomicOr(T* at, Same<T> value) { return std::exchange(*at, *at | value); }
template <typename T> T atomicXor(T* at, Same<T> value) { return std::exchange(*at, *at ^ value); }
template <typename T> T atomicMax(T* at, Same<T> value) { return std::exchange(*at, max(*at, value)); }
template <typename T> T atomicMin(T* at, Same<T> value) { return std::exchange(*at, min(*at, value)); }
template <typename T> T atomicCAS(T* at, Same<T> old, Same<T> value) { return std::exchange(*at, *at == old ? value : *at); }
template <typename T> T __ldg(const T* at) { return *at; }
template <typename T> T __ldcg(const T* at) { return *at; }
template <typename T> T __ldcs(const T* at) { return *at; }
template <typename T> void __stcg(T* at, Same<T> value) { *at = value; }
inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline int __ffs(unsigned word) { return __builtin_ffs(word); }
inline int __clz(unsigned word) { return word ? __builtin_clz(word) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
#define __expf expf
#define __logf logf
inline int __viaddmin_s32(int a, int b, int c) { return min(a + b, c); }
inline unsigned __viaddmin_u16x2(unsigned a, unsigned b, unsigned c) {
  const auto half = [&](int at) { return min(((a >> at) + (b >> at)) & 0xffff, c >> at & 0xffff) << at; };
  return half(0) | half(16);
}
inline int __vimin3_s32(int a, int b, int c) { return min(min(a, b), c); }
inline unsigned __vimin3_u16x2(unsigned a, unsigned b, unsigned c) {
  return __viaddmin_u16x2(a, 0, __viaddmin_u16x2(b, 0, c));
}

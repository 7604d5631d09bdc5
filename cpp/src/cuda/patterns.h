// The shapes that several kernels share. See device.h for what a kernel is.
#pragma once

#include <cstdint>

#include "utils/host_device.h"

#ifdef __CUDACC__
#define LEAFWISE_DEVICE __device__ __forceinline__
#define LEAFWISE_UNROLL _Pragma("unroll")
#define LEAFWISE_PRAGMA(words) _Pragma(#words)
#define LEAFWISE_UNROLL_BY(count) LEAFWISE_PRAGMA(unroll count)
#else
#define LEAFWISE_DEVICE inline
#define LEAFWISE_UNROLL
#define LEAFWISE_UNROLL_BY(count)
#endif

namespace leafwise::cuda {

template <typename T>
constexpr T Least(T a, T b) {
  return b < a ? b : a;
}

// Within two ulps.
LEAFWISE_DEVICE float RoughQuotient(float dividend, float divisor) {
#ifdef __CUDA_ARCH__
  return __fdividef(dividend, divisor);
#else
  return dividend / divisor;
#endif
}

// Byte i of the result is byte i ^ flip of the word.
LEAFWISE_DEVICE uint32_t FlipBytes(uint32_t word, int flip) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, 0, 0x3210 ^ 0x1111 * flip);
#else
  if (flip & 1) word = (word >> 8 & 0x00ff00ff) | (word << 8 & 0xff00ff00);
  return flip & 2 ? word >> 16 | word << 16 : word;
#endif
}

// Reads global memory that the kernel does not write. Through a pointer that is itself read from
// memory, a plain load might be of shared memory, and would keep its place among the atomics.
template <typename T>
LEAFWISE_DEVICE T ReadOnly(const T* value) {
#ifdef __CUDA_ARCH__
  return __ldg(value);
#else
  return *value;
#endif
}

// Calls step(i) for each i below `size`.
template <typename Step>
struct ForEach {
  static constexpr int kThreads = 256;
  struct Shared {};

  int64_t size;
  Step step;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared&) const {
    block.Phase([&](int thread) {
      const int64_t stride = int64_t{block.num_blocks()} * kThreads;
      for (int64_t i = int64_t{block.index()} * kThreads + thread; i < size; i += stride) step(i);
    });
  }
};

// Calls step(i, totals) for each i below `size`, and merges the totals into `results`. The first
// Step::kSums of them are sums, and the other Step::kMaxima are maxima that are not negative.
template <typename Step>
struct Reduce {
  static constexpr int kThreads = 256;
  static constexpr int kTotals = Step::kSums + Step::kMaxima;
  struct Shared {
    uint64_t totals[kTotals];
  };

  int64_t size;
  Step step;
  uint64_t* results;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    block.Phase([&](int thread) {
      if (thread < kTotals) shared.totals[thread] = 0;
    });
    block.Phase([&](int thread) {
      int64_t totals[kTotals] = {};
      const int64_t stride = int64_t{block.num_blocks()} * kThreads;
      for (int64_t i = int64_t{block.index()} * kThreads + thread; i < size; i += stride)
        step(i, totals);
      LEAFWISE_UNROLL
      for (int k = 0; k < kTotals; ++k) {
        if (k < Step::kSums) {
          block.AddTogether(&shared.totals[k], totals[k]);
        } else {
          block.MaxTogether(&shared.totals[k], totals[k]);
        }
      }
    });
    block.Phase([&](int thread) {
      if (thread < Step::kSums) {
        block.Add(&results[thread], shared.totals[thread]);
      } else if (thread < kTotals) {
        block.Max(&results[thread], shared.totals[thread]);
      }
    });
  }
};

// Hands totals to the host, and leaves zeros for the next.
struct MoveTotals {
  uint64_t* from;
  uint64_t* to;

  LEAFWISE_DEVICE void operator()(int64_t i) const {
    to[i] = from[i];
    from[i] = 0;
  }
};

// 64-bit sums in shared memory, kept as halves: two atomic additions with a carry between them are
// much faster than one of 64 bits, which the hardware does as a loop.
template <int kSize>
struct SharedSums {
  uint32_t low[kSize];
  uint32_t high[kSize];

  LEAFWISE_DEVICE void Clear(int at) { low[at] = high[at] = 0; }
  LEAFWISE_DEVICE uint64_t operator[](int at) const { return uint64_t{high[at]} << 32 | low[at]; }

  // Returns what remains for AddHigh. A thread that has several terms adds all low halves first.
  template <typename Block>
  LEAFWISE_DEVICE uint32_t AddLow(Block& block, int at, uint64_t term) {
    return static_cast<uint32_t>((block.Add(&low[at], static_cast<uint32_t>(term)) + term) >> 32);
  }
  template <typename Block>
  LEAFWISE_DEVICE void AddHigh(Block& block, int at, uint32_t half) {
    block.Add(&high[at], half);
  }
};

// The job that a chunk of work belongs to. Their `first_chunk`s ascend from 0.
template <typename Job>
LEAFWISE_DEVICE Job& JobOfChunk(Job* jobs, int num_jobs, int chunk) {
  for (; num_jobs > 1; num_jobs -= num_jobs / 2) {
    if (jobs[num_jobs / 2].first_chunk <= chunk) jobs += num_jobs / 2;
  }
  return *jobs;
}

LEAFWISE_DEVICE bool HasBit(const uint32_t* bits, int index) {
  return bits[index >> 5] >> (index & 31) & 1;
}
inline void SetBit(uint32_t* bits, int index) { bits[index >> 5] |= 1u << (index & 31); }
inline void ClearBit(uint32_t* bits, int index) { bits[index >> 5] &= ~(1u << (index & 31)); }

}  // namespace leafwise::cuda

#pragma once

#include <cstdint>

#include "simd/cell.h"
#include "utils/exact_sum.h"

namespace leafwise {

// The binary exponents of some values, as stored: 0 for zero, 2047 for infinity and NaN.
struct ExponentStatistics {
  int64_t largest = 0;
  int64_t sum = 0;
  int64_t num_non_zero = 0;
  int64_t num_negative = 0;
};

struct LeafSummands {
  const double* gradients;
  const double* hessians;  // May be null.
  int count;
  SumGrid gradient_grid, hessian_grid;
};

// The coarse and the fine part of a gradient and then of a hessian, which add up without rounding.
struct SumParts {
  double parts[4];
};

// Neighbours are often of one leaf, and would wait for each other to add to the same sum.
template <typename Leaf>
inline constexpr int kCopiesPerLeaf = sizeof(Leaf) == 1 ? 4 : 1;

// The kernels' results are integers, so they add up to the same total in any order. Scales are
// powers of two, and every scaled value must be below 2^51.
struct QuantizeKernels {
  // Adds to `statistics`.
  void (*measure)(const double* values, int count, ExponentStatistics* statistics);
  // The sum of round(|value| * scale), which means nothing if the scale is too large.
  uint64_t (*sum_magnitudes)(const double* values, int count, double scale);
  // Writes narrow or wide cells, and adds their gradients and hessians to totals[0] and [1].
  // Hessians round down, so that a leaf with enough in its cell really has enough. They are null
  // if all are 1.
  void (*quantize)(const double* gradients, const double* hessians, int count,
                   double gradient_scale, double hessian_scale, const CellLayout& layout,
                   void* cells, int64_t* totals);
  // Adds each row to one of its leaf's copies in `sums`.
  void (*sum_by_small_leaf)(const LeafSummands& summands, const uint8_t* leaves, SumParts* sums);
  void (*sum_by_leaf)(const LeafSummands& summands, const uint32_t* leaves, SumParts* sums);
};

}  // namespace leafwise

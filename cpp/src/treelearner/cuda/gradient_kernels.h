// The passes over a tree's gradients: measure them, quantize them, and sum them by leaf.
#pragma once

#include <cmath>

#include "treelearner/cuda/cells.h"
#include "treelearner/quantization.h"
#include "utils/exact_sum.h"

namespace leafwise::cuda {

struct BaggedGradients {
  const double* gradients;
  const double* hessians;  // Null if all are 1.
  const uint8_t* bag;      // Null if it has every row.

  LEAFWISE_DEVICE bool Has(int64_t row) const { return !bag || bag[row]; }
};

// The ExponentStatistics of the gradients and their scaled magnitudes, and after each of those
// totals that of the hessians.
struct MeasureGradients {
  enum { kSum = 0, kNonZero = 2, kNegative = 4, kMagnitudes = 6, kRows = 8, kLargest = 9 };
  static constexpr int kSums = kLargest, kMaxima = 2;

  BaggedGradients given;
  double gradient_scale, hessian_scale;

  LEAFWISE_DEVICE void operator()(int64_t row, int64_t* totals) const {
    if (!given.Has(row)) return;
    const double gradient = given.gradients[row],
                 hessian = given.hessians ? given.hessians[row] : 0;
    ++totals[kRows];
    Add(gradient, gradient_scale, totals);
    Add(hessian, hessian_scale, totals + 1);
  }

  LEAFWISE_DEVICE static void Add(double value, double scale, int64_t* totals) {
    const auto sign_and_exponent = static_cast<int>(__builtin_bit_cast(uint64_t, value) >> 52);
    const int exponent = sign_and_exponent & 0x7ff;
    totals[kSum] += exponent;
    totals[kNonZero] += exponent != 0;
    totals[kNegative] += sign_and_exponent > 0x800;
    if (exponent > totals[kLargest]) totals[kLargest] = exponent;
    // At a scale that proves wrong, the sum is not used and may wrap around.
    totals[kMagnitudes] = static_cast<int64_t>(static_cast<uint64_t>(totals[kMagnitudes]) +
                                               RoundToInteger(fabs(value) * scale));
  }
};

// Writes the cells of the bag's rows, totals their gradients and hessians, and lists all rows.
struct QuantizeRows {
  static constexpr int kSums = 2, kMaxima = 0;

  BaggedGradients given;
  double gradient_scale, hessian_scale;
  double residual_limit;
  CellLayout layout;
  int64_t num_rows;
  uint64_t* cells;
  uint32_t* rows;

  LEAFWISE_DEVICE void operator()(int64_t row, int64_t* totals) const {
    if (given.Has(row)) {
      const double unscaled = given.hessians ? given.hessians[row] : 1;
      const double gradient =
          LimitedGradient(given.gradients[row], unscaled, residual_limit) * gradient_scale;
      const double hessian = given.hessians ? unscaled * hessian_scale : 1;
      const Sums cell =
          layout.type == CellType::kDouble
              ? Sums{static_cast<int64_t>(round(gradient)), static_cast<int64_t>(floor(hessian)), 1}
              : Sums{RoundToInteger(gradient), FloorToInteger(hessian), 1};
      totals[0] += cell.gradient;
      totals[1] += cell.hessian;
      for (int word = 0; word < NumWords(layout); ++word)
        cells[word * num_rows + row] = WordOf(layout, cell, word);
    }
    rows[row] = static_cast<uint32_t>(row);
  }
};

// Adds the unrounded values to their leaves' sums. It goes by row and not by leaf, so that it reads
// memory in order.
struct SumByLeaf {
  static constexpr int kThreads = 256;
  static constexpr int kParts = 4;  // The SumGrid::Steps of the gradients, then of the hessians.
  static constexpr int kSharedLeaves = 512;  // Those of later leaves go straight to `sums`.
  using Shared = SharedSums<kParts * kSharedLeaves>;

  BaggedGradients given;
  int64_t num_rows;
  const uint16_t* leaf_of_row;
  int num_leaves;
  SumGrid gradient_grid, hessian_grid;
  uint64_t* sums;  // By part, then by leaf.

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    const int shared_leaves = num_leaves < kSharedLeaves ? num_leaves : kSharedLeaves;
    block.Phase([&](int thread) {
      for (int at = thread; at < kParts * shared_leaves; at += kThreads) shared.Clear(at);
    });
    block.Phase([&](int thread) {
      const int64_t stride = int64_t{block.num_blocks()} * kThreads;
      for (int64_t row = int64_t{block.index()} * kThreads + thread; row < num_rows;
           row += stride) {
        if (!given.Has(row)) continue;
        const int leaf = leaf_of_row[row];
        const SumGrid::Steps gradient = gradient_grid.StepsOf(given.gradients[row]);
        const SumGrid::Steps hessian =
            hessian_grid.StepsOf(given.hessians ? given.hessians[row] : 0);
        const int64_t parts[kParts] = {gradient.coarse, gradient.fine, hessian.coarse,
                                       hessian.fine};
        LEAFWISE_UNROLL
        for (int part = 0; part < kParts; ++part) {
          if (parts[part] == 0) continue;
          if (leaf < shared_leaves) {
            const int at = part * shared_leaves + leaf;
            shared.AddHigh(block, at, shared.AddLow(block, at, parts[part]));
          } else {
            block.Add(&sums[part * num_leaves + leaf], static_cast<uint64_t>(parts[part]));
          }
        }
      }
    });
    block.Phase([&](int thread) {
      for (int at = thread; at < kParts * shared_leaves; at += kThreads) {
        if (shared[at] != 0)
          block.Add(&sums[at / shared_leaves * num_leaves + at % shared_leaves], shared[at]);
      }
    });
  }
};

}  // namespace leafwise::cuda

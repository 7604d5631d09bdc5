// How one tree's gradients become integers. The choice rests on statistics that do not depend on
// the order of the rows, so every thread count and engine makes the same one.
#pragma once

#include <cstdint>
#include <type_traits>

#include "simd/cell.h"
#include "simd/quantize_kernel.h"
#include "treelearner/split_gain.h"

namespace leafwise {

// The magnitudes of a tree's gradients, or of its hessians.
struct Spread {
  int bound_exponent = 0;    // All are below 2^bound_exponent.
  int typical_exponent = 0;  // Of the geometric mean of those that are not zero.
  double sum = 0;            // An upper bound.
  bool has_negative = false;

  // What the magnitudes are multiplied by before they are rounded and added up for SetSum.
  double MagnitudeScale(int64_t num_rows) const;
  void SetSum(int64_t scaled_magnitudes, int64_t num_rows);
  // For precise sums of the values themselves.
  SumGrid Grid(int64_t num_rows) const { return {std::ldexp(1.0, bound_exponent), num_rows}; }
};

// All but the sum. Refuses values that are not finite, or whose gains would not be.
Spread SpreadOfExponents(const ExponentStatistics& statistics, const char* name);

struct Quantization {
  CellLayout row_layout;
  CellLayout sum_layout;
  // If the layouts differ: the most rows that a narrow cell may add up before it is spilled.
  int spill_rows = 0;
  // What 1 in a cell stands for: powers of two.
  double gradient_unit = 1;
  double hessian_unit = 1;
  // False only under histogram_precision="double".
  bool rounds = true;
  // The most that a row's cell holds of its gradient over its hessian.
  double residual_limit = kInfinity;

  template <typename Cell>
  int64_t Count(const Cell& cell) const {
    if constexpr (std::is_same_v<Cell, DoubleCell>) {
      return static_cast<int64_t>(cell.count);
    } else {
      return static_cast<int64_t>(LowWord(cell) & sum_layout.count_mask);
    }
  }

  template <typename Cell>
  GradientSum Decode(const Cell& cell) const {
    if constexpr (std::is_same_v<Cell, DoubleCell>) {
      return {cell.gradient * gradient_unit, cell.hessian * hessian_unit, Count(cell)};
    } else {
      const int64_t gradient = static_cast<int64_t>(HighWord(cell)) >> sum_layout.gradient_shift;
      const auto hessian =
          static_cast<int64_t>(LowWord(cell) >> sum_layout.hessian_shift & sum_layout.hessian_mask);
      return {static_cast<double>(gradient) * gradient_unit,
              static_cast<double>(hessian) * hessian_unit, Count(cell)};
    }
  }

  template <typename Cell>
  Cell Encode(const GradientSum& sum) const {
    const double gradient = sum.gradient / gradient_unit, hessian = sum.hessian / hessian_unit;
    if constexpr (std::is_same_v<Cell, DoubleCell>) {
      return {gradient, hessian, static_cast<double>(sum.count)};
    } else {
      const auto high = static_cast<uint64_t>(static_cast<int64_t>(gradient))
                        << sum_layout.gradient_shift;
      const uint64_t low = static_cast<uint64_t>(hessian) << sum_layout.hessian_shift |
                           static_cast<uint64_t>(sum.count);
      if constexpr (std::is_same_v<Cell, WideCell>) {
        return WideCell{high, low};
      } else {
        return high | low;
      }
    }
  }

 private:
  static uint64_t HighWord(NarrowCell cell) { return cell; }
  static uint64_t LowWord(NarrowCell cell) { return cell; }
  static uint64_t HighWord(WideCell cell) { return cell[0]; }
  static uint64_t LowWord(WideCell cell) { return cell[1]; }
};

constexpr double LimitedGradient(double gradient, double hessian, double residual_limit) {
  const double limit = residual_limit * (hessian < 0 ? -hessian : hessian);
  return Interval{-limit, limit}.Clip(gradient);
}

// `multiple` is split_residual_limit. `hessians` is null if all are 1.
double ResidualLimit(double multiple, int64_t num_rows, const Spread& gradients,
                     const Spread* hessians);

// The cheapest cells in which a typical row keeps enough bits.
Quantization ChooseFixedPoint(int64_t num_rows, const Spread& gradients, const Spread* hessians);

// For a search among near ties: many more bits, and one layout for rows and sums.
Quantization ChoosePreciseFixedPoint(int64_t num_rows, const Spread& gradients,
                                     const Spread* hessians);

// What a GPU takes for histogram_precision="double": integers as fine as a whole word allows, since
// it adds in no fixed order. The layout is that of double cells.
Quantization ChooseWholeWords(int64_t num_rows, const Spread& gradients, const Spread* hessians);

// Double cells that round nothing.
Quantization ChooseFloatingPoint(const Spread& gradients, const Spread* hessians);

}  // namespace leafwise

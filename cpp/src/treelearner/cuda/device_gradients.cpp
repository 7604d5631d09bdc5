#include "treelearner/cuda/device_gradients.h"

#include <array>

#include "cuda/kernels.h"

namespace leafwise::cuda {
namespace {

template <typename Step>
auto TotalsOf(Totals& totals, int64_t size, const Step& step) {
  std::array<int64_t, Reduce<Step>::kTotals> results;
  Launch(totals.device(), BlocksToMerge(totals.device(), size),
         Reduce<Step>{size, step, totals.Start(results.size())});
  std::ranges::copy(totals.Collect(), results.begin());
  return results;
}

}  // namespace

Sums DeviceGradients::Reset(Gradients gradients, std::span<const uint8_t> bag, const Config& config,
                            uint32_t* rows) {
  given_ = {gradients.gradients.data(), DataOrNull(gradients.hessians), DataOrNull(bag)};
  Measure();
  const auto choose = config.histogram_precision == "fixed" ? ChooseFixedPoint : ChooseWholeWords;
  const Spread* hessians = given_.hessians ? &hessian_spread_ : nullptr;
  quantization_ = choose(num_in_bag_, gradient_spread_, hessians);
  quantization_.residual_limit =
      ResidualLimit(config.split_residual_limit, num_in_bag_, gradient_spread_, hessians);
  cells_.Reserve(num_rows_ * NumWords(quantization_.row_layout));
  const auto [gradient, hessian] =
      TotalsOf(totals_, num_rows_,
               QuantizeRows{given_, 1 / quantization_.gradient_unit, 1 / quantization_.hessian_unit,
                            quantization_.residual_limit, quantization_.row_layout, num_rows_,
                            cells_.data(), rows});
  return {gradient, hessian, num_in_bag_};
}

// As on the CPU, the scales are first taken to be the last tree's, and mostly are.
void DeviceGradients::Measure() {
  using Measured = MeasureGradients;
  const auto scales = [&] {
    return std::array{gradient_spread_.MagnitudeScale(num_in_bag_),
                      hessian_spread_.MagnitudeScale(num_in_bag_)};
  };
  for (std::array<double, 2> used = {}; used != scales();) {
    used = scales();
    const auto totals = TotalsOf(totals_, num_rows_, Measured{given_, used[0], used[1]});
    num_in_bag_ = totals[Measured::kRows];
    const auto measure = [&](Spread& spread, int which, const char* name) {
      spread = SpreadOfExponents(
          {totals[Measured::kLargest + which], totals[Measured::kSum + which],
           totals[Measured::kNonZero + which], totals[Measured::kNegative + which]},
          name);
      if (used[which] == spread.MagnitudeScale(num_in_bag_))
        spread.SetSum(totals[Measured::kMagnitudes + which], num_in_bag_);
    };
    measure(gradient_spread_, 0, "gradient");
    measure(hessian_spread_, 1, "hessian");
  }
}

void DeviceGradients::SumPrecisely(const uint16_t* leaf_of_row, std::span<GradientSum> sums) {
  const auto num_leaves = static_cast<int>(sums.size());
  const SumGrid gradient_grid = gradient_spread_.Grid(num_in_bag_);
  const SumGrid hessian_grid = hessian_spread_.Grid(num_in_bag_);
  Launch(totals_.device(), BlocksToMerge(totals_.device(), num_rows_),
         SumByLeaf{given_, num_rows_, leaf_of_row, num_leaves, gradient_grid, hessian_grid,
                   totals_.Start(SumByLeaf::kParts * sums.size())});
  const std::span<const uint64_t> parts = totals_.Collect();
  for (int leaf = 0; leaf < num_leaves; ++leaf) {
    const auto part = [&](int i) { return static_cast<int64_t>(parts[i * num_leaves + leaf]); };
    sums[leaf].gradient = gradient_grid.Total({part(0), part(1)});
    sums[leaf].hessian = given_.hessians ? hessian_grid.Total({part(2), part(3)})
                                         : static_cast<double>(sums[leaf].count);
  }
}

}  // namespace leafwise::cuda

#pragma once

#include <cmath>
#include <memory>

#include "objective/average.h"
#include "objective/gradient_kernel.h"
#include "objective/objective_base.h"
#include "objective/percentile.h"
#include "objective/row_losses.h"
#include "simd/target.h"
#include "utils/parallel.h"

namespace leafwise {

// Applies a loss of losses.h to each row.
template <typename Loss>
class PointwiseObjective final : public ObjectiveBase {
 public:
  explicit PointwiseObjective(const ObjectiveSetup& setup)
      : ObjectiveBase(setup, FitsRoots(setup.config) ? " sqrt" : ""),
        loss_(FromConfig<Loss>(setup.config)) {
    CheckLabels(setup.context, metadata(), Loss::kLabels, setup.user());
    if (FitsRoots(setup.config)) {
      roots_.reserve(num_rows());
      for (const double y : labels()) roots_.push_back(std::copysign(std::sqrt(std::abs(y)), y));
    }
  }

  bool has_unit_hessian() const override { return Loss::kUnitHessian && weights().empty(); }

  void ComputeGradients(const Context& context, int, std::span<const double> scores,
                        std::span<double> gradients, std::span<double> hessians) override {
    ParallelForRanges(context, num_rows(), kRowsPerTask, [&](int64_t begin, int64_t end, int) {
      DeriveRows(begin, scores.subspan(begin, end - begin), &gradients[begin],
                 hessians.empty() ? nullptr : &hessians[begin]);
    });
  }

  bool is_pointwise() const override { return true; }

  void DeriveRows(int64_t first_row, std::span<const double> scores, double* gradients,
                  double* hessians) const override {
    const GradientArrays arrays{scores.data(), &targets()[first_row], WeightsFrom(first_row),
                                gradients, hessians};
    simd::Active<GradientKernels>().For<Loss>()(loss_, arrays, 0, std::ssize(scores));
  }

  void DescribeRows(RowLosses* losses) const override {
    losses->labels = targets();
    losses->by_class.push_back(loss_);
  }

  double InitialScore(const Context& context, int) const override {
    if constexpr (kIsPercentile) {
      WeightedValues all =
          Residuals(num_rows(), [](int64_t i) { return i; }, [](int64_t) { return 0.0; });
      if (!context.network()) return PercentileOf(std::move(all));
      return PercentilesAcrossWorkers(context, {&all, 1}, loss_.percentile).front();
    } else {
      return loss_.InitialScore(Average(context, weights(), num_rows()).Of(context, targets()));
    }
  }

  bool renews_leaves() const override { return kIsPercentile; }

  double RenewedLeafValue(std::span<const uint32_t> rows, std::span<const double> scores,
                          int class_index) const override {
    if constexpr (kIsPercentile) {
      return PercentileOf(Residuals(rows, scores));
    } else {
      return Objective::RenewedLeafValue(rows, scores, class_index);
    }
  }

  void RenewLeaves(const Context& context, const RowsOfLeaf& rows_of_leaf,
                   std::span<const double> scores, int class_index,
                   std::span<double> leaf_values) const override {
    if constexpr (kIsPercentile) {
      if (context.network()) {
        std::vector<WeightedValues> leaves(leaf_values.size());
        ParallelFor(context, std::ssize(leaves), [&](int64_t leaf, int) {
          leaves[leaf] = Residuals(rows_of_leaf(static_cast<int>(leaf)), scores);
        });
        std::ranges::copy(PercentilesAcrossWorkers(context, leaves, loss_.percentile),
                          leaf_values.begin());
        return;
      }
    }
    Objective::RenewLeaves(context, rows_of_leaf, scores, class_index, leaf_values);
  }

 private:
  static constexpr bool kIsPercentile = requires(Loss loss) { loss.percentile; };
  static constexpr bool kHasRowFactor = requires { Loss::RowFactor(1.0); };

  static bool FitsRoots(const Config& config) { return Loss::kTakesSqrt && config.reg_sqrt; }

  std::span<const double> targets() const { return roots_.empty() ? labels() : roots_; }

  // Of rows row_at(0) to row_at(size - 1).
  template <typename RowAt, typename ScoreOf>
  WeightedValues Residuals(int64_t size, RowAt row_at, ScoreOf score_of) const {
    const std::span<const double> target = targets();
    const std::span<const double> weight = weights();
    const bool is_weighted = kHasRowFactor || !weight.empty();
    WeightedValues residuals = {Buffer<double>(size), Buffer<double>(is_weighted ? size : 0)};
    for (int64_t i = 0; i < size; ++i)
      residuals.values[i] = target[row_at(i)] - score_of(row_at(i));
    for (int64_t i = 0; i < std::ssize(residuals.weights); ++i) {
      residuals.weights[i] = weight.empty() ? 1 : weight[row_at(i)];
      if constexpr (kHasRowFactor) residuals.weights[i] *= Loss::RowFactor(target[row_at(i)]);
    }
    return residuals;
  }

  WeightedValues Residuals(std::span<const uint32_t> rows, std::span<const double> scores) const {
    return Residuals(
        std::ssize(rows), [&](int64_t i) { return rows[i]; },
        [&](int64_t row) { return scores[row]; });
  }

  double PercentileOf(WeightedValues residuals) const {
    if (residuals.weights.empty()) return Percentile(residuals.values, loss_.percentile);
    return WeightedPercentile(residuals.values, residuals.weights, loss_.percentile);
  }

  Loss loss_;
  std::vector<double> roots_;  // Under `reg_sqrt`.
};

template <typename Loss>
std::unique_ptr<Objective> MakePointwise(const ObjectiveSetup& setup) {
  return std::make_unique<PointwiseObjective<Loss>>(setup);
}

}  // namespace leafwise

// A quick upper bound on a split's score, in single precision and in the cells' own units. As on
// the CPU, it only rules splits out, and CalculateSplittedGain decides among the rest.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "treelearner/cuda/cells.h"

namespace leafwise::cuda {

class GainScreen {
 public:
  static constexpr float kRuledOut = -1;

  GainScreen() = default;
  // Every term is rounded the way that raises the bound. Negative hessians could cancel l2, and
  // with it all precision.
  GainScreen(const Regularization& regularization, const LeafLimits& limits, const Units& units,
             bool has_negative_hessians)
      : least_count_(static_cast<int>(limits.count)) {
    const double scale = kMargin / (units.gradient * (units.gradient / units.hessian));
    if (has_negative_hessians || !std::isnormal(scale)) return;
    const auto below = [](double term) {
      return term < 1e-30 ? 0 : static_cast<float>(std::min(term * kMargin, 1e20));
    };
    l1_ = below(regularization.l1 / units.gradient);
    l2_ = below(regularization.l2 / units.hessian);
    least_hessian_ = below(limits.hessian / units.hessian);
    scale_ = scale;
  }

  LEAFWISE_DEVICE float Bound(const Sums& left, const Sums& right) const {
    // This also turns the NaN of a side with no hessian into a bound.
    const float bound = fminf(Score(left) + Score(right), FLT_MAX);
    return Allows(left) & Allows(right) ? bound : kRuledOut;
  }

  // No split whose bound is below this gains as much.
  LEAFWISE_DEVICE float BoundFor(double gain, const GainTerms& terms) const {
    return static_cast<float>(fmin(fmax((gain + terms.parent_score) * scale_, 0.0), 1e38));
  }

 private:
  // Several times what the roundings of a bound add up to.
  static constexpr double kMargin = 1 - 4e-6;

  LEAFWISE_DEVICE bool Allows(const Sums& side) const {
    return (static_cast<int>(side.count) >= least_count_) &
           (static_cast<float>(side.hessian) >= least_hessian_);
  }
  LEAFWISE_DEVICE float Score(const Sums& side) const {
    const float shrunk = fmaxf(fabsf(static_cast<float>(side.gradient)) - l1_, 0);
    return RoughQuotient(shrunk * shrunk, static_cast<float>(side.hessian) + l2_);
  }

  int least_count_ = 0;
  // With these, every bound is 0 and suffices.
  float l1_ = 0, l2_ = INFINITY, least_hessian_ = -INFINITY;
  double scale_ = 0;
};

}  // namespace leafwise::cuda

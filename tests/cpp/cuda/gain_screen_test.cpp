#include "treelearner/cuda/gain_screen.h"

#include <gtest/gtest.h>

#include <random>

namespace leafwise::cuda {
namespace {

TEST(GainScreen, NeverRulesOutASplitThatGainsEnoughAndIsTightWithoutConstraints) {
  std::mt19937_64 random(0);
  const auto below_power = [&](int bits) {
    return static_cast<int64_t>(random() >> (63 - random() % bits) >> 1);
  };
  const auto power = [&](int range) {
    return std::ldexp(1.0, static_cast<int>(random() % (2 * range)) - range);
  };
  int num_tight = 0;
  for (int trial = 0; trial < 200000; ++trial) {
    const Units units = {power(200), power(200)};
    const Sums left = {below_power(50), below_power(50), 5};
    const Sums right = {below_power(50) * (trial % 3 - 1), below_power(50), 5};
    const GradientSum sum = units.Decode(left + right), left_sum = units.Decode(left);
    GainTerms terms;
    Regularization& rules = terms.regularization;
    if (random() % 2) rules.l1 = left_sum.gradient * (1 - power(15) / 32768);
    if (random() % 2) rules.l2 = units.hessian * power(150);
    if (random() % 2) rules.max_delta_step = units.gradient / units.hessian * power(20);
    const LeafLimits limits = {5, std::min(left_sum.hessian, units.Decode(right).hessian)};
    if (sum.hessian + rules.l2 == 0) continue;
    terms.parent_score = rules.Score(sum, rules.RootOutput(sum));
    const double gain = CalculateSplittedGain(left_sum, sum - left_sum, terms);
    if (!(gain > 0 && gain < kInfinity)) continue;

    const GainScreen screen(rules, limits, units, false);
    const float bound = screen.Bound(left, right);
    ASSERT_GE(bound, screen.BoundFor(gain, terms)) << trial;
    ASSERT_EQ(screen.Bound(left, {right.gradient, right.hessian, 4}), GainScreen::kRuledOut);
    if (rules.l1 > 0 || rules.l2 > 0 || rules.max_delta_step > 0) continue;
    ASSERT_LT(bound, screen.BoundFor(gain, terms) * 1.0001) << trial;
    ++num_tight;
  }
  EXPECT_GT(num_tight, 10000);
}

}  // namespace
}  // namespace leafwise::cuda

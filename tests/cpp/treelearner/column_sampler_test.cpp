#include "treelearner/column_sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace leafwise {
namespace {

TEST(ColumnSampler, TakesTheFeaturesWithTheSmallestDraws) {
  for (const int size : {1, 2, 3, 10, 128, 129, 3000}) {
    std::vector<int> features(size);
    std::iota(features.begin(), features.end(), 0);
    for (int trial = 0; trial < 40; ++trial) {
      Config config;
      config.feature_fraction = trial == 0 ? 1e-9 : (trial + 0.99) / 40;
      const Random draws(trial, RandomUse::kTreeColumns);
      std::vector<int> expected = features;
      std::ranges::sort(expected, {}, [&](int feature) { return draws.Bits(feature); });
      expected.resize(std::max(1L, std::lround(size * config.feature_fraction)));
      std::ranges::sort(expected);
      EXPECT_EQ(ColumnSampler(config, size).SampleForTree(features, draws), expected);
    }
  }
}

}  // namespace
}  // namespace leafwise

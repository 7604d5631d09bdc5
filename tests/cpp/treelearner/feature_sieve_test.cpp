#include "treelearner/feature_sieve.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

namespace leafwise {
namespace {

constexpr int kFeatures = 24;

template <typename T>
T Pick(std::mt19937& random, std::initializer_list<T> values) {
  return values.begin()[random() % values.size()];
}

// Features come in equal pairs, some have missing rows, and a large mean can drown every gain.
template <typename Cell>
void ExpectTheOutcomeOfScanningAll(const Quantization& quantization, std::mt19937& random) {
  Config config;
  config.min_data_in_leaf = Pick(random, {0, 5, 40});
  config.min_sum_hessian_in_leaf = Pick(random, {0.0, 1e-3, 20.0});
  config.lambda_l2 = Pick(random, {0.0, 1e-30, 2.0, 1e4});
  config.min_gain_to_split = Pick(random, {0.0, 0.0, 0.3});
  if (random() % 2) config.feature_contri.resize(kFeatures);
  for (double& contribution : config.feature_contri)
    contribution = Pick(random, {1.0, 1.0, 0.999999, 0.3, 0.3, 1e-20, 0.0, -1.0, 1.2});
  const std::vector<BinMapper> mappers(kFeatures);
  const SplitRules rules(config, mappers);

  const double mean = Pick(random, {0.0, 0.7}), noise = Pick(random, {0.25, 1e-4, 0.0});
  const bool has_equal_hessians = random() % 2;
  std::vector<Cell> rows(Pick(random, {12, 90, 400}));
  Cell total = {};
  for (Cell& row : rows) {
    const double gradient = mean + noise * std::uniform_real_distribution(-1.0, 1.0)(random);
    const double hessian = has_equal_hessians ? 0.5 : random() % 4 * 0.25;
    const double unit = quantization.gradient_unit;
    total += row = quantization.Encode<Cell>({std::round(gradient / unit) * unit, hessian, 1});
  }
  std::vector<std::vector<Cell>> cells(kFeatures);
  std::vector<FeatureLayout> layouts(kFeatures);
  for (int feature = 0; feature < kFeatures; feature += 2) {
    const int num_bins = Pick(random, {2, 5, 17, 70}), has_missing = random() % 2;
    std::vector<Cell> bins(num_bins + 1);
    for (const Cell row : rows) bins[random() % (num_bins + has_missing)] += row;
    std::partial_sum(bins.begin(), bins.end() - 1, std::back_inserter(cells[feature]));
    cells[feature + 1] = cells[feature];
    layouts[feature].num_bins = layouts[feature + 1].num_bins = num_bins;
  }

  std::vector<int> features(kFeatures);
  std::iota(features.begin(), features.end(), 0);
  ScanScratch scratch;
  LeafSearch sieved, scanned;
  for (LeafSearch* leaf : {&sieved, &scanned}) {
    leaf->sum = quantization.Decode(total);
    leaf->features = features;
    leaf->candidates.resize(kFeatures);
    leaf->compares_gains = leaf == &sieved;
    FeatureSieve<Cell> sieve(rules, quantization, leaf, &scratch);
    for (const int feature : features) sieve.Add(feature, layouts[feature], cells[feature].data());
    sieve.Finish();
  }
  const auto priority = [&](int feature) {
    const SplitCandidate* found = scanned.candidates.Find(feature);
    return found ? (found->gain - config.min_gain_to_split) * rules.Contribution(feature) : 0;
  };
  double best = 0;
  for (const int feature : features) best = std::max(best, priority(feature));
  for (const int feature : features) {
    ASSERT_EQ(sieved.candidates.HasSplit(feature), scanned.candidates.HasSplit(feature));
    if (best == 0 || priority(feature) != best) continue;
    ASSERT_EQ(sieved.candidates[feature].gain, scanned.candidates[feature].gain);
    ASSERT_EQ(sieved.candidates[feature].left, scanned.candidates[feature].left);
  }
}

TEST(FeatureSieve, KeepsEveryBestSplitAndKnowsWhichFeaturesHaveOne) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const int rows = trial % 2 ? 1000 : 1'000'000;
    const Spread spread = {0, -2, static_cast<double>(rows)};
    const Quantization quantization = ChooseFixedPoint(rows, spread, &spread);
    ASSERT_EQ(quantization.sum_layout.type, trial % 2 ? CellType::kNarrow : CellType::kWide);
    SCOPED_TRACE(trial);
    if (trial % 2) {
      ExpectTheOutcomeOfScanningAll<NarrowCell>(quantization, random);
    } else {
      ExpectTheOutcomeOfScanningAll<WideCell>(quantization, random);
    }
  }
}

}  // namespace
}  // namespace leafwise

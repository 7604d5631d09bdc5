#include "leafwise/predictor.h"

#include <gtest/gtest.h>

#include <thread>

#include "application/random_model.h"
#include "leafwise/error.h"
#include "simd/target.h"

namespace leafwise {
namespace {

using testing::ModelMaker;
using testing::ModelShape;
using testing::TableViews;

struct Outputs {
  std::vector<double> sums;
  std::vector<int32_t> leaves;
};

Outputs WalkNaively(const Model& model, const std::vector<double>& values,
                    const std::vector<double>& offsets) {
  Outputs outputs = {offsets, {}};
  for (size_t row = 0; row < values.size() / model.num_features(); ++row) {
    const auto value_of = [&](int feature) { return values[row * model.num_features() + feature]; };
    for (size_t index = 0; index < model.trees.size(); ++index) {
      const Tree& tree = *model.trees[index];
      const int leaf = outputs.leaves.emplace_back(tree.LeafOf(value_of));
      outputs.sums[row * model.num_class + index % model.num_class] +=
          tree.is_linear() ? tree.LinearOutput(leaf, value_of) : tree.leaf_value[leaf];
    }
  }
  return outputs;
}

std::vector<double> ScoresOf(const Predictor& predictor, const Table& table,
                             const ScoreOptions& options) {
  std::vector<double> scores(NumRows(table) * predictor.model().num_class);
  predictor.Scores(Context(2), table, options, scores);
  return scores;
}

// The row counts cover the walk, a part of a block, and whole blocks with a remainder.
void ExpectNaiveOutputs(const ModelShape& shape) {
  ModelMaker maker(1, shape);
  const Model model = maker.MakeModel();
  for (const int num_rows : {1, 7, 170, 512 + 150}) {
    const std::vector<double> values = maker.MakeValues(num_rows);
    const TableViews views(values, shape.num_features);
    std::vector<double> offsets(num_rows * shape.num_class);
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = 0.1 * i;
    const Outputs expected = WalkNaively(model, values, offsets);
    for (const simd::Target target : simd::SupportedTargets()) {
      const Predictor predictor(model, target);
      std::vector<double> of_row(shape.num_class), zeros(offsets.size());
      predictor.ScoresOfRow({values.data(), sizeof(double)}, ScoreKind::kSum, of_row);
      ASSERT_TRUE(num_rows > 1 || of_row == WalkNaively(model, values, zeros).sums);
      for (const Table& table : {views.dense, views.sparse}) {
        std::vector<int32_t> leaves(expected.leaves.size());
        predictor.LeafIndices(Context(2), table, leaves);
        ASSERT_TRUE(leaves == expected.leaves) << num_rows << " rows";
        ASSERT_TRUE(ScoresOf(predictor, table, {ScoreKind::kSum, offsets}) == expected.sums);
      }
    }
  }
}

TEST(Predictor, MatchesTheNaiveWalkOnNumericSplits) {
  ExpectNaiveOutputs({.num_iterations = 19, .num_leaves = 31});
}

TEST(Predictor, MatchesTheNaiveWalkOnSeveralClasses) {
  ExpectNaiveOutputs({.num_features = 40, .num_categorical = 2, .num_class = 3});
}

TEST(Predictor, MatchesTheNaiveWalkOnFeaturesWithManyThresholds) {
  ExpectNaiveOutputs({.num_features = 1, .num_iterations = 8, .num_leaves = 256});
}

TEST(Predictor, MatchesTheNaiveWalkOnManyCategoricalSplits) {
  ExpectNaiveOutputs(
      {.num_features = 2, .num_categorical = 1, .num_iterations = 13, .num_leaves = 200});
}

TEST(Predictor, MatchesTheNaiveWalkOnTheLargestCategoryCodes) {
  ExpectNaiveOutputs({.num_categorical = 3, .num_leaves = 30, .category_spacing = 1LL << 49});
}

TEST(Predictor, MatchesTheNaiveWalkOnEachSideOfEveryWidthOfExit) {
  for (const int num_leaves : {2, 9, 32, 33, 64, 65, 256, 257, 1024}) {
    ExpectNaiveOutputs({.num_features = 6, .num_categorical = 1, .num_leaves = num_leaves});
  }
}

TEST(Predictor, MatchesTheNaiveWalkOnTheLongestPaths) {
  ExpectNaiveOutputs({.num_leaves = 1024, .chain = true});
}

TEST(Predictor, MatchesTheNaiveWalkOnMoreTreesThanAreWalkedAtOnce) {
  ExpectNaiveOutputs({.num_iterations = 300, .num_leaves = 5});
}

TEST(Predictor, MatchesTheNaiveWalkOnTreesTooLargeToReplay) {
  ExpectNaiveOutputs({.num_features = 30, .num_categorical = 5, .num_leaves = 1025});
  ExpectNaiveOutputs({.num_features = 30, .num_categorical = 5, .num_leaves = 2500});
}

TEST(Predictor, MatchesTheNaiveWalkOnLongRows) {
  ExpectNaiveOutputs({.num_features = 150, .num_iterations = 4});
}

// Such rows are ranked by their float32 images, but for the few that equal a threshold's.
TEST(Predictor, MatchesTheNaiveWalkOnRowsThatSeldomMeetAThreshold) {
  constexpr int kFeatures = 41;
  ModelMaker maker(6, {.num_features = kFeatures,
                       .num_categorical = 2,
                       .num_iterations = 30,
                       .num_leaves = 40,
                       .zero_may_be_missing = false});
  const Model model = maker.MakeModel();
  for (const int num_rows : {17, 130, 512 + 270}) {
    std::vector<double> doubles = maker.MakeValues(num_rows);
    for (size_t i = 0; i < doubles.size(); ++i) {
      if (i % 499 != 0) doubles[i] = std::min(doubles[i], 99.0) + 0.01;
    }
    const std::vector<float> floats(doubles.begin(), doubles.end());
    DenseTable of_floats = {num_rows, {}};
    for (int column = 0; column < kFeatures; ++column) {
      of_floats.columns.push_back(
          {&floats[column], kFeatures * sizeof(float), ValueType::kFloat32});
    }
    const std::vector<double> zeros(num_rows);
    for (const simd::Target target : simd::SupportedTargets()) {
      const Predictor predictor(model, target);
      EXPECT_TRUE(ScoresOf(predictor, TableViews(doubles, kFeatures).dense, {}) ==
                  WalkNaively(model, doubles, zeros).sums);
      EXPECT_TRUE(ScoresOf(predictor, of_floats, {}) ==
                  WalkNaively(model, {floats.begin(), floats.end()}, zeros).sums);
    }
  }
}

TEST(Predictor, MatchesTheNaiveWalkOnLinearTrees) {
  ExpectNaiveOutputs({.num_features = 30, .num_class = 2, .linear = true});
}

TEST(Predictor, GivesTheOffsetsWhenThereIsNoTree) { ExpectNaiveOutputs({.num_iterations = 0}); }

TEST(Predictor, AveragesAForestBeforeAddingTheOffset) {
  ModelMaker maker(2, {.num_iterations = 4});
  Model model = maker.MakeModel();
  model.average_output = true;
  const std::vector<double> values = maker.MakeValues(1), offset = {10};
  const TableViews views(values, 4);
  const Predictor predictor(model);
  const double sum = WalkNaively(model, values, {0}).sums[0];
  EXPECT_EQ(ScoresOf(predictor, views.dense, {ScoreKind::kSum})[0], sum);
  EXPECT_EQ(ScoresOf(predictor, views.dense, {ScoreKind::kRaw, offset})[0], sum / 4 + 10);
}

TEST(Predictor, StopsEachRowOnceItsMarginIsWideEnough) {
  ModelMaker maker(3, {.num_iterations = 6});
  const Model model = maker.MakeModel();
  for (const int num_rows : {7, 100}) {
    const std::vector<double> values = maker.MakeValues(num_rows), zeros(num_rows);
    std::vector<double> expected = WalkNaively(model, values, zeros).sums;
    for (const int iterations : {4, 2}) {
      const auto partial = WalkNaively(model.Slice(0, iterations), values, zeros).sums;
      for (int row = 0; row < num_rows; ++row) {
        if (2 * std::abs(partial[row]) > 1.5) expected[row] = partial[row];
      }
    }
    const TableViews views(values, 4);
    EXPECT_EQ(ScoresOf(Predictor(model), views.dense, {ScoreKind::kRaw, {}, 2, 1.5}), expected);
  }
}

TEST(Predictor, ServesSeveralThreadsFromItsFirstCall) {
  ModelMaker maker(4, {.num_iterations = 20, .num_leaves = 31});
  const Model model = maker.MakeModel();
  const std::vector<double> values = maker.MakeValues(300);
  const TableViews views(values, 4);
  const auto expected = WalkNaively(model, values, std::vector<double>(300)).sums;
  const Predictor predictor(model);
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] { EXPECT_EQ(ScoresOf(predictor, views.dense, {}), expected); });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Predictor, RefusesATableWithTooFewColumns) {
  const std::vector<double> values(3);
  const Predictor predictor(ModelMaker(5, {}).MakeModel());
  EXPECT_THROW(ScoresOf(predictor, TableViews(values, 3).dense, {}), InvalidInput);
}

}  // namespace
}  // namespace leafwise

#include "metric/metric.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "leafwise/objective_names.h"
#include "metric/score_sorter.h"
#include "objective/labelled_rows.h"

namespace leafwise {
namespace {

Numbers Measure(const Config::Settings& settings, std::shared_ptr<const Metadata> metadata,
                const Numbers& scores, int num_threads = 1) {
  const Config config = Config::Parse(settings);
  const Context context(num_threads);
  Numbers values;
  for (const auto& metric :
       Metric::CreateAll(context, config, LinkOfObjective(config.objective), metadata)) {
    for (const double value : metric->Evaluate(context, scores)) values.push_back(value);
  }
  return values;
}

double MeasureOne(const char* name, const Numbers& labels, const Numbers& scores,
                  const Numbers& weights = {}) {
  return Measure({{"metric", name}}, LabelledRows(labels, weights), scores).at(0);
}

TEST(Metric, MatchesHandComputations) {
  EXPECT_EQ(Measure({{"metric", "l2,l1,mape,r2,huber,quantile"}, {"alpha", "0.5"}},
                    LabelledRows({0, 4}, {3, 1}), {1, 1}),
            Numbers({3, 1.5, 0.9375, 0, 0.625, 0.75}));
  EXPECT_EQ(MeasureOne("binary_error", {0, 1, 1, 0}, {0.5, 0.5, 0.6, 0.1}), 0.25);
  EXPECT_DOUBLE_EQ(MeasureOne("binary_logloss", {0, 1}, {0.5, 0}), -std::log(0.5e-15) / 2);
  EXPECT_NEAR(MeasureOne("fair", {0}, {1e-20}), 0.5e-40, 1e-55);
}

TEST(Metric, GivesATweediePowerOfOneThePoissonLoss) {
  const Numbers values = Measure({{"metric", "tweedie,poisson"}, {"tweedie_variance_power", "1"}},
                                 LabelledRows({0, 4}), {1, 2});
  EXPECT_EQ(values[0], values[1]);
}

TEST(Metric, GivesEqualLabelsAnR2OfOneOrZero) {
  EXPECT_EQ(MeasureOne("r2", {0.1, 0.1, 0.1}, {0.1, 0.1, 0.1}), 1);
  EXPECT_EQ(MeasureOne("r2", {0.1, 0.1, 0.1}, {0.1, 0.1, 0.2}), 0);
}

TEST(Metric, ReportsADivergedScoreAsItIs) {
  EXPECT_EQ(MeasureOne("l2", {0, 1}, {0, INFINITY}), INFINITY);
  EXPECT_TRUE(std::isnan(MeasureOne("l1", {0, 1}, {0, NAN})));
}

TEST(Metric, CountsATieForTheTopAsAnError) {
  const auto error = [](const char* top_k) {
    return Measure({{"num_class", "3"}, {"metric", "multi_error"}, {"multi_error_top_k", top_k}},
                   LabelledRows({0, 2}), {5, 3, 5, 2, 1, 1})[0];
  };
  EXPECT_EQ(Numbers({error("1"), error("2"), error("3")}), Numbers({1, 0.5, 0}));
}

TEST(Metric, RanksEachQueryAndScoresOneWithoutRelevantRowsAsPerfect) {
  const double second = 1 / std::log2(3);
  ExpectAllNear(Measure({{"metric", "ndcg,map"}, {"eval_at", "9,1"}},
                        LabelledRows({0, 2, 1, 0, 0}, {}, {0, 3, 3, 5}), {3, 2, 1, 0, 0}),
                {0.5, ((3 * second + 0.5) / (3 + second) + 1) / 2, 0.5, (7. / 12 + 1) / 2}, 1e-15);
}

TEST(Metric, RefusesWhatItCannotMeasure) {
  const auto refuses = [](const Config::Settings& settings, const Numbers& labels,
                          const char* cause) {
    ExpectRefusal([&] { Measure(settings, LabelledRows(labels), {}); }, cause);
  };
  refuses({{"metric", "ndcg"}}, {0}, "group");
  refuses({{"metric", "gamma_deviance"}}, {0}, "above 0");
  refuses({{"metric", "multi_error"}}, {0}, "num_class");
  refuses({{"metric", "auc"}, {"num_class", "3"}}, {0}, "num_class");
  refuses({{"objective", "binary"}}, {1, 2}, "two classes");
  refuses({{"objective", "multiclass"}, {"num_class", "2"}}, {2}, "from 0 to 1");
  refuses({{"metric", "auc_mu"}, {"num_class", "2"}, {"auc_mu_weights", "0,1,1"}}, {0},
          "4 elements");
  refuses({{"metric", "auc_mu"}, {"num_class", "2"}, {"auc_mu_weights", "0,0,1,0"}}, {0},
          "diagonal");
}

TEST(CurveMetrics, AgreeWithALoopOverPairs) {
  constexpr int kRows = 600;
  const Numbers labels = WholeNumbers(kRows, 2, 1), weights = UniformNumbers(kRows, 0.1, 2, 2);
  for (const Numbers& scores :
       {UniformNumbers(kRows, -1, 1, 3), WholeNumbers(kRows, 40, 3), Numbers(kRows)}) {
    double wins = 0, pairs = 0, precisions = 0, positives = 0;
    for (int i = 0; i < kRows; ++i) {
      if (labels[i] == 0) continue;
      double hits = 0, selected = 0;
      for (int j = 0; j < kRows; ++j) {
        const double pair = weights[i] * weights[j] * (1 - labels[j]);
        pairs += pair;
        wins += pair * (scores[i] == scores[j] ? 0.5 : scores[i] > scores[j]);
        selected += weights[j] * (scores[j] >= scores[i]);
        hits += weights[j] * (scores[j] >= scores[i]) * labels[j];
      }
      precisions += weights[i] * hits / selected;
      positives += weights[i];
    }
    ExpectAllNear(
        Measure({{"metric", "auc,average_precision"}}, LabelledRows(labels, weights), scores),
        {wins / pairs, precisions / positives}, 1e-12);
  }
}

TEST(CurveMetrics, KeepAClassThatIsFarLighterThanTheOther) {
  EXPECT_DOUBLE_EQ(MeasureOne("auc", {1, 0, 1}, {3, 2, 1}, {3e-200, 1e200, 1e-200}), 0.75);
}

TEST(CurveMetrics, LeaveAnAbsentClassOutOfAucMu) {
  EXPECT_EQ(Measure({{"metric", "auc_mu"}, {"num_class", "3"}}, LabelledRows({0, 0, 2}),
                    {3, 1, 2, 9, 9, 9, 0, 0, 0}),
            Numbers{0.5});
}

void ExpectSortedFromTheTop(const Numbers& scores) {
  std::vector<int64_t> rows(scores.size());
  std::iota(rows.begin(), rows.end(), 0);
  ScoreSorter sorter;
  PartSorter part_sorter;
  std::set<int64_t> seen;
  double last = INFINITY;
  for (int64_t part = 0, parts = sorter.Distribute(Context(), scores, rows); part < parts; ++part) {
    const std::span<const ScoredRow> sorted = part_sorter.Sorted(sorter.Part(part));
    ASSERT_LT(sorted.front().score, last);
    for (const ScoredRow& row : sorted) {
      ASSERT_LE(row.score, std::exchange(last, row.score));
      seen.insert(row.weight);
    }
  }
  EXPECT_EQ(seen.size(), rows.size());
}

TEST(ScoreSorter, SortsScoresOfAnySpread) {
  for (const int size : {7, 3000, 40000}) {
    Numbers uneven = UniformNumbers(size, -740, 700, 1), tied = WholeNumbers(size, 7, 1);
    for (double& score : uneven) score = std::exp(score);
    Numbers extreme = UniformNumbers(size, -1, 1, 1);
    std::ranges::copy(Numbers{INFINITY, -INFINITY, NAN, 1e308, 0.0, -0.0}, extreme.begin());
    const Numbers all_but_equal = UniformNumbers(size, -1 - 1e-11, -1, 1);
    const Numbers around_zero = UniformNumbers(size, -2e-323, 2e-323, 1);
    for (const Numbers& scores : {uneven, tied, extreme, all_but_equal, around_zero}) {
      ExpectSortedFromTheTop(scores);
    }
  }
}

struct MetricFamily {
  const char* objective;
  const char* metrics;
  int num_class = 1;
};

void PrintTo(const MetricFamily& family, std::ostream* out) { *out << family.objective; }

class EveryMetric : public testing::TestWithParam<MetricFamily> {
 protected:
  static constexpr int kRows = 20000;

  Numbers Values(double weight_scale, int num_threads) const {
    const auto metadata = LabelledRows(labels, Times(weights, weight_scale));
    for (int row = 0; row <= kRows; row += 8) metadata->query_boundaries.push_back(row);
    return Measure({{"objective", family.objective},
                    {"metric", family.metrics},
                    {"num_class", Concat(family.num_class)}},
                   metadata, scores, num_threads);
  }

  const MetricFamily& family = GetParam();
  Numbers labels = WholeNumbers(kRows, family.num_class + (family.num_class == 1), 1);
  Numbers weights = Times(WholeNumbers(kRows, 4, 2), 0.3);
  Numbers scores = UniformNumbers(kRows * family.num_class, -2, 2, 3);
};

TEST_P(EveryMetric, IgnoresThreadsTheScaleOfWeightsAndRowsOfNoWeight) {
  const Numbers values = Values(1, 1);
  for (int row = 0; row < kRows; ++row) {
    if (weights[row] > 0) continue;
    labels[row] = -1e300;
    scores[row] = 1e300;
  }
  EXPECT_EQ(Values(0x1p900, 5), values);
}

INSTANTIATE_TEST_SUITE_P(
    Metrics, EveryMetric,
    testing::Values(
        MetricFamily{"poisson", "l2,rmse,r2,l1,huber,fair,quantile,mape,poisson,gamma,tweedie"},
        MetricFamily{"binary", "binary,binary_error,auc,average_precision,xentropy,kldiv"},
        MetricFamily{"multiclass", "multi_logloss,multi_error,auc_mu", 3},
        MetricFamily{"lambdarank", "ndcg,map"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace leafwise

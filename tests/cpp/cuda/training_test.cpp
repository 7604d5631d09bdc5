// The GPU's kernels, on the stand-in, against the CPU.
#include <gtest/gtest.h>

#include "cuda/array.h"
#include "cuda/stand_in.h"
#include "leafwise/boosting.h"
#include "leafwise/device.h"
#include "training_data.h"
#include "treelearner/cpu_engine.h"
#include "treelearner/serial_tree_learner.h"

namespace leafwise {
namespace {

using cuda::TheStandIn;
using Settings = Config::Settings;

// Later settings win.
Config ConfigOf(const Settings& settings, const char* device) {
  std::map<std::string, std::string> merged = {{"device", device},
                                               {"num_leaves", "8"},
                                               {"learning_rate", "0.5"},
                                               {"min_data_per_group", "10"},
                                               {"histogram_precision", "fixed"}};
  for (const auto& [name, value] : settings) merged[name] = value;
  return Config::Parse({merged.begin(), merged.end()});
}

// MixedData, with more categories than a byte holds and two sparse categorical features.
MixedData RowsOf(int num_rows, unsigned seed = 0, int num_sparse = 14) {
  MixedData rows(num_rows, num_sparse, seed);
  std::mt19937 random(seed);
  std::vector<double> many, few, rare;
  for (int row = 0; row < num_rows; ++row) {
    const bool is_high = rows.gradients[row] > 0.5;
    many.push_back(3 * (random() % 2 ? random() % 300 : 2 * (random() % 10) + is_high));
    few.push_back(row % 10 == 0 ? 1 + is_high : 0);
    rare.push_back(row % 10 > 7 ? 1 + random() % 3 + 3 * is_high : 0);
  }
  rows.rules.categorical.push_back(4);
  for (auto& column : {many, few, rare}) {
    rows.rules.categorical.push_back(static_cast<int>(rows.columns.size()));
    rows.columns.push_back(column);
  }
  return rows;
}

struct Case {
  const char* name;
  Settings settings;
  bool has_weights = false;
  bool has_init_scores = false;
};

LabelledData Labelled(const MixedData& rows, std::shared_ptr<const Dataset> features,
                      const Config& config, const Case& test) {
  auto metadata = std::make_shared<Metadata>();
  const bool has_two_labels = config.objective == "binary" || config.objective.starts_with("xent");
  const int64_t num_rows = std::ssize(rows.gradients);
  for (int64_t row = 0; row < num_rows; ++row) {
    const double value = rows.gradients[row];
    const bool is_class = config.objective.starts_with("multi") || config.objective == "lambdarank";
    metadata->labels.push_back(has_two_labels ? value > 0
                               : is_class     ? (value > -0.5) + (value > 0.5)
                                              : std::exp(value / 2));
    if (test.has_weights) metadata->weights.push_back(row % 7 * 0.3);
    if (row % 20 == 0) metadata->query_boundaries.push_back(row);
  }
  metadata->query_boundaries.push_back(num_rows);
  for (int64_t i = 0; test.has_init_scores && i < num_rows * config.num_class; ++i)
    metadata->init_scores.push_back(std::sin(i));
  return {std::move(features), metadata, {}};
}

struct Outcome {
  std::vector<Tree> trees;
  std::vector<std::vector<double>> scores;  // By set.
  std::vector<double> metrics;
};

class Session {
 public:
  Session(const Case& test, const char* device, int num_rows = 1200)
      : config_(ConfigOf(test.settings, device)), num_rows_{num_rows, 300} {
    const MixedData train = RowsOf(num_rows), valid = RowsOf(num_rows_[1], 1);
    const auto bins = train.Bin(config_);
    boosting = Boosting::Create(Context(), config_, Labelled(train, bins, config_, test));
    // On a GPU the two sets then have their columns laid out differently.
    const DenseTable table = TableOf(valid.columns);
    const auto valid_bins = config_.device_type == "cpu"
                                ? BuildDataset(Context(), *bins, table)
                                : BinOnDevice(Context(), bins->mappers(), {-1, &table});
    boosting->AddValidationSet(Context(), Labelled(valid, valid_bins, config_, test));
  }

  Session& Train(int rounds) {
    for (int round = 0; round < rounds; ++round) boosting->TrainOneIteration(Context());
    return *this;
  }

  Outcome outcome() const {
    Outcome outcome;
    for (const auto& tree : boosting->model().trees) outcome.trees.push_back(*tree);
    for (const int set : {0, 1}) {
      boosting->Scores(set, outcome.scores.emplace_back(num_rows_[set] * config_.num_class));
      for (const Evaluation& metric : boosting->Evaluate(Context(), set))
        outcome.metrics.push_back(metric.value);
    }
    return outcome;
  }

  std::unique_ptr<Boosting> boosting;

 private:
  const Config config_;
  const int num_rows_[2];
};

void ExpectSame(const Outcome& gpu, const Outcome& cpu) {
  ASSERT_EQ(gpu.trees.size(), cpu.trees.size());
  for (size_t i = 0; i < cpu.trees.size(); ++i) {
    ASSERT_EQ(gpu.trees[i].split_feature, cpu.trees[i].split_feature) << "tree " << i;
    ASSERT_TRUE(gpu.trees[i] == cpu.trees[i]) << "tree " << i;
  }
  EXPECT_TRUE(gpu.scores == cpu.scores);
  EXPECT_EQ(gpu.metrics, cpu.metrics);
}

class Gpu : public ::testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(TheStandIn().bytes_in_use, 0u);
    TheStandIn() = {};
  }
};

const char* const kMonotone = "1,-1,1,0,0,0,1,0,-1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,0,0,0";

const Case kCases[] = {
    {"l2", {{"num_leaves", "31"}, {"min_data_in_leaf", "3"}}},
    {"weights_and_init_scores", {}, true, true},
    {"roots", {{"reg_sqrt", "true"}}},
    {"l1", {{"objective", "l1"}, {"bagging_fraction", "0.7"}}, true},
    {"huber", {{"objective", "huber"}}},
    {"fair", {{"objective", "fair"}}},
    {"quantiles", {{"objective", "quantile"}, {"alpha", "0.2,0.7"}}},
    {"mape", {{"objective", "mape"}}},
    {"poisson", {{"objective", "poisson"}}},
    {"gamma", {{"objective", "gamma"}}},
    {"tweedie", {{"objective", "tweedie"}}, true},
    {"binary", {{"objective", "binary"}, {"is_unbalance", "true"}, {"metric", "auc"}}},
    {"cross_entropy", {{"objective", "xentropy"}}},
    {"intensity", {{"objective", "xentlambda"}}, true},
    {"softmax", {{"objective", "multiclass"}, {"num_class", "3"}}, true, true},
    {"one_against_all",
     {{"objective", "multiclassova"}, {"num_class", "3"}, {"bagging_fraction", "0.5"}}},
    {"ranking",
     {{"objective", "lambdarank"}, {"bagging_fraction", "0.6"}, {"bagging_by_query", "true"}}},
    {"balanced_bagging",
     {{"objective", "binary"}, {"neg_bagging_fraction", "0.4"}, {"bagging_freq", "2"}},
     true},
    {"goss", {{"data_sample_strategy", "goss"}}},
    {"goss_of_classes",
     {{"objective", "multiclass"}, {"num_class", "3"}, {"data_sample_strategy", "goss"}},
     true},
    {"column_sampling", {{"feature_fraction", "0.7"}, {"feature_fraction_bynode", "0.5"}}},
    {"interactions", {{"interaction_constraints", "[0,1,4],[1,2,3,28],[5,29,30]"}}},
    {"extra_trees", {{"extra_trees", "true"}, {"num_leaves", "16"}}},
    {"monotone", {{"monotone_constraints", kMonotone}, {"num_leaves", "16"}}},
    {"penalties",
     {{"lambda_l1", "2"}, {"lambda_l2", "5"}, {"max_delta_step", "0.4"}, {"path_smooth", "8"}}},
    {"limited_residuals", {{"split_residual_limit", "1.2"}, {"bagging_fraction", "0.7"}}, true},
    {"contributions",
     {{"feature_contri", "0.1,0.5,3,0,1,2,0.2,1,1,4,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,0.3,2,1"},
      {"min_gain_to_split", "0.5"},
      {"num_leaves", "24"}}},
    {"least_gain", {{"min_gain_to_split", "3"}, {"num_leaves", "31"}}},
    {"least_hessian", {{"objective", "binary"}, {"min_sum_hessian_in_leaf", "25"}}},
    {"depthwise", {{"grow_policy", "depthwise"}, {"max_depth", "4"}, {"num_leaves", "12"}}},
    {"zero_as_missing", {{"zero_as_missing", "true"}, {"num_leaves", "16"}}},
    {"no_missing", {{"use_missing", "false"}, {"enable_bundle", "false"}}},
    {"many_bins", {{"max_bin", "700"}, {"min_data_in_bin", "1"}, {"cat_smooth", "0"}}},
    {"one_category", {{"max_cat_to_onehot", "50"}, {"num_leaves", "16"}}},
    {"short_sets", {{"max_cat_threshold", "2"}, {"cat_smooth", "1"}, {"cat_l2", "0"}}},
    {"small_pool", {{"histogram_pool_size", "0.01"}, {"num_leaves", "16"}}},
    {"dart", {{"boosting", "dart"}, {"drop_rate", "0.7"}, {"skip_drop", "0"}}},
    {"forest", {{"boosting", "rf"}, {"bagging_fraction", "0.6"}}},
    {"no_split",
     {{"objective", "multiclass"},
      {"num_class", "3"},
      {"min_gain_to_split", "1e9"},
      {"boost_from_average", "false"}}},
    {"no_feature", {{"min_data_in_leaf", "5000"}}}};

class GpuOption : public Gpu, public ::testing::WithParamInterface<int> {};

TEST_P(GpuOption, GivesTheCpusModelScoresAndMetrics) {
  const Case& test = kCases[GetParam()];
  const Outcome cpu = Session(test, "cpu").Train(3).outcome();
  ASSERT_EQ(cpu.trees.back().num_leaves() == 1,
            test.name == std::string("no_split") || test.name == std::string("no_feature"));
  ExpectSame(Session(test, "cuda").Train(3).outcome(), cpu);
}

INSTANTIATE_TEST_SUITE_P(, GpuOption, ::testing::Range(0, static_cast<int>(std::size(kCases))),
                         [](const auto& given) { return kCases[given.param].name; });

TEST_F(Gpu, RollsBackTakesCustomGradientsAndMovesBetweenDevices) {
  const auto train = [](const char* device) {
    Session session(kCases[1], device);
    Boosting& boosting = *session.Train(2).boosting;
    boosting.RollBackOneIteration(Context());
    std::vector<double> gradients(1200), hessians(1200, 2);
    boosting.ScoresForGradients(Context(), gradients);
    boosting.TrainOneIteration(Context(), gradients, hessians);
    for (const char* next : {"cpu", device}) {
      boosting.ResetConfig(Context(), ConfigOf({{"num_leaves", "5"}}, next));
      session.Train(1);
    }
    return session.outcome();
  };
  ExpectSame(train("cuda"), train("cpu"));
}

TEST_F(Gpu, DoublePrecisionAgreesToRounding) {
  const Case test = {"", {{"objective", "tweedie"}, {"histogram_precision", "double"}}, true};
  const Outcome gpu = Session(test, "cuda").Train(3).outcome();
  const Outcome cpu = Session(test, "cpu").Train(3).outcome();
  for (size_t i = 0; i < cpu.trees.size(); ++i)
    EXPECT_EQ(gpu.trees[i].split_feature, cpu.trees[i].split_feature);
  for (size_t row = 0; row < cpu.scores[0].size(); ++row)
    ASSERT_NEAR(gpu.scores[0][row], cpu.scores[0][row], 1e-12);
}

// Grows a tree on both, and returns the cells that the CPU chose for it.
Quantization ExpectSameTree(const Settings& settings, const Dataset& data,
                            const std::vector<double>& gradients,
                            const std::vector<double>& hessians) {
  const Config cpu_config = ConfigOf(settings, "cpu"), gpu_config = ConfigOf(settings, "cuda");
  SerialTreeLearner cpu(Context(), cpu_config, data), gpu(Context(), gpu_config, data);
  const cuda::DevicePointer device = cuda::Device::Open(-1);
  const cuda::Array<double> on_device[] = {{device, gradients}, {device, hessians}};
  const Tree expected = cpu.Train(Context(), {gradients, hessians});
  TheStandIn().num_waits = 0;
  const Tree tree = gpu.Train(
      Context(), {{on_device[0].data(), gradients.size()}, {on_device[1].data(), hessians.size()}});
  EXPECT_EQ(tree.num_leaves(), cpu_config.num_leaves);
  EXPECT_TRUE(tree == expected);
  return dynamic_cast<CpuEngine&>(cpu.engine()).gradients().quantization();
}

TEST_F(Gpu, EveryKindOfCellGivesTheCpusTreeOverSeveralChunks) {
  TheStandIn().num_multiprocessors = 100;
  const MixedData rows = RowsOf(5000, 0, 40);
  const Settings settings = {{"enable_bundle", "false"}};
  const auto data = rows.Bin(ConfigOf(settings, "cpu"));
  std::vector<double> gradients = rows.gradients, hessians = rows.hessians;
  for (double& gradient : gradients) gradient *= 1.1;
  EXPECT_EQ(ExpectSameTree(settings, *data, gradients, {}).sum_layout.type, CellType::kNarrow);
  EXPECT_EQ(ExpectSameTree(settings, *data, gradients, hessians).sum_layout.type,
            CellType::kNarrow);
  hessians[7] = 1e6;
  EXPECT_EQ(ExpectSameTree(settings, *data, gradients, hessians).row_layout.type, CellType::kWide);
  hessians[7] = -0.5;
  EXPECT_EQ(ExpectSameTree(settings, *data, gradients, hessians).row_layout.type,
            CellType::kDouble);
}

TEST_F(Gpu, SpillsCellsBeforeTheyOverflow) {
  constexpr int kRows = 140000;
  Columns columns(2);
  std::vector<double> gradients, hessians;
  for (int row = 0; row < kRows; ++row) {
    columns[0].push_back(row * 3 / kRows);
    columns[1].push_back(row % 5);
    gradients.push_back((row < kRows / 3 ? -0.999 : 0.999) - row % 5 * 1e-4 * (row >= kRows / 3));
    hessians.push_back(0.999);
  }
  const auto data = BuildDataset(Context(), Config(), TableOf(columns));
  EXPECT_GT(ExpectSameTree({{"num_leaves", "2"}}, *data, gradients, hessians).spill_rows, 0);
}

TEST_F(Gpu, LargeAndSmallLeavesHaveCellsOfTheirOwnWidth) {
  constexpr int kRows = 140000;
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  Columns columns(3);
  std::vector<double> gradients, hessians;
  for (int row = 0; row < kRows; ++row) {
    for (auto& column : columns) column.push_back(row % 9 ? normal(random) : NAN);
    const double a = columns[0].back(), b = columns[1].back();
    gradients.push_back(std::tanh((a > 1.8) * 3 * b + (b < 0) + normal(random)));
    if (row % 9 == 0) gradients.back() = 0.5;
    hessians.push_back(0.3 + row % 4 * 0.2);
  }
  const auto data = BuildDataset(Context(), Config(), TableOf(columns));
  for (const int multiprocessors : {1, 100}) {
    TheStandIn().num_multiprocessors = multiprocessors;
    for (const char* pool : {"-1", "0.5"}) {
      const Settings settings = {{"num_leaves", "24"}, {"histogram_pool_size", pool}};
      EXPECT_GT(ExpectSameTree(settings, *data, gradients, hessians).spill_rows, 0);
    }
  }
}

TEST_F(Gpu, WaitsAboutOnceALevelAndNotOnceASplit) {
  const MixedData rows(6000, 0);
  const Settings settings = {{"num_leaves", "600"}, {"min_data_in_leaf", "2"}};
  const auto data = rows.Bin(ConfigOf(settings, "cpu"));
  ExpectSameTree(settings, *data, rows.gradients, rows.hessians);
  EXPECT_LT(TheStandIn().num_waits, 60);
}

std::string RefusalOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "";
}

TEST_F(Gpu, RefusesByNameWhatItCannotServe) {
  const Settings refused = {{"tree_method", "approx"},
                            {"num_leaves", "70000"},
                            {"monotone_constraints_method", "intermediate"},
                            {"monotone_penalty", "1"},
                            {"forcedsplits_filename", "splits.json"},
                            {"cegb_penalty_split", "1"},
                            {"cegb_penalty_feature_lazy", "1"},
                            {"cegb_penalty_feature_coupled", "1"},
                            {"num_gpu", "2"},
                            {"gpu_device_id_list", "0,1"},
                            {"gpu_device_id", "3"}};
  for (const auto& [name, value] : refused) {
    const Case test = {"", {{"monotone_constraints", kMonotone}, {name, value}}};
    EXPECT_NE(RefusalOf([&] { Session(test, "cuda", 100); }).find(name), std::string::npos) << name;
  }
}

TEST_F(Gpu, TooLittleMemoryIsAnErrorAndLessMakesDo) {
  const Case test = {"", {{"num_leaves", "31"}}};
  TheStandIn().memory_bytes = 100 << 10;
  EXPECT_TRUE(RefusalOf([&] { Session(test, "cuda"); }).starts_with("The GPU has too little free"));
  EXPECT_EQ(TheStandIn().bytes_in_use, 0u);
  TheStandIn().memory_bytes = 2 << 20;
  ExpectSame(Session(test, "cuda").Train(2).outcome(), Session(test, "cpu").Train(2).outcome());
}

TEST_F(Gpu, AnyAllocationMayFailAndNothingLeaksOrChanges) {
  const Case test = {"",
                     {{"data_sample_strategy", "goss"},
                      {"learning_rate", "0.9"},
                      {"num_leaves", "3"},
                      {"min_data_in_leaf", "2"}}};
  const Outcome expected = Session(test, "cpu", 100).Train(2).outcome();
  int num_resumed = 0;
  for (int failing = 1; TheStandIn().allocations_until_failure <= 0; ++failing) {
    TheStandIn().allocations_until_failure = failing;
    std::optional<Session> session;
    const std::string refusal = RefusalOf([&] { session.emplace(test, "cuda", 100).Train(2); });
    if (refusal.empty()) continue;
    EXPECT_NE(refusal.find("too little free memory"), std::string::npos);
    if (session) {
      ExpectSame(session->Train(2 - session->boosting->model().num_iterations()).outcome(),
                 expected);
      ++num_resumed;
    }
    session.reset();
    ASSERT_EQ(TheStandIn().bytes_in_use, 0u);
  }
  EXPECT_GT(num_resumed, 2);
}

}  // namespace
}  // namespace leafwise

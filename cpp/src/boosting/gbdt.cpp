#include "boosting/gbdt.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "boosting/cuda/device_rounds.h"
#include "boosting/cuda/device_sampling.h"
#include "boosting/score_updater.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "network/collectives.h"
#include "treelearner/cuda/cuda_engine.h"
#include "treelearner/linear_leaves.h"
#include "treelearner/tree_inspector.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// With small trees, threads do better with a class each than by sharing one tree. A learner each
// then takes little memory, and an interrupt, which must wait for the trees begun, little time.
bool HasSmallTrees(const Config& config, const Dataset& data) {
  const int64_t max_cells = config.tree_method == "hist" ? 1 << 24 : 1 << 20;
  return data.num_rows() <= 1 << 18 && data.num_features() <= 256 && config.num_leaves <= 1024 &&
         data.num_rows() * data.num_features() <= max_cells;
}

// With fewer rows the gradients take little memory, and are quicker to read from the cache.
constexpr int64_t kFewestRowsToDerive = 1 << 19;

bool HasSplit(const Tree& tree) { return tree.num_leaves() > 1; }

const CudaEngine& EngineOnDevice(SerialTreeLearner& learner) {
  return dynamic_cast<const CudaEngine&>(learner.engine());
}

// Gains are squares of gradients. If they all round to zero, finding no split means nothing.
void CheckGainsDoNotUnderflow(const Context& context, std::span<const double> gradients) {
  constexpr double kSmallest = 1e-150;
  double largest = 0;
  for (const double gradient : gradients) largest = std::max(largest, std::abs(gradient));
  largest = AllReduced(context, largest, std::ranges::max);
  if (largest > 0 && largest < kSmallest) {
    Refuse("Every gradient is below ", kSmallest, ". Check the scale of the labels and weights");
  }
}

std::vector<std::vector<uint32_t>> RowsOfLeaves(const Context& context,
                                                SerialTreeLearner& learner) {
  std::vector<std::vector<uint32_t>> rows(learner.node_of_leaf().size());
  ParallelFor(context, std::ssize(rows), [&](int64_t leaf, int) {
    rows[leaf] = learner.partition().ListRows(learner.node_of_leaf()[leaf]);
    // A leaf that a batch expanded ahead of time has its rows in another order.
    if (!std::ranges::is_sorted(rows[leaf])) std::ranges::sort(rows[leaf]);
  });
  return rows;
}

}  // namespace

GBDT::GBDT(const Context& context, const Config& config, const LabelledData& train, Model model,
           std::vector<ForcedSplit> forced_splits)
    : model_(std::move(model)),
      forced_splits_(std::move(forced_splits)),
      thread_budget_(train.features->num_rows() * train.features->num_features() *
                     model_.num_class) {
  sets_.emplace_back(context, train, model_);
  Configure(context, config);
}

void GBDT::Configure(const Context& context, const Config& config) {
  const ScoredSet& train = sets_.front();
  auto setup = std::make_unique<Setup>();
  setup->config = config;
  setup->objective = Objective::Create(context, setup->config, train.metadata());
  if (config.linear_tree && setup->objective &&
      setup->objective->description().starts_with("regression_l1")) {
    Refuse("linear_tree cannot be used with regression_l1, whose leaves are medians; try huber");
  }
  if (config.device_type == "cpu" || context.network()) {
    setup->sampler = SampleStrategy::Create(setup->config, *train.metadata());
  } else {
    CheckTrainsOnDevice(config);
    const cuda::DevicePointer device = cuda::Device::Open(config.gpu_device_id);
    if (setup_ && setup_->device && setup_->device->device()->id() != device->id())
      Refuse("Training began on GPU ", setup_->device->device()->id(),
             ", and cannot move to another");
    setup->device = std::make_shared<cuda::DeviceRounds>(device, setup->objective.get(), train);
    setup->sampler = cuda::MakeSampler(device, setup->config, *train.metadata());
    for (ScoredSet& set : sets_) set.UseDevice(context, device, config.enable_bundle);
  }
  setup->learners.push_back(std::make_unique<SerialTreeLearner>(context, setup->config,
                                                                train.features(), forced_splits_));
  RememberFeatureUse(setup->learners.front().get());
  // The training set's metrics wait until they are asked for, which is seldom.
  setup->metrics.resize(sets_.size());
  for (size_t set = 1; set < sets_.size(); ++set)
    setup->metrics[set] = CreateMetrics(context, *setup, sets_[set]);

  model_.objective = setup->objective ? setup->objective->description() : "";
  model_.link = setup->objective ? setup->objective->link() : Link();
  setup_ = std::move(setup);
}

GBDT::Metrics GBDT::CreateMetrics(const Context& context, const Setup& setup,
                                  const ScoredSet& set) const {
  return Metric::CreateAll(context, setup.config,
                           setup.objective ? setup.objective->link() : Link(), set.metadata());
}

void GBDT::RememberFeatureUse(SerialTreeLearner* learner) const {
  FeatureCosts& costs = learner->costs();
  if (!costs.is_coupled() && !costs.is_lazy()) return;
  costs.Clear();
  for (const auto& tree : model_.trees) costs.MarkUsed(*tree);
}

void GBDT::AddValidationSet(const Context& context, const LabelledData& data) {
  const Dataset& train = sets_.front().features();
  if (!HaveSameBins(*data.features, train)) {
    Refuse("A validation set must have the training set's bins: give it reference=train_set");
  }
  if (config().linear_tree && !data.features->has_raw_values()) {
    Refuse("linear_tree needs the validation set's raw values: construct it with linear_tree=True");
  }
  ScoredSet set(context, data, model_);
  if (setup_->device) set.UseDevice(context, setup_->device->device(), config().enable_bundle);
  Metrics metrics = CreateMetrics(context, *setup_, set);
  setup_->metrics.resize(sets_.size());
  setup_->metrics.emplace_back(std::move(metrics));
  sets_.push_back(std::move(set));
}

void GBDT::ResetConfig(const Context& context, const Config& new_config) {
  for (const char* name : {"boosting", "num_class", "linear_tree"}) {
    if (new_config.ValueAsText(name) != config().ValueAsText(name))
      Refuse(name, " cannot change during training");
  }
  // A schedule changes the rate every round, and nothing is derived from it.
  Config with_new_rate = config();
  with_new_rate.learning_rate = new_config.learning_rate;
  if (with_new_rate == new_config) {
    setup_->config.learning_rate = new_config.learning_rate;
  } else {
    Configure(context, new_config);
  }
}

GBDT::Plan GBDT::PlanIteration(const Context& context, Buffer<double>* storage) {
  if (model_.trees.empty() && config().boost_from_average) {
    return PlanFromConstants(InitialScores(context), config().learning_rate, storage);
  }
  return {{}, config().learning_rate, {}};
}

std::vector<double> GBDT::InitialScores(const Context& context) const {
  if (!setup_->objective || !sets_.front().metadata()->init_scores.empty()) return {};
  std::vector<double> scores(model_.num_class);
  for (int k = 0; k < model_.num_class; ++k)
    scores[k] = setup_->objective->InitialScore(context, k);
  return scores;
}

GBDT::Plan GBDT::PlanFromConstants(std::vector<double> constants, double shrinkage,
                                   Buffer<double>* storage) const {
  const ScoredSet& train = sets_.front();
  if (constants.empty() && !train.metadata()->init_scores.empty()) {
    return {train.metadata()->init_scores, shrinkage, {}};
  }
  const bool only_gpu_reads_them = setup_->device && setup_->device->computes_gradients() &&
                                   model_.num_class == 1 && !setup_->objective->renews_leaves();
  if (DerivesGradients() || only_gpu_reads_them)
    return {{}, shrinkage, constants, constants.empty() ? 0 : constants[0]};
  storage->resize(train.num_scores());
  for (int k = 0; k < model_.num_class; ++k) {
    std::ranges::fill(train.OfClass(std::span(*storage), k), constants.empty() ? 0 : constants[k]);
  }
  return {*storage, shrinkage, std::move(constants)};
}

// Working a gradient out each time that the learner reads it saves 16 bytes a row.
bool GBDT::DerivesGradients() const {
  const Objective* objective = setup_->objective.get();
  const bool others_read_them =
      setup_->device || watched_ || config().linear_tree || config().data_sample_strategy == "goss";
  const ScoredSet& train = sets_.front();
  return train.num_rows() >= kFewestRowsToDerive && objective && objective->is_pointwise() &&
         !objective->renews_leaves() && !others_read_them && !train.metadata()->is_share();
}

Gradients GBDT::GradientsOf(const Plan& plan, int class_index) const {
  const auto stored = [&](std::span<const double> gradients, std::span<const double> hessians) {
    const ScoredSet& train = sets_.front();
    return Gradients{train.OfClass(gradients, class_index), train.OfClass(hessians, class_index)};
  };
  if (setup_->device) return stored(setup_->device->gradients(), setup_->device->hessians());
  if (!gradients_.empty() || !DerivesGradients()) return stored(gradients_, hessians_);
  const auto derive = [this, &plan](int64_t first, int count, double* gradients, double* hessians) {
    std::span<const double> scores = ScoresOf(plan).subspan(first, count);
    if (plan.only_score) scores = {gradients, std::fill_n(gradients, count, *plan.only_score)};
    setup_->objective->DeriveRows(first, scores, gradients, hessians);
  };
  return {{}, {}, derive, !setup_->objective->has_unit_hessian()};
}

void GBDT::ComputeGradients(const Context& context, const Plan& plan) {
  Objective& objective = *setup_->objective;
  cuda::DeviceRounds* device = setup_->device.get();
  const bool is_reweighted = setup_->sampler->Reweights(round());
  if (device && device->computes_gradients()) {
    return device->ComputeGradients(sets_.front(), plan.only_score, plan.scores,
                                    !objective.has_unit_hessian() || is_reweighted);
  }
  gradients_.resize(sets_.front().num_scores());
  hessians_.resize(objective.has_unit_hessian() ? 0 : gradients_.size());
  objective.RestoreState(model_.objective_state);
  objective.ComputeGradients(context, model_.num_iterations(), ScoresOf(plan), gradients_,
                             hessians_);
  if (hessians_.empty() && is_reweighted) hessians_.assign(gradients_.size(), 1);
  if (device) device->SetGradients(gradients_, hessians_);
}

template <typename Iterate>
bool GBDT::WithinBudget(const Context& context, Iterate iterate) {
  // These rounds' times are mostly waits.
  if (context.network() || setup_->device) return iterate(context);
  const auto start = std::chrono::steady_clock::now();
  const bool has_split = iterate(context.WithThreads(thread_budget_.Next(context.num_threads())));
  thread_budget_.Record(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return has_split;
}

bool GBDT::TrainOneIteration(const Context& given) {
  Objective* objective = setup_->objective.get();
  if (!objective)
    Refuse("The objective is custom, so each iteration needs its gradients and hessians");
  return WithinBudget(given, [&](const Context& context) {
    Buffer<double> storage;
    Plan plan = PlanIteration(context, &storage);
    if (DerivesGradients()) {
      gradients_ = Buffer<double>();
      hessians_ = Buffer<double>();
      return Boost(context, std::move(plan));
    }
    ComputeGradients(context, plan);
    if (!objective->renews_leaves()) {
      plan.scores = {};
      storage = Buffer<double>();
    }
    return Boost(context, std::move(plan));
  });
}

bool GBDT::TrainOneIteration(const Context& context, std::span<const double> gradients,
                             std::span<const double> hessians) {
  const size_t size = sets_.front().num_scores();
  if (gradients.size() != size || hessians.size() != size) {
    Refuse("The objective gave ", gradients.size(), " gradients and ", hessians.size(),
           " hessians, but there must be ", size, " of each: one for every row and class");
  }
  Buffer<double> storage;
  Plan plan = PlanIteration(context, &storage);
  if (setup_->device) {
    setup_->device->SetGradients(gradients, hessians);
  } else {
    gradients_.assign(gradients.begin(), gradients.end());
    hessians_.assign(hessians.begin(), hessians.end());
  }
  return WithinBudget(context, [&](const Context& fewer) { return Boost(fewer, std::move(plan)); });
}

void GBDT::ScoresForGradients(const Context& context, std::span<double> scores) {
  LEAFWISE_ASSERT(scores.size() == sets_.front().num_scores());
  Buffer<double> storage;
  const Plan plan = PlanIteration(context, &storage);
  std::ranges::copy(ScoresOf(plan), scores.begin());
  if (plan.only_score) std::ranges::fill(scores, *plan.only_score);
}

bool GBDT::Boost(const Context& context, Plan plan) {
  const cuda::DeviceRounds* device = setup_->device.get();
  const std::span<const uint8_t> bag =
      device ? setup_->sampler->Sample(context, round(), device->gradients(), device->hessians())
             : setup_->sampler->Sample(context, round(), gradients_, hessians_);
  std::vector<Tree> trees;
  try {
    trees = GrowTrees(context, plan, bag);
  } catch (...) {
    RememberFeatureUse(setup_->learners.front().get());
    throw;
  }
  if (std::ranges::any_of(trees, HasSplit)) {
    Keep(context.Uninterruptible(), plan, bag, std::move(trees));
    return true;
  }
  if (!std::exchange(has_warned_of_no_split_, true)) {
    context.Log(LogLevel::kWarning,
                "No leaf meets the requirements for a split, so this iteration adds no tree");
  }
  if (!model_.trees.empty()) {
    ++failed_attempts_;
    return false;
  }
  if (device) {
    gradients_.resize(sets_.front().num_scores());
    device->CopyGradientsTo(gradients_);
  } else if (const Gradients unstored = GradientsOf(plan, 0); unstored.derive) {
    gradients_.resize(sets_.front().num_rows());
    hessians_.resize(gradients_.size());
    unstored.derive(0, static_cast<int>(gradients_.size()), gradients_.data(), hessians_.data());
  }
  if (model_.num_class == 1) CheckGainsDoNotUnderflow(context, gradients_);
  // A model always has an iteration, and the best constant is all that this one can give.
  if (plan.biases.empty()) {
    plan.biases = InitialScores(context);
    for (int k = 0; k < std::ssize(plan.biases); ++k) {
      trees[k].AddBias(plan.biases[k]);
      std::ranges::fill(sets_.front().OfClass(std::span(gradients_), k), plan.biases[k]);
    }
  }
  Keep(context.Uninterruptible(), plan, bag, std::move(trees));
  return false;
}

// With several classes, a learner moves on before it is known that the iteration will be kept. So
// each tree's outputs wait for Keep in the place of its gradients, which are no longer needed.
std::vector<Tree> GBDT::GrowTrees(const Context& context, const Plan& plan,
                                  std::span<const uint8_t> bag) {
  auto& learners = setup_->learners;
  if (model_.num_class == 1) return {GrowTree(context, *learners.front(), plan, bag, 0)};

  const ScoredSet& train = sets_.front();
  std::vector<Tree> trees(model_.num_class);
  const auto grow = [&](const Context& tree_context, int k, SerialTreeLearner& learner) {
    trees[k] = GrowTree(tree_context, learner, plan, bag, k);
    if (setup_->device) return;
    const std::span<double> outputs = train.OfClass(std::span(gradients_), k);
    std::ranges::fill(outputs, 0.0);
    AddGrownTree(tree_context, train.features(), trees[k], learner.partition(),
                 learner.node_of_leaf(), outputs);
  };
  const FeatureCosts& costs = learners.front()->costs();
  const bool are_independent = !costs.is_coupled() && !costs.is_lazy() &&
                               config().histogram_pool_size < 0 && forced_splits_.empty() &&
                               !context.Logs(LogLevel::kDebug) && !watched_ && !context.network();
  const int threads = context.num_threads();
  int num_parallel = 0;
  if (are_independent && threads > 1 && !setup_->device &&
      HasSmallTrees(config(), train.features())) {
    // A last wave that would leave most threads idle is grown a tree at a time.
    const int last_wave = model_.num_class % threads;
    num_parallel = model_.num_class - (2 * last_wave <= threads ? last_wave : 0);
  }
  while (std::ssize(learners) < std::min(threads, num_parallel)) {
    learners.push_back(std::make_unique<SerialTreeLearner>(context, config(), train.features()));
  }
  ParallelFor(context, num_parallel, [&](int64_t k, int worker) {
    grow(Context(), static_cast<int>(k), *learners[worker]);
  });
  for (int k = num_parallel; k < model_.num_class; ++k) grow(context, k, *learners.front());
  return trees;
}

Tree GBDT::GrowTree(const Context& context, SerialTreeLearner& learner, const Plan& plan,
                    std::span<const uint8_t> bag, int class_index) {
  const ScoredSet& train = sets_.front();
  const Gradients gradients = GradientsOf(plan, class_index);
  if (setup_->device && watched_)
    Refuse("A split cannot be explained on a GPU. device=cpu grows the same trees");
  const uint64_t key = round().Key() * model_.num_class + class_index;
  Tree tree = watched_ && watched_->class_index == class_index
                  ? TreeInspector(&learner).Explain(context, gradients, bag, key, watched_.get())
                  : learner.Train(context, gradients, bag, key);
  if (context.Logs(LogLevel::kDebug)) {
    TreeInspector(&learner).LogLeaves(context, tree, std::ssize(model_.trees) + class_index);
  }

  const Objective* objective = setup_->objective.get();
  if (HasSplit(tree) && objective && objective->renews_leaves())
    RenewLeaves(context, learner, plan, class_index, &tree);
  if (config().linear_tree && HasSplit(tree) && !model_.trees.empty()) {
    const auto raw_column = [&](int feature) { return train.features().raw_values(feature); };
    FitLinearLeaves(context, config().linear_lambda, raw_column, RowsOfLeaves(context, learner),
                    gradients.gradients, gradients.hessians, &tree);
  } else if (config().linear_tree) {
    MakeLeavesConstant(&tree);
  }

  tree.Shrink(plan.shrinkage);
  if (!plan.biases.empty() && plan.biases[class_index] != 0) tree.AddBias(plan.biases[class_index]);
  for (const auto* values : {&tree.leaf_value, &tree.leaf_const, &tree.leaf_coeff}) {
    if (std::ranges::all_of(*values, [](double value) { return std::isfinite(value); })) continue;
    Refuse("A leaf's value overflowed: lower learning_rate, or set lambda_l2 or max_delta_step");
  }
  return tree;
}

void GBDT::RenewLeaves(const Context& context, SerialTreeLearner& learner, const Plan& plan,
                       int class_index, Tree* tree) const {
  std::vector<std::vector<uint32_t>> from_device;
  if (setup_->device) from_device = EngineOnDevice(learner).RowsOfLeaves();
  const auto rows_of = [&](int leaf) {
    return setup_->device ? std::move(from_device[leaf])
                          : learner.partition().ListRows(learner.node_of_leaf()[leaf]);
  };
  setup_->objective->RenewLeaves(context, rows_of, ScoresOf(plan), class_index, tree->leaf_value);
  learner.constraints().Enforce(tree->leaf_value);
}

void GBDT::Keep(const Context& context, const Plan& plan, std::span<const uint8_t> bag,
                std::vector<Tree> trees) {
  std::vector<std::shared_ptr<const Tree>> kept;
  for (Tree& tree : trees) kept.push_back(std::make_shared<const Tree>(std::move(tree)));
  cuda::DeviceRounds* device = setup_->device.get();
  if (device) device->SendTrees(kept, sets_, bag);
  BeforeKeeping(context, plan);
  if (device) {
    device->AddTrees(sets_, EngineOnDevice(*setup_->learners.front()).leaf_of_row(), bag);
  } else {
    AddToScores(context, kept);
  }

  if (model_.trees.empty()) model_.initial_scores = plan.biases;
  if (setup_->objective) model_.objective_state = setup_->objective->state();
  model_.trees.insert(model_.trees.end(), kept.begin(), kept.end());
  if (!model_.dart_weights.empty())
    model_.dart_weights.resize(model_.num_iterations(), plan.shrinkage);
  failed_attempts_ = 0;
}

void GBDT::AddToScores(const Context& context, std::span<const std::shared_ptr<const Tree>> trees) {
  ScoredSet& train = sets_.front();
  if (model_.num_class == 1) {
    SerialTreeLearner& learner = *setup_->learners.front();
    AddGrownTree(context, train.features(), *trees.front(), learner.partition(),
                 learner.node_of_leaf(), train.scores());
  } else {
    const std::span<double> scores = train.scores();
    ParallelForRanges(context, std::ssize(gradients_), 8 * kRowsPerTask,
                      [&](int64_t begin, int64_t end, int) {
                        for (int64_t i = begin; i < end; ++i) scores[i] += gradients_[i];
                      });
  }
  for (ScoredSet& set : std::span(sets_).subspan(1)) {
    for (int k = 0; k < model_.num_class; ++k)
      AddTree(context, set.features(), *trees[k], set.scores(k));
  }
}

void GBDT::RollBackOneIteration(const Context& context) {
  const int remaining = model_.num_iterations() - 1;
  if (remaining < 0) return;
  const Model last = model_.Slice(remaining, 1);
  if (remaining > 0 && !FollowsBins(last, sets_.front().features())) {
    Refuse("The last iteration was grown on other bins, so it cannot be rolled back");
  }
  for (ScoredSet& set : sets_) {
    if (remaining == 0) set.ResetScores();
    for (int k = 0; remaining > 0 && k < model_.num_class; ++k) {
      Tree opposite = *last.trees[k];
      opposite.Shrink(-1);
      AddTree(context.Uninterruptible(), set.features(), opposite, set.scores(k));
    }
  }
  model_.trees.resize(static_cast<size_t>(remaining) * model_.num_class);
  if (!model_.dart_weights.empty()) model_.dart_weights.resize(remaining);
  if (remaining == 0) model_.initial_scores = model_.objective_state = {};
  failed_attempts_ = 0;
  RememberFeatureUse(setup_->learners.front().get());
}

const ScoredSet& GBDT::SetAt(int set) const {
  LEAFWISE_ASSERT(set >= 0 && set < std::ssize(sets_));
  return sets_[set];
}

std::vector<Evaluation> GBDT::Evaluate(const Context& context, int set) {
  Buffer<double> storage;
  const std::span<const double> scores = SetAt(set).RawScores(model_.Divisor(), &storage);
  std::optional<Metrics>& metrics = setup_->metrics[set];
  if (!metrics) metrics = CreateMetrics(context, *setup_, sets_[set]);
  std::vector<Evaluation> evaluations;
  for (const auto& metric : *metrics) {
    const std::vector<std::string> names = metric->names();
    const std::vector<double> values = metric->Evaluate(context, scores);
    for (size_t i = 0; i < names.size(); ++i)
      evaluations.push_back({names[i], values[i], metric->higher_is_better()});
  }
  return evaluations;
}

void GBDT::Scores(int set, std::span<double> out) const {
  LEAFWISE_ASSERT(out.size() == SetAt(set).num_scores());
  std::ranges::copy(sets_[set].scores(), out.begin());
}

void GBDT::Predictions(const Context& context, int set, std::span<double> out) const {
  Buffer<double> storage;
  const std::span<const double> scores = SetAt(set).RawScores(model_.Divisor(), &storage);
  LEAFWISE_ASSERT(out.size() == scores.size());
  const int64_t num_rows = sets_[set].num_rows(), num_class = model_.num_class;
  for (int64_t row = 0; row < num_rows; ++row) {
    for (int64_t k = 0; k < num_class; ++k) out[row * num_class + k] = scores[k * num_rows + row];
  }
  model_.link.Apply(context, model_.num_class, out);
}

}  // namespace leafwise

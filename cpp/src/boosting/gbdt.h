#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "boosting/sample_strategy.h"
#include "boosting/scored_set.h"
#include "boosting/thread_budget.h"
#include "leafwise/boosting.h"
#include "metric/metric.h"
#include "objective/objective.h"
#include "treelearner/serial_tree_learner.h"

namespace leafwise {

namespace cuda {
class DeviceRounds;
}

// Gradient boosting. An iteration takes the gradients, samples the rows, grows a tree per class,
// and only then changes the model and the scores. DART and the random forest vary its hooks.
class GBDT : public Boosting {
 public:
  GBDT(const Context& context, const Config& config, const LabelledData& train, Model model,
       std::vector<ForcedSplit> forced_splits);

  void AddValidationSet(const Context& context, const LabelledData& data) override;
  void ResetConfig(const Context& context, const Config& config) override;

  bool TrainOneIteration(const Context& context) override;
  bool TrainOneIteration(const Context& context, std::span<const double> gradients,
                         std::span<const double> hessians) override;
  void ScoresForGradients(const Context& context, std::span<double> scores) override;
  void RollBackOneIteration(const Context& context) override;
  void Watch(std::shared_ptr<NodeExplanation> explanation) override { watched_ = explanation; }

  std::vector<Evaluation> Evaluate(const Context& context, int set) override;
  void Scores(int set, std::span<double> out) const override;
  void Predictions(const Context& context, int set, std::span<double> out) const override;
  const Model& model() const override { return model_; }

 protected:
  // How the next trees enter the model.
  struct Plan {
    std::span<const double>
        scores;  // Where their gradients are taken, if not at the training set's.
    double shrinkage;
    std::vector<double> biases;             // By class; may be empty.
    std::optional<double> only_score = {};  // Instead of `scores`, where the host needs none.
  };

  // Changes neither the model nor the scores. `storage` lasts as long as the plan.
  virtual Plan PlanIteration(const Context& context, Buffer<double>* storage);
  // Runs when an iteration is certain to be kept, before its trees are added.
  virtual void BeforeKeeping(const Context&, const Plan&) {}

  // The constant that each class starts from; none if the user gave initial scores.
  std::vector<double> InitialScores(const Context& context) const;
  // A plan to fit the gradients at those constants.
  Plan PlanFromConstants(std::vector<double> constants, double shrinkage,
                         Buffer<double>* storage) const;

  const Config& config() const { return setup_->config; }
  Round round() const { return {model_.num_iterations(), failed_attempts_}; }

  Model model_;
  std::vector<ScoredSet> sets_;  // The training set first.

 private:
  using Metrics = std::vector<std::unique_ptr<Metric>>;

  // All that depends on the configuration, and is replaced with it.
  struct Setup {
    Config config;
    std::unique_ptr<Objective> objective;
    std::unique_ptr<SampleStrategy> sampler;
    std::vector<std::unique_ptr<SerialTreeLearner>> learners;  // By worker.
    std::vector<std::optional<Metrics>> metrics;               // By set.
    std::shared_ptr<cuda::DeviceRounds> device;                // Null on the CPU.
  };

  void Configure(const Context& context, const Config& config);
  Metrics CreateMetrics(const Context& context, const Setup& setup, const ScoredSet& set) const;
  void RememberFeatureUse(SerialTreeLearner* learner) const;

  std::span<const double> ScoresOf(const Plan& plan) const {
    return plan.scores.empty() ? sets_.front().scores() : plan.scores;
  }
  bool DerivesGradients() const;
  Gradients GradientsOf(const Plan& plan, int class_index) const;
  void ComputeGradients(const Context& context, const Plan& plan);
  template <typename Iterate>
  bool WithinBudget(const Context& context, Iterate iterate);
  bool Boost(const Context& context, Plan plan);
  std::vector<Tree> GrowTrees(const Context& context, const Plan& plan,
                              std::span<const uint8_t> bag);
  Tree GrowTree(const Context& context, SerialTreeLearner& learner, const Plan& plan,
                std::span<const uint8_t> bag, int class_index);
  void RenewLeaves(const Context& context, SerialTreeLearner& learner, const Plan& plan,
                   int class_index, Tree* tree) const;
  void Keep(const Context& context, const Plan& plan, std::span<const uint8_t> bag,
            std::vector<Tree> trees);
  void AddToScores(const Context& context, std::span<const std::shared_ptr<const Tree>> trees);
  const ScoredSet& SetAt(int set) const;

  const std::vector<ForcedSplit> forced_splits_;
  std::unique_ptr<Setup> setup_;
  std::shared_ptr<NodeExplanation> watched_;
  ThreadBudget thread_budget_;
  int failed_attempts_ = 0;
  bool has_warned_of_no_split_ = false;
  // With a GPU, only what the host computes for it.
  Buffer<double> gradients_;
  Buffer<double> hessians_;  // Empty if all are 1.
};

}  // namespace leafwise

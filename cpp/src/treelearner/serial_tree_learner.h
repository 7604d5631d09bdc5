#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "leafwise/boosting.h"
#include "leafwise/config.h"
#include "leafwise/context.h"
#include "leafwise/dataset.h"
#include "leafwise/tree.h"
#include "treelearner/column_sampler.h"
#include "treelearner/engine.h"
#include "treelearner/feature_costs.h"
#include "treelearner/growing_tree.h"
#include "treelearner/monotone_constraints.h"
#include "treelearner/split_rules.h"

namespace leafwise {

// Whether a feature is worth a histogram at all.
bool IsUsable(const Config& config, const BinMapper& mapper);

// Grows one tree at a time, best leaf first. It decides; the engine counts.
class SerialTreeLearner {
 public:
  // The configuration and the data must outlive it. Refuses options that do not fit the data.
  SerialTreeLearner(const Context& context, const Config& config, const Dataset& data,
                    std::vector<ForcedSplit> forced_splits = {});
  SerialTreeLearner(const SerialTreeLearner&) = delete;

  // Fits the rows whose byte in `bag` is 1, or all if it is empty. `tree_key` picks the tree's
  // random draws. The tree is not yet shrunk, and if nothing could be split it is one leaf of 0.
  Tree Train(const Context& context, Gradients gradients, std::span<const uint8_t> bag = {},
             uint64_t tree_key = 0);

  // These describe the last tree.
  DataPartition& partition() { return engine_->partition(); }
  const std::vector<int>& node_of_leaf() const { return node_of_leaf_; }
  const MonotoneConstraints& constraints() const { return constraints_; }

  Engine& engine() { return *engine_; }
  FeatureCosts& costs() { return costs_; }

 private:
  friend class TreeInspector;

  // A leaf that is worth splitting. The best sorts first.
  struct Offer {
    int level;  // The leaf's depth, if the tree grows by levels.
    double priority;
    int feature, leaf, node;

    bool operator<(const Offer& other) const {
      if (level != other.level) return level < other.level;
      if (priority != other.priority) return priority > other.priority;
      return feature != other.feature ? feature < other.feature : leaf < other.leaf;
    }
  };

  void PlantRoot(const Context& context, const GradientSum& sum);
  void MakeForcedSplits(const Context& context);
  void GrowBestFirst(const Context& context);
  std::vector<int> NextBatch(const Context& context) const;
  std::vector<int> FarBatch(const Context& context) const;
  void Expand(const Context& context, std::span<const int> batch);
  void AddChildren(int node);
  void Split(const Context& context, int node);

  // An engine that chooses the feature drops those with no split itself.
  bool nodes_list_features() const {
    return !engine_->chooses_feature() || column_sampler_.constrains_interactions();
  }
  std::span<const int> FeaturesOf(int node) const {
    return nodes_list_features() ? nodes_[node].features : tree_features_;
  }
  LeafSearch PrepareSearch(int node, std::span<const int> features, bool is_wanted) const;
  void FindBestSplit(LeafSearch& search);
  GainAdjustment AdjustmentOf(int feature, const GrowingNode& node, std::span<const uint32_t> rows,
                              std::span<const int> path) const;
  void SearchAlone(const Context& context, int node);

  Offer OfferOf(int node) const;
  int splits_left() const { return config_.num_leaves - static_cast<int>(node_of_leaf_.size()); }
  // Whether splitting one leaf can change another's best split.
  bool leaves_interact() const { return constraints_.reach_other_leaves() || costs_.is_coupled(); }

  const Config& config_;
  const Dataset& data_;
  const std::vector<ForcedSplit> forced_splits_;
  const SplitRules rules_;
  const ColumnSampler column_sampler_;
  GrowingTree nodes_;
  MonotoneConstraints constraints_;
  FeatureCosts costs_;
  const std::unique_ptr<Engine> engine_;
  const bool is_depthwise_ = config_.grow_policy == "depthwise";
  std::function<void(const LeafSearch&)> on_search_;  // If set, it sees each choice made.

  // Of the tree being grown.
  uint64_t tree_key_ = 0;
  std::vector<int> tree_features_;
  std::vector<int> node_of_leaf_;
  std::vector<int> split_nodes_;  // In the order made.
  std::vector<int> stale_leaves_;
  std::set<Offer> offers_;
};

}  // namespace leafwise

#pragma once

#include <algorithm>
#include <cfloat>
#include <map>
#include <vector>

#include "leafwise/bin_mapper.h"
#include "leafwise/config.h"
#include "leafwise/error.h"
#include "treelearner/split_gain.h"

namespace leafwise {

// Which splits the configuration allows, and the terms on which each one's gain is reckoned.
class SplitRules {
 public:
  SplitRules(const Config& config, const std::vector<BinMapper>& mappers)
      : config_(config),
        mappers_(mappers),
        regularization_{config.lambda_l1, config.lambda_l2, config.max_delta_step,
                        config.path_smooth},
        min_count_(std::max(config.min_data_in_leaf, 1)) {
    const auto check = [&](const char* name, const auto& values) {
      if (values.empty() || values.size() == mappers.size()) return;
      Refuse(name, " has ", values.size(), " values, but the data has ", mappers.size(),
             " features");
    };
    check("monotone_constraints", config.monotone_constraints);
    check("feature_contri", config.feature_contri);
    check("cegb_penalty_feature_coupled", config.cegb_penalty_feature_coupled);
    check("cegb_penalty_feature_lazy", config.cegb_penalty_feature_lazy);
    if (!config.preferences.empty() && config.tree_method != "hist") {
      Refuse(
          "preferred_splits needs tree_method=hist, whose candidates are the same in every leaf");
    }
    for (const auto& [feature, threshold, weight] : config.preferences) {
      weights_[feature][mappers.at(feature).ValueToBin(threshold)] = weight;
    }
  }

  const Config& config() const { return config_; }
  const Regularization& regularization() const { return regularization_; }
  const std::vector<BinMapper>& mappers() const { return mappers_; }
  int64_t min_count() const { return min_count_; }
  LeafLimits limits() const { return {min_count_, config_.min_sum_hessian_in_leaf}; }

  bool CanBeLeaf(const GradientSum& sum) const { return limits().Allow(sum); }
  bool CanBeSplit(const GradientSum& sum, int depth) const {
    return sum.count >= 2 * min_count_ && sum.hessian >= 2 * config_.min_sum_hessian_in_leaf &&
           sum.hessian + regularization_.l2 > 0 && AllowsChildrenAt(depth);
  }
  bool AllowsChildrenAt(int depth) const {
    return config_.max_depth <= 0 || depth < config_.max_depth;
  }

  // A gain must be above this. Less than a few ulps of the parent's score is only rounding.
  double GainToBeat(const GainTerms& terms) const {
    return std::max(config_.min_gain_to_split, 8 * DBL_EPSILON * terms.parent_score);
  }

  int Monotone(int feature) const {
    return config_.monotone_constraints.empty() ? 0 : config_.monotone_constraints[feature];
  }

  double Contribution(int feature) const {
    return config_.feature_contri.empty() ? 1 : config_.feature_contri[feature];
  }

  bool HasPreferredSplits(int feature) const { return weights_.contains(feature); }
  // What the gain of the split after this bin is multiplied by, when splits are compared.
  double Weight(int feature, int bin) const {
    const auto found = weights_.find(feature);
    return found != weights_.end() && found->second.contains(bin) ? found->second.at(bin) : 1;
  }

  // A categorical feature is split into two sets, or else into one category and the rest.
  bool SplitsIntoSets(int feature) const {
    return mappers_[feature].is_categorical &&
           mappers_[feature].num_bins() > config_.max_cat_to_onehot;
  }

  // The terms that all features share, but for `monotone`.
  GainTerms LeafTerms(const GradientSum& sum, double output, Interval bounds) const {
    const double score = regularization_.Score(sum, regularization_.LeafOutput(sum, output));
    return {regularization_, output, score, 0, bounds, bounds};
  }

  GainTerms Terms(const GradientSum& sum, double output, Interval bounds, int feature) const {
    GainTerms terms = LeafTerms(sum, output, bounds);
    terms.monotone = Monotone(feature);
    if (!mappers_[feature].is_categorical) return terms;
    if (regularization_.path_smooth > 0) terms.parent_score = regularization_.Score(sum, output);
    if (SplitsIntoSets(feature)) terms.regularization.l2 += config_.cat_l2;
    return terms;
  }

 private:
  const Config& config_;
  const std::vector<BinMapper>& mappers_;
  Regularization regularization_;
  int64_t min_count_;
  std::map<int, std::map<int, double>> weights_;  // By feature, then by bin.
};

}  // namespace leafwise

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "leafwise/missing.h"

namespace leafwise {

inline constexpr int kMaxTreeLeaves = 131072;
// Category codes arrive as doubles, which hold every integer up to here.
inline constexpr int64_t kMaxCategoryCode = int64_t{1} << 53;

// One tree as flat arrays, numbered as in LightGBM's model file: the k-th split makes node k,
// whose left child keeps the leaf's index and whose right child is leaf k + 1. A child reference
// of ~j, which is negative, means leaf j. A tree from a file may number its leaves in any other
// way, but a node always comes before its children.
struct Tree {
  // By node.
  std::vector<int32_t> split_feature;
  std::vector<double> threshold;       // Of a categorical node: its index in cat_boundaries.
  std::vector<uint8_t> decision_type;  // See DecisionType.
  std::vector<int32_t> left_child;
  std::vector<int32_t> right_child;
  std::vector<double> split_gain;
  std::vector<double> internal_value;
  std::vector<double> internal_weight;
  std::vector<int64_t> internal_count;

  // By leaf. Values include the shrinkage.
  std::vector<double> leaf_value;
  std::vector<double> leaf_weight;
  std::vector<int64_t> leaf_count;

  // The c-th categorical node sends left categories[cat_boundaries[c] .. cat_boundaries[c + 1]),
  // which ascend.
  std::vector<int64_t> cat_boundaries = {0};
  std::vector<int64_t> categories;

  // Empty unless the tree is linear. Leaf j has the terms [term_boundaries[j], [j + 1]).
  std::vector<double> leaf_const;
  std::vector<int64_t> term_boundaries;
  std::vector<int32_t> leaf_features;
  std::vector<double> leaf_coeff;

  double shrinkage = 1;

  static constexpr uint8_t DecisionType(bool categorical, bool default_left, MissingType missing) {
    return static_cast<uint8_t>(categorical | default_left << 1 | static_cast<int>(missing) << 2);
  }

  int num_leaves() const { return static_cast<int>(leaf_value.size()); }
  int num_nodes() const { return static_cast<int>(split_feature.size()); }
  bool is_linear() const { return !leaf_const.empty(); }
  bool is_categorical(int node) const { return decision_type[node] & 1; }
  bool default_left(int node) const { return decision_type[node] & 2; }
  MissingType missing_type(int node) const { return MissingType(decision_type[node] >> 2); }
  std::span<const int64_t> left_categories(int node) const {
    const auto c = static_cast<size_t>(threshold[node]);
    return {categories.data() + cat_boundaries[c], categories.data() + cat_boundaries[c + 1]};
  }

  // Which way a value goes at a node. Every fast path is tested against this.
  bool GoesLeft(int node, double value) const;

  template <typename ValueOfFeature>
  int LeafOf(ValueOfFeature value_of) const {
    int node = num_nodes() > 0 ? 0 : ~0;
    while (node >= 0) {
      node = GoesLeft(node, value_of(split_feature[node])) ? left_child[node] : right_child[node];
    }
    return ~node;
  }

  // What a linear leaf gives: leaf_const plus its terms in order, or leaf_value if that is not
  // finite, as when a feature is missing.
  template <typename ValueOfFeature>
  double LinearOutput(int leaf, ValueOfFeature value_of) const {
    double output = leaf_const[leaf];
    for (int64_t term = term_boundaries[leaf]; term < term_boundaries[leaf + 1]; ++term) {
      output += leaf_coeff[term] * value_of(leaf_features[term]);
    }
    return __builtin_isfinite(output) ? output : leaf_value[leaf];
  }

  // Makes just enough room in the arrays that every tree has.
  void Reserve(size_t num_leaves);
  // Multiplies every output, and the shrinkage.
  void Shrink(double factor);
  // Adds to every output, and sets the shrinkage to 1.
  void AddBias(double bias);

  // Refuses arrays that are not a tree over `num_features` features.
  void Validate(int num_features) const;

  bool operator==(const Tree&) const = default;
};

}  // namespace leafwise

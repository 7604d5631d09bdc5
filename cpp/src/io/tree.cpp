#include "leafwise/tree.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "leafwise/error.h"

namespace leafwise {
namespace {

template <typename T>
void RequireSize(const char* name, const std::vector<T>& array, int64_t size) {
  if (std::ssize(array) != size) Refuse(name, " has ", array.size(), " values, not ", size);
}

void RequireFinite(const char* name, const std::vector<double>& array) {
  for (const double value : array) {
    if (!std::isfinite(value)) Refuse(name, " holds ", value, ", which is not finite");
  }
}

template <typename T>
void RequireWithin(const char* name, const std::vector<T>& array, int64_t last) {
  for (const int64_t value : array) {
    if (value < 0 || value > last) Refuse(name, " holds ", value, ", outside 0 to ", last);
  }
}

void RequireBoundaries(const char* name, const std::vector<int64_t>& boundaries, size_t total) {
  if (boundaries.empty() || boundaries.front() != 0 ||
      boundaries.back() != static_cast<int64_t>(total) || !std::ranges::is_sorted(boundaries)) {
    Refuse(name, " must rise from 0 to ", total);
  }
}

void ValidateSizes(const Tree& tree) {
  const int64_t leaves = std::ssize(tree.leaf_value), nodes = leaves - 1;
  if (leaves < 1 || leaves > kMaxTreeLeaves) {
    Refuse("it has ", leaves, " leaves, and a tree may have 1 to ", kMaxTreeLeaves);
  }
  RequireSize("split_feature", tree.split_feature, nodes);
  RequireSize("threshold", tree.threshold, nodes);
  RequireSize("decision_type", tree.decision_type, nodes);
  RequireSize("left_child", tree.left_child, nodes);
  RequireSize("right_child", tree.right_child, nodes);
  RequireSize("split_gain", tree.split_gain, nodes);
  RequireSize("internal_value", tree.internal_value, nodes);
  RequireSize("internal_weight", tree.internal_weight, nodes);
  RequireSize("internal_count", tree.internal_count, nodes);
  RequireSize("leaf_weight", tree.leaf_weight, leaves);
  RequireSize("leaf_count", tree.leaf_count, leaves);
  RequireSize("leaf_const", tree.leaf_const, tree.is_linear() ? leaves : 0);
  RequireSize("term_boundaries", tree.term_boundaries, tree.is_linear() ? leaves + 1 : 0);
  RequireSize("leaf_coeff", tree.leaf_coeff, std::ssize(tree.leaf_features));
}

// There are as many references as leaves and nodes below the root. If none repeats and none points
// backwards, they form one tree.
void ValidateShape(const Tree& tree) {
  const int leaves = tree.num_leaves(), nodes = tree.num_nodes();
  std::vector<bool> has_parent(leaves + nodes);
  for (int node = 0; node < nodes; ++node) {
    for (const int child : {tree.left_child[node], tree.right_child[node]}) {
      if (child < -leaves || child >= nodes || (child >= 0 && child <= node)) {
        Refuse("node ", node, " has the child ", child, ", which is no leaf and no later node");
      }
      if (has_parent[leaves + child]) Refuse("the child ", child, " has two parents");
      has_parent[leaves + child] = true;
    }
  }
}

void ValidateSplits(const Tree& tree) {
  RequireWithin("decision_type", tree.decision_type,
                Tree::DecisionType(true, true, MissingType::kNaN));
  RequireBoundaries("cat_boundaries", tree.cat_boundaries, tree.categories.size());
  RequireWithin("categories", tree.categories, kMaxCategoryCode);
  std::vector<bool> set_is_taken(tree.cat_boundaries.size() - 1);
  for (int node = 0; node < tree.num_nodes(); ++node) {
    const double threshold = tree.threshold[node];
    if (std::isnan(threshold)) Refuse("node ", node, " has the threshold NaN");
    if (!tree.is_categorical(node)) continue;
    if (threshold < 0 || threshold >= set_is_taken.size() || threshold != std::trunc(threshold) ||
        set_is_taken[static_cast<size_t>(threshold)]) {
      Refuse("node ", node, " names the category set ", threshold, ", which is absent or taken");
    }
    set_is_taken[static_cast<size_t>(threshold)] = true;
    const auto categories = tree.left_categories(node);
    if (std::ranges::adjacent_find(categories, std::greater_equal{}) != categories.end()) {
      Refuse("the categories of node ", node, " do not ascend");
    }
  }
}

}  // namespace

bool Tree::GoesLeft(int node, double value) const {
  if (is_categorical(node)) {
    return value > -1 && value <= kMaxCategoryCode &&
           std::ranges::binary_search(left_categories(node), static_cast<int64_t>(value));
  }
  if (std::isnan(value)) {
    if (missing_type(node) == MissingType::kNaN) return default_left(node);
    value = 0;
  }
  if (missing_type(node) == MissingType::kZero && std::abs(value) <= kZeroThreshold) {
    return default_left(node);
  }
  return IsAtMost(value, threshold[node]);
}

void Tree::Reserve(size_t num_leaves) {
  const auto reserve = [](size_t size, auto&... arrays) { (arrays.reserve(size), ...); };
  reserve(num_leaves - 1, split_feature, threshold, decision_type, left_child, right_child,
          split_gain, internal_value, internal_weight, internal_count);
  reserve(num_leaves, leaf_value, leaf_weight, leaf_count);
}

void Tree::Shrink(double factor) {
  for (std::vector<double>* outputs : {&leaf_value, &internal_value, &leaf_const, &leaf_coeff}) {
    for (double& output : *outputs) output *= factor;
  }
  shrinkage *= factor;
}

void Tree::AddBias(double bias) {
  for (std::vector<double>* outputs : {&leaf_value, &internal_value, &leaf_const}) {
    for (double& output : *outputs) output += bias;
  }
  shrinkage = 1;
}

void Tree::Validate(int num_features) const {
  ValidateSizes(*this);
  ValidateShape(*this);
  ValidateSplits(*this);
  RequireWithin("split_feature", split_feature, num_features - 1);
  RequireWithin("leaf_features", leaf_features, num_features - 1);
  RequireWithin("leaf_count", leaf_count, INT64_MAX);
  RequireWithin("internal_count", internal_count, INT64_MAX);
  RequireFinite("leaf_value", leaf_value);
  RequireFinite("leaf_const", leaf_const);
  RequireFinite("leaf_coeff", leaf_coeff);
  if (is_linear() || !leaf_features.empty()) {
    RequireBoundaries("term_boundaries", term_boundaries, leaf_features.size());
  }
}

}  // namespace leafwise

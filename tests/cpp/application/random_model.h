// Models and tables drawn at random, with the values that are easiest to get wrong.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "leafwise/model.h"
#include "leafwise/table.h"
#include "utils/random.h"

namespace leafwise::testing {

struct ModelShape {
  int num_features = 4;  // The first `num_categorical` are categorical.
  int num_categorical = 0;
  int num_class = 1;
  int num_iterations = 3;
  int num_leaves = 8;
  int64_t category_spacing = 1;
  bool linear = false;
  bool chain = false;  // Each split is on the newest leaf and the next feature.
  bool zero_may_be_missing = true;
};

class ModelMaker {
 public:
  ModelMaker(int seed, ModelShape shape) : random_(seed, RandomUse::kBinSample), shape_(shape) {}

  Model MakeModel() {
    Model model;
    model.features.resize(shape_.num_features);
    model.num_class = shape_.num_class;
    for (int i = 0; i < shape_.num_class * shape_.num_iterations; ++i) {
      model.trees.push_back(std::make_shared<Tree>(MakeTree(i == 1 ? 1 : shape_.num_leaves)));
    }
    model.Validate();
    return model;
  }

  // Row by row.
  std::vector<double> MakeValues(int num_rows) {
    std::vector<double> values;
    for (int i = 0; i < num_rows * shape_.num_features; ++i) {
      constexpr double kOdd[] = {NAN, -0.0, -0.5, -1, 0.9, 1e-40, -1e-40, 0x1p53, 1e300};
      const bool is_categorical = i % shape_.num_features < shape_.num_categorical;
      const int kind = Below(6);
      values.push_back(kind == 0        ? 0
                       : kind == 1      ? kOdd[Below(std::size(kOdd))]
                       : is_categorical ? static_cast<double>(Category())
                                        : Threshold());
    }
    return values;
  }

 private:
  int Below(size_t bound) { return random_.Below(draws_++, bound); }
  double Signed() { return 2 * random_.Uniform(draws_++) - 1; }
  int64_t Category() { return Below(17) * shape_.category_spacing; }
  double Threshold() {
    constexpr double kOdd[] = {kZeroThreshold, -kZeroThreshold, 0, INFINITY, -INFINITY};
    return Below(8) == 0 ? kOdd[Below(std::size(kOdd))] : (Below(1200) - 600) / 7.0;
  }

  Tree MakeTree(int num_leaves) {
    Tree tree;
    tree.left_child.resize(num_leaves - 1);
    tree.right_child.resize(num_leaves - 1);
    int32_t root = ~0;
    std::vector<int32_t*> reference_to_leaf = {&root};
    for (int node = 0; node + 1 < num_leaves; ++node) {
      const int leaf = shape_.chain ? node : Below(node + 1);
      *reference_to_leaf[leaf] = node;
      *(reference_to_leaf[leaf] = &tree.left_child[node]) = ~leaf;
      *reference_to_leaf.emplace_back(&tree.right_child[node]) = ~(node + 1);
      AddSplit(shape_.chain ? node % shape_.num_features : Below(shape_.num_features), tree);
    }
    tree.split_gain = tree.internal_value = tree.internal_weight = tree.threshold;
    tree.internal_count.resize(num_leaves - 1);
    tree.leaf_weight.resize(num_leaves);
    if (shape_.linear) tree.term_boundaries = {0};
    for (int leaf = 0; leaf < num_leaves; ++leaf) {
      tree.leaf_value.push_back(Signed());
      tree.leaf_count.push_back(Below(5) == 0 ? 0 : Below(100));
      if (shape_.linear) AddLinearTerms(tree);
    }
    return tree;
  }

  void AddSplit(int feature, Tree& tree) {
    const bool is_categorical = feature < shape_.num_categorical;
    tree.split_feature.push_back(feature);
    tree.decision_type.push_back(
        Tree::DecisionType(is_categorical, Below(2),
                           MissingType(shape_.zero_may_be_missing ? Below(3) : 2 * Below(2))));
    tree.threshold.push_back(is_categorical ? tree.cat_boundaries.size() - 1 : Threshold());
    if (!is_categorical) return;
    std::vector<int64_t> set(Below(12));
    for (int64_t& category : set) category = Category();
    std::ranges::sort(set);
    tree.categories.insert(tree.categories.end(), set.begin(), std::unique(set.begin(), set.end()));
    tree.cat_boundaries.push_back(std::ssize(tree.categories));
  }

  void AddLinearTerms(Tree& tree) {
    tree.leaf_const.push_back(Signed());
    for (int terms = Below(3); terms > 0; --terms) {
      tree.leaf_features.push_back(Below(shape_.num_features));
      tree.leaf_coeff.push_back(Signed());
    }
    tree.term_boundaries.push_back(std::ssize(tree.leaf_features));
  }

  Random random_;
  ModelShape shape_;
  uint64_t draws_ = 0;
};

// The same values as a dense table and as a sparse one.
class TableViews {
 public:
  TableViews(const std::vector<double>& values, int64_t num_columns) {
    DenseTable columns = {std::ssize(values) / num_columns, {}};
    for (int64_t column = 0; column < num_columns; ++column) {
      columns.columns.push_back({values.data() + column, num_columns * int64_t{sizeof(double)}});
    }
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (values[i] != 0) {
        indices_.push_back(i % num_columns);
        entries_.push_back(values[i]);
      }
      if ((i + 1) % num_columns == 0) offsets_.push_back(std::ssize(indices_));
    }
    sparse = SparseTable{columns.num_rows,
                         num_columns,
                         true,
                         {offsets_.data(), std::ssize(offsets_), true},
                         {indices_.data(), std::ssize(indices_), true},
                         {entries_.data(), sizeof(double)}};
    dense = std::move(columns);
  }

  Table dense;
  Table sparse;

 private:
  std::vector<int64_t> offsets_ = {0};
  std::vector<int64_t> indices_;
  std::vector<double> entries_;
};

}  // namespace leafwise::testing

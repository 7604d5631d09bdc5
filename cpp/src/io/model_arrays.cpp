#include "leafwise/model_arrays.h"

#include <algorithm>
#include <iterator>
#include <variant>

#include "leafwise/error.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

template <typename T>
using ArrayMember = std::vector<T> Tree::*;

struct TreeArray {
  const char* name;
  std::variant<ArrayMember<double>, ArrayMember<uint8_t>, ArrayMember<int32_t>,
               ArrayMember<int64_t>, double Tree::*>
      member;
};

constexpr TreeArray kTreeArrays[] = {
    {"split_feature", &Tree::split_feature},   {"threshold", &Tree::threshold},
    {"decision_type", &Tree::decision_type},   {"left_child", &Tree::left_child},
    {"right_child", &Tree::right_child},       {"split_gain", &Tree::split_gain},
    {"internal_value", &Tree::internal_value}, {"internal_weight", &Tree::internal_weight},
    {"internal_count", &Tree::internal_count}, {"leaf_value", &Tree::leaf_value},
    {"leaf_weight", &Tree::leaf_weight},       {"leaf_count", &Tree::leaf_count},
    {"cat_boundaries", &Tree::cat_boundaries}, {"categories", &Tree::categories},
    {"leaf_const", &Tree::leaf_const},         {"term_boundaries", &Tree::term_boundaries},
    {"leaf_features", &Tree::leaf_features},   {"leaf_coeff", &Tree::leaf_coeff},
    {"shrinkage", &Tree::shrinkage},
};

template <typename T>
void Append(const std::vector<T>& list, std::vector<double>& values) {
  values.insert(values.end(), list.begin(), list.end());
}

void Append(double value, std::vector<double>& values) { values.push_back(value); }

template <typename T>
void Assign(const char* name, std::span<const double> values, std::vector<T>& list) {
  list.resize(values.size());
  std::ranges::transform(values, list.begin(),
                         [&](double value) { return ToArrayElement<T>(name, value); });
}

void Assign(const char* name, std::span<const double> values, double& value) {
  if (values.size() != 1) Refuse("A tree's ", name, " has ", values.size(), " values, not 1");
  value = values[0];
}

}  // namespace

std::span<const double> RaggedView::List(int64_t index) const {
  const int64_t begin = offsets[index], end = offsets[index + 1];
  if (begin < 0 || end < begin || end > std::ssize(values)) {
    Refuse("The offsets of list ", index, " are out of order or range");
  }
  return values.subspan(begin, end - begin);
}

std::vector<std::string> TreeArrayNames() {
  std::vector<std::string> names;
  for (const TreeArray& array : kTreeArrays) names.emplace_back(array.name);
  return names;
}

Ragged GatherTreeArray(const Model& model, std::string_view name) {
  const TreeArray* array = std::ranges::find(kTreeArrays, name, &TreeArray::name);
  if (array == std::end(kTreeArrays)) Refuse("A tree has no array named '", name, "'");
  Ragged lists;
  for (const auto& tree : model.trees) {
    std::visit([&](auto member) { Append((*tree).*member, lists.values); }, array->member);
    lists.EndList();
  }
  return lists;
}

TreeList TreesFromArrays(const Context& context, std::span<const RaggedView> arrays) {
  LEAFWISE_ASSERT(arrays.size() == std::size(kTreeArrays));
  const int64_t num_trees = arrays[0].size();
  for (const RaggedView& array : arrays) {
    if (array.size() != num_trees) Refuse("The model's arrays disagree on the number of trees");
  }
  TreeList trees(num_trees);
  ParallelFor(context, num_trees, [&](int64_t index, int) {
    auto tree = std::make_shared<Tree>();
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto assign = [&](auto member) {
        Assign(kTreeArrays[i].name, arrays[i].List(index), (*tree).*member);
      };
      std::visit(assign, kTreeArrays[i].member);
    }
    trees[index] = std::move(tree);
  });
  return trees;
}

void KeepLightGbmZeroRule(TreeList& trees) {
  for (auto& tree : trees) {
    if (tree->threshold.size() != tree->decision_type.size()) continue;  // Validate names it.
    std::shared_ptr<Tree> moved;
    for (int node = 0; node < std::ssize(tree->threshold); ++node) {
      const double threshold = tree->threshold[node];
      if (!(std::abs(threshold) < kZeroThreshold) || tree->is_categorical(node)) continue;
      if (!moved) moved = std::make_shared<Tree>(*tree);
      moved->threshold[node] = threshold < 0 ? -kZeroThreshold : kZeroThreshold;
    }
    if (moved) tree = std::move(moved);
  }
}

}  // namespace leafwise

#include "treelearner/monotone_constraints.h"

#include <algorithm>
#include <numbers>
#include <ranges>
#include <utility>

#include "leafwise/error.h"
#include "simd/math.h"
#include "treelearner/data_partition.h"

namespace leafwise {

MonotoneConstraints::MonotoneConstraints(const SplitRules& rules, GrowingTree* tree)
    : mappers_(rules.mappers()), rules_(rules), tree_(*tree) {
  const std::string& name = rules.config().monotone_constraints_method;
  for (int feature = 0; feature < std::ssize(mappers_); ++feature) {
    if (rules.Monotone(feature) == 0) continue;
    if (mappers_[feature].is_categorical) {
      Refuse("monotone_constraints constrains feature ", feature,
             ", which is categorical and has no order");
    }
    method_ = name == "basic"          ? Method::kBasic
              : name == "intermediate" ? Method::kIntermediate
                                       : Method::kAdvanced;
  }
}

double MonotoneConstraints::PenaltyFactor(int feature, int depth) const {
  const double penalty = rules_.config().monotone_penalty;
  if (penalty == 0 || rules_.Monotone(feature) == 0) return 1;
  // Never quite 0, so that a leaf with nothing else to split on is still split.
  constexpr double kLeast = 1e-15f;
  if (penalty >= depth + 1) return kLeast;
  if (penalty <= 1) return 1 - std::ldexp(penalty, -depth) + kLeast;
  return 1 - math::Exp((penalty - 1 - depth) * std::numbers::ln2) + kLeast;
}

ChildBounds MonotoneConstraints::BoundsForSplit(int node) const {
  const BinSplit& split = tree_[node].best.split;
  std::vector<BoundedRun> runs;
  if (method_ == Method::kAdvanced)
    BoundsByThreshold(node)(split.feature, split.default_left, &runs);
  if (runs.empty()) return {tree_[node].bounds, tree_[node].bounds};
  return BoundsAt(runs, split.threshold);
}

void MonotoneConstraints::FenceChildren(int node) {
  GrowingNode& left = tree_[tree_[node].left_child];
  GrowingNode& right = tree_[tree_[node].right_child()];
  left.bounds = right.bounds = tree_[node].bounds;
  const int direction = rules_.Monotone(tree_[node].best.split.feature);
  if (direction == 0) return;
  GrowingNode& low = direction > 0 ? left : right;
  GrowingNode& high = direction > 0 ? right : left;
  const double mean = (low.output + high.output) / 2;
  low.bounds.upper = method_ == Method::kBasic ? mean : high.output;
  high.bounds.lower = method_ == Method::kBasic ? mean : low.output;
}

std::vector<int> MonotoneConstraints::BoundChildren(int node) {
  FenceChildren(node);
  if (!reach_other_leaves()) return {};
  const int left = tree_[node].left_child, right = tree_[node].right_child();
  tree_[node].is_split = true;  // These methods never run ahead, and must see the children.
  std::vector<int> changed;
  for (const int child : {left, right}) {
    if (method_ == Method::kAdvanced) tree_[child].bounds = BoundsFromNeighbours(child);
    for (const Neighbour& neighbour : NeighboursOf(child)) {
      if (neighbour.node == left || neighbour.node == right) continue;
      Interval& bounds = tree_[neighbour.node].bounds;
      const Interval tightened =
          bounds & BoundFrom({child, neighbour.feature, !neighbour.is_above});
      if (method_ == Method::kAdvanced || tightened != bounds) changed.push_back(neighbour.node);
      bounds = tightened;
    }
  }
  std::ranges::sort(changed);
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  if (method_ == Method::kAdvanced) {
    for (const int leaf : changed) tree_[leaf].bounds = BoundsFromNeighbours(leaf);
  }
  return changed;
}

void MonotoneConstraints::Constrain(LeafSearch* search) const {
  search->bounds = tree_[search->node].bounds;
  if (method_ == Method::kAdvanced && search->bounds != Interval{}) {
    search->bounds_by_threshold = BoundsByThreshold(search->node);
  }
}

// The least monotone values above the given ones and the greatest below them are both the given
// ones wherever those are in order. Their mean is monotone too, and free of the values' scale.
void MonotoneConstraints::Enforce(std::span<double> values) const {
  if (method_ == Method::kNone) return;
  std::vector<int> ascending;
  for (std::vector<int> pending = {kRootNode}; !pending.empty();) {
    const int node = pending.back();
    pending.pop_back();
    if (!tree_[node].is_split) {
      ascending.push_back(node);
      continue;
    }
    const bool is_falling = rules_.Monotone(tree_[node].best.split.feature) < 0;
    pending.push_back(tree_[node].left_child + !is_falling);
    pending.push_back(tree_[node].left_child + is_falling);
  }
  std::vector<double> above(values.begin(), values.end()), below = above;
  const auto spread = [&](int node, bool upward, std::vector<double>& envelope) {
    double& value = envelope[tree_[node].leaf];
    for (const Neighbour& neighbour : NeighboursOf(node)) {
      if (neighbour.is_above == upward) continue;
      const double other = envelope[tree_[neighbour.node].leaf];
      value = upward ? std::max(value, other) : std::min(value, other);
    }
  };
  for (const int node : ascending) spread(node, true, above);
  if (above == below) return;
  for (auto node = ascending.rbegin(); node != ascending.rend(); ++node)
    spread(*node, false, below);
  for (size_t leaf = 0; leaf < values.size(); ++leaf)
    values[leaf] = (above[leaf] + below[leaf]) / 2;
}

// Categorical splits are left out, which can only add neighbours.
MonotoneConstraints::Box MonotoneConstraints::BoxOf(int node) const {
  Box box;
  for (int parent; (parent = tree_[node].parent) != kNoNode; node = parent) {
    const BinSplit& split = tree_[parent].best.split;
    if (mappers_[split.feature].is_categorical) continue;
    auto range = std::ranges::find(box, split.feature, &Range::feature);
    if (range == box.end()) range = box.insert(range, RangeOn({}, split.feature));
    const bool is_left = node == tree_[parent].left_child;
    if (is_left) {
      range->last = std::min(range->last, split.Position());
    } else {
      range->first = std::max(range->first, split.Position() + 1);
    }
    range->has_missing &= is_left == split.default_left;
  }
  return box;
}

MonotoneConstraints::Range MonotoneConstraints::RangeOn(const Box& box, int feature) const {
  if (const auto range = std::ranges::find(box, feature, &Range::feature); range != box.end())
    return *range;
  return {feature, INT64_MIN, INT64_MAX, mappers_[feature].missing_type != MissingType::kNone};
}

std::vector<MonotoneConstraints::Neighbour> MonotoneConstraints::NeighboursOf(int node) const {
  const Box box = BoxOf(node);
  std::vector<Neighbour> neighbours;
  std::vector<int> pending;
  for (int parent; (parent = tree_[node].parent) != kNoNode; node = parent) {
    const int feature = tree_[parent].best.split.feature;
    if (rules_.Monotone(feature) == 0) continue;
    const bool is_left = node == tree_[parent].left_child;
    for (pending = {is_left ? node + 1 : node - 1}; !pending.empty();) {
      const GrowingNode& other = tree_[pending.back()];
      if (!other.is_split) {
        neighbours.push_back({pending.back(), feature, is_left == (rules_.Monotone(feature) > 0)});
        pending.pop_back();
        continue;
      }
      pending.pop_back();
      const BinSplit& split = other.best.split;
      const bool takes_both = split.feature == feature || mappers_[split.feature].is_categorical;
      const Range range = RangeOn(box, split.feature);
      if (takes_both || range.first <= split.Position() ||
          (range.has_missing && split.default_left)) {
        pending.push_back(other.left_child);
      }
      if (takes_both || range.last > split.Position() ||
          (range.has_missing && !split.default_left)) {
        pending.push_back(other.right_child());
      }
    }
  }
  return neighbours;
}

Interval MonotoneConstraints::BoundFrom(const Neighbour& neighbour) const {
  const double output = tree_[neighbour.node].output;
  return neighbour.is_above ? Interval{-kInfinity, output} : Interval{output, kInfinity};
}

Interval MonotoneConstraints::BoundsFromNeighbours(int node) const {
  Interval bounds;
  for (const Neighbour& neighbour : NeighboursOf(node)) bounds = bounds & BoundFrom(neighbour);
  return bounds;
}

ThresholdBounds MonotoneConstraints::BoundsByThreshold(int node) const {
  std::vector<Neighbour> neighbours = NeighboursOf(node);
  std::vector<Box> boxes;
  for (const Neighbour& neighbour : neighbours) boxes.push_back(BoxOf(neighbour.node));
  return [this, own = BoxOf(node), neighbours = std::move(neighbours), boxes = std::move(boxes)](
             int feature, bool default_left, std::vector<BoundedRun>* runs) {
    ListRuns(RangeOn(own, feature), default_left, neighbours, boxes, runs);
  };
}

void MonotoneConstraints::ListRuns(const Range& own, bool default_left,
                                   std::span<const Neighbour> neighbours,
                                   std::span<const Box> boxes,
                                   std::vector<BoundedRun>* runs) const {
  const int feature = own.feature;
  const auto is_cut = [&](const Box& box) {
    return std::ranges::count(box, feature, &Range::feature) > 0;
  };
  runs->clear();
  if (std::ranges::none_of(boxes, is_cut)) return;

  // At first an entry says what the left child meets from its threshold on, and the right child
  // before it.
  const int size = mappers_[feature].num_bins() - 1;
  ChildBounds everywhere;
  for (size_t i = 0; i < neighbours.size(); ++i) {
    const Range range = RangeOn(boxes[i], feature);
    const Interval bound = BoundFrom(neighbours[i]);
    if (own.has_missing && range.has_missing)
      (default_left ? everywhere.left : everywhere.right) &= bound;
    const bool bounds_both = neighbours[i].feature == feature;
    const int64_t first = bounds_both ? 0 : std::max<int64_t>({0, own.first, range.first});
    const int64_t last = bounds_both ? size : std::min<int64_t>({size, own.last, range.last});
    if (first > last) continue;
    if (first == 0) everywhere.left &= bound;
    if (last == size) everywhere.right &= bound;
    if (first > 0) runs->push_back({static_cast<int>(first), {bound, {}}});
    if (last < size) runs->push_back({static_cast<int>(last), {{}, bound}});
  }
  std::ranges::sort(*runs, {}, &BoundedRun::begin);
  runs->insert(runs->begin(), {0, {everywhere.left, {}}});
  for (size_t i = 1; i < runs->size(); ++i) (*runs)[i].bounds.left &= (*runs)[i - 1].bounds.left;
  for (BoundedRun& run : *runs | std::views::reverse)
    everywhere.right &= std::exchange(run.bounds.right, everywhere.right);
  runs->erase(std::ranges::unique(*runs, {}, &BoundedRun::bounds).begin(), runs->end());
}

}  // namespace leafwise

// Monotone constraints, as bounds on the outputs of leaves.
//
// A leaf is a box: a range of bins on each feature. Two leaves are *neighbours* if the split that
// parts them is on a constrained feature and their boxes overlap on every other feature. The tree
// is monotone exactly when all neighbours' outputs are in that split's order.
//
// basic         A constrained split fences its two sides at the mean of their outputs.
// intermediate  A leaf is bounded by its neighbours' actual outputs, and is searched again when a
//               new leaf tightens its bounds.
// advanced      Besides, a child is bounded only by the neighbours that it would itself overlap.
#pragma once

#include <span>
#include <vector>

#include "treelearner/growing_tree.h"
#include "treelearner/split_rules.h"

namespace leafwise {

class MonotoneConstraints {
 public:
  MonotoneConstraints(const SplitRules& rules, GrowingTree* tree);

  // Whether splitting one leaf can change the bounds of others.
  bool reach_other_leaves() const { return method_ >= Method::kIntermediate; }

  // What monotone_penalty leaves of a gain.
  double PenaltyFactor(int feature, int depth) const;

  // The bounds on the outputs of the children that a leaf's best split would make.
  ChildBounds BoundsForSplit(int node) const;
  // Sets the bounds of the node's new children, and returns the other leaves whose bounds changed.
  std::vector<int> BoundChildren(int node);
  void Constrain(LeafSearch* search) const;

  // Moves leaf values that were changed after the search, if it must, back into order. `values` is
  // by the leaves' index in the model.
  void Enforce(std::span<double> values) const;

 private:
  enum class Method { kNone, kBasic, kIntermediate, kAdvanced };

  // Positions [first, last] of one feature (see BinSplit), and maybe its missing values.
  struct Range {
    int feature;
    int64_t first, last;
    bool has_missing;
  };
  using Box = std::vector<Range>;  // A feature that is not listed is whole.

  struct Neighbour {
    int node;
    int feature;    // Of the split that parts them.
    bool is_above;  // Whether its output may not be the smaller.
  };

  void FenceChildren(int node);
  Box BoxOf(int node) const;
  Range RangeOn(const Box& box, int feature) const;
  std::vector<Neighbour> NeighboursOf(int node) const;
  Interval BoundFrom(const Neighbour& neighbour) const;
  Interval BoundsFromNeighbours(int node) const;
  ThresholdBounds BoundsByThreshold(int node) const;
  void ListRuns(const Range& own, bool default_left, std::span<const Neighbour> neighbours,
                std::span<const Box> boxes, std::vector<BoundedRun>* runs) const;

  const std::vector<BinMapper>& mappers_;
  const SplitRules& rules_;
  GrowingTree& tree_;
  Method method_ = Method::kNone;
};

}  // namespace leafwise

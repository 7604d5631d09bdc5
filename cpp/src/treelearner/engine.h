#pragma once

#include <span>
#include <vector>

#include "leafwise/context.h"
#include "treelearner/data_partition.h"
#include "treelearner/leaf_search.h"
#include "treelearner/tree_gradients.h"

namespace leafwise {

// A leaf to split, and what to look for in its children, which share one list of features.
struct Expansion {
  int node = 0;
  const BinSplit* split = nullptr;
  LeafSearch children[2];  // Consecutive nodes. One with no room for candidates is not searched.
};

// Does the learner's work on rows and histograms, a batch of leaves at a time: partition, build the
// smaller child, subtract for the larger, scan.
class Engine {
 public:
  virtual ~Engine() = default;

  // In the order that every list of features must keep.
  virtual const std::vector<int>& features() const = 0;
  // Only an engine on the host has one.
  virtual DataPartition& partition() = 0;

  // Whether each batch costs a wait, so that it pays to expand every leaf that may yet be split.
  virtual bool runs_far_ahead() const { return false; }
  // Whether a search has one candidate, the best of all features. Such an engine
  // itself keeps a feature that had no split in a leaf from being searched below it.
  virtual bool chooses_feature() const { return false; }
  // Whether a batch of this size would be too little to keep the engine busy.
  virtual bool HasRoomInBatch(const Context& context, int num_leaves, int64_t num_rows) const = 0;

  // Returns the root's sums. The arrays are in the engine's own memory, and outlive the tree.
  virtual GradientSum StartTree(const Context& context, Gradients gradients,
                                std::span<const uint8_t> bag) = 0;
  virtual void Expand(const Context& context, std::span<Expansion> batch) = 0;
  // Searches a leaf on its own: the root, or one whose constraints have changed.
  virtual void Search(const Context& context, LeafSearch* leaf) = 0;
  // Has the last word on the threshold of the split that a leaf would make.
  virtual void PlaceThreshold(int /*node*/, BinSplit*) {}
  // Whether a feature that had no split in the leaf just searched is worth searching below it.
  virtual bool MaySplitBelow(const LeafSearch&, int /*feature*/) { return false; }
  // The leaf will never be split.
  virtual void Release(int node) = 0;
  // Ends the tree: the sums of its leaves' unrounded gradients, whatever the order of the rows.
  virtual std::vector<GradientSum> SumLeaves(const Context& context,
                                             std::span<const int> node_of_leaf) = 0;

  // Fills in a leaf's `listing`, from its rows, and changes nothing that the tree depends on.
  virtual void Survey(const Context& context, LeafSearch* leaf) = 0;
  // The sums of the rows that a split would send left. It borrows two unused node numbers.
  virtual GradientSum SumLeft(const Context& context, int node, int spare_nodes,
                              const BinSplit& split) = 0;
};

}  // namespace leafwise

#pragma once

#include <span>
#include <vector>

#include "io/cuda/bins.h"
#include "treelearner/cuda/device_gradients.h"
#include "treelearner/cuda/scan_batch.h"
#include "treelearner/leaf_search.h"
#include "treelearner/split_rules.h"

namespace leafwise::cuda {

// Finds the best split of each leaf of a batch, in three steps, so that its lists travel in the
// engine's parcel: Add, Pack, and Run once the parcel is sent and the histograms are on their way.
//
// The learner hears only of the best feature. So this keeps, for each node, which features are
// still worth searching: one that had no split in a leaf is not searched below it.
class DeviceScanner {
 public:
  // `features` ascend. No batch has more than `most_leaves`.
  DeviceScanner(const DevicePointer& device, const SplitRules& rules, const Dataset& data,
                const Bins& bins, const std::vector<int>& features, int most_leaves);

  void ClearBatch();
  // `parent` is kNoNode for the root.
  void Add(LeafSearch* leaf, int parent, const Sums& total, const uint64_t* histogram,
           const CellLayout& layout);
  void Pack(Parcel* parcel);
  // Waits, and fills in the leaves' candidates.
  void Run(const Parcel& parcel, const DeviceGradients& gradients);

  // The left side of the split that was found.
  const Sums& LeftOf(int node) const { return nodes_[node].left; }

 private:
  struct Node {
    size_t num_listed = 0;  // The length of the learner's list of features.
    Sums left = {};
  };

  std::span<uint32_t> LiveFeatures(int node);
  SplitTerms TermsFor(const LeafSearch& leaf, int feature) const;
  void Read(int index, const uint8_t* choice);

  const SplitRules& rules_;
  std::vector<ScannedFeature> features_;
  std::vector<int> position_of_feature_;
  // A feature that is split by one category, and one that is split into sets; or -1.
  int categorical_of_kind_[2] = {-1, -1};
  int64_t ratios_per_leaf_ = 0;
  ScanBatch batch_ = {};

  std::vector<Node> nodes_;
  std::vector<uint32_t> live_features_;  // A bit for each, by node.

  // Of the batch.
  std::vector<LeafSearch*> searches_;
  std::vector<ScannedLeaf> leaves_;
  std::vector<uint32_t> is_searched_;
  std::vector<SplitTerms> categorical_terms_;
  Parcel::Ticket<ScannedLeaf> leaves_ticket_ = {};
  Parcel::Ticket<uint32_t> is_searched_ticket_ = {};
  Parcel::Ticket<SplitTerms> terms_ticket_ = {};

  Array<ScannedFeature> device_features_;
  Array<int> categorical_positions_;
  Array<Candidate> candidates_;
  Array<RankedBin> ranked_;
  Array<double> ratios_;
  Array<uint8_t, Device::Memory::kPinned> choices_;
};

}  // namespace leafwise::cuda

// What the learner asks an engine to look for in a leaf, and what comes back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "treelearner/bin_split.h"
#include "treelearner/split_gain.h"
#include "utils/random.h"

namespace leafwise {

struct ChildBounds {
  Interval left, right;

  bool operator==(const ChildBounds&) const = default;
};

// The bounds at the thresholds from `begin` up to the next run's.
struct BoundedRun {
  int begin;
  ChildBounds bounds;
};

// The runs ascend from threshold 0.
inline const ChildBounds& BoundsAt(std::span<const BoundedRun> runs, int threshold) {
  return std::ranges::upper_bound(runs, threshold, {}, &BoundedRun::begin)[-1].bounds;
}

// Lists a feature's runs, or none if the leaf's own bounds hold at every threshold.
using ThresholdBounds =
    std::function<void(int feature, bool default_left, std::vector<BoundedRun>* runs)>;

// One feature's best split of a leaf.
struct SplitCandidate {
  double gain = kNoGain;
  GradientSum left;
  BinSplit split;
  double weight = 1;  // Of a preferred split: its gain counts this many times in the choice.
  // The feature has a split, but it was not worked out because another's is surely better.
  bool is_outdone = false;

  bool exists() const { return gain != kNoGain; }
};

// Each feature's best split of a leaf, by position in the leaf's list. Few are ever worked out, and
// only those take room. Threads may write to different positions at once.
class CandidateList {
 public:
  bool empty() const { return candidates_.empty(); }
  size_t size() const { return candidates_.size(); }
  void resize(size_t size) {
    candidates_.resize(size);
    has_split_.resize(size);
  }

  SplitCandidate& operator[](size_t position) {
    if (!candidates_[position]) candidates_[position] = std::make_unique<SplitCandidate>();
    return *candidates_[position];
  }
  void Set(size_t position, SplitCandidate candidate) {
    has_split_[position] = candidate.is_outdone;
    if (candidate.exists()) (*this)[position] = std::move(candidate);
  }
  void MarkOutdone(size_t position) { has_split_[position] = true; }

  // Null unless the feature has a split that was worked out.
  SplitCandidate* Find(size_t position) const {
    SplitCandidate* candidate = candidates_[position].get();
    return candidate && candidate->exists() ? candidate : nullptr;
  }
  bool HasSplit(size_t position) const {
    const SplitCandidate* candidate = candidates_[position].get();
    return has_split_[position] || (candidate && (candidate->exists() || candidate->is_outdone));
  }

 private:
  std::vector<std::unique_ptr<SplitCandidate>> candidates_;
  std::vector<uint8_t> has_split_;
};

// A split that a scan came across, whether or not it was allowed.
struct ListedSplit {
  SplitCandidate candidate;
  ChildBounds bounds;
  const char* ruled_out = nullptr;  // What kept it from being weighed, if anything.
};

struct LeafSearch {
  int node = 0;
  GradientSum sum;
  double output = 0;

  Interval bounds;
  // If set, it gives the bounds that take the place of `bounds` for a numeric feature.
  ThresholdBounds bounds_by_threshold;
  // If set, each feature may try only one threshold, drawn from this.
  std::optional<Random> threshold_draws;
  // Whether features compete on their gains and feature_contri alone, so that an outdone one need
  // not be worked out.
  bool compares_gains = false;
  // If set, it has a list for each feature of the data, to which a scan adds every split.
  std::vector<ListedSplit>* listing = nullptr;

  // The features that get a histogram, in the engine's order. The next two lists match it.
  std::span<const int> features;
  std::vector<uint8_t> is_skipped;  // Empty if none is.
  CandidateList candidates;

  bool Skips(size_t position) const { return !is_skipped.empty() && is_skipped[position]; }
};

}  // namespace leafwise

// What the kernels share that find each feature's split of each leaf, and then the best feature.
// The candidates and the rules for ties are SplitScanner's, and CalculateSplittedGain decides too.
#pragma once

#include "treelearner/cuda/gain_screen.h"
#include "treelearner/cuda/histogram_kernels.h"
#include "utils/random.h"

namespace leafwise::cuda {

struct ScannedFeature {
  FeaturePlace place;
  int index;  // In the data.
  int missing_bin;
  int monotone;
  double contribution;  // See feature_contri.
  int categorical;      // Its place among the categorical ones, or -1.
  bool splits_into_sets;
  int64_t first_ratio;  // See ScanCategories.
};

struct SplitTerms {
  GainTerms gain;
  double gain_to_beat;
};

struct ScannedLeaf {
  const uint64_t* histogram;
  CellLayout layout;
  Sums total;
  GradientSum sum;
  SplitTerms numeric;
  bool draws_thresholds;
  Random draws;

  LEAFWISE_DEVICE int DrawBelow(int feature, int bound) const {
    return static_cast<int>(draws.Below(feature, bound > 1 ? bound : 1));
  }
};

struct Candidate {
  double gain;
  Sums left;
  // For a categorical feature: how many of its ranked bins go left, and whether from the low end.
  int threshold;
  bool default_left;

  static constexpr Candidate None() { return {kNoGain, {}, 0, false}; }
};

struct RankedBin {
  Sums sums;
  int bin;
};

struct ScanBatch {
  const ScannedLeaf* leaves;
  const ScannedFeature* features;
  int num_features;
  const uint32_t* is_searched;  // For each leaf, a bit per feature.
  int planes_per_group;
  Units units;
  LeafLimits limits;
  double min_gain;
  GainScreen screen;
  Candidate* candidates;  // By leaf, then by feature.
  // By leaf and categorical feature: `longest_set` from the low end, and as many from the high.
  RankedBin* ranked;
  int num_categorical;
  int longest_set;

  constexpr int mask_words() const { return (num_features + 31) / 32; }

  LEAFWISE_DEVICE bool Searches(int leaf, int feature) const {
    return HasBit(is_searched + int64_t{leaf} * mask_words(), feature);
  }
  LEAFWISE_DEVICE Candidate& CandidateOf(int leaf, int feature) const {
    return candidates[int64_t{leaf} * num_features + feature];
  }
  LEAFWISE_DEVICE RankedBin* Ranked(int leaf, int categorical, bool from_low_end) const {
    return ranked +
           ((int64_t{leaf} * num_categorical + categorical) * 2 + !from_low_end) * longest_set;
  }

  LEAFWISE_DEVICE const uint64_t* FirstWord(const ScannedLeaf& leaf, const FeaturePlace& place,
                                            int bin) const {
    return leaf.histogram + CellIndex(planes_per_group, place.ColumnOf(bin), place.CodeOf(bin));
  }
  // An implied bin's cell is empty.
  LEAFWISE_DEVICE Sums Cell(const ScannedLeaf& leaf, const FeaturePlace& place, int bin) const {
    return ReadCell(leaf.layout, FirstWord(leaf, place, bin), kPlaneCells);
  }

  // What features compete on, as in SerialTreeLearner::FindBestSplit. It is 0 for a split that is
  // not worth making, and so its bits are in its order.
  LEAFWISE_DEVICE double Priority(const ScannedFeature& feature, double gain) const {
    const double priority = (gain - min_gain) * feature.contribution;
    return gain != kNoGain && priority > 0 ? priority : 0;
  }
  // The gain at which a feature has that priority, but for rounding.
  LEAFWISE_DEVICE double GainFor(const ScannedFeature& feature, double priority) const {
    return feature.contribution > 0 ? priority / feature.contribution + min_gain : kInfinity;
  }

  // kNoGain unless the split is allowed.
  LEAFWISE_DEVICE double Gain(const GradientSum& sum, const SplitTerms& terms,
                              const Sums& left_sums) const {
    const GradientSum left = units.Decode(left_sums), right = sum - left;
    if (!limits.Allow(left) || !limits.Allow(right)) return kNoGain;
    const double gain = CalculateSplittedGain(left, right, terms.gain);
    return gain > terms.gain_to_beat && gain < kInfinity ? gain : kNoGain;
  }
};

}  // namespace leafwise::cuda

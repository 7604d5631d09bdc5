#pragma once

#include <vector>

#include "simd/scan_kernel.h"
#include "treelearner/category_order.h"
#include "treelearner/leaf_search.h"
#include "treelearner/quantization.h"
#include "treelearner/row_store.h"
#include "treelearner/split_rules.h"

namespace leafwise {

// Memory that one thread's scans reuse.
struct ScanScratch {
  std::vector<double> scores;
  std::vector<int> shortlist;
  std::vector<BoundedRun> runs;
  CategoryOrder categories;
};

// Finds each feature's best split of one leaf, from its histogram.
template <typename Cell>
class SplitScanner {
 public:
  SplitScanner(const SplitRules& rules, const Quantization& quantization, const LeafSearch& leaf,
               ScanScratch* scratch);

  // `best` must be empty, and stays so if no split is allowed. See feature_histogram.h for `cells`.
  void Scan(int feature, const FeatureLayout& layout, const Cell* cells, SplitCandidate* best);

  // Whether nothing but the penalties keeps the children's outputs from their Newton steps.
  bool has_free_outputs() const { return screen_is_exact_; }

 private:
  // The thresholds [begin, end), with the missing rows on one side.
  struct Sweep {
    const Cell* cells;
    int begin, end;
    bool default_left;
    GradientSum left_start;
  };

  void ScanNumeric(int feature, const FeatureLayout& layout, const Cell* cells);
  void ScanSweep(Sweep sweep);
  void ScanRun(const Sweep& sweep);
  void ScreenSweep(const Sweep& sweep);
  void TryThresholds(const Sweep& sweep, const int* offsets, int count);

  void ScanOneCategory(int feature, int num_bins, const Cell* cells);
  void ScanCategorySets(int feature, int num_bins, const Cell* cells);

  // The slow paths, in split_listing.cpp: for preferred splits, and for a leaf with a `listing`.
  void WeighSweep(const Sweep& sweep);
  void ListSweep(const Sweep& sweep);
  void ListCategories(const GradientSum& left, std::vector<uint16_t> bins, const char* veto);
  ListedSplit Judge(const Sweep& sweep, int threshold);
  ListedSplit Judge(const GradientSum& left, BinSplit split, const char* veto) const;

  // Makes this the best candidate, but for its split, if it is allowed and strictly better.
  bool Try(const GradientSum& left);
  void Bound(const ChildBounds& bounds) {
    terms_.left_bounds = bounds.left;
    terms_.right_bounds = bounds.right;
  }
  int DrawBelow(int feature, int bound) const {
    return static_cast<int>(leaf_.threshold_draws->Below(feature, bound));
  }

  const SplitRules& rules_;
  const Quantization& quantization_;
  const LeafSearch& leaf_;
  ScanScratch& scratch_;
  const GainTerms leaf_terms_;
  const bool compares_plain_gains_;
  ScanTerms screen_terms_;
  double screen_unit_;  // What a score of 1 from the kernel stands for.
  bool can_screen_;
  bool screen_is_exact_;     // No limit on the outputs lowers a score.
  double leading_gain_ = 0;  // Of all the features so far.

  // Of the feature being scanned.
  GainTerms terms_;
  int num_bins_ = 0;
  double gain_to_beat_ = 0;
  SplitCandidate* best_ = nullptr;
  std::span<const BoundedRun> runs_;  // Of the sweep. Empty if the bounds do not vary.
};

}  // namespace leafwise

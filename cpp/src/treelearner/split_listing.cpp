// SplitScanner's slow paths, which take every candidate in turn and screen none.
#include <utility>

#include "treelearner/split_scanner.h"

namespace leafwise {

// The steps of Try, with the reason for a refusal. `veto` is the caller's own reason.
template <typename Cell>
ListedSplit SplitScanner<Cell>::Judge(const GradientSum& left, BinSplit split,
                                      const char* veto) const {
  const GradientSum right = leaf_.sum - left;
  const double gain = CalculateSplittedGain(left, right, terms_);
  const char* reason = veto;
  if (std::min(left.count, right.count) == 0) {
    reason = "empty side";
  } else if (std::min(left.count, right.count) < rules_.min_count()) {
    reason = "min_data_in_leaf";
  } else if (!rules_.CanBeLeaf(left) || !rules_.CanBeLeaf(right)) {
    reason = "min_sum_hessian_in_leaf";
  } else if (!veto && !(gain > kNoGain && gain < kInfinity)) {
    const bool has_hessians = std::min(left.hessian, right.hessian) + terms_.regularization.l2 > 0;
    reason = has_hessians && terms_.monotone != 0 ? "monotone_constraints" : "zero hessian";
  }
  return {{gain, left, std::move(split)}, {terms_.left_bounds, terms_.right_bounds}, reason};
}

template <typename Cell>
ListedSplit SplitScanner<Cell>::Judge(const Sweep& sweep, int threshold) {
  const int feature = best_->split.feature;
  if (!runs_.empty()) Bound(BoundsAt(runs_, threshold));
  const bool is_tried = threshold >= sweep.begin && threshold < sweep.end;
  ListedSplit listed =
      Judge(sweep.left_start + quantization_.Decode(sweep.cells[threshold]),
            {feature, threshold, sweep.default_left, {}}, is_tried ? nullptr : "extra_trees");
  listed.candidate.weight = rules_.Weight(feature, threshold);
  return listed;
}

// A weight decides among the splits that gain enough, and lets in none that does not. Ties fall
// as they do in TryThresholds.
template <typename Cell>
void SplitScanner<Cell>::WeighSweep(const Sweep& sweep) {
  for (int i = sweep.begin; i < sweep.end; ++i) {
    ListedSplit listed = Judge(sweep, sweep.default_left ? sweep.end - 1 - (i - sweep.begin) : i);
    SplitCandidate& candidate = listed.candidate;
    if (listed.ruled_out || !(candidate.gain > rules_.GainToBeat(terms_))) continue;
    if (candidate.gain * candidate.weight > best_->gain * best_->weight) {
      *best_ = std::move(candidate);
    }
  }
}

template <typename Cell>
void SplitScanner<Cell>::ListSweep(const Sweep& sweep) {
  const int feature = best_->split.feature;
  for (int threshold = 0; threshold + 1 < num_bins_; ++threshold) {
    leaf_.listing[feature].push_back(Judge(sweep, threshold));
  }
}

template <typename Cell>
void SplitScanner<Cell>::ListCategories(const GradientSum& left, std::vector<uint16_t> bins,
                                        const char* veto) {
  const int feature = best_->split.feature;
  leaf_.listing[feature].push_back(Judge(left, {feature, 0, false, std::move(bins)}, veto));
}

#define INSTANTIATE(Cell)                                                                     \
  template void SplitScanner<Cell>::WeighSweep(const Sweep&);                                 \
  template void SplitScanner<Cell>::ListSweep(const Sweep&);                                  \
  template void SplitScanner<Cell>::ListCategories(const GradientSum&, std::vector<uint16_t>, \
                                                   const char*)
INSTANTIATE(NarrowCell);
INSTANTIATE(WideCell);
INSTANTIATE(DoubleCell);

}  // namespace leafwise

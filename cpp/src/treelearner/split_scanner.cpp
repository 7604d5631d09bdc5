#include "treelearner/split_scanner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "simd/target.h"

namespace leafwise {
namespace {

// Fewer thresholds are quicker to try than to screen.
constexpr int kMinThresholdsToScreen = 4;
// The kernel rounds differently from CalculateSplittedGain, so it keeps all that come this close.
constexpr double kScreenMargin = 1 - 1e-13;

// The part of [begin, end) where count_at, which never falls, is from `fewest` to `most`. The two
// binary searches run in step, because each mostly waits for its own loads.
template <typename CountAt>
std::pair<int, int> RangeOfCounts(int begin, int end, int64_t fewest, int64_t most,
                                  CountAt count_at) {
  int first = begin, last = begin;
  for (int size = end - begin; size > 1; size -= size / 2) {
    first += count_at(first + size / 2) < fewest ? size / 2 : 0;
    last += count_at(last + size / 2) <= most ? size / 2 : 0;
  }
  return {first + (count_at(first) < fewest), last + (count_at(last) <= most)};
}

}  // namespace

template <typename Cell>
SplitScanner<Cell>::SplitScanner(const SplitRules& rules, const Quantization& quantization,
                                 const LeafSearch& leaf, ScanScratch* scratch)
    : rules_(rules),
      quantization_(quantization),
      leaf_(leaf),
      scratch_(*scratch),
      leaf_terms_(rules.LeafTerms(leaf.sum, leaf.output, leaf.bounds)),
      compares_plain_gains_(leaf.compares_gains && rules.config().feature_contri.empty()) {
  const double gradient_unit = quantization.gradient_unit, hessian_unit = quantization.hessian_unit;
  screen_terms_ = {0,
                   0,
                   leaf.sum.gradient / gradient_unit,
                   leaf.sum.hessian / hessian_unit,
                   rules.regularization().l1 / gradient_unit,
                   rules.regularization().l2 / hessian_unit,
                   rules.config().min_sum_hessian_in_leaf / hessian_unit};
  screen_unit_ = gradient_unit * (gradient_unit / hessian_unit);
  // The kernel multiplies denominators together, which extreme scales would overflow.
  can_screen_ = screen_terms_.l2 < 1e100 && std::isnormal(screen_unit_);
  screen_is_exact_ = leaf.bounds == Interval{} && rules.regularization().max_delta_step <= 0 &&
                     rules.regularization().path_smooth <= 0;
}

template <typename Cell>
void SplitScanner<Cell>::Scan(int feature, const FeatureLayout& layout, const Cell* cells,
                              SplitCandidate* best) {
  best_ = best;
  num_bins_ = layout.num_bins;
  if (layout.is_categorical) {
    terms_ = rules_.Terms(leaf_.sum, leaf_.output, leaf_.bounds, feature);
  } else {
    terms_ = leaf_terms_;
    terms_.monotone = rules_.Monotone(feature);
  }
  gain_to_beat_ = rules_.GainToBeat(terms_);
  best->split.feature = feature;
  if (!layout.is_categorical) return ScanNumeric(feature, layout, cells);
  if (rules_.SplitsIntoSets(feature)) return ScanCategorySets(feature, layout.num_bins, cells);
  ScanOneCategory(feature, layout.num_bins, cells);
}

template <typename Cell>
bool SplitScanner<Cell>::Try(const GradientSum& left) {
  const GradientSum right = leaf_.sum - left;
  if (!rules_.CanBeLeaf(left) || !rules_.CanBeLeaf(right)) return false;
  const double gain = CalculateSplittedGain(left, right, terms_);
  if (!(gain > gain_to_beat_ && gain < kInfinity)) return false;
  best_->gain = gain_to_beat_ = gain;
  best_->left = left;
  leading_gain_ = std::max(leading_gain_, gain);
  return true;
}

template <typename Cell>
void SplitScanner<Cell>::ScanNumeric(int feature, const FeatureLayout& layout, const Cell* cells) {
  const int num_thresholds = layout.num_bins - 1;
  int begin = 0, end = num_thresholds;
  if (leaf_.threshold_draws) {
    begin = DrawBelow(feature, std::max(num_thresholds - 1, 1));
    end = begin + 1;
  }
  GradientSum missing;
  if (quantization_.Count(cells[num_thresholds]) < leaf_.sum.count) {
    missing = leaf_.sum - quantization_.Decode(cells[num_thresholds]);
  }
  // Missing rows go left first, which therefore wins ties.
  ScanSweep({cells, begin, end, true, missing});
  if (missing.count == 0) return;
  ScanSweep({cells, begin, end, false, {}});
}

template <typename Cell>
void SplitScanner<Cell>::ScanSweep(Sweep sweep) {
  if (leaf_.bounds_by_threshold) {
    leaf_.bounds_by_threshold(best_->split.feature, sweep.default_left, &scratch_.runs);
    runs_ = scratch_.runs;
  }
  if (leaf_.listing) return ListSweep(sweep);
  if (rules_.HasPreferredSplits(best_->split.feature)) return WeighSweep(sweep);
  const int64_t start = sweep.left_start.count;
  std::tie(sweep.begin, sweep.end) =
      RangeOfCounts(sweep.begin, sweep.end, rules_.min_count() - start,
                    leaf_.sum.count - rules_.min_count() - start,
                    [&](int threshold) { return quantization_.Count(sweep.cells[threshold]); });
  if (runs_.empty()) return ScanRun(sweep);
  // In the order of TryThresholds, for the sake of ties.
  for (size_t i = 0; i < runs_.size(); ++i) {
    const size_t run = sweep.default_left ? runs_.size() - 1 - i : i;
    Sweep part = sweep;
    part.begin = std::max(part.begin, runs_[run].begin);
    if (run + 1 < runs_.size()) part.end = std::min(part.end, runs_[run + 1].begin);
    Bound(runs_[run].bounds);
    ScanRun(part);
  }
}

template <typename Cell>
void SplitScanner<Cell>::ScanRun(const Sweep& sweep) {
  const int count = sweep.end - sweep.begin;
  if (count <= 0) return;
  if (std::ssize(scratch_.shortlist) < count) {
    scratch_.shortlist.resize(count);
    scratch_.scores.resize(count + kScanSlack);
  }
  if (can_screen_ && count >= kMinThresholdsToScreen) return ScreenSweep(sweep);
  std::iota(scratch_.shortlist.begin(), scratch_.shortlist.begin() + count, 0);
  TryThresholds(sweep, scratch_.shortlist.data(), count);
}

// The kernel's score is the most that a threshold can reach, and without constraints it is what it
// does reach. So trying the top scorers settles the sweep, unless they fall short.
template <typename Cell>
void SplitScanner<Cell>::ScreenSweep(const Sweep& sweep) {
  const auto& kernels = simd::Active<ScanKernels>();
  const int count = sweep.end - sweep.begin;
  double* scores = scratch_.scores.data();
  int* shortlist = scratch_.shortlist.data();
  screen_terms_.left_gradient = sweep.left_start.gradient / quantization_.gradient_unit;
  screen_terms_.left_hessian = sweep.left_start.hessian / quantization_.hessian_unit;
  const double top = kernels.score(quantization_.sum_layout, sweep.cells + sweep.begin, count,
                                   screen_terms_, scores);
  const auto score_of = [&](double gain) {
    return (gain + terms_.parent_score) / screen_unit_ * kScreenMargin;
  };
  // Once the feature is known to have a split, only one that outdoes all the others matters.
  const auto score_to_beat = [&] {
    return score_of(compares_plain_gains_ && best_->exists() ? leading_gain_ : gain_to_beat_);
  };
  if (top < score_to_beat()) return;
  const bool surely_splits = screen_is_exact_ && terms_.monotone == 0 &&
                             top * kScreenMargin * kScreenMargin > score_to_beat();
  if (compares_plain_gains_ && surely_splits && top < score_of(leading_gain_)) {
    best_->is_outdone = true;
    return;
  }

  const double gain_before = gain_to_beat_;
  const double cutoff = top * kScreenMargin * kScreenMargin;
  TryThresholds(sweep, shortlist, kernels.shortlist(scores, count, cutoff, shortlist));
  if (score_to_beat() >= cutoff) return;

  const int size = kernels.shortlist(scores, count, score_to_beat(), shortlist);
  gain_to_beat_ = gain_before;
  TryThresholds(sweep, shortlist, size);
}

// Of equal gains the highest threshold wins if missing rows go left, and otherwise the lowest.
template <typename Cell>
void SplitScanner<Cell>::TryThresholds(const Sweep& sweep, const int* offsets, int count) {
  int64_t previous_count = -1;
  for (int i = 0; i < count; ++i) {
    const int threshold = sweep.begin + offsets[sweep.default_left ? count - 1 - i : i];
    const GradientSum left = sweep.left_start + quantization_.Decode(sweep.cells[threshold]);
    if (left.count == previous_count) continue;
    previous_count = left.count;
    if (!Try(left)) continue;
    best_->split.threshold = threshold;
    best_->split.default_left = sweep.default_left;
  }
}

template <typename Cell>
void SplitScanner<Cell>::ScanOneCategory(int feature, int num_bins, const Cell* cells) {
  const int begin = 1 + (leaf_.threshold_draws ? DrawBelow(feature, num_bins - 1) : 0);
  const int end = leaf_.threshold_draws ? begin + 1 : num_bins;
  for (int bin = 1; leaf_.listing && bin < num_bins; ++bin) {
    ListCategories(quantization_.Decode(cells[bin]), {static_cast<uint16_t>(bin)},
                   bin < begin || bin >= end ? "extra_trees" : nullptr);
  }
  for (int bin = begin; bin < end; ++bin) {
    if (Try(quantization_.Decode(cells[bin])))
      best_->split.left_bins = {static_cast<uint16_t>(bin)};
  }
}

// Orders the categories by their smoothed G/H, and tries the runs from each end.
template <typename Cell>
void SplitScanner<Cell>::ScanCategorySets(int feature, int num_bins, const Cell* cells) {
  const Config& config = rules_.config();
  CategoryOrder& order = scratch_.categories;
  // Bin 0 holds the missing and the rare, which always go right.
  double* ratios = order.RatiosFor(num_bins);
  ratios[0] = NAN;
  const int size = simd::Active<ScanKernels>().ratios(
      quantization_.sum_layout, cells + 1, num_bins - 1,
      {quantization_.gradient_unit, quantization_.hessian_unit, config.cat_smooth}, ratios + 1);
  const int longest = std::min(config.max_cat_threshold, (size + 1) / 2);
  if (longest == 0) return;
  order.Sort(size, longest);

  const int drawn_length =
      leaf_.threshold_draws ? 1 + DrawBelow(feature, std::max(longest - 1, 1)) : 0;
  for (const bool from_low_end : {true, false}) {
    const std::span<const int> bins = order.End(from_low_end);
    GradientSum left;
    int64_t count_last_tried = 0;
    int best_length = 0;
    for (int length = 1; length <= longest; ++length) {
      left = left + quantization_.Decode(cells[bins[length - 1]]);
      if (leaf_.listing) {
        const int64_t group = std::min(left.count - count_last_tried, leaf_.sum.count - left.count);
        ListCategories(left, {bins.begin(), bins.begin() + length},
                       group < config.min_data_per_group        ? "min_data_per_group"
                       : drawn_length && length != drawn_length ? "extra_trees"
                                                                : nullptr);
      }
      if (leaf_.sum.count - left.count < config.min_data_per_group) break;
      if (!rules_.CanBeLeaf(left) || left.count - count_last_tried < config.min_data_per_group)
        continue;
      count_last_tried = left.count;
      if ((!drawn_length || length == drawn_length) && Try(left)) best_length = length;
    }
    if (best_length > 0) best_->split.left_bins.assign(bins.begin(), bins.begin() + best_length);
  }
}

template class SplitScanner<NarrowCell>;
template class SplitScanner<WideCell>;
template class SplitScanner<DoubleCell>;

}  // namespace leafwise

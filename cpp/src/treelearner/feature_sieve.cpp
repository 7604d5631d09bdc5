#include "treelearner/feature_sieve.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "simd/target.h"

namespace leafwise {
namespace {

// Both are many times what the arithmetic can lose.
constexpr double kContrastMargin = 1 + 1e-4;
constexpr double kScoreMargin = 1e-12;

constexpr double Square(double value) { return value * value; }

}  // namespace

template <typename Cell>
FeatureSieve<Cell>::FeatureSieve(const SplitRules& rules, const Quantization& quantization,
                                 LeafSearch* leaf, ScanScratch* scratch)
    : rules_(rules),
      leaf_(*leaf),
      scanner_(rules, quantization, *leaf, scratch),
      kernels_(simd::Active<ContrastKernels>()),
      total_(quantization.Encode<Cell>(leaf->sum)),
      applies_(Prepare(quantization)) {}

// Returns whether gains in this leaf follow from contrasts.
template <typename Cell>
bool FeatureSieve<Cell>::Prepare(const Quantization& quantization) {
  const Regularization& regularization = rules_.regularization();
  if (std::is_same_v<Cell, DoubleCell> || !leaf_.compares_gains || leaf_.listing ||
      leaf_.threshold_draws || leaf_.bounds_by_threshold || !scanner_.has_free_outputs() ||
      regularization.l1 > 0) {
    return false;
  }
  const double gradient_unit = std::ldexp(
      quantization.gradient_unit,
      std::is_same_v<Cell, NarrowCell> ? 32 - quantization.sum_layout.gradient_shift : 0);
  const double hessian_unit = quantization.hessian_unit;
  const double score_unit = gradient_unit * (gradient_unit / hessian_unit);
  const double gradient = leaf_.sum.gradient / gradient_unit;
  const double hessian = leaf_.sum.hessian / hessian_unit, l2 = regularization.l2 / hessian_unit;
  const double min_hessian = std::max<double>(
      std::ceil(rules_.config().min_sum_hessian_in_leaf / hessian_unit), regularization.l2 == 0);
  // Products of these must stay within single precision.
  if (!std::isnormal(score_unit) || min_hessian + l2 < 1e-6 || l2 > 1e15 ||
      2 * min_hessian > hessian || 2 * rules_.min_count() > leaf_.sum.count) {
    return false;
  }
  const double both_sides = hessian + 2 * l2;
  terms_ = {quantization.sum_layout,
            leaf_.sum.count,
            static_cast<int64_t>(hessian),
            rules_.min_count(),
            static_cast<int64_t>(min_hessian),
            l2,
            gradient / both_sides};
  root_error_ = (1 + kContrastError * std::abs(gradient)) /
                std::sqrt((min_hessian + l2) * (hessian - min_hessian + l2));

  const GainTerms terms = rules_.LeafTerms(leaf_.sum, leaf_.output, leaf_.bounds);
  const double score_to_beat = (rules_.GainToBeat(terms) + terms.parent_score) / score_unit;
  const double contrast_to_beat = (score_to_beat - gradient * terms_.slope) / both_sides;
  rounding_ = kScoreMargin * score_to_beat / both_sides;
  break_even_ = std::max(contrast_to_beat, 0.0);
  fails_below_ = SurelyBelow(contrast_to_beat);
  splits_above_ = SurelyAbove(contrast_to_beat);
  return std::isfinite(splits_above_);
}

template <typename Cell>
double FeatureSieve<Cell>::SurelyAbove(double contrast) const {
  return Square(std::sqrt(std::max(contrast, 0.0) + rounding_) + 2 * root_error_) * kContrastMargin;
}

template <typename Cell>
double FeatureSieve<Cell>::SurelyBelow(double contrast) const {
  const double root = std::sqrt(std::max(contrast / kContrastMargin - rounding_, 0.0));
  return Square(std::max(root - 2 * root_error_, 0.0));
}

template <typename Cell>
double FeatureSieve<Cell>::TopContrast(const FeatureLayout& layout, const Cell* cells) const {
  if constexpr (std::is_same_v<Cell, NarrowCell>) {
    return kernels_.of_narrow(terms_, total_, cells, layout.num_bins);
  } else if constexpr (std::is_same_v<Cell, WideCell>) {
    return kernels_.of_wide(terms_, total_, cells, layout.num_bins);
  }
  return kInfinity;
}

template <typename Cell>
void FeatureSieve<Cell>::Add(size_t position, const FeatureLayout& layout, const Cell* cells) {
  if (leaf_.candidates.empty() || leaf_.Skips(position)) return;
  const int feature = leaf_.features[position];
  const double contribution = rules_.Contribution(feature);
  if (!applies_ || layout.is_categorical || rules_.Monotone(feature) != 0 || contribution > 1 ||
      rules_.HasPreferredSplits(feature)) {
    return Scan(position, layout, cells);
  }
  double contrast = TopContrast(layout, cells);
  if (contrast < fails_below_) return;
  if (!(contrast > splits_above_)) return Scan(position, layout, cells);
  leaf_.candidates.MarkOutdone(position);
  // This shrinks a contrast's error no less than the contrast, so the margins still hold.
  if (contribution < 1) contrast = break_even_ + contribution * (contrast - break_even_);
  if (contrast < outdone_below_) return;
  if (contrast > leading_) {
    outdone_below_ = SurelyBelow(contrast);
    if (leading_ < outdone_below_) contenders_.clear();
    leading_ = contrast;
  }
  contenders_.push_back({contrast, position, &layout, cells});
}

template <typename Cell>
void FeatureSieve<Cell>::Finish() {
  for (const auto& [contrast, position, layout, cells] : contenders_) {
    if (contrast >= outdone_below_) Scan(position, *layout, cells);
  }
}

template <typename Cell>
void FeatureSieve<Cell>::Scan(size_t position, const FeatureLayout& layout, const Cell* cells) {
  SplitCandidate candidate;
  scanner_.Scan(leaf_.features[position], layout, cells, &candidate);
  leaf_.candidates.Set(position, std::move(candidate));
}

template class FeatureSieve<NarrowCell>;
template class FeatureSieve<WideCell>;
template class FeatureSieve<DoubleCell>;

}  // namespace leafwise

#pragma once

#include <limits>

#include "treelearner/cuda/scan_batch.h"

namespace leafwise::cuda {

// A block takes one categorical feature of a leaf.
struct ScanCategories {
  static constexpr int kThreads = 128;
  static constexpr int kHighEndThread = 32;  // In another warp than thread 0, to run beside it.
  struct Shared {
    Sums counted[kThreads];
    Sums implied;
    uint32_t num_ranked;
    Candidate best[2];
  };

  ScanBatch batch;
  const int* positions;     // Of the categorical features.
  const SplitTerms* terms;  // For each leaf: for one category, then for sets.
  double* ratios;           // By leaf, then from a feature's `first_ratio`. NaN if not ranked.
  int64_t ratios_per_leaf;
  double smoothing;
  int most_in_set, min_rows_per_group;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    const int index = block.index() / batch.num_categorical;
    const int categorical = block.index() % batch.num_categorical;
    const int position = positions[categorical];
    if (!batch.Searches(index, position)) return;
    const ScannedLeaf& leaf = batch.leaves[index];
    const ScannedFeature& feature = batch.features[position];
    const FeaturePlace place = feature.place;
    const SplitTerms& own_terms = terms[2 * index + feature.splits_into_sets];

    block.Phase([&](int thread) {
      Sums sum = {};
      for (int bin = thread; place.implied_bin >= 0 && bin < place.num_bins; bin += kThreads)
        sum = sum + batch.Cell(leaf, place, bin);
      shared.counted[thread] = sum;
    });
    block.Phase([&](int thread) {
      if (thread > 0) return;
      Sums implied = leaf.total;
      for (int other = 0; place.implied_bin >= 0 && other < kThreads; ++other)
        implied = implied - shared.counted[other];
      shared.implied = implied;
      shared.num_ranked = 0;
    });
    const auto rows_in = [&](int bin) {
      return bin == place.implied_bin ? shared.implied : batch.Cell(leaf, place, bin);
    };

    if (!feature.splits_into_sets) {
      block.Phase([&](int thread) {
        if (thread > 0) return;
        const int drawn =
            leaf.draws_thresholds ? 1 + leaf.DrawBelow(feature.index, place.num_bins - 1) : 0;
        Candidate best = Candidate::None();
        for (int bin = 1; bin < place.num_bins; ++bin) {
          const double gain = batch.Gain(leaf.sum, own_terms, rows_in(bin));
          if ((drawn && bin != drawn) || gain <= best.gain) continue;
          best = {gain, rows_in(bin), 1, true};
          batch.Ranked(index, categorical, true)->bin = bin;
        }
        batch.CandidateOf(index, position) = best;
      });
      return;
    }

    double* const ratio_of = ratios + index * ratios_per_leaf + feature.first_ratio;
    block.Phase([&](int thread) {
      for (int bin = 1 + thread; bin < place.num_bins; bin += kThreads) {
        const GradientSum sum = batch.units.Decode(rows_in(bin));
        const double ratio = sum.gradient / (sum.hessian + smoothing);
        const bool is_ranked = static_cast<double>(sum.count) >= smoothing;
        ratio_of[bin] = !is_ranked ? kNotRanked : sum.count == 0 || ratio != ratio ? 0 : ratio;
        if (is_ranked) block.Add(&shared.num_ranked, 1u);
      }
    });
    // Only the ends of the order matter, and most bins soon prove to be at neither.
    block.Phase([&](int thread) {
      const int longest = Longest(shared);
      for (int bin = 1 + thread; bin < place.num_bins; bin += kThreads) {
        const double ratio = ratio_of[bin];
        if (ratio != ratio) continue;
        int below = 0, above = 0;
        for (int other = 1; other < place.num_bins && Least(below, above) < longest; ++other) {
          const double theirs = ratio_of[other];
          below += theirs < ratio || (theirs == ratio && other < bin);
          above += theirs > ratio || (theirs == ratio && other > bin);
        }
        if (below < longest) batch.Ranked(index, categorical, true)[below] = {rows_in(bin), bin};
        if (above < longest) batch.Ranked(index, categorical, false)[above] = {rows_in(bin), bin};
      }
    });
    block.Phase([&](int thread) {
      if (thread != 0 && thread != kHighEndThread) return;
      Candidate& best = shared.best[thread != 0];
      best = BestRun(leaf, feature.index, own_terms, batch.Ranked(index, categorical, thread == 0),
                     Longest(shared));
      best.default_left = thread == 0;
    });
    block.Phase([&](int thread) {
      if (thread > 0) return;
      batch.CandidateOf(index, position) = shared.best[shared.best[1].gain > shared.best[0].gain];
    });
  }

  static constexpr double kNotRanked = std::numeric_limits<double>::quiet_NaN();

  LEAFWISE_DEVICE int Longest(const Shared& shared) const {
    return Least(most_in_set, static_cast<int>(shared.num_ranked + 1) / 2);
  }

  LEAFWISE_DEVICE Candidate BestRun(const ScannedLeaf& leaf, int feature,
                                    const SplitTerms& set_terms, const RankedBin* ranked,
                                    int longest) const {
    const int drawn = leaf.draws_thresholds ? 1 + leaf.DrawBelow(feature, longest - 1) : 0;
    Candidate best = Candidate::None();
    Sums left = {};
    int64_t count_last_tried = 0;
    for (int length = 1; length <= longest; ++length) {
      left = left + ranked[length - 1].sums;
      if (leaf.sum.count - left.count < min_rows_per_group) break;
      if (!batch.limits.Allow(batch.units.Decode(left)) ||
          left.count - count_last_tried < min_rows_per_group) {
        continue;
      }
      count_last_tried = left.count;
      if (drawn && length != drawn) continue;
      const double gain = batch.Gain(leaf.sum, set_terms, left);
      if (gain > best.gain) best = {gain, left, length, false};
    }
    return best;
  }
};

}  // namespace leafwise::cuda

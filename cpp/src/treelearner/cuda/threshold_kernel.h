#pragma once

#include "treelearner/cuda/scan_batch.h"

namespace leafwise::cuda {

// The thresholds in a run of one feature's bins.
template <CellType kType>
struct BinSegment {
  using Cell = PackedCell<kType>;

  const ScanBatch& batch;
  const ScannedLeaf& leaf;
  const ScannedFeature& feature;
  int begin, end;

  struct Split {
    Cell left;
    int threshold;
    bool default_left;
  };

  LEAFWISE_DEVICE const uint64_t* FirstWord(int bin) const {
    return batch.FirstWord(leaf, feature.place, bin);
  }

  // Calls visit(bin, cell) up to `stop`. Within a column, cells are evenly spaced.
  template <int kUnrolled, typename Visit>
  LEAFWISE_DEVICE void ForEachCell(int stop, Visit visit) const {
    for (int bin = begin; bin < stop;) {
      const int column_end = Least(stop, bin + kCodes - feature.place.CodeOf(bin));
      const uint64_t* word = FirstWord(bin);
      LEAFWISE_UNROLL_BY(kUnrolled)
      for (; bin < column_end; ++bin, word += kGroupColumns)
        visit(bin, Cell::Load(word, kPlaneCells));
    }
  }

  LEAFWISE_DEVICE Cell Sum() const {
    Cell sum = {};
    ForEachCell<8>(end, [&](int, const Cell& cell) { sum = sum + cell; });
    return sum;
  }

  // Calls visit(split, its bound) in ascending order. `before` sums the cells of the earlier
  // segments, and `counted` those of all.
  template <typename Visit>
  LEAFWISE_DEVICE void ForEachSplit(const Cell& before, const Cell& counted, Visit visit) const {
    const int implied_bin = feature.place.implied_bin, missing_bin = feature.missing_bin;
    const int num_thresholds = feature.place.num_bins - 1;
    const CellLayout layout = leaf.layout;
    const Cell total = Cell::Pack(layout, leaf.total), implied = total - counted;
    Cell missing = {};
    if (missing_bin >= 0) missing = Cell::Load(FirstWord(missing_bin), kPlaneCells);
    if (missing_bin >= 0 && missing_bin == implied_bin) missing = implied;
    const int num_sweeps = missing.Unpack(layout).count > 0 ? 2 : 1;
    const int drawn =
        leaf.draws_thresholds ? leaf.DrawBelow(feature.index, num_thresholds - 1) : -1;

    Cell present = before;
    if (implied_bin < begin) present = present + implied;
    if (missing_bin < begin) present = present - missing;
    ForEachCell<1>(Least(end, num_thresholds), [&](int threshold, Cell cell) {
      if (threshold == implied_bin) cell = implied;
      if (threshold != missing_bin) present = present + cell;
      if (drawn >= 0 && threshold != drawn) return;
      Cell left = present + missing;
      LEAFWISE_UNROLL_BY(1)
      for (int sweep = 0; sweep < num_sweeps; ++sweep, left = present) {
        visit(Split{left, threshold, sweep == 0},
              batch.screen.Bound(left.Unpack(layout), (total - left).Unpack(layout)));
      }
    });
  }

  LEAFWISE_DEVICE Candidate WorkOut(const Split& split) const {
    SplitTerms terms = leaf.numeric;
    terms.gain.monotone = feature.monotone;
    const Sums left = split.left.Unpack(leaf.layout);
    return {batch.Gain(leaf.sum, terms, left), left, split.threshold, split.default_left};
  }
};

// A block takes 32 features of a leaf, and cuts each one's bins into segments, a thread for each.
// A thread first works out only the split with its highest bound. It looks again only if another
// could lead the block, or be the first split known of its feature. So a feature that is outdone
// may be given a split that is not its best.
struct ScanThresholds {
  static constexpr int kFeatures = 32;
  static constexpr int kSegments = 16;
  static constexpr int kThreads = kFeatures * kSegments;
  // While one loads, another computes.
  static constexpr int kLeastResidentBlocks = 1024 / kThreads;
  static constexpr int kSumsInPlane = kThreads + kFeatures;
  struct Shared {
    uint64_t before[kMostWords * kSumsInPlane];  // By word, segment and feature, and then totals.
    Candidate best[kThreads];
    uint32_t num_splits[kFeatures];
    uint64_t leading_priority;  // Its bits.
  };

  ScanBatch batch;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    const int leaf = block.index() / batch.mask_words();
    const CellType type = batch.leaves[leaf].layout.type;
    if (type == CellType::kNarrow) return Scan<CellType::kNarrow>(block, shared, leaf);
    if (type == CellType::kWide) return Scan<CellType::kWide>(block, shared, leaf);
    Scan<CellType::kDouble>(block, shared, leaf);
  }

  template <CellType kType, typename Block>
  LEAFWISE_DEVICE void Scan(Block& block, Shared& shared, int index) const {
    using Segment = BinSegment<kType>;
    using Cell = PackedCell<kType>;
    const ScannedLeaf& leaf = batch.leaves[index];
    const int first_feature = block.index() % batch.mask_words() * kFeatures;
    // It is empty unless the feature is to be searched here.
    const auto segment_of = [&](int thread) {
      const int position = first_feature + thread % kFeatures;
      const ScannedFeature& feature = batch.features[Least(position, batch.num_features - 1)];
      const bool is_searched = batch.Searches(index, position) && feature.categorical < 0;
      const int num_bins = is_searched ? feature.place.num_bins : 0;
      const int length = (num_bins + kSegments - 1) / kSegments;
      const int begin = Least(thread / kFeatures * length, num_bins);
      return Segment{batch, leaf, feature, begin, Least(begin + length, num_bins)};
    };
    const auto for_each_split = [&](int thread, const Segment& segment, auto visit) {
      if (segment.begin == segment.end) return;
      segment.ForEachSplit(Cell::Load(&shared.before[thread], kSumsInPlane),
                           Cell::Load(&shared.before[kThreads + thread % kFeatures], kSumsInPlane),
                           visit);
    };
    typename Block::template Own<float> second_bound;

    block.Phase(
        [&](int thread) { segment_of(thread).Sum().Store(&shared.before[thread], kSumsInPlane); });
    block.Phase([&](int thread) {
      if (thread >= kFeatures) return;
      Cell sum = {};
      LEAFWISE_UNROLL
      for (int at = thread; at < kThreads; at += kFeatures) {
        const Cell own = Cell::Load(&shared.before[at], kSumsInPlane);
        sum.Store(&shared.before[at], kSumsInPlane);
        sum = sum + own;
      }
      sum.Store(&shared.before[kThreads + thread], kSumsInPlane);
      shared.num_splits[thread] = 0;
      if (thread == 0) shared.leading_priority = 0;
    });
    block.Phase([&](int thread) {
      const Segment segment = segment_of(thread);
      typename Segment::Split top = {};
      float highest = GainScreen::kRuledOut, second = highest;
      for_each_split(thread, segment, [&](const auto& split, float bound) {
        second = fmaxf(second, fminf(bound, highest));
        if (bound > highest) top = split, highest = bound;
      });
      second_bound[thread] = second;
      const Candidate found = highest >= 0 ? segment.WorkOut(top) : Candidate::None();
      shared.best[thread] = found;
      if (found.gain != kNoGain) block.Add(&shared.num_splits[thread % kFeatures], 1u);
      block.MaxTogether(&shared.leading_priority,
                        __builtin_bit_cast(uint64_t, batch.Priority(segment.feature, found.gain)));
    });
    block.Phase([&](int thread) {
      const Segment segment = segment_of(thread);
      const double needed =
          shared.num_splits[thread % kFeatures] > 0
              ? batch.GainFor(segment.feature, __builtin_bit_cast(double, shared.leading_priority))
              : leaf.numeric.gain_to_beat;
      const float least = batch.screen.BoundFor(needed, leaf.numeric.gain);
      if (second_bound[thread] < least) return;
      // Starting over lets ties fall in order. The split found so far passes again.
      Candidate& best = shared.best[thread] = Candidate::None();
      for_each_split(thread, segment, [&](const auto& split, float bound) {
        if (bound < least) return;
        if (const Candidate found = segment.WorkOut(split); Beats(found, best)) best = found;
      });
    });
    block.Phase([&](int thread) {
      if (thread >= kFeatures || segment_of(thread).end == 0) return;
      int best = thread;
      for (int later = thread + kFeatures; later < kThreads; later += kFeatures) {
        if (Beats(shared.best[later], shared.best[best])) best = later;
      }
      batch.CandidateOf(index, first_feature + thread) = shared.best[best];
    });
  }

  // Whether a threshold beats one that is no higher. Of equal gains, missing rows go left; and then
  // the highest threshold wins, and otherwise the lowest.
  static constexpr bool Beats(const Candidate& later, const Candidate& earlier) {
    return later.gain > earlier.gain || (later.gain == earlier.gain && later.default_left);
  }
};

}  // namespace leafwise::cuda

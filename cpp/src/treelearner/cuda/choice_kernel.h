#pragma once

#include "treelearner/cuda/scan_batch.h"

namespace leafwise::cuda {

// What the host reads back for a leaf: this, a bit for each feature that has a split, and the left
// bins of a categorical choice.
struct Choice {
  Candidate candidate;
  int position;  // Of the feature, or -1.

  static constexpr size_t BitsOffset() { return sizeof(Choice); }
  static constexpr size_t BinsOffset(const ScanBatch& batch) {
    return BitsOffset() + batch.mask_words() * sizeof(uint32_t);
  }
  static constexpr size_t Bytes(const ScanBatch& batch) {
    const size_t bytes = BinsOffset(batch) + batch.longest_set * sizeof(uint16_t);
    return (bytes + alignof(Choice) - 1) / alignof(Choice) * alignof(Choice);
  }
};

// A block takes a leaf. As in SerialTreeLearner::FindBestSplit, of equals the lowest feature wins.
struct ChooseFeatures {
  static constexpr int kThreads = 128;
  // The bits of a priority, and a position that counts down from the end.
  struct Leader {
    uint64_t priority, from_end;
  };
  using Shared = Leader;

  ScanBatch batch;
  uint8_t* choices;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    const int leaf = block.index();
    uint8_t* const out = choices + leaf * Choice::Bytes(batch);
    typename Block::template Own<Leader> own;
    block.Phase([&](int thread) {
      if (thread == 0) shared = {};
      own[thread] = LeaderOf(leaf, thread, out + Choice::BitsOffset());
    });
    block.Phase([&](int thread) { block.MaxTogether(&shared.priority, own[thread].priority); });
    block.Phase([&](int thread) {
      const bool leads = own[thread].priority == shared.priority;
      block.MaxTogether(&shared.from_end, leads ? own[thread].from_end : 0);
    });
    block.Phase([&](int thread) {
      const auto from_end = static_cast<int>(shared.from_end);
      const int position = from_end > 0 ? batch.num_features - from_end : -1;
      const Candidate best = position < 0 ? Candidate::None() : batch.CandidateOf(leaf, position);
      if (thread == 0) *reinterpret_cast<Choice*>(out) = {best, position};
      if (position < 0 || batch.features[position].categorical < 0) return;
      const RankedBin* ranked =
          batch.Ranked(leaf, batch.features[position].categorical, best.default_left);
      auto* const bins = reinterpret_cast<uint16_t*>(out + Choice::BinsOffset(batch));
      for (int i = thread; i < best.threshold; i += kThreads)
        bins[i] = static_cast<uint16_t>(ranked[i].bin);
    });
  }

  // A thread takes eight features at a time, and writes their byte of `has_split`.
  LEAFWISE_DEVICE Leader LeaderOf(int leaf, int thread, uint8_t* has_split) const {
    double highest = 0;
    int leader = batch.num_features;
    for (int byte = thread; byte < 4 * batch.mask_words(); byte += kThreads) {
      int bits = 0;
      LEAFWISE_UNROLL
      for (int bit = 0; bit < 8; ++bit) {
        const int position = 8 * byte + bit;
        // A load that does not depend on the mask need not wait for it.
        const int within = Least(position, batch.num_features - 1);
        const double listed = batch.CandidateOf(leaf, within).gain;
        const double gain = batch.Searches(leaf, position) ? listed : kNoGain;
        bits |= (gain != kNoGain) << bit;
        const double priority = batch.Priority(batch.features[within], gain);
        if (priority > highest) highest = priority, leader = position;
      }
      has_split[byte] = static_cast<uint8_t>(bits);
    }
    return {__builtin_bit_cast(uint64_t, highest),
            static_cast<uint64_t>(batch.num_features - leader)};
  }
};

}  // namespace leafwise::cuda

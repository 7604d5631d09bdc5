// Ranks many values among a model's thresholds at once, by a binary search with a lane per value.
//
// Numbers are compared by their float32 images. Those of a level of the search make small tables,
// which a shuffle reads for a whole vector of values. Rounding keeps order, so a rank is exact
// unless two images are equal.
#pragma once

#include <cstdint>

namespace leafwise {

inline constexpr int kRankRows = 64;
inline constexpr uint8_t kMissingRank = 255;

// The keys of up to 16 nodes of one level of the search tree, laid out as the target likes.
struct alignas(64) KeyPage {
  static constexpr int kNodes = 16;

  int8_t bytes[sizeof(float)][kNodes];
};

// A step of the search decides one bit of the rank, from the highest. Its level has a node for
// each value that the higher bits can take.
static constexpr int NumKeyPages(int num_thresholds, int bit) {
  return (num_thresholds >> (bit + 1)) / KeyPage::kNodes + 1;
}

// They are null for a target that has no shuffle.
struct RankKernels {
  // A node past the last threshold has NaN for its image.
  void (*make_page)(const float* images, KeyPage* page);
  // Counts the thresholds below each of `count` values, a multiple of kRankRows; NaN gets
  // kMissingRank. Returns false on equal keys. It may read one page past the last.
  template <typename Value>
  using Rank = bool (*)(const KeyPage* pages, int num_thresholds, const Value* values, int count,
                        uint8_t* ranks);
  Rank<double> rank;
  Rank<float> rank_images;
};

}  // namespace leafwise

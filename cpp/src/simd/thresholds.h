#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "simd/rank_kernel.h"
#include "simd/sorted_bounds.h"
#include "simd/target.h"

namespace leafwise {

// Ascending thresholds, few enough for a rank among them to fit a byte beside kMissingRank.
class Thresholds {
 public:
  static constexpr size_t kMaxSize = kMissingRank - 1;

  Thresholds(std::span<const double> thresholds, simd::Target target);

  // Counts the thresholds below each value. NaN gets kMissingRank.
  void Rank(std::span<const double> values, uint8_t* ranks) const;
  // The same from float32 images, of which there are a multiple of kRankRows, on a target that has
  // RankKernels. Returns false if some rank needs the value itself.
  bool TryToRankImages(std::span<const float> images, uint8_t* ranks) const {
    return kernels_->rank_images(pages_.data(), size_, images.data(),
                                 static_cast<int>(images.size()), ranks);
  }

 private:
  const RankKernels* kernels_;
  int size_;
  std::vector<KeyPage> pages_;
  SortedBounds exact_;  // For what the kernel cannot settle.
};

}  // namespace leafwise

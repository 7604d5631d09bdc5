#include "simd/thresholds.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "leafwise/error.h"

namespace leafwise {
namespace {

// Fewer values are quicker to search one by one than to pad to kRankRows.
constexpr size_t kMinValuesToPad = 8;
// One pair of equal keys sends this many values to the exact search.
constexpr size_t kValuesPerTry = 2 * kRankRows;

}  // namespace

Thresholds::Thresholds(std::span<const double> thresholds, simd::Target target)
    : kernels_(&simd::KernelsFor<RankKernels>(target)),
      size_(static_cast<int>(thresholds.size())),
      exact_(thresholds, simd::KernelsFor<SearchKernels>(target)) {
  LEAFWISE_ASSERT(!thresholds.empty() && thresholds.size() <= kMaxSize);
  if (!kernels_->rank) return;
  for (int bit = std::bit_width(thresholds.size()) - 1; bit >= 0; --bit) {
    for (int page = 0; page < NumKeyPages(size_, bit); ++page) {
      float images[KeyPage::kNodes];
      for (int i = 0; i < KeyPage::kNodes; ++i) {
        const int node = page * KeyPage::kNodes + i, index = ((2 * node + 1) << bit) - 1;
        images[i] = index < size_ ? static_cast<float>(thresholds[index]) : NAN;
      }
      kernels_->make_page(images, &pages_.emplace_back());
    }
  }
  pages_.emplace_back();
}

void Thresholds::Rank(std::span<const double> values, uint8_t* ranks) const {
  if (!kernels_->rank || values.size() < kMinValuesToPad) {
    return exact_.Search(values, kMissingRank, ranks);
  }
  if (values.size() < kRankRows) {
    double padded[kRankRows];
    uint8_t padded_ranks[kRankRows];
    std::fill(std::ranges::copy(values, padded).out, std::end(padded), NAN);
    Rank(padded, padded_ranks);
    return void(std::copy_n(padded_ranks, values.size(), ranks));
  }
  const auto rank = [&](size_t first, size_t count) {
    if (!kernels_->rank(pages_.data(), size_, &values[first], static_cast<int>(count),
                        ranks + first)) {
      exact_.Search(values.subspan(first, count), kMissingRank, ranks + first);
    }
  };
  const size_t whole = values.size() / kRankRows * kRankRows;
  for (size_t done = 0; done < whole; done += kValuesPerTry)
    rank(done, std::min(kValuesPerTry, whole - done));
  if (whole < values.size()) rank(values.size() - kRankRows, kRankRows);
}

}  // namespace leafwise

#include "io/value_counts.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace leafwise {
namespace {

// Whole numbers below this, such as counts, codes and pixels, are tallied instead of sorted.
constexpr size_t kSmallIntegers = 1024;

}  // namespace

ValueCounter::Layout ValueCounter::Tally(std::span<const double> values, size_t largest,
                                         int64_t num_zeros) {
  // Rows take turns among the lanes, so that a common value does not wait on its own last count.
  constexpr size_t kLanes = 4;
  std::array<uint32_t, kLanes> tallies[kSmallIntegers];
  std::fill_n(tallies, largest + 1, std::array<uint32_t, kLanes>{});
  for (size_t i = 0; i < values.size(); ++i) ++tallies[static_cast<int32_t>(values[i])][i % kLanes];

  distinct_[0] = 0;
  int64_t running = running_[1] = num_zeros;
  size_t size = 1;
  for (size_t value = 1; value <= largest; ++value) {
    const uint32_t count = std::reduce(tallies[value].begin(), tallies[value].end());
    distinct_[size] = static_cast<double>(value);
    running_[size + 1] = running += count;
    size += count > 0;
  }
  return {size, 0};
}

ValueCounter::Layout ValueCounter::SortAndCount(std::span<double> values, bool fit_floats,
                                                int64_t num_zeros) {
  const size_t size = values.size();
  sorter_.Sort(values, fit_floats);
  const int64_t num_negative = std::ranges::lower_bound(values, 0.0) - values.begin();
  const size_t zero =
      kernels_->find_runs(values.data(), num_negative, 0, distinct_.data(), &running_[1]);
  distinct_[zero] = 0;
  running_[zero + 1] = num_negative + num_zeros;
  const size_t num_above =
      kernels_->find_runs(values.data() + num_negative, size - num_negative, running_[zero + 1],
                          distinct_.data() + zero + 1, running_.data() + zero + 2);
  return {zero + 1 + num_above, zero};
}

ValueCounter::Result ValueCounter::Count(std::span<double> values, int64_t more_zeros,
                                         bool nan_is_zero) {
  WithRoom(distinct_, values.size() + 1);
  WithRoom(running_, values.size() + 2)[0] = 0;
  const ValueSummary seen = kernels_->drop_zeros_and_nan(values.data(), values.size());
  const int64_t num_nan = nan_is_zero ? 0 : seen.num_nan;
  const int64_t num_zeros = static_cast<int64_t>(values.size() - seen.count) - num_nan + more_zeros;
  values = values.first(seen.count);

  // Clearing and reading the tallies must not cost more than the values do.
  const auto tally_limit = static_cast<double>(std::min(kSmallIntegers, values.size() + 1));
  const bool are_small = seen.are_whole && seen.smallest > 0 && seen.largest < tally_limit;
  const Layout layout = are_small && !values.empty()
                            ? Tally(values, static_cast<size_t>(seen.largest), num_zeros)
                            : SortAndCount(values, seen.fit_floats, num_zeros);
  return {{{distinct_.data(), layout.size}, running_.data()}, layout.zero_index, num_nan};
}

}  // namespace leafwise

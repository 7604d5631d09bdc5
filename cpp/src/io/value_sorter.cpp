#include "io/value_sorter.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

namespace leafwise {
namespace {

// The most values that are sorted by insertion alone.
constexpr size_t kShortRun = 32;
// A digit's counters and the lines that it scatters to should stay in the second-level cache.
constexpr int kMaxDigitBits = 11;
// Values crowd into a part of their range, so the digits get this many bits more than the count.
constexpr int kSpareBits = 7;

// Fewer are sorted by insertion sooner than the network sorts its smallest block.
constexpr size_t kMinForNetwork = 12;

// Positive numbers are in the same order as their bits.
uint64_t Bits(double value) { return std::bit_cast<uint64_t>(value); }

void InsertBack(std::span<double> values, size_t position) {
  const double value = values[position];
  for (; position > 0 && value < values[position - 1]; --position) {
    values[position] = values[position - 1];
  }
  values[position] = value;
}

template <typename DigitOf>
void SortByDigit(std::span<const double> from, double* to, std::span<uint32_t> counts,
                 DigitOf digit_of) {
  if (counts[digit_of(from[0])] == from.size()) return void(std::ranges::copy(from, to));
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0u);
  for (const double value : from) to[counts[digit_of(value)]++] = value;
}

// Two radix passes over the top of the range that the values span leave them nearly sorted.
void SortPositive(std::span<double> values, double* scratch) {
  const size_t size = values.size();
  if (size <= kShortRun) {
    for (size_t i = 1; i < size; ++i) InsertBack(values, i);
    return;
  }
  uint64_t lowest = UINT64_MAX, highest = 0;
  for (const double value : values) {
    lowest = std::min(lowest, Bits(value));
    highest = std::max(highest, Bits(value));
  }
  if (lowest == highest) return;

  const int digit_bits = std::min<int>(kMaxDigitBits, (std::bit_width(size) + kSpareBits) / 2);
  const int shift =
      std::max(0, static_cast<int>(std::bit_width(highest - lowest)) - 2 * digit_bits);
  const size_t radix = size_t{1} << digit_bits;
  const auto prefix = [=](double value) { return (Bits(value) - lowest) >> shift; };
  const auto low_digit = [=](double value) { return prefix(value) & (radix - 1); };
  const auto high_digit = [=](double value) { return prefix(value) >> digit_bits; };

  uint32_t counts[2 << kMaxDigitBits];
  std::fill_n(counts, 2 * radix, 0);
  for (const double value : values) {
    ++counts[low_digit(value)];
    ++counts[radix + high_digit(value)];
  }
  SortByDigit(values, scratch, {counts, radix}, low_digit);
  SortByDigit({scratch, size}, values.data(), {counts + radix, radix}, high_digit);

  for (size_t i = 1; i < size; ++i) {
    if (values[i - 1] <= values[i]) continue;
    const uint64_t shared = prefix(values[i]);
    if (i < kShortRun || prefix(values[i - kShortRun]) != shared) {
      InsertBack(values, i);
      continue;
    }
    size_t begin = i, end = i;
    while (begin > 0 && prefix(values[begin - 1]) == shared) --begin;
    while (end < size && prefix(values[end]) == shared) ++end;
    SortPositive(values.subspan(begin, end - begin), scratch);
    i = end - 1;
  }
}

// `spare` and `scratch` each have room for the values, none of which is zero.
void RadixSort(std::span<double> values, double* spare, double* scratch) {
  size_t num_negative = 0, num_positive = 0;
  for (const double value : values) {
    values[num_negative] = -value;
    spare[num_positive] = value;
    num_negative += value < 0;
    num_positive += value > 0;
  }
  const std::span<double> magnitudes = values.first(num_negative),
                          positives = {spare, num_positive};
  SortPositive(magnitudes, scratch);
  SortPositive(positives, scratch);
  std::ranges::reverse(magnitudes);
  for (double& value : magnitudes) value = -value;
  std::ranges::copy(positives, values.begin() + num_negative);
}

}  // namespace

void ValueSorter::Sort(std::span<double> values, bool fit_floats) {
  const size_t size = values.size();
  if (size < kMinForNetwork) {
    for (size_t i = 1; i < size; ++i) InsertBack(values, i);
    return;
  }
  std::byte* room = WithRoom(network_scratch_, (size + kSortPadding) * sizeof(double));
  if (kernels_->try_sort(values.data(), size, fit_floats, room)) return;
  double* spare = WithRoom(radix_scratch_, 2 * size);
  RadixSort(values, spare, spare + size);
}

}  // namespace leafwise

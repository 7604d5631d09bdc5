#pragma once

#include <cstdint>
#include <span>

#include "io/value_sorter.h"
#include "leafwise/buffer.h"
#include "simd/sort_kernel.h"
#include "simd/target.h"

namespace leafwise {

// A view of ascending distinct values with running counts, so that any range's total is at hand.
class ValueCounts {
 public:
  ValueCounts() = default;
  // `running` has one entry more than `values`.
  ValueCounts(std::span<const double> values, const int64_t* running)
      : values_(values), running_(running) {}

  std::span<const double> values() const { return values_; }
  double operator[](size_t i) const { return values_[i]; }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }

  // How often the values from `begin` up to `end` occur.
  int64_t Count(size_t begin, size_t end) const { return running_[end] - running_[begin]; }
  int64_t count(size_t i) const { return Count(i, i + 1); }
  int64_t total() const { return empty() ? 0 : Count(0, size()); }

  ValueCounts Slice(size_t begin, size_t end) const {
    return {values_.subspan(begin, end - begin), running_ + begin};
  }

 private:
  std::span<const double> values_;
  const int64_t* running_ = nullptr;
};

// Counts the distinct values of one feature after another, reusing its memory.
class ValueCounter {
 public:
  struct Result {
    ValueCounts values;  // Zero is always there, even with a count of 0.
    size_t zero_index;
    int64_t num_nan;
  };

  explicit ValueCounter(const SortKernels& kernels = simd::Active<SortKernels>())
      : kernels_(&kernels), sorter_(kernels) {}

  // Overwrites `values`. The result holds until the next call.
  Result Count(std::span<double> values, int64_t more_zeros = 0, bool nan_is_zero = false);

 private:
  // Of `distinct_`.
  struct Layout {
    size_t size, zero_index;
  };
  Layout Tally(std::span<const double> values, size_t largest, int64_t num_zeros);
  Layout SortAndCount(std::span<double> values, bool fit_floats, int64_t num_zeros);

  const SortKernels* kernels_;
  ValueSorter sorter_;
  Buffer<double> distinct_;
  Buffer<int64_t> running_;
};

}  // namespace leafwise

#pragma once

#include <cstddef>
#include <span>

#include "leafwise/buffer.h"
#include "simd/sort_kernel.h"
#include "simd/target.h"

namespace leafwise {

// Sorts one array of numbers after another, reusing its memory.
class ValueSorter {
 public:
  explicit ValueSorter(const SortKernels& kernels = simd::Active<SortKernels>())
      : kernels_(&kernels) {}

  // Ascending. No value may be zero or NaN. Values that floats hold exactly are sorted sooner.
  void Sort(std::span<double> values, bool fit_floats = false);

 private:
  const SortKernels* kernels_;
  Buffer<std::byte> network_scratch_;
  Buffer<double> radix_scratch_;
};

}  // namespace leafwise

#pragma once

#include <cstddef>
#include <cstdint>

namespace leafwise {

// A multiple of every target's vector.
inline constexpr size_t kChecksumStep = 64;

struct ChecksumKernels {
  // The sum of the 32-bit words, each times one more than twice its index, which starts at `first`.
  // `size` counts bytes, and is a multiple of kChecksumStep.
  uint64_t (*weigh_words)(const uint8_t* bytes, size_t size, uint64_t first);
};

}  // namespace leafwise

// A CRC would take as long as the reading or writing that it checks.
#include <algorithm>
#include <bit>

#include "leafwise/dataset_operations.h"
#include "simd/checksum_kernel.h"
#include "simd/target.h"

namespace leafwise {

static_assert(std::endian::native == std::endian::little);

uint64_t Checksum(std::span<const uint8_t> bytes, uint64_t offset) {
  constexpr size_t kWord = sizeof(uint32_t);
  uint64_t checksum = 0;
  const auto add_bytes = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const uint64_t place = offset + i;
      checksum += (uint64_t{bytes[i]} << place % kWord * 8) * (place / kWord * 2 + 1);
    }
  };
  const size_t first = std::min<size_t>(-offset % kWord, bytes.size());
  const size_t end = first + (bytes.size() - first) / kChecksumStep * kChecksumStep;
  add_bytes(0, first);
  add_bytes(end, bytes.size());
  return checksum + simd::Active<ChecksumKernels>().weigh_words(bytes.data() + first, end - first,
                                                                (offset + first) / kWord);
}

}  // namespace leafwise

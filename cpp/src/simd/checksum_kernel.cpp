#include "simd/checksum_kernel.h"

#include "simd/target.h"
#include "simd/vector.h"

namespace leafwise {
namespace {

using namespace simd;

constexpr size_t kWords = kLanes<uint32_t>;
// The hardware's own prefetching stops at the end of each page.
constexpr size_t kBytesAhead = 4096;

// As in Fletcher's checksum, a sum of sums weighs each word by its distance from the end.
uint64_t WeighWords(const uint8_t* bytes, size_t size, uint64_t first) {
  Vector<uint64_t> sums[2] = {}, sums_of_sums[2] = {};  // Of the even words, and of the odd.
  for (size_t at = 0; at < size; at += kVectorBytes) {
    if (at + kBytesAhead < size) __builtin_prefetch(bytes + at + kBytesAhead);
    const auto pairs = BitCast<Vector<uint64_t>>(Load(bytes + at));
    sums_of_sums[0] += sums[0] += pairs & UINT32_MAX;
    sums_of_sums[1] += sums[1] += pairs >> 32;
  }
  uint64_t total = 0;
  for (size_t word = 0; word < kWords; ++word) {
    const uint64_t index_past_end = first + size / sizeof(uint32_t) + word;
    total += (2 * index_past_end + 1) * sums[word % 2][word / 2] -
             2 * kWords * sums_of_sums[word % 2][word / 2];
  }
  return total;
}

}  // namespace

LEAFWISE_EXPORT_KERNELS(ChecksumKernels, WeighWords)

}  // namespace leafwise

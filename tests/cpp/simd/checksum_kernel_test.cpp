#include "simd/checksum_kernel.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "simd/target.h"

namespace leafwise {
namespace {

TEST(ChecksumKernel, WeighsEachWordByItsIndexOnEveryTarget) {
  constexpr uint64_t kFirst = 12345;
  std::mt19937 random(1);
  std::vector<uint32_t> words(100 * kChecksumStep);
  uint64_t expected = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = static_cast<uint32_t>(random());
    expected += words[i] * (2 * (kFirst + i) + 1);
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  for (const simd::Target target : simd::SupportedTargets()) {
    const auto weigh_words = simd::KernelsFor<ChecksumKernels>(target).weigh_words;
    EXPECT_EQ(weigh_words(bytes, words.size() * sizeof(uint32_t), kFirst), expected);
    EXPECT_EQ(weigh_words(bytes, 0, kFirst), 0u);
  }
}

}  // namespace
}  // namespace leafwise

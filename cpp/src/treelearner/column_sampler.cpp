#include "treelearner/column_sampler.h"

#include <algorithm>
#include <cmath>

#include "leafwise/buffer.h"
#include "leafwise/error.h"

namespace leafwise {
namespace {

// The sample is the features with the smallest draws. This is the largest draw in it. Draws are
// distinct and evenly spread, so each pass can part them near it, and none takes a branch by value.
uint64_t LastDrawInSample(std::span<const int> features, double fraction, Random draws) {
  constexpr size_t kFewFeatures = 128;
  size_t size = features.size();
  uint64_t few[2 * kFewFeatures];
  Buffer<uint64_t> many(size > kFewFeatures ? 2 * size : 0);
  uint64_t* left = many.empty() ? few : many.data();
  uint64_t* spare = left + size;
  std::ranges::transform(features, left, [&](int feature) { return draws.Bits(feature); });

  size_t rank = std::max<int64_t>(1, std::llround(static_cast<double>(size) * fraction)) - 1;
  for (uint64_t low = 0, high = UINT64_MAX; size > 1;) {
    const uint64_t pivot = low + (high - low) / (size + 1) * (rank + 1);
    size_t num_below = 0;
    for (size_t i = 0; i < size; ++i) {
      const uint64_t draw = left[i];
      left[num_below] = spare[i - num_below] = draw;
      num_below += draw <= pivot;
    }
    if (rank < num_below) {
      size = num_below, high = pivot;
    } else {
      std::swap(left, spare);
      size -= num_below, rank -= num_below, low = pivot + 1;
    }
  }
  return *left;
}

}  // namespace

ColumnSampler::ColumnSampler(const Config& config, int num_features)
    : config_(config), num_features_(num_features) {
  for (const std::vector<int>& set : config.interaction_constraints) {
    for (const int feature : set) {
      if (feature >= 0 && feature < num_features) continue;
      Refuse("interaction_constraints names feature ", feature, ", but the data has ", num_features,
             " features");
    }
  }
}

std::vector<int> ColumnSampler::SampleForTree(std::span<const int> features, Random draws) const {
  std::vector<int> sample(features.begin(), features.end());
  if (config_.feature_fraction >= 1 || sample.empty()) return sample;
  const uint64_t last = LastDrawInSample(features, config_.feature_fraction, draws);
  std::erase_if(sample, [&](int feature) { return draws.Bits(feature) > last; });
  return sample;
}

void ColumnSampler::KeepAllowed(std::span<const int> path, std::vector<int>* features) const {
  if (!constrains_interactions()) return;
  std::vector<bool> is_allowed(num_features_);
  for (const std::vector<int>& set : config_.interaction_constraints) {
    const auto is_member = [&](int feature) {
      return std::ranges::find(set, feature) != set.end();
    };
    if (!std::ranges::all_of(path, is_member)) continue;
    for (const int feature : set) is_allowed[feature] = true;
  }
  std::erase_if(*features, [&](int feature) { return !is_allowed[feature]; });
}

std::vector<uint8_t> ColumnSampler::SkippedAtNode(std::span<const int> population,
                                                  std::span<const int> features,
                                                  Random draws) const {
  if (config_.feature_fraction_bynode >= 1 || features.empty()) return {};
  const uint64_t last = LastDrawInSample(population, config_.feature_fraction_bynode, draws);
  std::vector<uint8_t> is_skipped(features.size());
  std::ranges::transform(features, is_skipped.begin(),
                         [&](int feature) { return draws.Bits(feature) > last; });
  return is_skipped;
}

}  // namespace leafwise

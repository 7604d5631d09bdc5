#include "leafwise/packed_trees.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace leafwise {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
bool Holds(double value) {
  const double bounded = std::min<double>(std::numeric_limits<T>::max(),
                                          std::max<double>(std::numeric_limits<T>::min(), value));
  const double kept = static_cast<T>(bounded);
  return std::bit_cast<uint64_t>(kept) == std::bit_cast<uint64_t>(value);
}

template <typename T>
PackedNumbers PackAs(std::span<const double> values) {
  const std::vector<T> narrow(values.begin(), values.end());
  return {{reinterpret_cast<const char*>(narrow.data()), narrow.size() * sizeof(T)}, sizeof(T)};
}

PackedNumbers Pack(std::span<const double> values) {
  if (std::ranges::all_of(values, Holds<int8_t>)) return PackAs<int8_t>(values);
  if (std::ranges::all_of(values, Holds<int16_t>)) return PackAs<int16_t>(values);
  if (std::ranges::all_of(values, Holds<int32_t>)) return PackAs<int32_t>(values);
  return PackAs<double>(values);
}

template <typename T>
std::vector<double> UnpackAs(const std::string& bytes) {
  if (bytes.size() % sizeof(T) != 0) Refuse("A packed array ends in the middle of a number");
  std::vector<double> values(bytes.size() / sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) {
    T value;
    std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
    values[i] = value;
  }
  return values;
}

std::vector<double> Unpack(const PackedNumbers& numbers) {
  const auto& [bytes, width] = numbers;
  if (width == 1) return UnpackAs<int8_t>(bytes);
  if (width == 2) return UnpackAs<int16_t>(bytes);
  if (width == 4) return UnpackAs<int32_t>(bytes);
  LEAFWISE_ASSERT(width == 8);
  return UnpackAs<double>(bytes);
}

}  // namespace

std::vector<PackedArray> PackTrees(const Model& model) {
  std::vector<PackedArray> arrays;
  for (const std::string& name : TreeArrayNames()) {
    const Ragged lists = GatherTreeArray(model, name);
    std::vector<double> sizes(model.trees.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = static_cast<double>(lists.offsets[i + 1] - lists.offsets[i]);
    }
    arrays.emplace_back(Pack(lists.values), Pack(sizes));
  }
  return arrays;
}

TreeList UnpackTrees(const Context& context, std::span<const PackedArray> arrays) {
  std::vector<Ragged> unpacked(arrays.size());
  std::vector<RaggedView> views;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Ragged& lists = unpacked[i];
    lists.values = Unpack(arrays[i].first);
    for (const double size : Unpack(arrays[i].second)) {
      lists.offsets.push_back(lists.offsets.back() +
                              ToArrayElement<int32_t>("A list of sizes", size));
    }
    views.push_back({lists.values, lists.offsets});
  }
  return TreesFromArrays(context, views);
}

}  // namespace leafwise

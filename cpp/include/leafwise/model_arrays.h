// A model's trees as a few long arrays, which is the form that the model formats work on.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "leafwise/error.h"
#include "leafwise/model.h"

namespace leafwise {

inline bool IsExactInteger(double value) {
  return std::abs(value) <= 0x1p53 && value == static_cast<double>(static_cast<int64_t>(value));
}

// Refuses a value that the array's type cannot hold.
template <typename T>
T ToArrayElement(std::string_view array_name, double value) {
  if (std::is_integral_v<T> &&
      (!IsExactInteger(value) || value < static_cast<double>(std::numeric_limits<T>::min()) ||
       value > static_cast<double>(std::numeric_limits<T>::max()))) {
    Refuse(array_name, " holds ", value, ", which is not an integer in its range");
  }
  return static_cast<T>(value);
}

using TreeList = std::vector<std::shared_ptr<const Tree>>;

// Lists of numbers, end to end: list i is values[offsets[i] .. offsets[i + 1]). Doubles hold all
// of a tree's integers exactly.
struct Ragged {
  std::vector<double> values;
  std::vector<int64_t> offsets = {0};

  void EndList() { offsets.push_back(std::ssize(values)); }
};

struct RaggedView {
  std::span<const double> values;
  std::span<const int64_t> offsets;

  int64_t size() const { return std::ssize(offsets) - 1; }
  // Refuses offsets that are out of order or range.
  std::span<const double> List(int64_t index) const;
};

// The members of Tree, in its order. "shrinkage" is a list of one.
std::vector<std::string> TreeArrayNames();

// A list for each tree.
Ragged GatherTreeArray(const Model& model, std::string_view name);

// The reverse, given an array for each name. Model::Validate has yet to check the trees.
TreeList TreesFromArrays(const Context& context, std::span<const RaggedView> arrays);

// LightGBM reads tiny values as zero. Moving thresholds out from among them does the same.
void KeepLightGbmZeroRule(TreeList& trees);

}  // namespace leafwise

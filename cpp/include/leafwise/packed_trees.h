// A model's trees in few bytes and with every bit, which is how pickles hold them.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "leafwise/model_arrays.h"

namespace leafwise {

// The bytes, and how many each number takes: 1, 2 or 4 for signed integers, and 8 for doubles.
using PackedNumbers = std::pair<std::string, int>;
// The trees' lists end to end, and the size of each.
using PackedArray = std::pair<PackedNumbers, PackedNumbers>;

// An array for each of TreeArrayNames.
std::vector<PackedArray> PackTrees(const Model& model);
// The reverse. Model::Validate has yet to check the trees.
TreeList UnpackTrees(const Context& context, std::span<const PackedArray> arrays);

}  // namespace leafwise

// The trees of the text format, which are nearly all of it. Python knows the header and the footer.
//
// A tree is a line "Tree=..." and then lines "key=numbers", mostly named after the members of Tree.
// Its category sets are bitmaps, in which bit v % 32 of word v / 32 stands for the category v.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "leafwise/context.h"
#include "leafwise/model_arrays.h"

namespace leafwise {

// A block of text for each tree. Every number in it reads back exactly.
std::vector<std::string> TreesToText(const Context& context, const Model& model);

struct ParsedTrees {
  TreeList trees;              // Model::Validate has yet to check them.
  std::vector<int64_t> sizes;  // Of their blocks, in bytes.
};

// Reads the blocks in `text`, up to the line "end of trees".
ParsedTrees TreesFromText(const Context& context, std::string_view text);

}  // namespace leafwise

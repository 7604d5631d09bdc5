#include "leafwise/packed_trees.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace leafwise {
namespace {

TEST(PackedTrees, KeepEveryBitInTheNarrowestType) {
  const std::pair<double, int> widths[] = {{-128, 1},    {128, 2},      {-32768, 2}, {32768, 4},
                                           {-0x1p31, 4}, {0x1p31, 8},   {0.5, 8},    {-0.0, 8},
                                           {NAN, 8},     {-INFINITY, 8}};
  for (const auto& [value, width] : widths) {
    auto tree = std::make_shared<Tree>();
    tree->threshold = {1, value};
    Model model;
    model.trees = {std::make_shared<Tree>(), tree};

    const std::vector<PackedArray> arrays = PackTrees(model);
    ASSERT_EQ(TreeArrayNames()[1], "threshold");
    EXPECT_EQ(arrays[1].first.second, width) << value;
    const TreeList trees = UnpackTrees(Context(), arrays);
    EXPECT_TRUE(trees.at(0)->threshold.empty());
    EXPECT_EQ(std::bit_cast<uint64_t>(trees.at(1)->threshold.at(1)),
              std::bit_cast<uint64_t>(value));
  }
}

}  // namespace
}  // namespace leafwise

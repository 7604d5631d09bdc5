#include "leafwise/model_text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>

#include "leafwise/error.h"
#include "utils/random.h"

namespace leafwise {
namespace {

TreeList Parse(std::string_view text) { return TreesFromText(Context(2), text).trees; }

std::vector<double> ParseNumbers(const std::string& words) {
  return Parse("Tree=0\nnum_leaves=0\nthreshold=" + words)[0]->threshold;
}

std::string Text(const Tree& tree) {
  Model model;
  model.trees = {std::make_shared<Tree>(tree)};
  return TreesToText(Context(), model)[0];
}

TEST(ModelText, WritesIntegersInFullAndOtherNumbersShortest) {
  Tree tree;
  tree.threshold = {100000, -0.0, 0.1, 1e300};
  EXPECT_NE(Text(tree).find("\nthreshold=100000 -0 0.1 1e+300\n"), std::string::npos);
}

TEST(ModelText, LongLinesOfTheLongestNumbersReadBack) {
  Tree tree;
  tree.leaf_value.assign(1000, -2.2250738585072014e-308);
  tree.leaf_weight.assign(1000, 1);
  tree.leaf_count.assign(1000, INT64_MAX);
  EXPECT_TRUE(*Parse(Text(tree))[0] == tree);
}

TEST(ModelText, ReadsEachTreeUpToTheEnd) {
  const ParsedTrees parsed = TreesFromText(
      Context(2),
      "num_leaves=7\nTree=0\nnum_leaves=1\nleaf_value=1\n\n"
      "Tree=1\nleaf_value= 5e-324  -inf \nc=x\nnum_leaves=2\nleaf_count=1e3 4294967296\n"
      "end of trees\nTree=2\n");
  EXPECT_EQ(parsed.sizes, std::vector<int64_t>({34, 76}));
  EXPECT_EQ(parsed.trees[0]->leaf_count, std::vector<int64_t>({0}));
  EXPECT_EQ(parsed.trees[1]->leaf_value, std::vector<double>({5e-324, -INFINITY}));
  EXPECT_EQ(parsed.trees[1]->leaf_count, std::vector<int64_t>({1000, 4294967296}));
}

TEST(ModelText, ReadsNumbersOfEveryLengthAsStrtodDoes) {
  const Random random(1, RandomUse::kBinSample);
  std::string text;
  std::vector<double> expected;
  for (uint64_t draw = 0; expected.size() < 20'000;) {
    std::string word(1 + random.Below(draw++, 20), '0');
    for (char& digit : word) digit = static_cast<char>('0' + random.Below(draw++, 10));
    if (random.Below(draw++, 3) > 0) word.insert(random.Below(draw++, word.size() + 1), ".");
    if (random.Below(draw++, 2) > 0) word.insert(word.begin(), '-');
    if (random.Below(draw++, 9) == 0) word += "e-7";
    expected.push_back(std::strtod(word.c_str(), nullptr));
    text += word + ' ';
  }
  EXPECT_TRUE(ParseNumbers(text) == expected);
  EXPECT_TRUE(std::signbit(ParseNumbers("-0")[0]));
  for (const std::string word : {"-", ".", "1.2.3", "1-2", "--1", "1:", "1/", "12\xB1", "1.5x"}) {
    EXPECT_THROW(ParseNumbers(word), InvalidInput) << word;
  }
}

TEST(ModelText, RefusesBadNumbersAndRepeatedOrAbsentKeys) {
  EXPECT_THROW(Parse("Tree=0\nleaf_value=1"), InvalidInput);
  for (const std::string lines : {"leaf_count=1 2x", "leaf_count=0.5", "decision_type=256",
                                  "num_leaves=0", "shrinkage=1 1", "num_cat=1", "is_linear=1"}) {
    EXPECT_THROW(Parse("Tree=0\nnum_leaves=0\n" + lines), InvalidInput) << lines;
  }
}

TEST(ModelText, TurnsCategorySetsIntoBitmapsAndBack) {
  Tree tree;
  tree.cat_boundaries = {0, 2, 2, 3};
  tree.categories = {0, 40, 31};
  const std::string text = Text(tree);
  EXPECT_NE(text.find("cat_boundaries=0 2 3 4\ncat_threshold=1 256 0 2147483648\n"), text.npos);
  EXPECT_TRUE(*Parse(text)[0] == tree);
}

}  // namespace
}  // namespace leafwise

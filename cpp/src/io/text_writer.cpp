#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <iterator>
#include <utility>

#include "io/tree_lines.h"
#include "leafwise/error.h"
#include "leafwise/model_text.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// In a whole model. They take 128 MiB of text, and keep codes within LightGBM's 32-bit integers.
constexpr int64_t kMaxBitmapWords = 1 << 26;
// Of any number, with the space after it.
constexpr size_t kMaxWordSize = 25;

char* Format(std::integral auto value, char* first) {
  return std::to_chars(first, first + kMaxWordSize, value).ptr;
}

char* Format(double value, char* first) {
  // The shortest form of 100000 has an exponent, which a reader of integers would not take.
  const bool is_integer = IsExactInteger(value) && !(value == 0 && std::signbit(value));
  return is_integer ? Format(static_cast<int64_t>(value), first)
                    : std::to_chars(first, first + kMaxWordSize, value).ptr;
}

template <typename T>
void AppendLine(std::string_view key, const std::vector<T>& values, std::string& text) {
  (text += key) += '=';
  char words[64 * kMaxWordSize];
  char* end = words;
  for (const T value : values) {
    if (std::end(words) - end < static_cast<ptrdiff_t>(kMaxWordSize)) {
      text.append(words, std::exchange(end, words));
    }
    end = Format(value, end);
    *end++ = ' ';
  }
  text.append(words, end - !values.empty()) += '\n';
}

int64_t NumCategorySets(const Tree& tree) { return std::ssize(tree.cat_boundaries) - 1; }

std::span<const int64_t> CategorySet(const Tree& tree, int64_t set) {
  return {tree.categories.data() + tree.cat_boundaries[set],
          tree.categories.data() + tree.cat_boundaries[set + 1]};
}

int64_t LargestCode(std::span<const int64_t> set) { return set.empty() ? 0 : set.back(); }

void RequireSmallBitmaps(const Model& model) {
  int64_t num_words = 0, largest = 0;
  for (const auto& tree : model.trees) {
    for (int64_t set = 0; set < NumCategorySets(*tree); ++set) {
      const int64_t code = LargestCode(CategorySet(*tree, set));
      largest = std::max(largest, code);
      if ((num_words += 1 + code / kBitmapWordBits) <= kMaxBitmapWords) continue;
      Refuse("The text format keeps categories as bitmaps, and codes as large as ", largest,
             " do not fit. Save to a .json file or a pickle, or give the column a categorical ",
             "type so that it is coded from 0");
    }
  }
}

void AppendBitmaps(const Tree& tree, std::string& text) {
  std::vector<size_t> boundaries = {0};
  std::vector<uint32_t> words;
  for (int64_t set = 0; set < NumCategorySets(tree); ++set) {
    const std::span<const int64_t> codes = CategorySet(tree, set);
    words.resize(words.size() + 1 + LargestCode(codes) / kBitmapWordBits);
    uint32_t* bitmap = &words[boundaries.back()];
    for (const size_t code : codes) bitmap[code / kBitmapWordBits] |= 1u << code % kBitmapWordBits;
    boundaries.push_back(words.size());
  }
  AppendLine("cat_boundaries", boundaries, text);
  AppendLine("cat_threshold", words, text);
}

void AppendLinearLeaves(const Tree& tree, std::string& text) {
  std::vector<int64_t> num_terms;
  for (int leaf = 0; leaf < tree.num_leaves(); ++leaf) {
    num_terms.push_back(tree.term_boundaries[leaf + 1] - tree.term_boundaries[leaf]);
  }
  AppendLine("leaf_const", tree.leaf_const, text);
  AppendLine("num_features", num_terms, text);
  AppendLine("leaf_features", tree.leaf_features, text);
  AppendLine("leaf_coeff", tree.leaf_coeff, text);
}

std::string TreeToText(const Tree& tree, int64_t index) {
  std::string text = Concat("Tree=", index, "\nnum_leaves=", tree.num_leaves(),
                            "\nnum_cat=", NumCategorySets(tree), "\n");
  VisitPlainLines(tree, [&](const char* key, const auto& array) { AppendLine(key, array, text); });
  if (NumCategorySets(tree) > 0) AppendBitmaps(tree, text);
  text += tree.is_linear() ? "is_linear=1\n" : "is_linear=0\n";
  if (tree.is_linear()) AppendLinearLeaves(tree, text);
  AppendLine("shrinkage", std::vector{tree.shrinkage}, text);
  text += "\n\n";
  return text;
}

}  // namespace

std::vector<std::string> TreesToText(const Context& context, const Model& model) {
  RequireSmallBitmaps(model);
  std::vector<std::string> blocks(model.trees.size());
  ParallelFor(context, std::ssize(blocks),
              [&](int64_t index, int) { blocks[index] = TreeToText(*model.trees[index], index); });
  return blocks;
}

}  // namespace leafwise

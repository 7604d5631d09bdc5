#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>

#include "io/tree_lines.h"
#include "leafwise/error.h"
#include "leafwise/model_text.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

std::vector<std::string_view> SplitIntoBlocks(std::string_view text) {
  std::vector<std::string_view> blocks;
  while (!text.empty() && !text.starts_with("end of trees")) {
    if (text.starts_with("Tree=")) blocks.push_back(text.substr(0, 0));
    TakeLine(text);
    if (!blocks.empty()) blocks.back() = {blocks.back().data(), text.data()};
  }
  return blocks;
}

// Reads the word at `next`, and moves past it. Any integer may also be written as a real number.
template <typename T>
T TakeNumber(std::string_view key, const char*& next, const char* end) {
  const auto take = [&](auto& value) {
    const auto [last, error] = std::from_chars(next, end, value);
    const bool is_whole_word = error == std::errc{} && (last == end || *last == ' ');
    if (is_whole_word) next = last;
    return is_whole_word;
  };
  if (T value; take(value)) return value;
  if (double value; take(value)) return ToArrayElement<T>(key, value);
  Refuse(key, " holds what is not a number");
}

// The lines "key=numbers" of one tree.
class Block {
 public:
  explicit Block(std::string_view text) {
    while (!text.empty()) {
      const std::string_view line = TakeLine(text);
      if (const size_t sign = line.find('='); sign != line.npos) {
        lines_.push_back({line.substr(0, sign), line.substr(sign + 1)});
      }
    }
  }

  // An absent line has no numbers.
  template <typename T>
  std::vector<T> Numbers(std::string_view key) const {
    const std::string_view text = Find(key);
    std::vector<T> numbers;
    if (!text.empty()) numbers.reserve(1 + std::ranges::count(text, ' '));
    for (const char *next = text.data(), *end = next + text.size(); next != end;) {
      if (*next == ' ') {
        ++next;
      } else {
        numbers.push_back(TakeNumber<T>(key, next, end));
      }
    }
    return numbers;
  }

  template <typename T>
  void Read(std::string_view key, std::vector<T>& array) const {
    array = Numbers<T>(key);
  }

  double Number(std::string_view key, double if_absent) const {
    const std::vector<double> numbers = Numbers<double>(key);
    if (numbers.size() > 1) Refuse(key, " has ", numbers.size(), " values, not 1");
    return numbers.empty() ? if_absent : numbers[0];
  }

 private:
  struct Line {
    std::string_view key, numbers;
  };

  std::string_view Find(std::string_view key) const {
    const auto line = std::ranges::find(lines_, key, &Line::key);
    if (line == lines_.end()) return {};
    if (std::ranges::count(line, lines_.end(), key, &Line::key) > 1) Refuse("it repeats ", key);
    return line->numbers;
  }

  std::vector<Line> lines_;
};

void ReadBitmaps(const Block& block, Tree& tree) {
  const auto words = block.Numbers<uint32_t>("cat_threshold");
  auto boundaries = block.Numbers<int64_t>("cat_boundaries");
  if (boundaries.empty()) boundaries = {0};
  if (boundaries.front() != 0 || boundaries.back() != std::ssize(words) ||
      !std::ranges::is_sorted(boundaries)) {
    Refuse("cat_boundaries must rise from 0 to ", words.size());
  }
  const auto add_bits = [](size_t count, uint32_t word) { return count + std::popcount(word); };
  tree.categories.reserve(std::accumulate(words.begin(), words.end(), size_t{0}, add_bits));
  for (size_t set = 0; set + 1 < boundaries.size(); ++set) {
    for (int64_t word = boundaries[set]; word < boundaries[set + 1]; ++word) {
      const int64_t first_code = (word - boundaries[set]) * kBitmapWordBits;
      for (uint32_t bits = words[word]; bits != 0; bits &= bits - 1) {
        tree.categories.push_back(first_code + std::countr_zero(bits));
      }
    }
    tree.cat_boundaries.push_back(std::ssize(tree.categories));
  }
}

void ReadLinearLeaves(const Block& block, Tree& tree) {
  block.Read("leaf_const", tree.leaf_const);
  block.Read("leaf_features", tree.leaf_features);
  block.Read("leaf_coeff", tree.leaf_coeff);
  const auto num_terms = block.Numbers<int32_t>("num_features");
  if (!num_terms.empty()) tree.term_boundaries = {0};
  for (const int32_t count : num_terms) {
    tree.term_boundaries.push_back(tree.term_boundaries.back() + count);
  }
}

// Converters from other libraries leave out the lines that prediction does not need.
void FillOptionalLines(Tree& tree) {
  const auto fill = [](size_t size, auto&... arrays) {
    ((arrays.empty() ? arrays.resize(size) : void()), ...);
  };
  fill(tree.num_leaves(), tree.leaf_weight, tree.leaf_count);
  fill(tree.num_nodes(), tree.split_gain, tree.decision_type, tree.internal_value,
       tree.internal_weight, tree.internal_count);
}

Tree ReadTree(const Block& block) {
  Tree tree;
  VisitPlainLines(tree, [&](const char* key, auto& array) { block.Read(key, array); });
  FillOptionalLines(tree);
  ReadBitmaps(block, tree);
  ReadLinearLeaves(block, tree);
  tree.shrinkage = block.Number("shrinkage", 1);
  const auto require = [&](const char* key, double if_absent, int64_t found) {
    if (block.Number(key, if_absent) != found) Refuse(key, " does not fit its arrays");
  };
  require("num_leaves", NAN, tree.num_leaves());
  require("num_cat", 0, std::ssize(tree.cat_boundaries) - 1);
  require("is_linear", 0, tree.is_linear());
  return tree;
}

}  // namespace

ParsedTrees TreesFromText(const Context& context, std::string_view text) {
  const std::vector<std::string_view> blocks = SplitIntoBlocks(text);
  ParsedTrees parsed = {TreeList(blocks.size()), {}};
  for (const std::string_view block : blocks) parsed.sizes.push_back(std::ssize(block));
  ParallelFor(context, std::ssize(blocks), [&](int64_t index, int) {
    try {
      parsed.trees[index] = std::make_shared<Tree>(ReadTree(Block(blocks[index])));
    } catch (const InvalidInput& error) {
      Refuse("Tree ", index, " is invalid: ", error.what());
    }
  });
  return parsed;
}

}  // namespace leafwise

// The CPU's cells, as a GPU keeps them: one, two or three 64-bit words, each in a plane of its own.
// Where the CPU has doubles that hold integers, the integers themselves take a word each.
#pragma once

#include <cstdint>

#include "cuda/patterns.h"
#include "simd/cell.h"
#include "treelearner/split_gain.h"

namespace leafwise::cuda {

// In the units of the tree's quantization.
struct Sums {
  int64_t gradient, hessian, count;

  friend constexpr Sums operator+(const Sums& a, const Sums& b) {
    return {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
  }
  friend constexpr Sums operator-(const Sums& a, const Sums& b) {
    return {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
  }
};

struct Units {
  double gradient, hessian;

  constexpr GradientSum Decode(const Sums& sums) const {
    return {static_cast<double>(sums.gradient) * gradient,
            static_cast<double>(sums.hessian) * hessian, sums.count};
  }
};

inline constexpr int kMostWords = 3;

constexpr int NumWords(CellType type) {
  return type == CellType::kNarrow ? 1 : type == CellType::kWide ? 2 : kMostWords;
}
constexpr int NumWords(const CellLayout& layout) { return NumWords(layout.type); }

constexpr uint64_t WordOf(const CellLayout& layout, const Sums& sums, int word) {
  if (layout.type == CellType::kDouble)
    return word == 0 ? sums.gradient : word == 1 ? sums.hessian : sums.count;
  const uint64_t high = static_cast<uint64_t>(sums.gradient) << layout.gradient_shift;
  const uint64_t low = static_cast<uint64_t>(sums.hessian) << layout.hessian_shift | sums.count;
  return layout.type == CellType::kNarrow ? high | low : word == 0 ? high : low;
}

constexpr Sums ReadWideCell(const CellLayout& layout, uint64_t high, uint64_t low) {
  return {static_cast<int64_t>(high) >> layout.gradient_shift,
          static_cast<int64_t>(low >> layout.hessian_shift & layout.hessian_mask),
          static_cast<int64_t>(low & layout.count_mask)};
}
constexpr Sums ReadNarrowCell(const CellLayout& layout, uint64_t word) {
  return ReadWideCell(layout, word, word);
}

// The words are `stride` apart.
constexpr Sums ReadCell(const CellLayout& layout, const uint64_t* words, int stride) {
  if (layout.type == CellType::kDouble) {
    return {static_cast<int64_t>(words[0]), static_cast<int64_t>(words[stride]),
            static_cast<int64_t>(words[2 * stride])};
  }
  return ReadWideCell(layout, words[0], words[layout.type == CellType::kWide ? stride : 0]);
}

// The words of a cell, in registers. They add up without being taken apart.
template <CellType kType>
struct PackedCell {
  static constexpr int kWords = NumWords(kType);

  uint64_t words[kWords];

  template <typename WordAt>
  static constexpr PackedCell From(WordAt word_at) {
    PackedCell cell = {};
    for (int word = 0; word < kWords; ++word) cell.words[word] = word_at(word);
    return cell;
  }
  static constexpr PackedCell Load(const uint64_t* first, int stride) {
    return From([&](int word) { return first[word * stride]; });
  }
  constexpr void Store(uint64_t* first, int stride) const {
    for (int word = 0; word < kWords; ++word) first[word * stride] = words[word];
  }

  // Restating the type lets the compiler drop the others' code.
  static constexpr PackedCell Pack(CellLayout layout, const Sums& sums) {
    layout.type = kType;
    return From([&](int word) { return WordOf(layout, sums, word); });
  }
  constexpr Sums Unpack(CellLayout layout) const {
    layout.type = kType;
    return ReadCell(layout, words, 1);
  }

  friend constexpr PackedCell operator+(const PackedCell& a, const PackedCell& b) {
    return From([&](int word) { return a.words[word] + b.words[word]; });
  }
  friend constexpr PackedCell operator-(const PackedCell& a, const PackedCell& b) {
    return From([&](int word) { return a.words[word] - b.words[word]; });
  }
};

}  // namespace leafwise::cuda

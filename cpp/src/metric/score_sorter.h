#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/value_sorter.h"
#include "leafwise/buffer.h"
#include "leafwise/context.h"

namespace leafwise {

struct ScoredRow {
  double score;
  int64_t weight;
};

// The first step of a sort from the highest score down. A NaN counts as the lowest score.
class ScoreSorter {
 public:
  // Cuts the rows into parts, each wholly above the next, and returns how many there are.
  int64_t Distribute(const Context& context, std::span<const double> scores,
                     std::span<const int64_t> weights);

  std::span<const ScoredRow> Part(int64_t part) const;

 private:
  Buffer<ScoredRow> rows_;
  std::vector<int64_t> boundaries_;
};

// The second step. Each thread needs its own.
class PartSorter {
 public:
  // The result holds until the next call.
  std::span<const ScoredRow> Sorted(std::span<const ScoredRow> rows);

 private:
  ValueSorter sorter_;
  Buffer<double> keys_;
  Buffer<ScoredRow> sorted_;
};

}  // namespace leafwise

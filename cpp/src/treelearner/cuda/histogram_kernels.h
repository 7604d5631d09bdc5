// A leaf's histogram is laid out by group of columns, then by word of the cell, by code and by
// column. So a group's columns fall in different banks of shared memory whatever their codes, and
// threads that scan neighbouring columns read neighbouring words.
#pragma once

#include "io/cuda/bin_kernels.h"
#include "treelearner/cuda/cells.h"

namespace leafwise::cuda {

inline constexpr int kPlaneCells = kCodes * kGroupColumns;

constexpr int64_t CellIndex(int num_words, int column, int code) {
  return int64_t{column / kGroupColumns} * num_words * kPlaneCells + code * kGroupColumns +
         column % kGroupColumns;
}

// Where a leaf's rows are counted: into its histogram, and out of its parent's, which becomes the
// sibling's. If rows have narrow cells and sums wide ones, a leaf of few rows keeps them narrow.
struct HistogramTarget {
  uint64_t* histogram;
  uint64_t* parent;  // May be null.
  bool widens, parent_widens;
};

struct HistogramLayout {
  CellLayout rows, sums;
  int num_groups;

  constexpr int64_t words_each() const {
    return int64_t{num_groups} * NumWords(sums) * kPlaneCells;
  }

  // Calls put(index, word) for a word of a sum of rows' cells, or for the two that it widens to.
  template <typename Put>
  LEAFWISE_DEVICE void Place(bool widens, int64_t at, uint64_t word, Put put) const {
    if (!widens) return put(at, word);
    const auto wide = PackedCell<CellType::kWide>::Pack(sums, ReadNarrowCell(rows, word));
    put(at, wide.words[0]);
    put(at + kPlaneCells, wide.words[1]);
  }
};

// A histogram that several blocks add to is cleared before, and taken from its parent's after.
struct SharedHistograms {
  const HistogramTarget* targets;
  HistogramLayout layout;

  // Calls visit(target, index) if step i stands for a word that is in use.
  template <typename Visit>
  LEAFWISE_DEVICE void AtWord(int64_t i, Visit visit) const {
    const auto plane = static_cast<int>(i / kPlaneCells);
    const int planes_each = layout.num_groups * NumWords(layout.sums);
    const HistogramTarget target = targets[plane / planes_each];
    if (target.widens || plane % NumWords(layout.sums) < NumWords(layout.rows))
      visit(target, int64_t{plane % planes_each} * kPlaneCells + i % kPlaneCells);
  }
};

struct ClearHistograms : SharedHistograms {
  LEAFWISE_DEVICE void operator()(int64_t i) const {
    AtWord(i, [](const HistogramTarget& target, int64_t at) { target.histogram[at] = 0; });
  }
};

struct SubtractHistograms : SharedHistograms {
  LEAFWISE_DEVICE void operator()(int64_t i) const {
    AtWord(i, [&](const HistogramTarget& target, int64_t at) {
      if (!target.parent) return;
      layout.Place(target.parent_widens && !target.widens, at, target.histogram[at],
                   [&](int64_t to, uint64_t word) { target.parent[to] -= word; });
    });
  }
};

struct HistogramChunk {
  const uint32_t* rows;
  int num_rows;
  bool is_alone;  // Then its histogram does not widen, and the block that counts it subtracts it.
  HistogramTarget target;
};

// A block counts one word of the cells of a chunk of rows, for one group, in shared memory.
struct BuildHistograms {
  static constexpr int kThreads = 512;
  static constexpr int kLeastResidentBlocks = 1024 / kThreads;
  static constexpr int kCodeWords = 4;  // Of one load.
  static constexpr int kColumnsPerThread = 4 * kCodeWords;
  static constexpr int kThreadsPerRow = kGroupColumns / kColumnsPerThread;
  static constexpr int kRowsAtOnce = kThreads / kThreadsPerRow;
  using Shared = SharedSums<kPlaneCells>;
  struct alignas(kColumnsPerThread) Codes {
    uint32_t words[kCodeWords];
  };

  const HistogramChunk* chunks;
  const uint32_t* codes_by_row;
  const uint64_t* cells;
  int64_t num_rows;
  HistogramLayout layout;
  int spill_rows;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    // Blocks that run together share their rows' cache lines.
    const int group = block.index() % layout.num_groups;
    const int word = block.index() / layout.num_groups % NumWords(layout.rows);
    const HistogramChunk& chunk = chunks[block.index() / layout.num_groups / NumWords(layout.rows)];
    const int64_t plane =
        CellIndex(NumWords(layout.sums), group * kGroupColumns, 0) + word * kPlaneCells;
    const auto add = [&](uint64_t* histogram, bool widens, int at, uint64_t sum, int sign) {
      layout.Place(widens, plane + at, sum,
                   [&](int64_t to, uint64_t term) { block.Add(&histogram[to], sign * term); });
    };

    block.Phase([&](int thread) {
      for (int at = thread; at < kPlaneCells; at += kThreads) shared.Clear(at);
    });
    // Only a cell that is a quarter full has to be spilled before more rows are counted.
    const int size = chunk.num_rows, most_kept = spill_rows / 4;
    const int run = spill_rows > 0 && size > spill_rows ? spill_rows - most_kept : size;
    for (int begin = 0; begin < size; begin += run) {
      block.Phase([&](int thread) {
        Count(block, shared, thread, chunk.rows + begin, Least(size - begin, run),
              reinterpret_cast<const Codes*>(codes_by_row) + group * kThreadsPerRow,
              cells + word * num_rows);
      });
      if (begin + run >= size) break;
      block.Phase([&](int thread) {
        for (int at = thread; at < kPlaneCells; at += kThreads) {
          if (static_cast<int>(shared.low[at] & layout.rows.count_mask) <= most_kept) continue;
          add(chunk.target.histogram, true, at, shared[at], 1);
          shared.Clear(at);
        }
      });
    }
    block.Phase([&](int thread) {
      const HistogramTarget target = chunk.target;
      const bool is_alone = chunk.is_alone;
      for (int at = thread; at < kPlaneCells; at += kThreads) {
        const uint64_t sum = shared[at];
        if (is_alone) target.histogram[plane + at] = sum;
        if (sum == 0) continue;
        if (!is_alone) {
          add(target.histogram, target.widens, at, sum, 1);
        } else if (target.parent) {
          add(target.parent, target.parent_widens, at, sum, -1);
        }
      }
    });
  }

  // The loads are scattered and slow, so a row's codes are fetched a turn ahead, and its index two.
  template <typename Block>
  LEAFWISE_DEVICE void Count(Block& block, Shared& shared, int thread, const uint32_t* rows,
                             int size, const Codes* codes, const uint64_t* terms) const {
    const int part = thread % kThreadsPerRow, first = thread / kThreadsPerRow;
    if (first >= size) return;
    const uint32_t row_parts = layout.num_groups * kThreadsPerRow;
    const auto codes_of = [&](uint32_t row) { return codes[uint64_t{row} * row_parts + part]; };
    uint32_t row = ReadOnly(&rows[first]);
    Codes next_codes = codes_of(row);
    uint64_t next_term = terms[row];
    row = ReadOnly(&rows[Least(first + kRowsAtOnce, size - 1)]);
    LEAFWISE_UNROLL_BY(1)
    for (int i = first; i < size; i += kRowsAtOnce) {
      const Codes own_codes = next_codes;
      const uint64_t term = next_term;
      next_codes = codes_of(row);
      next_term = terms[row];
      row = ReadOnly(&rows[Least(i + 2 * kRowsAtOnce, size - 1)]);
      AddRow(block, shared, own_codes, term, part * kColumnsPerThread, first % kColumnsPerThread);
    }
  }

  // Each row of a warp takes its columns in another order, as `turn` says. That way the 32
  // additions of one instruction go to 32 banks.
  template <typename Block>
  LEAFWISE_DEVICE static void AddRow(Block& block, Shared& shared, Codes codes, uint64_t term,
                                     int first_column, int turn) {
    // Registers cannot be indexed, so the words trade places instead.
    LEAFWISE_UNROLL
    for (int bit = 1; bit < kCodeWords; bit *= 2) {
      const Codes given = codes;
      LEAFWISE_UNROLL
      for (int i = 0; i < kCodeWords; ++i)
        codes.words[i] = turn & 4 * bit ? given.words[i ^ bit] : given.words[i];
    }
    LEAFWISE_UNROLL
    for (int i = 0; i < kCodeWords; ++i) {
      const uint32_t four = FlipBytes(codes.words[i], turn & 3);
      int at[4];
      uint32_t high[4];
      LEAFWISE_UNROLL
      for (int j = 0; j < 4; ++j) {
        at[j] = ((four >> 8 * j & 0xff) * kGroupColumns | (first_column + turn)) ^ (4 * i + j);
        high[j] = shared.AddLow(block, at[j], term);
      }
      LEAFWISE_UNROLL
      for (int j = 0; j < 4; ++j) shared.AddHigh(block, at[j], high[j]);
    }
  }
};

}  // namespace leafwise::cuda

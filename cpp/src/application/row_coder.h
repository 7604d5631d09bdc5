#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "application/code_kernel.h"
#include "application/split_index.h"
#include "leafwise/buffer.h"
#include "leafwise/table.h"
#include "simd/thresholds.h"
#include "simd/tile_kernel.h"

namespace leafwise {

// Turns feature values into codes (see codes.h).
//
// A numeric code is the number of the model's own thresholds below the value. A feature takes
// another column for each 254 thresholds, and for each side that its missing values may take.
// A categorical code has a bit for each of 8 splits, set if the value goes right there.
class RowCoder {
 public:
  class Block;

  RowCoder(const SplitIndex& index, simd::Target target);

  const SplitIndex& index() const { return index_; }
  // By node of the tree.
  const CodeTest* tests(int tree) const { return tests_.data() + index_.first_node(tree); }
  // By column. A categorical one has none.
  const std::vector<uint8_t>& threshold_counts() const { return threshold_counts_; }

 private:
  // Thresholds that share a search, and the code of a missing value in each of their columns.
  struct Scale {
    Thresholds thresholds;
    bool zero_is_missing;
    int num_columns = 0;
    uint8_t missing_codes[kNumMissingSides] = {};
  };

  struct Feature {
    uint32_t first_column;
    uint32_t num_columns;
    std::vector<Scale> scales;  // Those where zero is missing come last.
  };

  uint32_t num_columns() const { return static_cast<uint32_t>(threshold_counts_.size()); }
  void AddScales(std::vector<SplitIndex::NumericSplit> splits, bool zero_is_missing,
                 simd::Target target);
  void AddCategoryColumns(const SplitIndex::Feature& feature);
  // Fills the feature's columns, the first of which is `codes`, and spoils `values`.
  void Encode(int slot, std::span<double> values, uint8_t* codes) const;
  // The same from the values' float32 images, unless they leave a doubt.
  bool TryToEncode(int slot, std::span<const float> images, uint8_t* codes) const;
  // The last of a scale's columns holds the ranks until it is itself made from them.
  static uint8_t* RanksOf(const Scale& scale, uint8_t* codes) {
    return codes + (scale.num_columns - 1) * kBlockRows;
  }
  // Returns the column after the scale's.
  uint8_t* CodeRanks(const Scale& scale, int count, uint8_t* codes) const;

  const SplitIndex& index_;
  const CodeKernels& kernels_;
  const TileKernels& tile_kernels_;
  std::vector<Feature> features_;
  std::vector<int> image_slots_;  // Those that TryToEncode takes.
  std::vector<int> value_slots_;  // The others.
  std::vector<CodeTest> tests_;
  std::vector<uint8_t> threshold_counts_;
  uint32_t widest_feature_ = 0;      // In columns.
  std::vector<uint8_t> zero_codes_;  // By column.
};

// Up to kBlockRows rows, coded. Each thread has its own.
class RowCoder::Block {
 public:
  explicit Block(const RowCoder& coder);

  void Load(const Table& table, int64_t first_row, int num_rows);

  int num_rows() const { return num_rows_; }
  // Column c starts at c * kBlockRows. What follows the last row is arbitrary.
  const uint8_t* codes() const { return codes_.data(); }
  // Only if the model has linear trees.
  double Value(int row, int feature) const {
    return values_[int64_t{coder_.index_.SlotOf(feature)} * kBlockRows + row];
  }

 private:
  struct Entry {
    double value;
    int32_t slot;
    int32_t row;
  };

  void LoadFrom(const DenseTable& table, int64_t first_row);
  void LoadImages(const DenseTable& table, int64_t first_row, int place, int count);
  void LoadValues(const DenseTable& table, int64_t first_row, int place, int count);
  uint8_t* CodesOf(int slot, int place) {
    return &codes_[size_t{coder_.features_[slot].first_column} * kBlockRows + place];
  }
  void LoadFrom(const SparseTable& table, int64_t first_row);
  void CollectUsedEntries(const SparseTable& table, int64_t first_row);
  void GroupEntriesBySlot();

  const RowCoder& coder_;
  int num_rows_ = 0;
  Buffer<uint8_t> codes_;
  Buffer<double> values_;
  std::vector<int> slots_left_;  // Of a dense tile: those that images did not settle.

  // For sparse tables: the block's entries in used features, row by row and then slot by slot.
  Buffer<Entry> entries_;
  std::vector<int64_t> slot_ends_;
  Buffer<int32_t> entry_rows_;
  Buffer<double> entry_values_;
  Buffer<uint8_t> entry_codes_;
  Buffer<double> row_values_;
};

}  // namespace leafwise

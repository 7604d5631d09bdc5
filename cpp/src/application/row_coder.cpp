#include "application/row_coder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "io/column_rules.h"
#include "io/tile_reader.h"
#include "leafwise/error.h"
#include "utils/parallel.h"
#include "utils/prefetch.h"

namespace leafwise {
namespace {

// So that a code's offset in its block fits 32 bits.
constexpr uint32_t kMaxColumns = UINT32_MAX / kBlockRows;

// Fewer used features than this in a tile are quicker to read one by one.
constexpr size_t kMinFeaturesToTile = 3;

// Cuts slots into runs whose features are near enough to share a tile `width` columns wide. Calls
// visit(run, the tile's first column, whether it can and should be read as one).
template <typename Visit>
void ForEachTile(const SplitIndex& index, const DenseTable& table, std::span<const int> slots,
                 int width, Visit visit) {
  const auto feature_at = [&](size_t i) { return index.features()[slots[i]].index; };
  const int last_start = static_cast<int>(table.columns.size()) - width;
  for (size_t size; !slots.empty(); slots = slots.subspan(size)) {
    const int first = std::min(feature_at(0), std::max(last_start, 0));
    for (size = 1; size < slots.size() && feature_at(size) < first + width;) ++size;
    const bool is_tiled = last_start >= 0 && size >= kMinFeaturesToTile &&
                          CanShareTile(std::span(table.columns).subspan(first, width));
    visit(slots.first(size), first, is_tiled);
  }
}

const char* AddressOf(const Column& column, int64_t row) {
  return static_cast<const char*>(column.data) + row * column.stride;
}

uint8_t MissingCode(MissingSide side, const std::vector<double>& thresholds) {
  if (side != MissingSide::kAsZero) return side == MissingSide::kLeft ? 0 : kMissingRank;
  return static_cast<uint8_t>(std::ranges::lower_bound(thresholds, 0.0) - thresholds.begin());
}

}  // namespace

RowCoder::RowCoder(const SplitIndex& index, simd::Target target)
    : index_(index),
      kernels_(simd::KernelsFor<CodeKernels>(target)),
      tile_kernels_(simd::KernelsFor<TileKernels>(target)),
      tests_(index.num_nodes()) {
  for (const SplitIndex::Feature& feature : index.features()) {
    features_.push_back({num_columns(), 0, {}});
    AddCategoryColumns(feature);
    for (const bool zero_is_missing : {false, true}) {
      AddScales(feature.numeric_splits[zero_is_missing], zero_is_missing, target);
    }
    features_.back().num_columns = num_columns() - features_.back().first_column;
    const bool takes_images = simd::KernelsFor<RankKernels>(target).rank_images &&
                              !index.has_linear_trees() && feature.category_sets.empty() &&
                              feature.numeric_splits[true].empty();
    (takes_images ? image_slots_ : value_slots_).push_back(static_cast<int>(features_.size()) - 1);
    widest_feature_ = std::max(widest_feature_, features_.back().num_columns);
  }
  if (num_columns() > kMaxColumns) Refuse("The model has too many distinct splits to apply");

  std::vector<uint8_t> codes(size_t{widest_feature_} * kBlockRows);
  for (int slot = 0; slot < index.num_slots(); ++slot) {
    double zero = 0;
    Encode(slot, {&zero, 1}, codes.data());
    for (size_t column = 0; column < features_[slot].num_columns; ++column) {
      zero_codes_.push_back(codes[column * kBlockRows]);
    }
  }
}

void RowCoder::AddScales(std::vector<SplitIndex::NumericSplit> splits, bool zero_is_missing,
                         simd::Target target) {
  std::ranges::sort(splits, {}, &SplitIndex::NumericSplit::threshold);
  for (auto split = splits.begin(); split != splits.end();) {
    std::vector<double> thresholds;
    std::vector<MissingSide> sides;  // By column.
    for (; split != splits.end(); ++split) {
      if (thresholds.empty() || thresholds.back() != split->threshold) {
        if (thresholds.size() == Thresholds::kMaxSize) break;
        thresholds.push_back(split->threshold);
      }
      const size_t column = std::ranges::find(sides, split->missing_side) - sides.begin();
      if (column == sides.size()) sides.push_back(split->missing_side);
      tests_[split->node] = {static_cast<uint32_t>(num_columns() + column), -1,
                             static_cast<int8_t>((thresholds.size() - 1) ^ kCodeBias)};
    }
    Scale scale{Thresholds(thresholds, target), zero_is_missing};
    for (const MissingSide side : sides) {
      scale.missing_codes[scale.num_columns++] = MissingCode(side, thresholds);
    }
    threshold_counts_.insert(threshold_counts_.end(), scale.num_columns,
                             static_cast<uint8_t>(thresholds.size()));
    features_.back().scales.push_back(std::move(scale));
  }
}

void RowCoder::AddCategoryColumns(const SplitIndex::Feature& feature) {
  for (uint32_t i = 0; i < feature.categorical_nodes.size(); ++i) {
    const int bit = 1 << i % 8;
    tests_[feature.categorical_nodes[i]] = {num_columns() + i / 8, static_cast<int8_t>(bit),
                                            static_cast<int8_t>(bit & kCodeBias)};
  }
  for (const CategorySets& sets : feature.category_sets) {
    threshold_counts_.resize(num_columns() + sets.num_bytes());
  }
}

void RowCoder::Encode(int slot, std::span<double> values, uint8_t* codes) const {
  const int count = static_cast<int>(values.size());
  for (const CategorySets& sets : index_.features()[slot].category_sets) {
    const uint8_t* bits[kBlockRows];
    for (int row = 0; row < count; ++row) bits[row] = sets.BitsOf(values[row]);
    kernels_.code_categories(bits, count, sets.num_bytes(), codes);
    codes += sets.num_bytes() * kBlockRows;
  }
  for (const Scale& scale : features_[slot].scales) {
    if (scale.zero_is_missing) std::ranges::transform(values, values.begin(), ZeroAsNaN);
    scale.thresholds.Rank(values, RanksOf(scale, codes));
    codes = CodeRanks(scale, count, codes);
  }
}

inline bool RowCoder::TryToEncode(int slot, std::span<const float> images, uint8_t* codes) const {
  for (const Scale& scale : features_[slot].scales) {
    if (!scale.thresholds.TryToRankImages(images, RanksOf(scale, codes))) return false;
    codes = CodeRanks(scale, static_cast<int>(images.size()), codes);
  }
  return true;
}

inline uint8_t* RowCoder::CodeRanks(const Scale& scale, int count, uint8_t* codes) const {
  const uint8_t* ranks = RanksOf(scale, codes);
  for (int column = 0; column < scale.num_columns; ++column, codes += kBlockRows) {
    kernels_.code_ranks(ranks, count, kMissingRank, scale.missing_codes[column], codes);
  }
  return codes;
}

RowCoder::Block::Block(const RowCoder& coder)
    : coder_(coder),
      codes_(size_t{coder.num_columns()} * kBlockRows, 0),
      values_(coder.index_.has_linear_trees() ? coder.features_.size() * kBlockRows : 0) {}

void RowCoder::Block::Load(const Table& table, int64_t first_row, int num_rows) {
  num_rows_ = num_rows;
  std::visit([&](const auto& view) { LoadFrom(view, first_row); }, table);
}

void RowCoder::Block::LoadFrom(const DenseTable& table, int64_t first_row) {
  for (int begin = 0; begin < num_rows_; begin += kTileRows) {
    const int count = std::min(kTileRows, num_rows_ - begin);
    LoadImages(table, first_row + begin, begin, count);
    LoadValues(table, first_row + begin, begin, count);
  }
}

// Images take half the work of doubles, both to transpose and to rank.
void RowCoder::Block::LoadImages(const DenseTable& table, int64_t first_row, int place, int count) {
  alignas(64) float tile[kImageColumns][kTileRows];
  const size_t padded = CeilDiv(count, kRankRows) * kRankRows;
  slots_left_.clear();
  const auto load = [&](std::span<const int> slots, int first, bool is_tiled) {
    const Column& column = table.columns[first];
    const bool is_real = column.type == ValueType::kFloat32 || column.type == ValueType::kFloat64;
    if (!is_tiled || !is_real || count < kImageColumns) {
      return void(slots_left_.insert(slots_left_.end(), slots.begin(), slots.end()));
    }
    const char* corner = AddressOf(column, first_row);
    coder_.tile_kernels_.read_images(column.type, corner, column.stride, count, tile[0]);
    // A later tile arrives while this one is ranked, some rows with each feature.
    const int64_t tile_bytes = kImageColumns * SizeOf(column.type);
    const int64_t rows_per_slot = CeilDiv(count, std::ssize(slots));
    for (const int slot : slots) {
      for (int64_t row = 0; row < rows_per_slot; ++row, corner += column.stride) {
        Prefetch(std::span(corner + 2 * tile_bytes, tile_bytes));
      }
      const std::span images(tile[coder_.index_.features()[slot].index - first], padded);
      std::ranges::fill(images.subspan(count), NAN);
      if (!coder_.TryToEncode(slot, images, CodesOf(slot, place))) slots_left_.push_back(slot);
    }
  };
  ForEachTile(coder_.index_, table, coder_.image_slots_, kImageColumns, load);
}

void RowCoder::Block::LoadValues(const DenseTable& table, int64_t first_row, int place, int count) {
  alignas(64) double tile[kTileColumns][kTileRows];
  const auto load = [&](std::span<const int> slots, int first, bool is_tiled) {
    const Column& column = table.columns[first];
    is_tiled &= count >= kTileColumns;
    if (is_tiled) {
      coder_.tile_kernels_.read_tile(column.type, AddressOf(column, first_row), column.stride,
                                     count, tile[0]);
    }
    for (const int slot : slots) {
      const int feature = coder_.index_.features()[slot].index;
      const std::span<double> values(tile[is_tiled ? feature - first : 0], count);
      if (!is_tiled) table.columns[feature].Read(first_row, values);
      if (!values_.empty()) std::ranges::copy(values, &values_[int64_t{slot} * kBlockRows + place]);
      coder_.Encode(slot, values, CodesOf(slot, place));
    }
  };
  ForEachTile(coder_.index_, table, slots_left_, kTileColumns, load);
  ForEachTile(coder_.index_, table, coder_.value_slots_, kTileColumns, load);
}

void RowCoder::Block::LoadFrom(const SparseTable& table, int64_t first_row) {
  for (size_t column = 0; column < coder_.num_columns(); ++column) {
    std::memset(&codes_[column * kBlockRows], coder_.zero_codes_[column], kBlockRows);
  }
  std::ranges::fill(values_, 0.0);
  entry_codes_.resize(size_t{coder_.widest_feature_} * kBlockRows, 0);
  CollectUsedEntries(table, first_row);
  GroupEntriesBySlot();

  int64_t begin = 0;
  for (size_t slot = 0; slot < coder_.features_.size(); begin = slot_ends_[slot++]) {
    const size_t count = slot_ends_[slot] - begin;
    if (count == 0) continue;
    const int32_t* rows = &entry_rows_[begin];
    const std::span values(&entry_values_[begin], count);
    for (size_t i = 0; i < count && !values_.empty(); ++i) {
      values_[slot * kBlockRows + rows[i]] = values[i];
    }
    coder_.Encode(slot, values, entry_codes_.data());
    const Feature& feature = coder_.features_[slot];
    for (size_t column = 0; column < feature.num_columns; ++column) {
      const uint8_t* from = &entry_codes_[column * kBlockRows];
      uint8_t* to = &codes_[(feature.first_column + column) * kBlockRows];
      for (size_t i = 0; i < count; ++i) to[rows[i]] = from[i];
    }
  }
}

// Whether an entry's feature is used cannot be predicted, so every entry is written and only the
// used ones are stepped over.
void RowCoder::Block::CollectUsedEntries(const SparseTable& table, int64_t first_row) {
  size_t count = 0;
  for (int row = 0; row < num_rows_; ++row) {
    const int64_t begin = table.offsets[first_row + row];
    const int64_t size = table.offsets[first_row + row + 1] - begin;
    row_values_.resize(size);
    table.values.Read(begin, row_values_);
    entries_.resize(count + size);
    for (int64_t i = 0; i < size; ++i) {
      const int slot = coder_.index_.SlotOf(table.indices[begin + i]);
      entries_[count] = {row_values_[i], slot, row};
      count += slot != SplitIndex::kUnused;
    }
  }
  entries_.resize(count);
}

// A counting sort.
void RowCoder::Block::GroupEntriesBySlot() {
  slot_ends_.assign(coder_.features_.size() + 1, 0);
  for (const Entry& entry : entries_) ++slot_ends_[entry.slot + 1];
  std::partial_sum(slot_ends_.begin(), slot_ends_.end(), slot_ends_.begin());
  entry_rows_.resize(entries_.size());
  entry_values_.resize(entries_.size());
  for (const Entry& entry : entries_) {
    const int64_t place = slot_ends_[entry.slot]++;
    entry_rows_[place] = entry.row;
    entry_values_[place] = entry.value;
  }
}

}  // namespace leafwise

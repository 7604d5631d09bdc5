#include <algorithm>
#include <utility>

#include "io/binner.h"
#include "io/column_rules.h"
#include "io/tile_reader.h"
#include "io/value_column.h"
#include "leafwise/binning.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "simd/sort_kernel.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

using Storage = BinColumn::Storage;

// Dense batches are binned in waves of about this many tasks for each thread.
constexpr int64_t kTasksPerWave = 32;
// So few are binned one by one sooner than a Binner is made.
constexpr size_t kFewEntries = 64;
// A sparse table by row is turned by column a slab at a time, which bounds the copy. Each column
// costs time in each slab, so it must have some entries there.
constexpr int64_t kSlabEntries = 1 << 20;
constexpr int64_t kSlabEntriesPerColumn = 256;

// Lists the rows that are outside the common bin.
template <typename RowAt>
void AppendEntries(std::span<const uint16_t> bins, const BinMapper& mapper, RowAt row_at,
                   BinColumn& column) {
  const auto common_bin = static_cast<uint16_t>(mapper.common_bin);
  const size_t count = bins.size() - std::ranges::count(bins, common_bin);
  const auto append = [&]<typename T>(Buffer<T>& list, auto item_at) {
    list.resize(list.size() + count);
    T* items = list.data() + list.size() - count;
    if (count == bins.size()) {
      for (size_t i = 0; i < count; ++i) items[i] = static_cast<T>(item_at(i));
      return;
    }
    for (size_t i = 0, kept = 0; kept < count; ++i) {
      items[kept] = static_cast<T>(item_at(i));
      kept += bins[i] != common_bin;
    }
  };
  append(column.rows, row_at);
  if (BinColumn::ListsBins(mapper)) append(column.shorts, [&](size_t i) { return bins[i]; });
}

void MoveEntries(BinColumn& from, BinColumn& to) {
  to.rows.insert(to.rows.end(), from.rows.begin(), from.rows.end());
  to.shorts.insert(to.shorts.end(), from.shorts.begin(), from.shorts.end());
  from.rows.clear();
  from.shorts.clear();
}

}  // namespace

DatasetBuilder::DatasetBuilder(Dataset::Mappers mappers, int64_t num_rows, bool keep_raw_values)
    : mappers_(std::move(mappers)), num_rows_(num_rows), columns_(mappers_->size()) {
  CheckShape(num_rows, std::ssize(columns_));
  if (keep_raw_values) raw_values_.resize(columns_.size());
  for (size_t feature = 0; feature < columns_.size(); ++feature) {
    const BinMapper& mapper = (*mappers_)[feature];
    BinColumn& column = columns_[feature];
    column.storage = StorageFor(mapper);
    if (column.storage == Storage::kBytes) column.bytes.resize(num_rows);
    if (column.storage == Storage::kShorts) column.shorts.resize(num_rows);
    column.exact = NewValueColumn(mapper, num_rows);
    if (keep_raw_values && NeedsRawValues(mapper)) raw_values_[feature].resize(num_rows);
  }
}

DatasetBuilder::~DatasetBuilder() = default;

void DatasetBuilder::Append(const Context& context, const Table& batch) {
  if (NumColumns(batch) != std::ssize(columns_)) {
    Refuse("The data has ", NumColumns(batch), " columns, but its bins are for ", columns_.size(),
           " features");
  }
  if (NumRows(batch) > num_rows_ - rows_done_) {
    Refuse("The data gave more than the ", num_rows_, " rows that it announced");
  }
  const auto* sparse = std::get_if<SparseTable>(&batch);
  if (sparse && sparse->by_row) return AppendSlabs(context, *sparse);
  if (sparse) {
    AppendSparse(context, *sparse);
  } else {
    AppendDense(context, std::get<DenseTable>(batch));
  }
  AppendValues(context, batch, rows_done_, *mappers_, columns_);
  rows_done_ += NumRows(batch);
}

// A task is a range of rows in a tile of columns. Sparse columns must grow in row order, so only a
// wave's first range appends to them, and the others to spill columns that are moved over after it.
void DatasetBuilder::AppendDense(const Context& context, const DenseTable& batch) {
  if (binners_.empty()) binners_ = std::vector<Binner>(mappers_->begin(), mappers_->end());
  const int64_t num_features = std::ssize(columns_);
  const int64_t num_tiles = CeilDiv(num_features, TileReader::kMaxColumns);
  const int64_t num_ranges = CeilDiv(batch.num_rows, kRowsPerTask);
  const int64_t wave_size =
      std::clamp<int64_t>(num_ranges, 1, CeilDiv(kTasksPerWave * context.num_threads(), num_tiles));
  std::vector<BinColumn> spills((wave_size - 1) * num_features);

  const auto bin_range = [&](int64_t range, int64_t first_feature, BinColumn* sparse_columns) {
    const int64_t width = std::min(TileReader::kMaxColumns, num_features - first_feature);
    TileReader reader(std::span(batch.columns).subspan(first_feature, width));
    Buffer<double> non_zeros(reader.max_rows());
    Buffer<int64_t> places(reader.max_rows());
    Buffer<uint16_t> bins(reader.max_rows());
    const int64_t end = std::min(batch.num_rows, (range + 1) * kRowsPerTask);
    for (int64_t row = range * kRowsPerTask; row < end; row += reader.max_rows()) {
      reader.Load(row, std::min(reader.max_rows(), end - row));
      const int64_t at = rows_done_ + row;
      for (int64_t feature = first_feature; feature < first_feature + width; ++feature) {
        const BinMapper& mapper = (*mappers_)[feature];
        if (mapper.num_bins() == 1) continue;
        const std::span<const double> values = reader.Values(feature - first_feature);
        if (!raw_values_.empty() && NeedsRawValues(mapper)) {
          std::ranges::copy(values, &raw_values_[feature][at]);
        }
        const Binner& binner = binners_[feature];
        BinColumn& column = columns_[feature];
        if (column.storage == Storage::kBytes) {
          binner.ToBins(values, &column.bytes[at]);
        } else if (column.storage == Storage::kShorts) {
          binner.ToBins(values, &column.shorts[at]);
        } else if (binner.zero_bin() == mapper.common_bin) {
          const size_t size = simd::Active<SortKernels>().find_non_zeros(
              values.data(), values.size(), non_zeros.data(), places.data());
          binner.ToBins(std::span(non_zeros).first(size), bins.data());
          const auto row_at = [&](size_t i) { return at + places[i]; };
          AppendEntries(std::span(bins).first(size), mapper, row_at, sparse_columns[feature]);
        } else {
          binner.ToBins(values, bins.data());
          const auto row_at = [&](size_t i) { return at + i; };
          AppendEntries(std::span(bins).first(values.size()), mapper, row_at,
                        sparse_columns[feature]);
        }
      }
    }
  };

  for (int64_t first_range = 0; first_range < num_ranges; first_range += wave_size) {
    const int64_t size = std::min(wave_size, num_ranges - first_range);
    ParallelFor(context, size * num_tiles, [&](int64_t task, int) {
      const int64_t i = task / num_tiles;
      bin_range(first_range + i, task % num_tiles * TileReader::kMaxColumns,
                i == 0 ? columns_.data() : &spills[(i - 1) * num_features]);
    });
    if (size == 1) continue;
    ParallelFor(context, num_features, [&](int64_t feature, int) {
      for (int64_t i = 1; i < size; ++i) {
        MoveEntries(spills[(i - 1) * num_features + feature], columns_[feature]);
      }
    });
  }
}

void DatasetBuilder::AppendSlabs(const Context& context, const SparseTable& batch) {
  const int64_t slab_entries = std::max(kSlabEntries, kSlabEntriesPerColumn * batch.num_columns);
  if (batch.num_rows == num_rows_ && batch.num_entries() > slab_entries)
    ReserveEntries(context, batch);
  for (int64_t begin = 0, end; begin < batch.num_rows; begin = end) {
    const auto fits = [&](int64_t row) {
      return batch.offsets[row] - batch.offsets[begin] < slab_entries;
    };
    end = begin + 1;
    while (end < batch.num_rows && fits(end)) ++end;
    Append(context, TransposedTable(context, batch.Rows(begin, end)).view());
  }
}

// Columns that grew slab by slab would leave as much memory in holes as they use.
void DatasetBuilder::ReserveEntries(const Context& context, const SparseTable& by_row) {
  const std::vector<int64_t> counts = CountColumnEntries(context, by_row);
  for (size_t feature = 0; feature < columns_.size(); ++feature) {
    const BinMapper& mapper = (*mappers_)[feature];
    BinColumn& column = columns_[feature];
    if (column.storage != Storage::kSparse || mapper.num_bins() == 1) continue;
    column.rows.reserve(counts[feature]);
    if (BinColumn::ListsBins(mapper)) column.shorts.reserve(counts[feature]);
  }
}

void DatasetBuilder::AppendSparse(const Context& context, const SparseTable& batch) {
  const int64_t grain = ColumnsPerTask(context, batch.num_columns);
  ParallelForRanges(context, batch.num_columns, grain, [&](int64_t begin, int64_t end, int) {
    Buffer<double> values;
    Buffer<uint16_t> bins;
    for (int64_t feature = begin; feature < end; ++feature) {
      AppendSparseColumn(batch, feature, values, bins);
    }
  });
}

void DatasetBuilder::AppendSparseColumn(const SparseTable& batch, int64_t feature,
                                        Buffer<double>& values, Buffer<uint16_t>& bins) {
  const BinMapper& mapper = (*mappers_)[feature];
  if (mapper.num_bins() == 1) return;
  const int64_t first = batch.offsets[feature];
  values.resize(batch.offsets[feature + 1] - first);
  bins.resize(values.size());
  batch.values.Read(first, values);
  if (values.size() <= kFewEntries) {
    std::ranges::transform(values, bins.begin(), [&](double x) { return mapper.ValueToBin(x); });
  } else {
    Binner(mapper).ToBins(values, bins.data());
  }

  const auto expand = [&]<typename T>(const auto& entries, T absent, T* out) {
    std::fill_n(out, batch.num_rows, absent);
    for (int64_t i = 0; i < std::ssize(entries); ++i) {
      out[batch.indices[first + i]] = static_cast<T>(entries[i]);
    }
  };
  BinColumn& column = columns_[feature];
  const auto zero_bin = static_cast<uint16_t>(mapper.ValueToBin(0));
  if (column.storage == Storage::kBytes) {
    expand(bins, static_cast<uint8_t>(zero_bin), column.bytes.data() + rows_done_);
  } else if (column.storage == Storage::kShorts) {
    expand(bins, zero_bin, column.shorts.data() + rows_done_);
  } else if (zero_bin == mapper.common_bin) {
    const auto row_at = [at = rows_done_, indices = batch.indices, first](size_t i) {
      return at + indices[first + i];
    };
    AppendEntries(bins, mapper, row_at, column);
  } else {  // Most rows have an entry, so this too costs no more than the entries.
    std::vector<uint16_t> all_bins(batch.num_rows);
    expand(bins, zero_bin, all_bins.data());
    AppendEntries(all_bins, mapper, [&](size_t i) { return rows_done_ + i; }, column);
  }
  if (!raw_values_.empty() && NeedsRawValues(mapper)) {
    expand(values, 0.0, raw_values_[feature].data() + rows_done_);
  }
}

std::shared_ptr<const Dataset> DatasetBuilder::Finish() {
  if (rows_done_ != num_rows_) {
    Refuse("The data gave ", rows_done_, " of the ", num_rows_, " rows that it announced");
  }
  for (BinColumn& column : columns_) {
    column.rows.shrink_to_fit();
    column.shorts.shrink_to_fit();
  }
  return std::make_shared<const Dataset>(num_rows_, mappers_, std::move(columns_),
                                         std::move(raw_values_));
}

namespace {

std::shared_ptr<const Dataset> BinWholeTable(const Context& context, Dataset::Mappers mappers,
                                             bool keep_raw_values, const Table& table) {
  DatasetBuilder builder(std::move(mappers), NumRows(table), keep_raw_values);
  builder.Append(context, table);
  return builder.Finish();
}

}  // namespace

std::shared_ptr<const Dataset> BuildDataset(const Context& context, const Config& config,
                                            const Table& table, const FeatureRules& rules,
                                            std::span<const double> weights) {
  const RowSample sample = ChooseSample(config, NumRows(table), weights);
  return BinWholeTable(context, FindBinMappers(context, config, table, sample, rules),
                       config.linear_tree, table);
}

std::shared_ptr<const Dataset> BuildDataset(const Context& context, const Dataset& reference,
                                            const Table& table) {
  return BinWholeTable(context, reference.mappers(), reference.has_raw_values(), table);
}

}  // namespace leafwise

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "leafwise/bin_mapper.h"
#include "leafwise/buffer.h"

namespace leafwise {

class RowStore;
class SortedColumns;
namespace cuda {
class Bins;
}

inline constexpr int64_t kMaxRows = INT32_MAX;

// A feature whose BinMapper::density is at most this is stored as a sparse column.
inline constexpr double kMaxSparseDensity = 0.25;

// One feature's values, for thresholds that fall inside its bins. What its mapper takes for zero
// is stored as 0.
struct ValueColumn {
  bool is_sparse = false;
  Buffer<uint32_t> rows;  // If sparse: those whose value is not 0, ascending.
  Buffer<double> values;  // Of those rows, or else of all.
};

// One feature's bin in every row.
struct BinColumn {
  enum class Storage : uint8_t {
    kBytes,   // `bytes` has a bin per row.
    kShorts,  // `shorts` has a bin per row: the feature has more than 256.
    kSparse,  // `rows` (ascending) and `shorts` list the rows outside the mapper's common bin.
  };

  Storage storage = Storage::kSparse;
  Buffer<uint8_t> bytes;
  Buffer<uint16_t> shorts;
  Buffer<uint32_t> rows;
  ValueColumn exact;  // Empty unless the mapper keeps values.

  // A sparse feature with two bins, such as one of a one-hot block, needs no `shorts`.
  static bool ListsBins(const BinMapper& mapper) { return mapper.num_bins() > 2; }
  int BinOfEntry(size_t entry, const BinMapper& mapper) const {
    return shorts.empty() ? 1 - mapper.common_bin : shorts[entry];
  }
};

// Binned features, column by column. It does not change once built; labels live in Metadata.
class Dataset {
 public:
  using Mappers = std::shared_ptr<const std::vector<BinMapper>>;

  // `raw_values` has a column per feature where linear trees need them, and is otherwise empty.
  Dataset(int64_t num_rows, Mappers mappers, std::vector<BinColumn> columns,
          std::vector<Buffer<double>> raw_values = {});
  // Of bins that were made on a GPU. `fetch_columns` runs if and when the host first needs them.
  Dataset(int64_t num_rows, Mappers mappers, std::shared_ptr<const cuda::Bins> device_bins,
          std::function<std::vector<BinColumn>()> fetch_columns);

  int64_t num_rows() const { return num_rows_; }
  int num_features() const { return static_cast<int>(mappers_->size()); }
  const Mappers& mappers() const { return mappers_; }
  const BinMapper& mapper(int feature) const { return (*mappers_)[feature]; }
  const BinColumn& column(int feature) const {
    if (fetch_columns_) [[unlikely]]
      FetchColumns();
    return columns_[feature];
  }

  bool has_raw_values() const { return !raw_values_.empty(); }
  // Empty for a feature that is categorical or has one bin.
  std::span<const double> raw_values(int feature) const { return raw_values_[feature]; }

  // The learner's row-wise copy of the bins, kept here so that a parameter search makes it once.
  struct RowStoreCache {
    std::mutex mutex;
    std::shared_ptr<const RowStore> store;
    std::shared_ptr<const SortedColumns> sorted_columns;  // For tree_method=exact.
    std::shared_ptr<const cuda::Bins> device_bins;
  };
  RowStoreCache& row_store_cache() const { return row_store_cache_; }

 private:
  void FetchColumns() const;

  int64_t num_rows_;
  Mappers mappers_;
  mutable std::vector<BinColumn> columns_;
  std::function<std::vector<BinColumn>()> fetch_columns_;
  mutable std::mutex fetch_mutex_;
  std::vector<Buffer<double>> raw_values_;
  mutable RowStoreCache row_store_cache_;
};

}  // namespace leafwise

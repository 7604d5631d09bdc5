#include "leafwise/dataset.h"

#include <numeric>
#include <utility>

#include "io/column_rules.h"
#include "io/value_column.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

template <typename T>
Buffer<T> Take(std::span<const T> values, std::span<const int64_t> rows) {
  Buffer<T> taken(values.empty() ? 0 : rows.size());
  for (size_t i = 0; i < taken.size(); ++i) taken[i] = values[rows[i]];
  return taken;
}

// Row r of the whole becomes rows places[r] up to places[r + 1] of the subset.
template <typename Entries, typename Values>
void TakeEntries(const Entries& whole, Values Entries::* values, std::span<const uint32_t> places,
                 Entries& subset) {
  size_t size = 0;
  for (const uint32_t row : whole.rows) size += places[row + 1] - places[row];
  subset.rows.resize(size);
  const bool has_values = !(whole.*values).empty();
  (subset.*values).resize(has_values ? size : 0);
  for (size_t entry = 0, at = 0; at < size; ++entry) {
    const uint32_t row = whole.rows[entry];
    for (uint32_t place = places[row]; place < places[row + 1]; ++place, ++at) {
      subset.rows[at] = place;
      if (has_values) (subset.*values)[at] = (whole.*values)[entry];
    }
  }
}

}  // namespace

Dataset::Dataset(int64_t num_rows, Mappers mappers, std::vector<BinColumn> columns,
                 std::vector<Buffer<double>> raw_values)
    : num_rows_(num_rows),
      mappers_(std::move(mappers)),
      columns_(std::move(columns)),
      raw_values_(std::move(raw_values)) {
  LEAFWISE_ASSERT(mappers_->size() == columns_.size());
  LEAFWISE_ASSERT(raw_values_.empty() || raw_values_.size() == columns_.size());
}

Dataset::Dataset(int64_t num_rows, Mappers mappers, std::shared_ptr<const cuda::Bins> device_bins,
                 std::function<std::vector<BinColumn>()> fetch_columns)
    : num_rows_(num_rows), mappers_(std::move(mappers)), fetch_columns_(std::move(fetch_columns)) {
  row_store_cache_.device_bins = std::move(device_bins);
}

void Dataset::FetchColumns() const {
  const std::lock_guard lock(fetch_mutex_);
  if (columns_.empty()) columns_ = fetch_columns_();
}

void CheckShape(int64_t num_rows, int64_t num_features) {
  if (num_rows < 1 || num_rows > kMaxRows) {
    Refuse("The data has ", num_rows, " rows; it needs from 1 to ", kMaxRows);
  }
  if (num_features < 1 || num_features > kMaxFeatures) {
    Refuse("The data has ", num_features, " columns; it needs from 1 to ", kMaxFeatures);
  }
}

std::shared_ptr<const Dataset> Subset(const Context& context, const Dataset& data,
                                      std::span<const int64_t> rows) {
  CheckShape(std::ssize(rows), data.num_features());
  LEAFWISE_ASSERT(std::ranges::is_sorted(rows));
  for (const int64_t row : {rows.front(), rows.back()}) {
    if (row >= 0 && row < data.num_rows()) continue;
    Refuse("The subset has the row index ", row, ", but there are ", data.num_rows(), " rows");
  }
  std::vector<uint32_t> places(data.num_rows() + 1);
  for (const int64_t row : rows) ++places[row + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());

  const int num_features = data.num_features();
  std::vector<BinColumn> columns(num_features);
  std::vector<Buffer<double>> raw_values(data.has_raw_values() ? num_features : 0);
  const int64_t grain = ColumnsPerTask(context, num_features);
  ParallelForRanges(context, num_features, grain, [&](int64_t begin, int64_t end, int) {
    for (auto feature = static_cast<int>(begin); feature < end; ++feature) {
      const BinColumn& whole = data.column(feature);
      BinColumn& subset = columns[feature];
      subset.storage = whole.storage;
      if (whole.storage == BinColumn::Storage::kSparse) {
        TakeEntries(whole, &BinColumn::shorts, places, subset);
      } else {
        subset.bytes = Take<uint8_t>(whole.bytes, rows);
        subset.shorts = Take<uint16_t>(whole.shorts, rows);
      }
      subset.exact.is_sparse = whole.exact.is_sparse;
      if (whole.exact.is_sparse) {
        TakeEntries(whole.exact, &ValueColumn::values, places, subset.exact);
      } else {
        subset.exact.values = Take<double>(whole.exact.values, rows);
      }
      if (data.has_raw_values()) raw_values[feature] = Take(data.raw_values(feature), rows);
    }
  });
  return std::make_shared<const Dataset>(std::ssize(rows), data.mappers(), std::move(columns),
                                         std::move(raw_values));
}

std::shared_ptr<const Dataset> JoinFeatures(const Dataset& left, const Dataset& right) {
  if (left.num_rows() != right.num_rows()) {
    Refuse("Cannot add features from a Dataset with a different number of rows: ", right.num_rows(),
           " against ", left.num_rows());
  }
  if (left.has_raw_values() != right.has_raw_values()) {
    Refuse("Cannot add features when only one of the Datasets was built with linear_tree");
  }
  auto mappers = std::make_shared<std::vector<BinMapper>>();
  std::vector<BinColumn> columns;
  std::vector<Buffer<double>> raw_values;
  for (const Dataset* part : {&left, &right}) {
    for (int feature = 0; feature < part->num_features(); ++feature) {
      mappers->push_back(part->mapper(feature));
      columns.push_back(part->column(feature));
      if (!part->has_raw_values()) continue;
      raw_values.emplace_back(part->raw_values(feature).begin(), part->raw_values(feature).end());
    }
  }
  return std::make_shared<const Dataset>(left.num_rows(), std::move(mappers), std::move(columns),
                                         std::move(raw_values));
}

bool HaveSameBins(const Dataset& data, const Dataset& reference) {
  return (data.has_raw_values() || !reference.has_raw_values()) &&
         (data.mappers() == reference.mappers() || *data.mappers() == *reference.mappers());
}

bool HaveSameRows(const Dataset& a, const Dataset& b) {
  if (a.num_rows() != b.num_rows() || a.num_features() != b.num_features()) return false;
  for (int feature = 0; feature < a.num_features(); ++feature) {
    const BinColumn &left = a.column(feature), &right = b.column(feature);
    if (left.bytes != right.bytes || left.shorts != right.shorts || left.rows != right.rows ||
        !HaveSameValues(left.exact, right.exact)) {
      return false;
    }
  }
  return true;
}

}  // namespace leafwise

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "io/column_rules.h"
#include "io/find_bins.h"
#include "io/value_column.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"

namespace leafwise {
namespace {

using Storage = BinColumn::Storage;

enum FeatureKind : int64_t { kNumeric, kCategorical, kNumericWithValues };

template <typename T, typename Values>
void Put(const Values& values, Buffer<T>& array) {
  const size_t size = array.size();
  array.resize(size + values.size());
  std::ranges::copy(values, array.begin() + size);
}

void Require(bool holds, const char* fault) {
  if (!holds) Refuse("The saved Dataset is corrupt: ", fault);
}

// Removes the first `count` values from `array`.
template <typename Container, typename T>
Container Take(std::span<const T>& array, int64_t count) {
  Require(count >= 0 && count <= std::ssize(array), "an array is too short");
  Container taken(count);
  std::ranges::copy(array.first(count), taken.begin());
  array = array.subspan(count);
  return taken;
}

template <typename T>
T TakeInRange(std::span<const T>& array, double low, double high, const char* fault) {
  Require(!array.empty(), "an array is too short");
  const T value = array.front();
  array = array.subspan(1);
  Require(static_cast<double>(value) >= low && static_cast<double>(value) <= high, fault);
  return value;
}

template <typename Values>
bool StrictlyAscends(const Values& values) {
  return std::ranges::adjacent_find(values, std::not_fn(std::less())) == values.end();
}

template <typename Bin>
bool AllBelow(const Buffer<Bin>& bins, int limit) {
  Bin largest = 0;
  for (const Bin bin : bins) largest = std::max(largest, bin);
  return largest < limit;
}

void PutMapper(const BinMapper& mapper, FlatDataset& flat) {
  const FeatureKind kind = mapper.is_categorical ? kCategorical
                           : mapper.keeps_values ? kNumericWithValues
                                                 : kNumeric;
  flat.integers.insert(flat.integers.end(),
                       {kind, static_cast<int64_t>(mapper.missing_type),
                        std::ssize(mapper.categories) + std::ssize(mapper.upper_bounds),
                        mapper.common_bin, mapper.largest_usable_leaf_limit});
  flat.reals.insert(flat.reals.end(), {mapper.min_value, mapper.max_value, mapper.density});
  Put(mapper.categories, flat.integers);
  Put(mapper.upper_bounds, flat.reals);
}

BinMapper TakeMapper(FlatDatasetView& flat) {
  BinMapper mapper;
  const int64_t kind =
      TakeInRange(flat.integers, kNumeric, kNumericWithValues, "a feature has an unknown kind");
  mapper.is_categorical = kind == kCategorical;
  mapper.keeps_values = kind == kNumericWithValues;
  mapper.missing_type = MissingType(TakeInRange(flat.integers, 0, 2, "an unknown missing type"));
  const int64_t size = TakeInRange(flat.integers, 0, kMaxBinsPerFeature, "too many bins");
  mapper.common_bin = static_cast<int>(TakeInRange(flat.integers, 0, size, "a wrong common bin"));
  mapper.largest_usable_leaf_limit = TakeInRange(flat.integers, 0, kMaxRows, "a wrong leaf limit");
  mapper.min_value = TakeInRange(flat.reals, -INFINITY, INFINITY, "a range is not a number");
  mapper.max_value = TakeInRange(flat.reals, mapper.min_value, INFINITY, "a range is reversed");
  mapper.density = TakeInRange(flat.reals, 0, 1, "a density is not a share");

  if (mapper.is_categorical) {
    mapper.categories = Take<std::vector<int64_t>>(flat.integers, size);
    std::vector<int64_t> codes = mapper.categories;
    std::ranges::sort(codes);
    Require(codes.empty() || (codes.front() >= 0 && codes.back() < kCategoryLimit),
            "a category is out of range");
    Require(StrictlyAscends(codes), "a category repeats");
    Require(mapper.missing_type != MissingType::kZero, "a category has a numeric missing type");
  } else {
    mapper.upper_bounds = Take<std::vector<double>>(flat.reals, size);
    const std::vector<double>& bounds = mapper.upper_bounds;
    Require(size > 0 && bounds.front() > -INFINITY && bounds.back() == INFINITY &&
                StrictlyAscends(bounds),
            "bin bounds do not ascend to infinity");
  }
  Require(mapper.num_bins() <= kMaxBinsPerFeature, "too many bins");
  Require(mapper.common_bin < mapper.num_bins(), "a wrong common bin");
  return mapper;
}

Buffer<uint32_t> TakeRows(FlatDatasetView& flat, int64_t num_rows) {
  const int64_t size = TakeInRange(flat.integers, 0, num_rows, "a column has too many entries");
  auto rows = Take<Buffer<uint32_t>>(flat.rows, size);
  Require(StrictlyAscends(rows) && (size == 0 || rows.back() < num_rows),
          "a column's rows are out of order or range");
  return rows;
}

Buffer<uint8_t> TakeBytes(ByteStream& bytes, int64_t count) {
  Require(count <= bytes.size, "an array is too short");
  Buffer<uint8_t> taken(count);
  bytes.read_next(taken);
  bytes.size -= count;
  return taken;
}

BinColumn TakeColumn(FlatDatasetView& flat, ByteStream& bytes, const BinMapper& mapper,
                     int64_t num_rows) {
  BinColumn column;
  column.storage = StorageFor(mapper);
  if (column.storage == Storage::kBytes) {
    column.bytes = TakeBytes(bytes, num_rows);
  } else if (column.storage == Storage::kShorts) {
    column.shorts = Take<Buffer<uint16_t>>(flat.shorts, num_rows);
  } else {
    column.rows = TakeRows(flat, num_rows);
    column.shorts = Take<Buffer<uint16_t>>(flat.shorts, std::ssize(column.rows));
    Require(std::ranges::count(column.shorts, mapper.common_bin) == 0,
            "a sparse column lists its common bin");
  }
  Require(AllBelow(column.bytes, mapper.num_bins()) && AllBelow(column.shorts, mapper.num_bins()),
          "a bin is out of range");
  if (!BinColumn::ListsBins(mapper)) column.shorts = Buffer<uint16_t>();
  return column;
}

void PutValues(const ValueColumn& column, FlatDataset& flat) {
  if (column.is_sparse) flat.integers.push_back(std::ssize(column.rows));
  Put(column.rows, flat.rows);
  Put(column.values, flat.reals);
}

ValueColumn TakeValues(FlatDatasetView& flat, const BinMapper& mapper, int64_t num_rows) {
  ValueColumn column = NewValueColumn(mapper, 0);
  if (!mapper.keeps_values) return column;
  if (column.is_sparse) column.rows = TakeRows(flat, num_rows);
  column.values =
      Take<Buffer<double>>(flat.reals, column.is_sparse ? std::ssize(column.rows) : num_rows);
  const auto is_as_stored = [&](double value) {
    const double stored = StoredValue(value, mapper.missing_type);
    return std::isnan(stored) || (stored == value && (value != 0 || !column.is_sparse));
  };
  Require(std::ranges::all_of(column.values, is_as_stored), "a value should have been zero");
  return column;
}

}  // namespace

FlatDataset Flatten(const Dataset& data, bool with_bytes) {
  FlatDataset flat;
  size_t num_bytes = 0, num_shorts = 0, num_entries = 0;
  for (int feature = 0; feature < data.num_features(); ++feature) {
    num_bytes += with_bytes ? data.column(feature).bytes.size() : 0;
    num_shorts += std::max(data.column(feature).shorts.size(), data.column(feature).rows.size());
    num_entries += data.column(feature).rows.size();
  }
  flat.bytes.reserve(num_bytes);
  flat.shorts.reserve(num_shorts);
  flat.rows.reserve(num_entries);

  flat.integers = {data.num_rows(), data.num_features(), data.has_raw_values()};
  for (int feature = 0; feature < data.num_features(); ++feature) {
    PutMapper(data.mapper(feature), flat);
    const BinColumn& column = data.column(feature);
    if (column.storage == Storage::kSparse) flat.integers.push_back(std::ssize(column.rows));
    Put(column.rows, flat.rows);
    Put(column.shorts, flat.shorts);
    if (column.shorts.empty()) {
      const auto bin = static_cast<uint16_t>(column.BinOfEntry(0, data.mapper(feature)));
      flat.shorts.insert(flat.shorts.end(), column.rows.size(), bin);
    }
    if (with_bytes) Put(column.bytes, flat.bytes);
    PutValues(column.exact, flat);
    if (data.has_raw_values()) Put(data.raw_values(feature), flat.reals);
  }
  return flat;
}

std::shared_ptr<const Dataset> Unflatten(FlatDatasetView flat) {
  const auto read_next = [&](std::span<uint8_t> into) {
    std::ranges::copy(flat.bytes.first(into.size()), into.begin());
    flat.bytes = flat.bytes.subspan(into.size());
  };
  return Unflatten(flat, {std::ssize(flat.bytes), read_next});
}

std::shared_ptr<const Dataset> Unflatten(FlatDatasetView flat, ByteStream bytes) {
  const int64_t num_rows = TakeInRange(flat.integers, 1, kMaxRows, "a wrong number of rows");
  const int64_t num_features =
      TakeInRange(flat.integers, 1, kMaxFeatures, "a wrong number of features");
  const bool has_raw_values = TakeInRange(flat.integers, 0, 1, "a wrong flag for raw values");

  auto mappers = std::make_shared<std::vector<BinMapper>>();
  std::vector<BinColumn> columns;
  std::vector<Buffer<double>> raw_values;
  for (int64_t feature = 0; feature < num_features; ++feature) {
    const BinMapper& mapper = mappers->emplace_back(TakeMapper(flat));
    columns.push_back(TakeColumn(flat, bytes, mapper, num_rows));
    columns.back().exact = TakeValues(flat, mapper, num_rows);
    if (!has_raw_values) continue;
    raw_values.push_back(Take<Buffer<double>>(flat.reals, NeedsRawValues(mapper) ? num_rows : 0));
  }
  Require(flat.integers.empty() && flat.reals.empty() && flat.rows.empty() && flat.shorts.empty() &&
              bytes.size == 0,
          "an array is too long");
  return std::make_shared<const Dataset>(num_rows, std::move(mappers), std::move(columns),
                                         std::move(raw_values));
}

FlatDataset FlattenMappers(const Dataset::Mappers& mappers) {
  FlatDataset flat;
  for (const BinMapper& mapper : *mappers) PutMapper(mapper, flat);
  return flat;
}

Dataset::Mappers UnflattenMappers(FlatDatasetView flat) {
  auto mappers = std::make_shared<std::vector<BinMapper>>();
  while (!flat.integers.empty()) mappers->push_back(TakeMapper(flat));
  return mappers;
}

}  // namespace leafwise

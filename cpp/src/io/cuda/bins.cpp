#include "io/cuda/bins.h"

#include <algorithm>
#include <numeric>

#include "cuda/kernels.h"
#include "io/column_rules.h"
#include "io/cuda/batches.h"
#include "io/feature_bundling.h"
#include "leafwise/dataset_operations.h"

namespace leafwise {
namespace cuda {
namespace {

using Storage = BinColumn::Storage;

constexpr int64_t kColumnAlignment = 128;

// The keys that BinValues searches.
struct BinningTables {
  std::vector<BinValues::Feature> features;
  std::vector<double> keys;
  std::vector<uint16_t> bin_of_key;

  void Add(const BinMapper& mapper, const FeaturePlace& place) {
    const auto first_key = std::ssize(keys);
    keys.insert(keys.end(), mapper.upper_bounds.begin(), mapper.upper_bounds.end());
    if (mapper.is_categorical) {
      std::vector<uint16_t> bins(mapper.categories.size());
      std::iota(bins.begin(), bins.end(), 1);
      std::ranges::sort(bins, {}, [&](uint16_t bin) { return mapper.categories[bin - 1]; });
      keys.resize(first_key);
      bin_of_key.resize(first_key);
      for (const uint16_t bin : bins) {
        keys.push_back(static_cast<double>(mapper.categories[bin - 1]));
        bin_of_key.push_back(bin);
      }
    }
    features.push_back({place, mapper.is_categorical, mapper.ValueToBin(NAN),
                        static_cast<int>(std::ssize(keys) - first_key), first_key});
  }
};

BinColumn ToColumn(const BinMapper& mapper, Buffer<uint16_t> bins) {
  BinColumn column;
  column.storage = StorageFor(mapper);
  if (column.storage == Storage::kBytes) column.bytes.assign(bins.begin(), bins.end());
  if (column.storage == Storage::kShorts) column.shorts = std::move(bins);
  for (size_t row = 0; column.storage == Storage::kSparse && row < bins.size(); ++row) {
    if (bins[row] == mapper.common_bin) continue;
    column.rows.push_back(static_cast<uint32_t>(row));
    if (BinColumn::ListsBins(mapper)) column.shorts.push_back(bins[row]);
  }
  return column;
}

}  // namespace

std::shared_ptr<const Bins> Bins::For(const Context& context, const DevicePointer& device,
                                      const Dataset& data, bool bundle) {
  Dataset::RowStoreCache& cache = data.row_store_cache();
  std::unique_lock lock(cache.mutex);
  std::shared_ptr<const Bins> bins = cache.device_bins;
  if (bins && bins->codes_.device().id() == device->id() && (bundle || !bins->has_bundles_))
    return bins;
  lock.unlock();
  bins = std::make_shared<const Bins>(context, device, data, bundle);
  lock.lock();
  return cache.device_bins = bins;
}

Bins::Bins(const DevicePointer& device, int64_t num_rows, size_t num_features)
    : num_rows_(num_rows),
      column_stride_(CeilDiv(num_rows, kColumnAlignment) * kColumnAlignment),
      places_(num_features),
      codes_(device) {}

Bins::Bins(const Context& context, const DevicePointer& device, const Dataset& data, bool bundle)
    : Bins(device, data.num_rows(), data.num_features()) {
  std::vector<int> alone, sparse;
  for (int feature = 0; feature < data.num_features(); ++feature) {
    if (data.mapper(feature).num_bins() <= 1) continue;
    (bundle && data.column(feature).storage == Storage::kSparse ? sparse : alone)
        .push_back(feature);
  }
  // There is nowhere else to keep a conflict, nor a feature however sparse.
  std::vector<Bundle> bundles = FindBundles(context, data, std::move(sparse), 0, 0);
  std::erase_if(bundles, [&](const Bundle& found) {
    if (found.features.size() == 1) alone.push_back(found.features.front());
    return found.features.size() == 1;
  });
  std::ranges::sort(alone);

  for (const int feature : alone) PlaceAlone(feature, data.mapper(feature));
  for (const Bundle& found : bundles) {
    int next_code = 1;
    for (const int feature : found.features) {
      const BinMapper& mapper = data.mapper(feature);
      places_[feature] = {num_columns_, next_code, mapper.num_bins(), mapper.common_bin};
      next_code += mapper.num_bins();
    }
    ++num_columns_;
    has_bundles_ = true;
  }
  codes_.Reserve(num_columns_ * column_stride_);
  for (const int feature : alone) {
    context.CheckInterrupt();
    UploadAlone(data, feature);
  }
  for (const Bundle& found : bundles) {
    context.CheckInterrupt();
    UploadBundle(data, found.features);
  }
}

Bins::Bins(const Context& context, const DevicePointer& device,
           const std::vector<BinMapper>& mappers, const DeviceInput& input)
    : Bins(device, NumRows(input), mappers.size()) {
  BinningTables tables;
  for (int feature = 0; feature < std::ssize(mappers); ++feature) {
    LEAFWISE_ASSERT(!mappers[feature].keeps_values);
    PlaceAlone(feature, mappers[feature]);
    tables.Add(mappers[feature], places_[feature]);
  }
  codes_.Reserve(num_columns_ * column_stride_);
  if (num_columns_ == 0) return;
  const Array<BinValues::Feature> features(device, tables.features);
  const Array<double> keys(device, tables.keys);
  const Array<uint16_t> bin_of_key(device, tables.bin_of_key);
  ForEachBatch(context, device, input, {}, [&](const DeviceMatrix& batch, int64_t first_row) {
    LaunchForEach(*device, batch.num_rows * CeilDiv(batch.num_columns, BinValues::kFeaturesPerStep),
                  BinValues{batch, features.data(), keys.data(), bin_of_key.data(),
                            codes_.data() + first_row, column_stride_});
  });
}

void Bins::PlaceAlone(int feature, const BinMapper& mapper) {
  places_[feature] = {num_columns_, 0, mapper.num_bins()};
  const int64_t end = int64_t{num_columns_} + places_[feature].num_columns();
  if (end > kMaxFeatures) Refuse("The features have too many bins in all for a GPU");
  num_columns_ = static_cast<int>(end);
}

void Bins::UploadAlone(const Dataset& data, int feature) {
  const BinColumn& column = data.column(feature);
  const FeaturePlace& place = places_[feature];
  if (column.storage == Storage::kBytes)
    return UploadColumn(place.first_column, column.bytes.data());
  Buffer<uint8_t> codes;
  for (int at = place.first_column; at < place.first_column + place.num_columns(); ++at) {
    const auto code_of = [&](int bin) {
      return static_cast<uint8_t>(place.ColumnOf(bin) == at ? place.CodeOf(bin) : 0);
    };
    codes.assign(num_rows_, code_of(data.mapper(feature).common_bin));
    const bool is_sparse = column.storage == Storage::kSparse;
    for (size_t i = 0; i < (is_sparse ? column.rows.size() : codes.size()); ++i)
      codes[is_sparse ? column.rows[i] : i] = code_of(column.BinOfEntry(i, data.mapper(feature)));
    UploadColumn(at, codes.data());
  }
}

void Bins::UploadBundle(const Dataset& data, const std::vector<int>& features) {
  Buffer<uint8_t> codes(num_rows_, 0);
  for (const int feature : features) {
    const BinColumn& column = data.column(feature);
    for (size_t i = 0; i < column.rows.size(); ++i) {
      const int bin = column.BinOfEntry(i, data.mapper(feature));
      codes[column.rows[i]] = static_cast<uint8_t>(places_[feature].CodeOf(bin));
    }
  }
  UploadColumn(places_[features.front()].first_column, codes.data());
}

void Bins::UploadColumn(int column, const uint8_t* codes) {
  codes_.device().Upload(codes_.data() + column * column_stride_, codes, num_rows_);
}

std::vector<BinColumn> Bins::ToHost(const std::vector<BinMapper>& mappers) const {
  LEAFWISE_ASSERT(!has_bundles_);
  std::vector<BinColumn> columns;
  Buffer<uint8_t> codes(num_rows_);
  for (size_t feature = 0; feature < mappers.size(); ++feature) {
    const FeaturePlace& place = places_[feature];
    Buffer<uint16_t> bins(num_rows_, 0);
    for (int slice = 0; slice < place.num_columns(); ++slice) {
      Download<uint8_t>(codes_.device(), codes,
                        codes_.data() + (place.first_column + slice) * column_stride_);
      const int offset = place.is_sliced() ? slice * FeaturePlace::kSliceBins - 1 : 0;
      for (int64_t row = 0; row < num_rows_; ++row)
        bins[row] = codes[row] ? static_cast<uint16_t>(codes[row] + offset) : bins[row];
    }
    columns.push_back(ToColumn(mappers[feature], std::move(bins)));
  }
  return columns;
}

}  // namespace cuda

bool SuitsDeviceBinning(const Dataset::Mappers& mappers, const DeviceInput& input) {
  const auto is_sparse = [](const BinMapper& mapper) {
    return mapper.num_bins() > 1 && StorageFor(mapper) == BinColumn::Storage::kSparse;
  };
  return std::ranges::none_of(*mappers, &BinMapper::keeps_values) &&
         (std::holds_alternative<DeviceMatrix>(input.rows) ||
          std::ranges::count_if(*mappers, is_sparse) < 2);
}

std::shared_ptr<const Dataset> BinOnDevice(const Context& context, Dataset::Mappers mappers,
                                           const DeviceInput& input) {
  CheckShape(cuda::NumRows(input), cuda::NumColumns(input));
  if (cuda::NumColumns(input) != std::ssize(*mappers)) {
    Refuse("The data has ", cuda::NumColumns(input), " columns, but its bins are for ",
           mappers->size(), " features");
  }
  const auto bins = std::make_shared<const cuda::Bins>(context, cuda::Device::Open(input.device_id),
                                                       *mappers, input);
  return std::make_shared<const Dataset>(bins->num_rows(), mappers, bins,
                                         [bins, mappers] { return bins->ToHost(*mappers); });
}

}  // namespace leafwise

// Datasets made from other Datasets, or from their saved arrays.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "leafwise/context.h"
#include "leafwise/dataset.h"

namespace leafwise {

inline constexpr int64_t kMaxFeatures = int64_t{1} << 27;

// Refuses an empty table, or one past the limits.
void CheckShape(int64_t num_rows, int64_t num_features);

// The given rows, which ascend and may repeat, under the same bins.
std::shared_ptr<const Dataset> Subset(const Context& context, const Dataset& data,
                                      std::span<const int64_t> rows);

// The features of `left`, then those of `right`.
std::shared_ptr<const Dataset> JoinFeatures(const Dataset& left, const Dataset& right);

// Whether `data` can validate a model that was trained on `reference`.
bool HaveSameBins(const Dataset& data, const Dataset& reference);
// Whether two Datasets with the same bins put every row in the same ones.
bool HaveSameRows(const Dataset& a, const Dataset& b);

// A Dataset as one array per type of number. docs/data.md gives the order.
template <template <typename> typename Array>
struct DatasetArrays {
  Array<int64_t> integers;
  Array<double> reals;
  Array<uint32_t> rows;
  Array<uint16_t> shorts;
  Array<uint8_t> bytes;
};

template <typename T>
using ArrayView = std::span<const T>;
using FlatDataset = DatasetArrays<Buffer>;
using FlatDatasetView = DatasetArrays<ArrayView>;

// `bytes` is most of the data, and only the columns' own in turn, so a writer may leave it out.
FlatDataset Flatten(const Dataset& data, bool with_bytes = true);
// Trusts nothing in the arrays, and allocates no more than a small multiple of their size.
std::shared_ptr<const Dataset> Unflatten(FlatDatasetView arrays);

// Stands for `bytes`, so that a reader can put them straight into the columns.
struct ByteStream {
  int64_t size;
  std::function<void(std::span<uint8_t>)> read_next;
};
std::shared_ptr<const Dataset> Unflatten(FlatDatasetView arrays, ByteStream bytes);

// Of bytes that stand at `offset` in a file. Those of a file's parts add up to that of the whole.
// It is the sum of the little-endian 32-bit words, each times one more than twice its index.
uint64_t Checksum(std::span<const uint8_t> bytes, uint64_t offset);

// Flatten and Unflatten for bins without rows, which need only `integers` and `reals`.
FlatDataset FlattenMappers(const Dataset::Mappers& mappers);
Dataset::Mappers UnflattenMappers(FlatDatasetView arrays);

}  // namespace leafwise

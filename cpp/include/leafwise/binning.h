// From a table to a Dataset: sample the rows, find each feature's bins, then bin every row.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "leafwise/config.h"
#include "leafwise/context.h"
#include "leafwise/dataset.h"
#include "leafwise/table.h"

namespace leafwise {

class Binner;

// The rows that bins are found from.
struct RowSample {
  std::vector<uint32_t> rows;  // Ascending.
  int64_t population = 0;      // How many rows they stand for.
};

// What the user said of single features, by index.
struct FeatureRules {
  std::vector<int> categorical;
  std::map<int, std::vector<double>> forced_bounds;
  std::map<int, std::vector<double>> exact_bounds = {};  // Kept even if max_bin leaves no room.
};

// A sparse table by row, copied into one by column.
class TransposedTable {
 public:
  // Of the listed rows, or of all if none is.
  TransposedTable(const Context& context, const SparseTable& by_row,
                  std::span<const uint32_t> rows = {});

  // Valid while this lives.
  SparseTable view() const;

 private:
  int64_t num_rows_;
  std::vector<int64_t> offsets_;
  Buffer<int32_t> rows_;
  Buffer<char> values_;  // In the type that they came in.
  ValueType type_;
};

std::vector<int64_t> CountColumnEntries(const Context& context, const SparseTable& by_row);

// Draws among the rows that have weight, just as if the others were not there.
RowSample ChooseSample(const Config& config, int64_t num_rows,
                       std::span<const double> weights = {});

Dataset::Mappers FindBinMappers(const Context& context, const Config& config, const Table& table,
                                const RowSample& sample, const FeatureRules& rules = {});

// Bins rows that arrive in batches. The result does not depend on how they are batched.
class DatasetBuilder {
 public:
  DatasetBuilder(Dataset::Mappers mappers, int64_t num_rows, bool keep_raw_values);
  ~DatasetBuilder();

  void Append(const Context& context, const Table& batch);
  // Leaves the builder empty.
  std::shared_ptr<const Dataset> Finish();

 private:
  void AppendDense(const Context& context, const DenseTable& batch);
  void AppendSlabs(const Context& context, const SparseTable& batch);
  void ReserveEntries(const Context& context, const SparseTable& by_row);
  void AppendSparse(const Context& context, const SparseTable& batch);
  // `values` and `bins` are scratch space.
  void AppendSparseColumn(const SparseTable& batch, int64_t feature, Buffer<double>& values,
                          Buffer<uint16_t>& bins);

  Dataset::Mappers mappers_;
  int64_t num_rows_;
  int64_t rows_done_ = 0;
  std::vector<BinColumn> columns_;
  std::vector<Buffer<double>> raw_values_;
  std::vector<Binner> binners_;  // Made for the first dense batch.
};

// A hash of the values and their places, for rows that are numbered from `first_row`. Those of
// batches add up, modulo 2^64, to that of the whole, whatever their types and layouts.
uint64_t Fingerprint(const Context& context, const Table& table, int64_t first_row);

// All the steps, for a table that is whole.
std::shared_ptr<const Dataset> BuildDataset(const Context& context, const Config& config,
                                            const Table& table, const FeatureRules& rules = {},
                                            std::span<const double> weights = {});
// The same with another Dataset's bins, as a validation set needs.
std::shared_ptr<const Dataset> BuildDataset(const Context& context, const Dataset& reference,
                                            const Table& table);

}  // namespace leafwise

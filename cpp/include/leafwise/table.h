// Views of the caller's feature values. They own nothing.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace leafwise {

enum class ValueType : uint8_t {
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64
};

// Consecutive rows of a column that is kept in chunks, or with a mask of nulls.
struct ColumnChunk {
  int64_t first_row = 0;
  const void* data = nullptr;
  int64_t stride = 0;
  // If not null, row i of the chunk reads as NaN unless bit first_bit + i is set, as in Arrow.
  const uint8_t* validity = nullptr;
  int64_t first_bit = 0;
};

struct Column {
  const void* data = nullptr;
  int64_t stride = 0;  // In bytes; it may be zero or negative.
  ValueType type = ValueType::kFloat64;
  // If not null, the stored numbers index this table, and one outside it reads as NaN.
  const double* dictionary = nullptr;
  int64_t dictionary_size = 0;
  // If there are any, they hold the rows, and `data` is null. None is empty.
  std::span<const ColumnChunk> chunks = {};

  // Reads rows first_row, first_row + 1, ... until `values` is full.
  void Read(int64_t first_row, std::span<double> values) const;
  void Gather(std::span<const uint32_t> rows, double* values) const;
};

// An array of any order, or a data frame.
struct DenseTable {
  int64_t num_rows = 0;
  std::vector<Column> columns;
};

struct IndexArray {
  const void* data = nullptr;
  int64_t size = 0;
  bool is_64_bit = false;

  int64_t operator[](int64_t i) const {
    return is_64_bit ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

// CSR or CSC, with ascending indices in each row or column. An absent entry is zero.
struct SparseTable {
  int64_t num_rows = 0;
  int64_t num_columns = 0;
  bool by_row = true;
  IndexArray offsets;
  IndexArray indices;
  Column values;  // One for each index.

  int64_t num_entries() const { return offsets[offsets.size - 1] - offsets[0]; }
  // Of a table by row.
  SparseTable Rows(int64_t begin, int64_t end) const;

  // Refuses offsets or indices that are out of order or range.
  void Validate() const;
};

// Prediction takes sparse tables only by row.
using Table = std::variant<DenseTable, SparseTable>;

int64_t NumRows(const Table& table);
int64_t NumColumns(const Table& table);

}  // namespace leafwise

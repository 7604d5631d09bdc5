#include "leafwise/table.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "leafwise/error.h"

namespace leafwise {
namespace {

template <typename Stored, typename RowAt>
void ReadAs(const Column& column, RowAt row_at, std::span<double> values) {
  const auto* bytes = static_cast<const char*>(column.data);
  const auto read = [&](auto stride) {
    const size_t count = values.size();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      Stored stored;  // The caller's memory need not be aligned.
      std::memcpy(&stored, bytes + row_at(i) * stride, sizeof stored);
      values[i] = static_cast<double>(stored);
    }
  };
  // A known stride lets consecutive rows be read as vectors.
  constexpr std::integral_constant<int64_t, sizeof(Stored)> kContiguous;
  column.stride == kContiguous ? read(kContiguous) : read(column.stride);
}

template <typename RowAt>
void ReadStored(const Column& column, RowAt row_at, std::span<double> values) {
  switch (column.type) {
    case ValueType::kFloat32:
      return ReadAs<float>(column, row_at, values);
    case ValueType::kFloat64:
      return ReadAs<double>(column, row_at, values);
    case ValueType::kInt8:
      return ReadAs<int8_t>(column, row_at, values);
    case ValueType::kInt16:
      return ReadAs<int16_t>(column, row_at, values);
    case ValueType::kInt32:
      return ReadAs<int32_t>(column, row_at, values);
    case ValueType::kInt64:
      return ReadAs<int64_t>(column, row_at, values);
    case ValueType::kUInt8:
      return ReadAs<uint8_t>(column, row_at, values);
    case ValueType::kUInt16:
      return ReadAs<uint16_t>(column, row_at, values);
    case ValueType::kUInt32:
      return ReadAs<uint32_t>(column, row_at, values);
    case ValueType::kUInt64:
      return ReadAs<uint64_t>(column, row_at, values);
  }
}

template <typename RowAt>
void ReadChunks(const Column& column, RowAt row_at, std::span<double> values) {
  for (size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    const auto next =
        std::ranges::upper_bound(column.chunks, row_at(begin), {}, &ColumnChunk::first_row);
    const ColumnChunk& chunk = next[-1];
    const int64_t end_row = next == column.chunks.end() ? INT64_MAX : next->first_row;
    while (end < values.size() && row_at(end) >= chunk.first_row && row_at(end) < end_row) ++end;

    const auto place_of = [&](size_t i) { return row_at(begin + i) - chunk.first_row; };
    const std::span<double> run = values.subspan(begin, end - begin);
    ReadStored({chunk.data, chunk.stride, column.type}, place_of, run);
    for (size_t i = 0; chunk.validity && i < run.size(); ++i) {
      const auto bit = static_cast<uint64_t>(chunk.first_bit + place_of(i));
      const double choices[] = {std::numeric_limits<double>::quiet_NaN(), run[i]};
      run[i] = choices[chunk.validity[bit / 8] >> bit % 8 & 1];
    }
  }
}

void LookUp(const Column& column, std::span<double> values) {
  if (!column.dictionary) return;
  const auto size = static_cast<double>(column.dictionary_size);
  for (double& value : values) {
    value = value >= 0 && value < size ? column.dictionary[static_cast<int64_t>(value)]
                                       : std::numeric_limits<double>::quiet_NaN();
  }
}

template <typename RowAt>
void ReadRows(const Column& column, RowAt row_at, std::span<double> values) {
  if (column.chunks.empty()) {
    ReadStored(column, row_at, values);
  } else {
    ReadChunks(column, row_at, values);
  }
  LookUp(column, values);
}

}  // namespace

void Column::Read(int64_t first_row, std::span<double> values) const {
  ReadRows(*this, [first_row](size_t i) { return first_row + static_cast<int64_t>(i); }, values);
}

void Column::Gather(std::span<const uint32_t> rows, double* values) const {
  ReadRows(*this, [rows](size_t i) { return int64_t{rows[i]}; }, {values, rows.size()});
}

SparseTable SparseTable::Rows(int64_t begin, int64_t end) const {
  LEAFWISE_ASSERT(by_row && 0 <= begin && begin <= end && end <= num_rows);
  SparseTable part = *this;
  part.num_rows = end - begin;
  part.offsets.data = static_cast<const char*>(offsets.data) + begin * (offsets.is_64_bit ? 8 : 4);
  part.offsets.size = part.num_rows + 1;
  return part;
}

void SparseTable::Validate() const {
  const int64_t num_lines = by_row ? num_rows : num_columns;
  const int64_t line_length = by_row ? num_columns : num_rows;
  if (offsets.size != num_lines + 1) {
    Refuse("The sparse matrix has ", offsets.size, " offsets; its shape needs ", num_lines + 1);
  }
  for (int64_t line = 0; line < num_lines; ++line) {
    const int64_t begin = offsets[line], end = offsets[line + 1];
    if (begin < 0 || end < begin || end > indices.size) {
      Refuse("The sparse matrix's offsets are out of order or range at position ", line);
    }
    int64_t previous = -1;
    for (int64_t entry = begin; entry < end; previous = indices[entry++]) {
      if (indices[entry] <= previous || indices[entry] >= line_length) {
        Refuse("The sparse matrix's index ", indices[entry], " is out of order or range in ",
               by_row ? "row " : "column ", line);
      }
    }
  }
}

int64_t NumRows(const Table& table) {
  return std::visit([](const auto& view) { return view.num_rows; }, table);
}

int64_t NumColumns(const Table& table) {
  if (const auto* sparse = std::get_if<SparseTable>(&table)) return sparse->num_columns;
  return static_cast<int64_t>(std::get<DenseTable>(table).columns.size());
}

}  // namespace leafwise

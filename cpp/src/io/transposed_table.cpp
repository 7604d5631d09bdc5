#include <algorithm>
#include <cstring>
#include <utility>

#include "io/column_rules.h"
#include "leafwise/binning.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// Enough tasks that Ctrl-C is soon heard.
constexpr int64_t kEntriesPerTask = 1 << 22;
// A task has a counter for every column, so it should have at least this many entries for each.
constexpr int64_t kMinEntriesPerCounter = 4;
// The columns' next places are all over memory, so those of later entries are fetched early.
constexpr int64_t kEntriesAhead = 24;

int64_t NumTasks(const Context& context, const SparseTable& by_row) {
  const int64_t num_entries = by_row.num_entries();
  return std::clamp<int64_t>(
      num_entries / (kMinEntriesPerCounter * by_row.num_columns), 1,
      std::max<int64_t>(context.num_threads(), num_entries / kEntriesPerTask));
}

int64_t FirstRow(const SparseTable& by_row, int64_t task, int64_t num_tasks) {
  return by_row.num_rows * task / num_tasks;
}

// The number of entries, by task and then by column.
std::vector<int64_t> CountByTask(const Context& context, const SparseTable& by_row,
                                 int64_t num_tasks) {
  std::vector<int64_t> counts(num_tasks * by_row.num_columns);
  ParallelFor(context, num_tasks, [&](int64_t task, int) {
    const IndexArray indices = by_row.indices;
    const int64_t begin = by_row.offsets[FirstRow(by_row, task, num_tasks)];
    const int64_t end = by_row.offsets[FirstRow(by_row, task + 1, num_tasks)];
    int64_t* of_task = &counts[task * by_row.num_columns];
    for (int64_t entry = begin; entry < end; ++entry) ++of_task[indices[entry]];
  });
  return counts;
}

// Copies each entry of rows [begin, end) to the next place of its column.
template <size_t value_bytes>
void Scatter(const SparseTable& table, int64_t begin, int64_t end, int64_t* next_place,
             int32_t* rows, char* values) {
  const IndexArray indices = table.indices;
  const auto* from = static_cast<const char*>(table.values.data);
  const int64_t stride = table.values.stride, last_entry = table.offsets[end] - 1;
  for (int64_t row = begin, entry = table.offsets[begin]; row < end; ++row) {
    for (const int64_t last = table.offsets[row + 1]; entry < last; ++entry) {
      const int64_t later = next_place[indices[std::min(entry + kEntriesAhead, last_entry)]];
      __builtin_prefetch(rows + later, 1);
      __builtin_prefetch(values + later * value_bytes, 1);
      const int64_t place = next_place[indices[entry]]++;
      rows[place] = static_cast<int32_t>(row);
      std::memcpy(values + place * value_bytes, from + entry * stride, value_bytes);
    }
  }
}

}  // namespace

std::vector<int64_t> CountColumnEntries(const Context& context, const SparseTable& by_row) {
  std::vector<int64_t> counts = CountByTask(context, by_row, NumTasks(context, by_row));
  for (int64_t i = std::ssize(counts) - 1; i >= by_row.num_columns; --i) {
    counts[i - by_row.num_columns] += counts[i];
  }
  counts.resize(by_row.num_columns);
  return counts;
}

TransposedTable::TransposedTable(const Context& context, const SparseTable& by_row)
    : num_rows_(by_row.num_rows), type_(by_row.values.type) {
  LEAFWISE_ASSERT(by_row.by_row && !by_row.values.dictionary);
  const int64_t num_columns = by_row.num_columns;
  CheckShape(num_rows_, num_columns);
  const int64_t num_entries = by_row.num_entries(), num_tasks = NumTasks(context, by_row);
  // By task and column: first the number of entries, and then the place for the next one.
  std::vector<int64_t> places = CountByTask(context, by_row, num_tasks);
  offsets_.resize(num_columns + 1);
  for (int64_t column = 0, place = 0; column < num_columns; offsets_[++column] = place) {
    for (int64_t task = 0; task < num_tasks; ++task) {
      place += std::exchange(places[task * num_columns + column], place);
    }
  }

  const int64_t size = SizeOf(type_);
  const auto scatter = size == 8   ? Scatter<8>
                       : size == 4 ? Scatter<4>
                       : size == 2 ? Scatter<2>
                                   : Scatter<1>;
  rows_.resize(num_entries);
  values_.resize(num_entries * size);
  ParallelFor(context, num_tasks, [&](int64_t task, int) {
    scatter(by_row, FirstRow(by_row, task, num_tasks), FirstRow(by_row, task + 1, num_tasks),
            &places[task * num_columns], rows_.data(), values_.data());
  });
}

SparseTable TransposedTable::view() const {
  return {.num_rows = num_rows_,
          .num_columns = std::ssize(offsets_) - 1,
          .by_row = false,
          .offsets = {offsets_.data(), std::ssize(offsets_), true},
          .indices = {rows_.data(), std::ssize(rows_), false},
          .values = {values_.data(), SizeOf(type_), type_}};
}

}  // namespace leafwise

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

// The listed rows of a table by row, or all, shared out among tasks.
class RowTasks {
 public:
  RowTasks(const Context& context, const SparseTable& table, std::span<const uint32_t> listed)
      : table_(table), listed_(listed) {
    const int64_t entries = table.num_entries() / CeilDiv(table.num_rows, num_rows());
    size_ =
        std::clamp<int64_t>(entries / (kMinEntriesPerCounter * table.num_columns), 1,
                            std::max<int64_t>(context.num_threads(), entries / kEntriesPerTask));
  }

  int64_t size() const { return size_; }
  int64_t num_rows() const { return listed_.empty() ? table_.num_rows : std::ssize(listed_); }

  // Calls visit(a row's place in the list, its first entry, the end of its entries).
  template <typename Visit>
  void VisitRows(int64_t task, Visit visit) const {
    const int64_t end = num_rows() * (task + 1) / size_;
    for (int64_t place = num_rows() * task / size_; place < end; ++place) {
      const int64_t row = listed_.empty() ? place : listed_[place];
      visit(place, table_.offsets[row], table_.offsets[row + 1]);
    }
  }

  // The number of entries, by task and then by column.
  std::vector<int64_t> CountEntries(const Context& context) const {
    std::vector<int64_t> counts(size_ * table_.num_columns);
    ParallelFor(context, size_, [&](int64_t task, int) {
      int64_t* of_task = &counts[task * table_.num_columns];
      VisitRows(task, [of_task, indices = table_.indices](int64_t, int64_t entry, int64_t end) {
        for (; entry < end; ++entry) ++of_task[indices[entry]];
      });
    });
    return counts;
  }

 private:
  const SparseTable& table_;
  std::span<const uint32_t> listed_;
  int64_t size_;
};

// Copies each entry of a task's rows to the next place of its column.
template <size_t value_bytes>
void Scatter(const SparseTable& table, const RowTasks& tasks, int64_t task, int64_t* next_place,
             int32_t* rows, char* values) {
  const IndexArray indices = table.indices;
  const auto* from = static_cast<const char*>(table.values.data);
  const int64_t stride = table.values.stride, last_entry = table.offsets[table.num_rows] - 1;
  tasks.VisitRows(task, [=](int64_t row, int64_t entry, int64_t end) {
    for (; entry < end; ++entry) {
      const int64_t later = next_place[indices[std::min(entry + kEntriesAhead, last_entry)]];
      __builtin_prefetch(rows + later, 1);
      __builtin_prefetch(values + later * value_bytes, 1);
      const int64_t place = next_place[indices[entry]]++;
      rows[place] = static_cast<int32_t>(row);
      std::memcpy(values + place * value_bytes, from + entry * stride, value_bytes);
    }
  });
}

}  // namespace

std::vector<int64_t> CountColumnEntries(const Context& context, const SparseTable& by_row) {
  std::vector<int64_t> counts = RowTasks(context, by_row, {}).CountEntries(context);
  for (int64_t i = std::ssize(counts) - 1; i >= by_row.num_columns; --i) {
    counts[i - by_row.num_columns] += counts[i];
  }
  counts.resize(by_row.num_columns);
  return counts;
}

TransposedTable::TransposedTable(const Context& context, const SparseTable& by_row,
                                 std::span<const uint32_t> rows)
    : type_(by_row.values.type) {
  LEAFWISE_ASSERT(by_row.by_row && !by_row.values.dictionary);
  const int64_t num_columns = by_row.num_columns;
  CheckShape(by_row.num_rows, num_columns);
  const RowTasks tasks(context, by_row, rows);
  num_rows_ = tasks.num_rows();

  // By task and column: first the number of entries, and then the place for the next one.
  std::vector<int64_t> places = tasks.CountEntries(context);
  offsets_.resize(num_columns + 1);
  for (int64_t column = 0, place = 0; column < num_columns; offsets_[++column] = place) {
    for (int64_t task = 0; task < tasks.size(); ++task) {
      place += std::exchange(places[task * num_columns + column], place);
    }
  }

  const int64_t size = SizeOf(type_);
  const auto scatter = size == 8   ? Scatter<8>
                       : size == 4 ? Scatter<4>
                       : size == 2 ? Scatter<2>
                                   : Scatter<1>;
  rows_.resize(offsets_.back());
  values_.resize(offsets_.back() * size);
  ParallelFor(context, tasks.size(), [&](int64_t task, int) {
    scatter(by_row, tasks, task, &places[task * num_columns], rows_.data(), values_.data());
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

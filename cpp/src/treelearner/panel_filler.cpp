#include "treelearner/panel_filler.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "utils/parallel.h"

namespace leafwise {
namespace {

// A block's rows stay in the cache while each column in turn is written into them.
constexpr int64_t kBlockRows = 4096;

struct Entry {
  uint32_t row;
  uint32_t code;
};

// Calls visit(row, bin) for a sparse column's rows in [begin, end).
template <typename Visit>
void VisitEntries(const Dataset& data, int feature, int64_t begin, int64_t end, Visit visit) {
  const BinColumn& column = data.column(feature);
  const BinMapper& mapper = data.mapper(feature);
  const uint32_t* rows = column.rows.data();
  const size_t size = column.rows.size();
  for (size_t i = std::lower_bound(rows, rows + size, begin) - rows; i < size && rows[i] < end;
       ++i) {
    visit(rows[i], column.BinOfEntry(i, mapper));
  }
}

void AddDigit(const Dataset& data, int feature, int stride, int64_t begin,
              std::span<uint16_t> codes) {
  const BinColumn& column = data.column(feature);
  const auto add = [&](auto bin_at) {
    for (size_t i = 0; i < codes.size(); ++i) {
      codes[i] += static_cast<uint16_t>(bin_at(i) * static_cast<uint16_t>(stride));
    }
  };
  if (column.storage == BinColumn::Storage::kBytes) {
    return add([bins = column.bytes.data() + begin](size_t i) { return bins[i]; });
  }
  if (column.storage == BinColumn::Storage::kShorts) {
    return add([bins = column.shorts.data() + begin](size_t i) { return bins[i]; });
  }
  const int common_bin = data.mapper(feature).common_bin;
  add([common_bin](size_t) { return common_bin; });
  VisitEntries(data, feature, begin, begin + std::ssize(codes), [&](uint32_t row, int bin) {
    codes[row - begin] += static_cast<uint16_t>((bin - common_bin) * stride);
  });
}

// Returns, block by block, the bundles' conflicts: the values that found their row taken.
template <typename Code>
std::vector<std::vector<Entry>> FillColumns(const Context& context, const Dataset& data,
                                            std::span<const FeatureGroup> groups,
                                            std::span<const FeatureLayout> layouts, Panel* panel) {
  panel->codes.resize(data.num_rows() * panel->row_bytes);
  const size_t row_length = panel->row_bytes / sizeof(Code);
  std::vector<std::vector<Entry>> conflicts(CeilDiv(data.num_rows(), kBlockRows));
  ParallelForRanges(context, data.num_rows(), kBlockRows, [&](int64_t begin, int64_t end, int) {
    std::vector<uint16_t> codes;
    for (size_t column = 0; column < groups.size(); ++column) {
      codes.assign(end - begin, 0);
      for (const int feature : groups[column].features) {
        const FeatureLayout& layout = layouts[feature];
        if (groups[column].kind != FeatureGroup::Kind::kBundled) {
          AddDigit(data, feature, layout.stride, begin, codes);
          continue;
        }
        VisitEntries(data, feature, begin, end, [&](uint32_t row, int bin) {
          const int code = layout.first_code + bin;
          if (codes[row - begin] == 0) {
            codes[row - begin] = static_cast<uint16_t>(code - panel->first_code_of_column[column]);
          } else {
            conflicts[begin / kBlockRows].push_back({row, static_cast<uint32_t>(code)});
          }
        });
      }
      Code* place = reinterpret_cast<Code*>(panel->codes.data()) + begin * row_length + column;
      const size_t step = row_length;
      for (const uint16_t code : codes) {
        *place = static_cast<Code>(code);
        place += step;
      }
    }
  });
  return conflicts;
}

// Sorts entries by row. for_each_entry(block, visit) calls visit(row, code) for one block of rows.
template <typename ForEachEntry>
void FillEntries(const Context& context, int64_t num_rows, int64_t num_blocks,
                 ForEachEntry for_each_entry, Panel* panel) {
  Buffer<int64_t>& offsets = panel->entry_offsets;
  offsets.assign(num_rows + 1, 0);
  ParallelFor(context, num_blocks, [&](int64_t block, int) {
    for_each_entry(block, [&](uint32_t row, uint32_t) { ++offsets[row]; });
  });
  // Each row's offset starts at its end, and moves to its beginning as the row is filled.
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  panel->entries.resize(offsets.back());
  ParallelFor(context, num_blocks, [&](int64_t block, int) {
    for_each_entry(block,
                   [&](uint32_t row, uint32_t code) { panel->entries[--offsets[row]] = code; });
  });
}

void FillSparsePanel(const Context& context, const Dataset& data,
                     std::span<const FeatureGroup> groups, std::span<const FeatureLayout> layouts,
                     Panel* panel) {
  int64_t num_entries = 0;
  for (const FeatureGroup& group : groups)
    num_entries += std::ssize(data.column(group.features[0]).rows);
  // Every block searches every column, so it must find some entries in each.
  constexpr int64_t kEntriesPerSearch = 32;
  const int64_t most_blocks = 1 + num_entries / (std::ssize(groups) * kEntriesPerSearch);
  const int64_t block_rows = std::max(kBlockRows, CeilDiv(data.num_rows(), most_blocks));
  const auto for_each_entry = [&](int64_t block, auto visit) {
    for (const FeatureGroup& group : groups) {
      const int first_code = layouts[group.features[0]].first_code;
      VisitEntries(data, group.features[0], block * block_rows, (block + 1) * block_rows,
                   [&](uint32_t row, int bin) { visit(row, first_code + bin); });
    }
  };
  FillEntries(context, data.num_rows(), CeilDiv(data.num_rows(), block_rows), for_each_entry,
              panel);
}

}  // namespace

void FillPanel(const Context& context, const Dataset& data, std::span<const FeatureGroup> groups,
               std::span<const FeatureLayout> layouts, Panel* panel) {
  if (panel->row_bytes == 0) return FillSparsePanel(context, data, groups, layouts, panel);
  const auto fill_columns = panel->code_bytes == 1 ? FillColumns<uint8_t> : FillColumns<uint16_t>;
  const auto conflicts = fill_columns(context, data, groups, layouts, panel);
  if (std::ranges::all_of(conflicts, [](const auto& block) { return block.empty(); })) return;
  const auto for_each_conflict = [&](int64_t block, auto visit) {
    for (const Entry& entry : conflicts[block]) visit(entry.row, entry.code);
  };
  FillEntries(context, data.num_rows(), std::ssize(conflicts), for_each_conflict, panel);
}

}  // namespace leafwise

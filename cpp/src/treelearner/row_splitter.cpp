#include "treelearner/row_splitter.h"

#include <algorithm>
#include <numeric>

#include "io/value_column.h"
#include "simd/partition_kernel.h"
#include "simd/target.h"
#include "utils/parallel.h"

namespace leafwise {

int ShardRowsFor(int64_t num_rows, int num_threads) {
  constexpr int64_t kMinShardRows = 4096;
  // A shard is visited leaf by leaf, so its scores or gradients should fit the L2 cache.
  constexpr int64_t kShardRows = kMaxShardRows / 2;
  const int64_t rows_per_round = kShardRows * num_threads;
  const int64_t num_shards = CeilDiv(std::max<int64_t>(num_rows, 1), rows_per_round) * num_threads;
  return static_cast<int>(std::max(CeilDiv(num_rows, num_shards), kMinShardRows));
}

void RowSplitter::Aim(const Dataset& data, const BinSplit& split) {
  split_ = &split;
  mapper_ = &data.mapper(split.feature);
  column_ = &data.column(split.feature);
  if (split.cut) return;
  if (std::ssize(goes_left_) < mapper_->num_bins()) goes_left_.resize(mapper_->num_bins());
  split.MarkLeftBins(*mapper_, goes_left_.data());
}

void RowSplitter::Prefetch(ShardRows rows) const {
  // Closer rows touch most cache lines in turn, which the processor foresees by itself.
  constexpr size_t kFewestRowsApart = 24;
  if (rows.offsets.empty() || rows.offsets.size() * kFewestRowsApart > rows.offsets.back()) return;
  const auto prefetch = [&](const auto* bins) {
    for (const uint16_t offset : rows.offsets) __builtin_prefetch(bins + rows.first_row + offset);
  };
  if (column_->storage == BinColumn::Storage::kBytes) prefetch(column_->bytes.data());
  if (column_->storage == BinColumn::Storage::kShorts) prefetch(column_->shorts.data());
}

int RowSplitter::Split(ShardRows rows) {
  if (rows.offsets.empty()) return 0;
  if (split_->cut) return SplitByValue(rows);
  const BinColumn& column = *column_;
  const auto& kernels = simd::Active<PartitionKernels>();
  const auto count = static_cast<int>(rows.offsets.size());
  if (column.storage == BinColumn::Storage::kBytes) {
    return kernels.by_bytes(column.bytes.data() + rows.first_row, goes_left_.data(),
                            rows.offsets.data(), count, ScratchFor(rows));
  }
  if (column.storage == BinColumn::Storage::kShorts) {
    return kernels.by_shorts(column.shorts.data() + rows.first_row, goes_left_.data(),
                             rows.offsets.data(), count, ScratchFor(rows));
  }
  return SplitSparse(rows);
}

// Marks the few rows that part from the common bin, which makes a dense column of two bins.
int RowSplitter::SplitSparse(ShardRows rows) {
  const BinColumn& column = *column_;
  is_exception_.resize(kMaxShardRows, 0);
  const auto entry_at = [&](int64_t offset) {
    return std::lower_bound(column.rows.begin(), column.rows.end(), rows.first_row + offset) -
           column.rows.begin();
  };
  const int64_t begin = entry_at(rows.offsets.front()), end = entry_at(rows.offsets.back() + 1);
  const uint8_t common_side = goes_left_[mapper_->common_bin];
  uint8_t* is_exception = is_exception_.data();
  const uint32_t* entry_rows = column.rows.data();
  const auto mark = [&, first_row = rows.first_row](auto side_of) {
    for (int64_t entry = begin; entry < end; ++entry) {
      is_exception[entry_rows[entry] - first_row] = side_of(entry) ^ common_side;
    }
  };
  if (column.shorts.empty() && begin < end) {
    mark([side = goes_left_[column.BinOfEntry(0, *mapper_)]](int64_t) { return side; });
  } else {
    mark([bins = column.shorts.data(), sides = goes_left_.data()](int64_t entry) {
      return sides[bins[entry]];
    });
  }
  const uint8_t sides[] = {common_side, static_cast<uint8_t>(!common_side)};
  const int num_left = simd::Active<PartitionKernels>().by_bytes(
      is_exception, sides, rows.offsets.data(), static_cast<int>(rows.offsets.size()),
      ScratchFor(rows));
  mark([common_side](int64_t) { return common_side; });
  return num_left;
}

int RowSplitter::SplitByValue(ShardRows rows) {
  const MissingType missing_type = mapper_->missing_type;
  uint16_t* left = rows.offsets.data();
  uint16_t* const scratch = ScratchFor(rows);
  uint16_t* right = scratch;
  VisitValues(
      column_->exact, rows.first_row, rows.offsets,
      [&, cut = *split_->cut, default_left = split_->default_left](uint16_t offset, double value) {
        const bool is_left = IsMissing(value, missing_type) ? default_left : IsAtMost(value, cut);
        *left = *right = offset;
        left += is_left;
        right += !is_left;
      });
  std::copy(scratch, right, left);
  return static_cast<int>(left - rows.offsets.data());
}

int RowSplitter::Select(std::span<const uint8_t> mask, ShardRows rows) {
  constexpr uint8_t kSides[] = {0, 1};
  return simd::Active<PartitionKernels>().by_bytes(
      mask.data() + rows.first_row, kSides, rows.offsets.data(),
      static_cast<int>(rows.offsets.size()), ScratchFor(rows));
}

void RowSplitter::Route(const Dataset& data, const Tree& tree, std::span<const BinSplit> splits,
                        ShardRows rows, const LeafVisitor& visit) {
  std::vector<std::pair<int, std::span<uint16_t>>> pending = {
      {splits.empty() ? ~0 : 0, rows.offsets}};
  while (!pending.empty()) {
    const auto [node, offsets] = pending.back();
    pending.pop_back();
    if (offsets.empty()) continue;
    if (node < 0) {
      visit(~node, {rows.first_row, offsets});
      continue;
    }
    Aim(data, splits[node]);
    const int num_left = Split({rows.first_row, offsets});
    pending.emplace_back(tree.right_child[node], offsets.subspan(num_left));
    pending.emplace_back(tree.left_child[node], offsets.first(num_left));
  }
}

uint16_t* RowSplitter::ScratchFor(ShardRows rows) {
  scratch_.resize(std::max(scratch_.size(), rows.offsets.size() + kPartitionSlack));
  return scratch_.data();
}

void ForEachShard(const Context& context, int64_t num_rows,
                  const std::function<void(ShardRows)>& visit) {
  const int shard_rows = ShardRowsFor(num_rows, context.num_threads());
  ParallelForRanges(context, num_rows, shard_rows, [&](int64_t begin, int64_t end, int) {
    Buffer<uint16_t> offsets(end - begin);
    std::iota(offsets.begin(), offsets.end(), uint16_t{0});
    visit({begin, offsets});
  });
}

}  // namespace leafwise

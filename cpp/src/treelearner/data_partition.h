#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "leafwise/buffer.h"
#include "leafwise/context.h"
#include "leafwise/dataset.h"
#include "treelearner/bin_split.h"
#include "treelearner/row_leaves.h"
#include "treelearner/row_splitter.h"
#include "utils/prefetch.h"

namespace leafwise {

inline constexpr int kRootNode = 0;

// Which rows each node of the growing tree holds: in every shard, one run of the shard's list.
class DataPartition {
 public:
  struct NodeSplit {
    int node;
    int left_child;  // The right child is the next node.
    const BinSplit* split;
    int64_t num_rows;
  };

  explicit DataPartition(const Dataset& data) : data_(data) {}

  // Gives the root the rows whose byte in `bag` is 1, or all if `bag` is empty.
  void Reset(const Context& context, int shard_rows, std::span<const uint8_t> bag);
  void Split(const Context& context, std::span<const NodeSplit> splits);
  // Lets the node be split another way.
  void Undo(const NodeSplit& split);

  int64_t num_rows() const { return data_.num_rows(); }
  int num_shards() const { return num_shards_; }
  bool is_bagged() const { return is_bagged_; }
  int64_t NumRows(int node) const;

  // A node's rows ascend until it is split.
  ShardRows Rows(int node, int shard) {
    const Run run = runs_[static_cast<size_t>(node) * num_shards_ + shard];
    const ShardRows all = AllRows(shard);
    return {all.first_row, all.offsets.subspan(run.begin, run.size)};
  }
  ShardRows AllRows(int shard) {
    const int64_t first_row = int64_t{shard} * shard_rows_;
    const auto size =
        static_cast<size_t>(std::min<int64_t>(shard_rows_, data_.num_rows() - first_row));
    return {first_row, {offsets_.data() + first_row, size}};
  }
  ShardRows OutOfBagRows(int shard);
  // A row that is out of the bag is marked with the number of leaves.
  template <typename Leaf>
  void MarkLeaves(int shard, std::span<const int> node_of_leaf, Leaf* leaf_of_row) {
    Prefetch(AllRows(shard).offsets);
    if (is_bagged_)
      std::fill_n(leaf_of_row, AllRows(shard).offsets.size(),
                  static_cast<Leaf>(node_of_leaf.size()));
    for (int leaf = 0; leaf < std::ssize(node_of_leaf); ++leaf) {
      MarkLeaf(leaf, Rows(node_of_leaf[leaf], shard), leaf_of_row);
    }
  }

  // Writes the node's rows from its `first`-th on, until `rows` is full.
  void ListRows(int node, int64_t first, std::span<uint32_t> rows) const;
  std::vector<uint32_t> ListRows(int node) const;

 private:
  struct Run {
    int32_t begin;
    int32_t size;
  };

  const Dataset& data_;
  int shard_rows_ = 0;
  int num_shards_ = 0;
  bool is_bagged_ = false;
  Buffer<uint16_t> offsets_;
  Buffer<Run> runs_;                    // By node, then by shard.
  std::vector<RowSplitter> splitters_;  // By worker.
};

}  // namespace leafwise

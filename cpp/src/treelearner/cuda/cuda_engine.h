#pragma once

#include <memory>
#include <span>
#include <vector>

#include "treelearner/cuda/device_scanner.h"
#include "treelearner/cuda/histogram_batch.h"
#include "treelearner/cuda/histogram_slots.h"
#include "treelearner/cuda/partition_kernels.h"
#include "treelearner/engine.h"

namespace leafwise {

// Refuses, by name, an option that a GPU cannot serve.
void CheckTrainsOnDevice(const Config& config);

// The engine on a GPU. A batch is one upload, a kernel for each step and one wait, however many
// leaves it has. Its sums are the CPU's integers, so its trees are the CPU's.
class CudaEngine final : public Engine {
 public:
  // `features` ascend.
  CudaEngine(const Context& context, const Dataset& data, const SplitRules& rules,
             std::vector<int> features);

  const std::vector<int>& features() const override { return features_; }
  bool runs_far_ahead() const override { return true; }
  bool chooses_feature() const override { return true; }
  bool HasRoomInBatch(const Context&, int num_leaves, int64_t) const override {
    return num_leaves <= most_expansions_ && 2 * num_leaves <= slots_.capacity();
  }

  GradientSum StartTree(const Context& context, Gradients gradients,
                        std::span<const uint8_t> bag) override;
  void Expand(const Context& context, std::span<Expansion> batch) override;
  void Search(const Context& context, LeafSearch* leaf) override;
  void Release(int node) override { slots_.Release(node); }
  std::vector<GradientSum> SumLeaves(const Context& context,
                                     std::span<const int> node_of_leaf) override;

  // The options that need these are refused.
  DataPartition& partition() override;
  void Survey(const Context& context, LeafSearch* leaf) override;
  GradientSum SumLeft(const Context& context, int node, int spare_nodes,
                      const BinSplit& split) override;

  // On the GPU: the leaf of each row in the last tree's bag.
  const uint16_t* leaf_of_row() const { return leaf_of_row_.data(); }
  // The same on the host, as ascending rows.
  std::vector<std::vector<uint32_t>> RowsOfLeaves() const;

 private:
  struct Node {
    int list = 0;
    int64_t begin = 0;
    cuda::Sums total = {};
    int left_child = kNoNode;
    bool widens = false;  // Its histogram has wider cells than the rows.
  };

  uint32_t* RowsOf(int list, int64_t begin) const {
    return lists_.data() + list * data_.num_rows() + begin;
  }
  void PlanSplit(const Node& node, const cuda::Decision& decision);
  uint64_t* PlanHistogram(int node, uint64_t* parent, bool parent_widens);
  void PlanScan(LeafSearch* leaf, int parent, const uint64_t* histogram);
  void RunBatch();

  const Dataset& data_;
  const Config& config_;
  const std::vector<int> features_;
  const cuda::DevicePointer device_;
  const std::shared_ptr<const cuda::Bins> bins_;
  const int most_expansions_;
  cuda::Array<uint32_t> lists_;
  cuda::Array<uint16_t> leaf_of_row_;
  cuda::Parcel parcel_;
  cuda::DeviceGradients gradients_;
  cuda::HistogramBatch histograms_;
  cuda::DeviceScanner scanner_;
  cuda::HistogramSlots slots_;

  // Of the tree being grown.
  std::vector<Node> nodes_;
  std::span<const uint8_t> bag_;
  int num_leaves_ = 0;

  // Of the next batch.
  std::vector<cuda::PartitionRows::Job> splits_;
  std::vector<uint32_t> decision_sets_;
};

}  // namespace leafwise

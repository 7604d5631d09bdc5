#include "treelearner/cuda/cuda_engine.h"

#include <algorithm>

#include "cuda/kernels.h"
#include "treelearner/cuda/decisions.h"

namespace leafwise {

using namespace cuda;

namespace {

// A row's leaf takes two bytes.
constexpr int kMostLeaves = 1 << 16;
// Enough for a level of 1,000 leaves. On very wide data the second limit bounds the scan's memory.
constexpr int64_t kMostExpansions = 512;
constexpr int64_t kMostScannedBins = 1 << 28;

int MostExpansions(const Config& config, const Dataset& data) {
  int64_t num_bins = 0;
  for (const BinMapper& mapper : *data.mappers()) num_bins += std::max(mapper.num_bins(), 16);
  return static_cast<int>(std::clamp<int64_t>(
      kMostScannedBins / num_bins, 1, std::min<int64_t>(kMostExpansions, config.num_leaves / 2)));
}

// Returns how many chunks the jobs have in all.
template <typename Kernel>
int NumberChunks(std::vector<typename Kernel::Job>* jobs) {
  int num_chunks = 0;
  for (auto& job : *jobs) {
    job.first_chunk = num_chunks;
    num_chunks += static_cast<int>(CeilDiv(job.num_rows, Kernel::kChunkRows));
  }
  return num_chunks;
}

bool IsSearched(const LeafSearch& leaf) { return !leaf.candidates.empty(); }

}  // namespace

void CheckTrainsOnDevice(const Config& config) {
  const auto refuse_if = [&](bool is_used, const char* name,
                             const char* advice = "Use device=cpu") {
    if (is_used) Refuse("Cannot use ", name, "=", config.ValueAsText(name), " on a GPU. ", advice);
  };
  const bool is_monotone = std::ranges::any_of(config.monotone_constraints, std::identity());
  refuse_if(config.tree_method != "hist", "tree_method", "Use hist, or device=cpu");
  refuse_if(config.linear_tree, "linear_tree");
  refuse_if(config.num_leaves > kMostLeaves, "num_leaves", "Use 65536 at most, or device=cpu");
  refuse_if(is_monotone && config.monotone_constraints_method != "basic",
            "monotone_constraints_method", "Use basic, or device=cpu");
  refuse_if(is_monotone && config.monotone_penalty != 0, "monotone_penalty");
  refuse_if(!config.forcedsplits_filename.empty(), "forcedsplits_filename");
  refuse_if(!config.preferences.empty(), "preferred_splits");
  refuse_if(config.cegb_penalty_split != 0, "cegb_penalty_split");
  refuse_if(!config.cegb_penalty_feature_lazy.empty(), "cegb_penalty_feature_lazy");
  refuse_if(!config.cegb_penalty_feature_coupled.empty(), "cegb_penalty_feature_coupled");
  refuse_if(config.num_gpu > 1, "num_gpu", "Training uses one");
  refuse_if(!config.gpu_device_id_list.empty(), "gpu_device_id_list",
            "Pick one with gpu_device_id");
}

CudaEngine::CudaEngine(const Context& context, const Dataset& data, const SplitRules& rules,
                       std::vector<int> features)
    : data_(data),
      config_(rules.config()),
      features_(std::move(features)),
      device_(Device::Open(rules.config().gpu_device_id)),
      bins_(Bins::For(context, device_, data, rules.config().enable_bundle)),
      most_expansions_(MostExpansions(rules.config(), data)),
      lists_(device_, 2 * data.num_rows()),
      leaf_of_row_(device_, data.num_rows()),
      parcel_(device_),
      gradients_(device_, data.num_rows()),
      histograms_(device_, *bins_, gradients_),
      scanner_(device_, rules, data, *bins_, features_, 2 * most_expansions_),
      slots_(device_, histograms_.num_groups(),
             std::min<int64_t>(rules.config().num_leaves, data.num_rows()),
             rules.config().histogram_pool_size) {
  leaf_of_row_.Zero(leaf_of_row_.size());
}

GradientSum CudaEngine::StartTree(const Context& context, Gradients gradients,
                                  std::span<const uint8_t> bag) {
  context.CheckInterrupt();
  splits_.clear();
  decision_sets_.clear();
  histograms_.Clear();
  scanner_.ClearBatch();
  bag_ = bag;
  const Sums total = gradients_.Reset(gradients, bag, config_, RowsOf(0, 0));
  slots_.Reset(NumWords(gradients_.quantization().sum_layout));
  nodes_.assign(1, {bag.empty() ? 0 : 1, 0, total});
  if (!bag.empty()) {
    // The bag is a column like any other, whose code 1 goes left.
    decision_sets_.assign(Decision::kSetWords, 0);
    SetBit(decision_sets_.data(), 1);
    PlanSplit({0, 0, {0, 0, data_.num_rows()}}, {bag.data(), 1, 0});
    RunBatch();
  }
  return gradients_.units().Decode(total);
}

void CudaEngine::Search(const Context&, LeafSearch* leaf) {
  LEAFWISE_ASSERT(leaf->node == kRootNode);
  slots_.BeginBatch();
  PlanScan(leaf, kNoNode, PlanHistogram(kRootNode, nullptr, false));
  RunBatch();
}

void CudaEngine::Expand(const Context& context, std::span<Expansion> batch) {
  context.CheckInterrupt();
  slots_.BeginBatch();
  const auto smaller_side = [](const Expansion& expansion) {
    return expansion.children[0].sum.count < expansion.children[1].sum.count ? 0 : 1;
  };
  // First the parents, so that none of them is evicted.
  std::vector<uint64_t*> parents;
  for (const Expansion& expansion : batch) {
    const int left = expansion.children[0].node;
    nodes_.resize(std::max<size_t>(nodes_.size(), left + 2));
    Node& node = nodes_[expansion.node];
    const Sums& left_total = scanner_.LeftOf(expansion.node);
    LEAFWISE_ASSERT(left_total.count == expansion.children[0].sum.count);
    node.left_child = left;
    nodes_[left] = {1 - node.list, node.begin, left_total};
    nodes_[left + 1] = {1 - node.list, node.begin + left_total.count, node.total - left_total};
    const BinSplit& split = *expansion.split;
    PlanSplit(node, Decide(split, data_.mapper(split.feature), *bins_, &decision_sets_));

    const LeafSearch& larger = expansion.children[1 - smaller_side(expansion)];
    parents.push_back(IsSearched(larger) ? slots_.HandOver(expansion.node, larger.node) : nullptr);
    slots_.Release(expansion.node);
  }

  for (size_t i = 0; i < batch.size(); ++i) {
    Expansion& expansion = batch[i];
    for (const int side : {0, 1}) {
      LeafSearch& child = expansion.children[side];
      const bool is_smaller = side == smaller_side(expansion);
      uint64_t* histogram = parents[i];
      const bool widens = nodes_[child.node].widens = nodes_[expansion.node].widens;
      if (parents[i] ? is_smaller : IsSearched(child))
        histogram = PlanHistogram(child.node, parents[i], widens);
      if (IsSearched(child)) PlanScan(&child, expansion.node, histogram);
    }
  }
  RunBatch();
}

void CudaEngine::PlanSplit(const Node& node, const Decision& decision) {
  splits_.push_back({RowsOf(node.list, node.begin), RowsOf(1 - node.list, node.begin),
                     static_cast<int>(node.total.count), 0, decision});
}

uint64_t* CudaEngine::PlanHistogram(int id, uint64_t* parent, bool parent_widens) {
  Node& node = nodes_[id];
  const int spill_rows = gradients_.quantization().spill_rows;
  node.widens = spill_rows > 0 && node.total.count > spill_rows;
  uint64_t* const histogram = slots_.Acquire(id);
  histograms_.Add(RowsOf(node.list, node.begin), static_cast<int>(node.total.count),
                  {histogram, parent, node.widens, parent_widens});
  return histogram;
}

void CudaEngine::PlanScan(LeafSearch* leaf, int parent, const uint64_t* histogram) {
  const Node& node = nodes_[leaf->node];
  const Quantization& quantization = gradients_.quantization();
  scanner_.Add(leaf, parent, node.total, histogram,
               node.widens ? quantization.sum_layout : quantization.row_layout);
}

void CudaEngine::RunBatch() {
  const int num_split_chunks = NumberChunks<PartitionRows>(&splits_);
  const auto splits = parcel_.Add(splits_);
  const auto sets = parcel_.Add(decision_sets_);
  const auto filled = parcel_.Add(std::vector<uint32_t>(2 * splits_.size()));
  histograms_.Pack(&parcel_);
  scanner_.Pack(&parcel_);
  parcel_.Send();

  Launch(*device_, num_split_chunks,
         PartitionRows{parcel_[splits],
                       static_cast<int>(splits_.size()),
                       {parcel_[sets], bins_->column_stride()},
                       parcel_[filled]});
  histograms_.Run(parcel_);
  scanner_.Run(parcel_, gradients_);
  splits_.clear();
  decision_sets_.clear();
}

std::vector<GradientSum> CudaEngine::SumLeaves(const Context&, std::span<const int> node_of_leaf) {
  num_leaves_ = static_cast<int>(node_of_leaf.size());
  std::vector<GradientSum> sums(num_leaves_);
  std::vector<LabelRows::Job> jobs;
  std::vector<int> pending;
  for (int leaf = 0; leaf < num_leaves_; ++leaf) {
    sums[leaf].count = nodes_[node_of_leaf[leaf]].total.count;
    // The rows of a leaf that was expanded in vain are with its descendants.
    for (pending = {node_of_leaf[leaf]}; !pending.empty();) {
      const Node& node = nodes_[pending.back()];
      pending.pop_back();
      if (node.left_child != kNoNode) {
        pending.insert(pending.end(), {node.left_child, node.left_child + 1});
      } else {
        jobs.push_back(
            {RowsOf(node.list, node.begin), static_cast<int>(node.total.count), 0, leaf});
      }
    }
  }
  const int num_chunks = NumberChunks<LabelRows>(&jobs);
  const auto ticket = parcel_.Add(jobs);
  parcel_.Send();
  Launch(*device_, num_chunks,
         LabelRows{parcel_[ticket], static_cast<int>(jobs.size()), leaf_of_row_.data()});
  gradients_.SumPrecisely(leaf_of_row_.data(), sums);
  return sums;
}

std::vector<std::vector<uint32_t>> CudaEngine::RowsOfLeaves() const {
  Buffer<uint16_t> leaves(data_.num_rows());
  Buffer<uint8_t> bag(bag_.size());
  leaf_of_row_.CopyTo(leaves);
  Download<uint8_t>(*device_, bag, bag_.data());
  std::vector<std::vector<uint32_t>> rows(num_leaves_);
  for (uint32_t row = 0; row < leaves.size(); ++row) {
    if (bag.empty() || bag[row]) rows[leaves[row]].push_back(row);
  }
  return rows;
}

DataPartition& CudaEngine::partition() { FailAssertion("rows on the host", __FILE__, __LINE__); }

void CudaEngine::Survey(const Context&, LeafSearch*) {
  FailAssertion("no survey", __FILE__, __LINE__);
}

GradientSum CudaEngine::SumLeft(const Context&, int, int, const BinSplit&) {
  FailAssertion("no forced split", __FILE__, __LINE__);
}

}  // namespace leafwise

#include "boosting/cuda/device_rounds.h"

#include "boosting/cuda/device_scores.h"
#include "cuda/kernels.h"
#include "objective/row_losses.h"
#include "treelearner/cuda/decisions.h"

namespace leafwise::cuda {

struct DeviceRounds::SentTree {
  bool has_nodes;
  Parcel::Ticket<AddLeafValues::Node> nodes;
  Parcel::Ticket<uint32_t> sets;
  Parcel::Ticket<double> leaf_values;
};

DeviceRounds::DeviceRounds(const DevicePointer& device, const Objective* objective,
                           const ScoredSet& train)
    : device_(device),
      losses_(std::make_unique<RowLosses>()),
      labels_(device),
      weights_(device),
      gradients_(device, train.num_scores()),
      hessians_(device, objective && objective->has_unit_hessian() ? 0 : train.num_scores()),
      parcel_(device) {
  if (objective) objective->DescribeRows(losses_.get());
  labels_.Assign(losses_->labels);
  if (computes_gradients()) weights_.Assign(train.metadata()->weights);
}

DeviceRounds::~DeviceRounds() = default;

void DeviceRounds::ComputeGradients(ScoredSet& train, std::optional<double> only_score,
                                    std::span<const double> scores, bool with_hessians) {
  if (with_hessians) hessians_.Reserve(gradients_.size());
  has_hessians_ = with_hessians;
  gradients_.Assign(scores);
  if (only_score)
    LaunchForEach(*device_, std::ssize(gradients()), FillScores{*only_score, gradients_.data()});
  const double* at =
      scores.empty() && !only_score ? train.ReadOnDevice().scores.data() : gradients_.data();
  const int64_t num_rows = train.num_rows();
  const auto arrays_of = [&](int64_t k) {
    return GradientArrays{at + k * num_rows, labels_.data(), weights_.data(),
                          gradients_.data() + k * num_rows,
                          with_hessians ? hessians_.data() + k * num_rows : nullptr};
  };
  if (losses_->by_class.empty()) {
    const auto num_class = static_cast<int>(train.num_scores() / num_rows);
    return LaunchForEach(*device_, num_rows, SoftmaxGradients{num_class, num_rows, arrays_of(0)});
  }
  for (int64_t k = 0; k < std::ssize(losses_->by_class); ++k) {
    const auto launch = [&]<typename Loss>(const Loss& loss) {
      LaunchForEach(*device_, num_rows, PointwiseGradients<Loss>{loss, arrays_of(k)});
    };
    std::visit(launch, losses_->by_class[k]);
  }
}

void DeviceRounds::SetGradients(std::span<const double> gradients,
                                std::span<const double> hessians) {
  gradients_.Assign(gradients);
  hessians_.Assign(hessians);
  has_hessians_ = !hessians.empty();
}

void DeviceRounds::SendTrees(std::span<const std::shared_ptr<const Tree>> trees,
                             std::span<ScoredSet> sets, std::span<const uint8_t> bag) {
  sent_.clear();
  const Dataset& data = sets.front().features();
  for (const auto& tree : trees) {
    std::vector<BinSplit> splits;
    const auto leaf_values = parcel_.Add(tree->leaf_value);
    for (ScoredSet& set : sets) {
      const Bins& bins = *set.ReadOnDevice().bins;
      std::vector<AddLeafValues::Node> nodes;
      std::vector<uint32_t> words;
      const bool is_walked = !bag.empty() || &set != &sets.front() || &tree != &trees.back();
      if (is_walked && splits.empty()) splits = ToBinSplits(*tree, data).value();
      for (int node = 0; is_walked && node < tree->num_nodes(); ++node) {
        nodes.push_back({Decide(splits[node], data.mapper(splits[node].feature), bins, &words),
                         tree->left_child[node], tree->right_child[node]});
      }
      sent_.push_back({!nodes.empty(), parcel_.Add(nodes), parcel_.Add(words), leaf_values});
    }
  }
  parcel_.Send();
}

void DeviceRounds::AddTrees(std::span<ScoredSet> sets, const uint16_t* leaf_of_row,
                            std::span<const uint8_t> bag) {
  for (size_t i = 0; i < sent_.size(); ++i) {
    const SentTree& tree = sent_[i];
    ScoredSet& set = sets[i % sets.size()];
    const DeviceScores& target = set.ChangeOnDevice();
    const bool has_leaves = i == sent_.size() - sets.size();
    LaunchForEach(*device_, set.num_rows(),
                  AddLeafValues{tree.has_nodes ? parcel_[tree.nodes] : nullptr,
                                {parcel_[tree.sets], target.bins->column_stride()},
                                parcel_[tree.leaf_values],
                                has_leaves ? leaf_of_row : nullptr,
                                DataOrNull(bag),
                                target.scores.data() + i / sets.size() * set.num_rows()});
  }
}

}  // namespace leafwise::cuda

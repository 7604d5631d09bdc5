#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "boosting/scored_set.h"
#include "cuda/array.h"
#include "objective/objective.h"

namespace leafwise::cuda {

// GBDT's work on every row, on a GPU: the derivatives before the trees, and the scores after them.
class DeviceRounds {
 public:
  // The objective is null if it is custom.
  DeviceRounds(const DevicePointer& device, const Objective* objective, const ScoredSet& train);
  ~DeviceRounds();

  const DevicePointer& device() const { return device_; }

  // The objective's derivatives need nothing but each row's own scores.
  bool computes_gradients() const { return labels_.size() > 0; }
  // At `only_score` or the host's `scores`; or with neither, at the training set's own.
  void ComputeGradients(ScoredSet& train, std::optional<double> only_score,
                        std::span<const double> scores, bool with_hessians);
  // Takes derivatives from the host.
  void SetGradients(std::span<const double> gradients, std::span<const double> hessians);
  void CopyGradientsTo(std::span<double> gradients) const { gradients_.CopyTo(gradients); }

  // On the GPU, class by class. There are no hessians if all are 1.
  std::span<double> gradients() const { return {gradients_.data(), gradients_.size()}; }
  std::span<double> hessians() const {
    return {hessians_.data(), has_hessians_ ? hessians_.size() : 0};
  }

  // Sends over an iteration's trees. After this, AddTrees needs no more memory. The last tree's
  // leaves are known for the training rows in `bag`, or for all if it is empty.
  void SendTrees(std::span<const std::shared_ptr<const Tree>> trees, std::span<ScoredSet> sets,
                 std::span<const uint8_t> bag);
  void AddTrees(std::span<ScoredSet> sets, const uint16_t* leaf_of_row,
                std::span<const uint8_t> bag);

 private:
  struct SentTree;

  const DevicePointer device_;
  const std::unique_ptr<RowLosses> losses_;
  Array<double> labels_;
  Array<double> weights_;
  Array<double> gradients_;
  Array<double> hessians_;
  bool has_hessians_ = false;
  Parcel parcel_;
  std::vector<SentTree> sent_;  // By class, then by set.
};

}  // namespace leafwise::cuda

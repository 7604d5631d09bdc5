#pragma once

#include <vector>

#include "io/cuda/bins.h"
#include "treelearner/cuda/device_gradients.h"
#include "treelearner/cuda/histogram_kernels.h"

namespace leafwise::cuda {

// Builds a batch's histograms, in the steps of DeviceScanner: Add, Pack and Run.
class HistogramBatch {
 public:
  HistogramBatch(const DevicePointer& device, const Bins& bins, const DeviceGradients& gradients);

  int num_groups() const { return num_groups_; }

  void Clear() { leaves_.clear(); }
  void Add(const uint32_t* rows, int num_rows, const HistogramTarget& target) {
    leaves_.push_back({rows, num_rows, false, target});
  }
  void Pack(Parcel* parcel);
  void Run(const Parcel& parcel);

 private:
  int BlocksPerChunk() const;
  int ChunkRows() const;

  const DeviceGradients& gradients_;
  const int64_t num_rows_;
  const int num_groups_;
  Array<uint32_t> codes_by_row_;

  std::vector<HistogramChunk> leaves_, chunks_;
  std::vector<HistogramTarget> shared_;  // Those of the chunks that are not alone.
  Parcel::Ticket<HistogramChunk> chunks_ticket_ = {};
  Parcel::Ticket<HistogramTarget> shared_ticket_ = {};
};

}  // namespace leafwise::cuda

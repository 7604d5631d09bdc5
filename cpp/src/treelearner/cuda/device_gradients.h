#pragma once

#include <span>

#include "cuda/totals.h"
#include "treelearner/cuda/gradient_kernels.h"
#include "treelearner/tree_gradients.h"

namespace leafwise::cuda {

// TreeGradients on a GPU: it measures the same statistics, and so chooses the same cells.
class DeviceGradients {
 public:
  DeviceGradients(const DevicePointer& device, int64_t num_rows)
      : num_rows_(num_rows), cells_(device, num_rows), totals_(device) {}

  // Makes a cell for each row of the bag and returns their sum. On the way it lists all rows in
  // `rows`. Refuses values that are not finite. The arrays are the GPU's, and outlive the tree.
  Sums Reset(Gradients gradients, std::span<const uint8_t> bag, const Config& config,
             uint32_t* rows);

  const Quantization& quantization() const { return quantization_; }
  Units units() const { return {quantization_.gradient_unit, quantization_.hessian_unit}; }
  bool has_negative_hessians() const { return hessian_spread_.has_negative; }
  const uint64_t* cells() const { return cells_.data(); }

  // Given the leaves' counts, fills in the sums of their unrounded values.
  void SumPrecisely(const uint16_t* leaf_of_row, std::span<GradientSum> sums);

 private:
  void Measure();

  const int64_t num_rows_;
  BaggedGradients given_ = {};
  int64_t num_in_bag_ = 0;
  Spread gradient_spread_;
  Spread hessian_spread_;
  Quantization quantization_;
  Array<uint64_t> cells_;
  Totals totals_;
};

}  // namespace leafwise::cuda

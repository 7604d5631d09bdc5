// The list of all kernels, and the ways to launch one.
#pragma once

#include <variant>

#include "application/cuda/prediction_kernels.h"
#include "boosting/cuda/round_kernels.h"
#include "cuda/array.h"
#include "io/cuda/bin_kernels.h"
#include "treelearner/cuda/category_kernel.h"
#include "treelearner/cuda/choice_kernel.h"
#include "treelearner/cuda/gradient_kernels.h"
#include "treelearner/cuda/histogram_kernels.h"
#include "treelearner/cuda/partition_kernels.h"
#include "treelearner/cuda/threshold_kernel.h"
#include "utils/parallel.h"

namespace leafwise::cuda {

template <typename... Losses>
using KernelVariant =
    std::variant<ForEach<GatherRows>, ForEach<BinValues>, TransposeCodes, ForEach<MoveTotals>,
                 ForEach<FillScores>, Reduce<MeasureGradients>, Reduce<QuantizeRows>, SumByLeaf,
                 PartitionRows, LabelRows, ForEach<ClearHistograms>, BuildHistograms,
                 ForEach<SubtractHistograms>, ScanThresholds, ScanCategories, ChooseFeatures,
                 ForEach<PointwiseGradients<Losses>>..., ForEach<SoftmaxGradients>,
                 ForEach<DrawBag>, ForEach<KeyByGradient>, ForEach<KeyByDraw>, ForEach<TakeDrawn>,
                 CountDigits, ForEach<AddLeafValues>, ForEach<PredictScores>,
                 ForEach<PredictLeaves>>;

struct AnyKernel {
  WithAllLosses<KernelVariant> kernel;
};

template <typename Kernel>
void Launch(Device& device, int64_t num_blocks, const Kernel& kernel) {
  static_assert(sizeof(typename Kernel::Shared) <= kMaxSharedBytes && Kernel::kThreads % 32 == 0);
  static_assert(std::is_trivially_copyable_v<Kernel>);
  LEAFWISE_ASSERT(num_blocks <= INT32_MAX);
  if (num_blocks > 0) device.Launch({kernel}, static_cast<int>(num_blocks));
}

// For a kernel whose blocks stride over the rows, and each pay to merge their results.
inline int64_t BlocksToMerge(const Device& device, int64_t num_rows) {
  constexpr int kLeastRowsPerBlock = 1024, kBlocksPerMultiprocessor = 8;
  return std::min<int64_t>(CeilDiv(num_rows, kLeastRowsPerBlock),
                           kBlocksPerMultiprocessor * device.num_multiprocessors());
}

template <typename Step>
void LaunchForEach(Device& device, int64_t size, const Step& step) {
  constexpr int64_t kMostBlocks = 1 << 20;
  Launch(device, std::min(CeilDiv(size, ForEach<Step>::kThreads), kMostBlocks),
         ForEach<Step>{size, step});
}

}  // namespace leafwise::cuda

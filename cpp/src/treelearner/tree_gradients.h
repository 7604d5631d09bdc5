#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "leafwise/buffer.h"
#include "leafwise/config.h"
#include "leafwise/context.h"
#include "treelearner/data_partition.h"
#include "treelearner/quantization.h"
#include "treelearner/split_gain.h"

namespace leafwise {

// One class's derivatives, by row.
struct Gradients {
  std::span<const double> gradients;
  std::span<const double> hessians;  // Empty if all are 1.
  // If set, the arrays are empty, and this writes some rows' values whenever they are needed.
  std::function<void(int64_t first_row, int count, double* gradients, double* hessians)> derive =
      {};
  bool derives_hessians = false;

  bool has_hessians() const { return derives_hessians || !hessians.empty(); }
};

// The gradients of the tree being grown: as given, and as the cells that histograms add up. On a
// cluster the cells are chosen, and sums taken, over the rows of all workers.
class TreeGradients {
 public:
  explicit TreeGradients(DataPartition* partition) : partition_(*partition) {}

  // Makes a cell for each of the root's rows and returns their sum. Refuses values that are not
  // finite, or whose gains would not be. `gradients` must outlive the tree's growth.
  GradientSum Reset(const Context& context, Gradients gradients, const Config& config);

  void UsePreciseCells() { choose_fixed_point_ = ChoosePreciseFixedPoint; }

  const Quantization& quantization() const { return quantization_; }
  const void* cells() const { return cells_.data(); }

  // Makes the cells of a node's rows at hand, and returns their sum.
  GradientSum Quantize(const Context& context, int node);
  // The sums of the unrounded values, whatever the order of the rows.
  std::vector<GradientSum> PreciseSums(const Context& context, std::span<const int> nodes);

 private:
  // By offset in a shard.
  struct ShardValues {
    const double* gradients;
    const double* hessians;  // Null if all are 1.
  };

  // Valid until the same thread asks again.
  ShardValues ValuesOf(int shard, int thread);
  template <typename Result, typename Visit>
  std::vector<Result> VisitRuns(const Context& context, int node, Visit visit);
  void MeasureSpreads(const Context& context);
  GradientSum QuantizeRun(const double* gradients, const double* hessians, int count,
                          void* cells) const;

  DataPartition& partition_;
  decltype(&ChooseFixedPoint) choose_fixed_point_ = ChooseFixedPoint;
  Gradients given_;
  int64_t num_rows_ = 0;
  Spread gradient_spread_;
  Spread hessian_spread_;
  Quantization quantization_;
  Buffer<std::byte> cells_;
  std::vector<Buffer<double>> derived_;  // By thread.
};

}  // namespace leafwise

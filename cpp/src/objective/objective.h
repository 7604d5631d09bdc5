#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "leafwise/config.h"
#include "leafwise/context.h"
#include "leafwise/link.h"
#include "leafwise/metadata.h"

namespace leafwise {

struct RowLosses;

// A loss bound to its labels. Scores, gradients and hessians are laid out class by class, and
// every result is the same on any number of threads and any vector target.
class Objective {
 public:
  // Null for a custom objective. Refuses labels that the loss cannot take.
  static std::unique_ptr<Objective> Create(const Context& context, const Config& config,
                                           std::shared_ptr<const Metadata> metadata);
  virtual ~Objective() = default;

  // As in the model file: "binary sigmoid:1".
  virtual std::string description() const = 0;
  virtual Link link() const = 0;

  // Whether every row's hessian is 1. Then ComputeGradients is given no room for hessians.
  virtual bool has_unit_hessian() const = 0;
  virtual void ComputeGradients(const Context& context, int iteration,
                                std::span<const double> scores, std::span<double> gradients,
                                std::span<double> hessians) = 0;
  // Whether there is one class, and each row's derivatives depend on that row alone.
  virtual bool is_pointwise() const { return false; }
  // If so: those of the rows from `first_row` on. `scores` are theirs alone, and may be the same
  // array as `gradients`. Safe to call from several threads at once.
  virtual void DeriveRows(int64_t /*first_row*/, std::span<const double> /*scores*/,
                          double* /*gradients*/, double* /*hessians*/) const {}
  // For a GPU, which then does that itself. One whose rows depend on each other leaves it empty.
  virtual void DescribeRows(RowLosses*) const {}

  // The best constant score.
  virtual double InitialScore(const Context& context, int class_index) const = 0;

  // Losses with no curvature take a leaf's value from its rows' residuals, not from its sums.
  virtual bool renews_leaves() const { return false; }
  // Safe to call from several threads at once.
  virtual double RenewedLeafValue(std::span<const uint32_t> rows, std::span<const double> scores,
                                  int class_index) const;
  // The same for each of a tree's leaves, and on a cluster over all workers' rows.
  using RowsOfLeaf = std::function<std::vector<uint32_t>(int leaf)>;
  virtual void RenewLeaves(const Context& context, const RowsOfLeaf& rows_of_leaf,
                           std::span<const double> scores, int class_index,
                           std::span<double> leaf_values) const;

  // What ComputeGradients learns beside the trees: a ranker's position biases, and otherwise
  // nothing. A run that restores it goes on as if it had never stopped.
  virtual std::vector<double> state() const { return {}; }
  virtual void RestoreState(std::span<const double>) {}
};

}  // namespace leafwise

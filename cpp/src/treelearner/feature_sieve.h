#pragma once

#include <cstddef>
#include <vector>

#include "simd/contrast_kernel.h"
#include "treelearner/split_scanner.h"

namespace leafwise {

// Searches many features of one leaf, and scans only those that could be the best of them. Of the
// others it settles, from bounds on their gains, whether they have any split at all.
template <typename Cell>
class FeatureSieve {
 public:
  FeatureSieve(const SplitRules& rules, const Quantization& quantization, LeafSearch* leaf,
               ScanScratch* scratch);

  // Takes the feature at a position in the leaf's list. The last two arguments must outlast Finish.
  void Add(size_t position, const FeatureLayout& layout, const Cell* cells);
  void Finish();

 private:
  struct Contender {
    double contrast;
    size_t position;
    const FeatureLayout* layout;
    const Cell* cells;
  };

  bool Prepare(const Quantization& quantization);
  double TopContrast(const FeatureLayout& layout, const Cell* cells) const;
  void Scan(size_t position, const FeatureLayout& layout, const Cell* cells);
  // Of two contrasts that are this far apart, the true ones are in the same order.
  double SurelyAbove(double contrast) const;
  double SurelyBelow(double contrast) const;

  const SplitRules& rules_;
  LeafSearch& leaf_;
  SplitScanner<Cell> scanner_;
  const ContrastKernels& kernels_;
  const Cell total_;
  ContrastTerms terms_ = {};
  double root_error_ = 0;     // The most that a contrast's square root is off by, beside its share.
  double rounding_ = 0;       // The most that rounding in the gain itself is worth.
  double break_even_ = 0;     // Only what a contrast has above this is scaled by feature_contri.
  double fails_below_ = 0;    // No split gains enough.
  double splits_above_ = 0;   // Some split does.
  double outdone_below_ = 0;  // Another feature's is better.
  double leading_ = 0;
  std::vector<Contender> contenders_;
  const bool applies_;
};

}  // namespace leafwise

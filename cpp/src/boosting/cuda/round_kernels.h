// What a round does to every row beside growing trees: gradients, sampling and scores.
#pragma once

#include <cmath>

#include "objective/gradient_kernel.h"
#include "treelearner/cuda/partition_kernels.h"
#include "utils/random.h"

namespace leafwise::cuda {

struct FillScores {
  double score;
  double* scores;

  LEAFWISE_DEVICE void operator()(int64_t i) const { scores[i] = score; }
};

// In both gradient kernels, the scores may be in the place of the gradients.
template <typename Loss>
struct PointwiseGradients {
  Loss loss;
  GradientArrays arrays;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    const double score = arrays.scores[row], label = arrays.labels[row];
    const Derivatives<double> derivatives =
        arrays.weights ? WeightedDerivatives(loss, score, label, arrays.weights[row])
                       : loss(score, label);
    arrays.gradients[row] = derivatives.gradient;
    if (arrays.hessians) arrays.hessians[row] = derivatives.hessian;
  }
};

struct SoftmaxGradients {
  int num_class;
  int64_t num_rows;
  GradientArrays arrays;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    const int64_t end = num_class * num_rows;
    double highest = arrays.scores[row], total = 0;
    for (int64_t i = row + num_rows; i < end; i += num_rows)
      highest = highest > arrays.scores[i] ? highest : arrays.scores[i];
    for (int64_t i = row; i < end; i += num_rows)
      total += arrays.gradients[i] = math::Exp(arrays.scores[i] - highest);
    const SoftmaxLoss loss(num_class);
    const double inverse_total = 1 / total, weight = arrays.weights ? arrays.weights[row] : 1;
    for (int k = 0; k < num_class; ++k) {
      const int64_t i = k * num_rows + row;
      const Derivatives<double> derivatives =
          loss(k, arrays.gradients[i] * inverse_total, arrays.labels[row], weight);
      arrays.gradients[i] = derivatives.gradient;
      arrays.hessians[i] = derivatives.hessian;
    }
  }
};

struct DrawBag {
  enum Kind : uint8_t { kNoWeight, kOrdinary, kPositive };

  Random draws;
  const uint8_t* kinds;  // Null if all rows are ordinary.
  Chance ordinary, positive;
  uint8_t* bag;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    const int kind = kinds ? kinds[row] : int{kOrdinary};
    bag[row] = kind != kNoWeight && (kind == kPositive ? positive : ordinary).Hits(draws.Bits(row));
  }
};

// The next three are the passes of Goss::Sample. A row whose key is 0 may not be chosen.
struct KeyByGradient {
  const double* gradients;
  const double* hessians;
  int64_t num_rows, num_values;
  const uint8_t* has_weight;  // May be null.
  uint64_t* keys;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    double sum = 0;
    for (int64_t i = row; i < num_values; i += num_rows) sum += fabs(gradients[i] * hessians[i]);
    keys[row] = !has_weight || has_weight[row] ? __builtin_bit_cast(uint64_t, sum) + 1 : 0;
  }
};

struct KeyByDraw {
  Random draws;
  uint64_t least_top;
  uint64_t* keys;
  uint8_t* bag;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    const uint64_t key = keys[row];
    keys[row] = key != 0 && key < least_top ? ~draws.Bits(row) | 1 : 0;
    bag[row] = key >= least_top;
  }
};

struct TakeDrawn {
  const uint64_t* keys;
  uint64_t least_other;
  double weight;
  double* gradients;
  double* hessians;
  int64_t num_rows, num_values;
  uint8_t* bag;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    if (keys[row] < least_other) return;
    bag[row] = 1;
    for (int64_t i = row; i < num_values; i += num_rows) {
      gradients[i] *= weight;
      hessians[i] *= weight;
    }
  }
};

// One pass of a radix selection: among the keys that begin with `prefix`, counts each next digit.
struct CountDigits {
  static constexpr int kThreads = 256;
  static constexpr int kDigitBits = 11;
  static constexpr int kDigits = 1 << kDigitBits;
  struct Shared {
    uint32_t counts[kDigits];
  };

  const uint64_t* keys;
  int64_t num_keys;
  uint64_t prefix;  // The bits above the digit, in their places.
  int shift;
  uint32_t* counts;

  template <typename Block>
  LEAFWISE_DEVICE void Run(Block& block, Shared& shared) const {
    block.Phase([&](int thread) {
      for (int digit = thread; digit < kDigits; digit += kThreads) shared.counts[digit] = 0;
    });
    block.Phase([&](int thread) {
      const int64_t stride = int64_t{block.num_blocks()} * kThreads;
      for (int64_t i = int64_t{block.index()} * kThreads + thread; i < num_keys; i += stride) {
        const uint64_t digit = (keys[i] ^ prefix) >> shift;
        if (digit < kDigits) block.Add(&shared.counts[digit], 1u);
      }
    });
    block.Phase([&](int thread) {
      for (int digit = thread; digit < kDigits; digit += kThreads) {
        if (shared.counts[digit] > 0) block.Add(&counts[digit], shared.counts[digit]);
      }
    });
  }
};

// Adds a tree's outputs to the scores. A row walks the tree unless the engine has told its leaf.
struct AddLeafValues {
  struct Node {
    Decision decision;
    int left_child, right_child;  // As in Tree.
  };

  const Node* nodes;  // Null for a tree of one leaf, or if every row's leaf is known.
  DecisionSets sets;
  const double* leaf_values;
  const uint16_t* leaf_of_row;  // May be null.
  const uint8_t* bag;           // The rows that `leaf_of_row` tells of; null if all.
  double* scores;

  LEAFWISE_DEVICE void operator()(int64_t row) const {
    int reference = nodes ? 0 : ~0;
    if (leaf_of_row && (!bag || bag[row])) reference = ~int{leaf_of_row[row]};
    while (reference >= 0) {
      const Node node = nodes[reference];
      bool is_left = false;
      for (int column = 0; column < node.decision.num_columns; ++column)
        is_left |= sets.Has(node.decision, column, row);
      reference = is_left ? node.left_child : node.right_child;
    }
    scores[row] += leaf_values[~reference];
  }
};

}  // namespace leafwise::cuda

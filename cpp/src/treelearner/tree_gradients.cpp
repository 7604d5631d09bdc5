#include "treelearner/tree_gradients.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "network/collectives.h"
#include "simd/quantize_kernel.h"
#include "simd/target.h"
#include "utils/exact_sum.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

constexpr size_t kRunRows = 1024;

// Hands the kernels some rows' values as one array: in place if the rows are consecutive.
class ValueRun {
 public:
  ValueRun() {}  // Leaves the array uninitialised.

  const double* Read(const double* shard, ShardRows rows) {
    if (!shard) return nullptr;
    if (AreConsecutive(rows)) return shard + rows.offsets.front();
    for (size_t i = 0; i < rows.offsets.size(); ++i) gathered_[i] = shard[rows.offsets[i]];
    return gathered_;
  }

  static bool AreConsecutive(ShardRows rows) {
    return rows.offsets.back() - rows.offsets.front() + 1u == rows.offsets.size();
  }

 private:
  double gathered_[kRunRows];
};

ExponentStatistics Merged(const ExponentStatistics& a, const ExponentStatistics& b) {
  return {std::max(a.largest, b.largest), a.sum + b.sum, a.num_non_zero + b.num_non_zero,
          a.num_negative + b.num_negative};
}

int Size(ShardRows rows) { return static_cast<int>(rows.offsets.size()); }

}  // namespace

TreeGradients::ShardValues TreeGradients::ValuesOf(int shard, int thread) {
  const ShardRows rows = partition_.AllRows(shard);
  if (!given_.derive) {
    return {&given_.gradients[rows.first_row],
            given_.has_hessians() ? &given_.hessians[rows.first_row] : nullptr};
  }
  Buffer<double>& values = derived_[thread];
  const int64_t stride = CeilDiv(Size(rows), kRunRows) * kRunRows;
  values.resize(2 * stride);
  double* hessians = given_.has_hessians() ? &values[stride] : nullptr;
  given_.derive(rows.first_row, Size(rows), values.data(), hessians);
  return {values.data(), hessians};
}

// Calls visit(rows, their gradients, their hessians, &result) on short runs of a node's rows, with
// a result for each shard.
template <typename Result, typename Visit>
std::vector<Result> TreeGradients::VisitRuns(const Context& context, int node, Visit visit) {
  std::vector<Result> results(partition_.num_shards());
  ParallelFor(context, partition_.num_shards(), [&](int64_t shard, int thread) {
    const auto [first_row, offsets] = partition_.Rows(node, static_cast<int>(shard));
    const ShardValues values = ValuesOf(static_cast<int>(shard), thread);
    Result result{};
    for (size_t begin = 0; begin < offsets.size(); begin += kRunRows) {
      const ShardRows rows = {first_row,
                              offsets.subspan(begin, std::min(kRunRows, offsets.size() - begin))};
      visit(rows, ValueRun().Read(values.gradients, rows), ValueRun().Read(values.hessians, rows),
            &result);
    }
    results[shard] = result;
  });
  return results;
}

GradientSum TreeGradients::Reset(const Context& context, Gradients gradients,
                                 const Config& config) {
  given_ = std::move(gradients);
  derived_.resize(context.num_threads());
  num_rows_ = AllReduced(context, partition_.NumRows(kRootNode));
  MeasureSpreads(context);
  const Spread* hessians = given_.has_hessians() ? &hessian_spread_ : nullptr;
  quantization_ = config.histogram_precision == "fixed"
                      ? choose_fixed_point_(num_rows_, gradient_spread_, hessians)
                      : ChooseFloatingPoint(gradient_spread_, hessians);
  quantization_.residual_limit =
      ResidualLimit(config.split_residual_limit, num_rows_, gradient_spread_, hessians);
  const size_t bytes = partition_.num_rows() * CellBytes(quantization_.row_layout.type);
  if (cells_.size() < bytes) {
    cells_ = Buffer<std::byte>();  // Growing in place would hold both sizes at once.
    cells_.resize(bytes);
  }
  return AllReduced(context, Quantize(context, kRootNode));
}

// Magnitudes are added up at a scale that the largest sets. That is mostly the last tree's, and
// then one pass does it all.
void TreeGradients::MeasureSpreads(const Context& context) {
  struct Measures {
    ExponentStatistics exponents;
    uint64_t magnitudes = 0;
  };
  using Pair = std::array<Measures, 2>;
  const auto merged = [](Pair total, const Pair& other) {
    for (int i = 0; i < 2; ++i) {
      total[i] = {Merged(total[i].exponents, other[i].exponents),
                  total[i].magnitudes + other[i].magnitudes};
    }
    return total;
  };
  const auto scales = [&] {
    return std::array{gradient_spread_.MagnitudeScale(num_rows_),
                      hessian_spread_.MagnitudeScale(num_rows_)};
  };
  const auto& kernels = simd::Active<QuantizeKernels>();
  std::array<double, 2> used;
  const auto measure = [&](ShardRows rows, const double* gradients, const double* hessians,
                           Pair* pair) {
    for (int i = 0; i < (hessians ? 2 : 1); ++i) {
      const double* values = i == 0 ? gradients : hessians;
      kernels.measure(values, Size(rows), &(*pair)[i].exponents);
      (*pair)[i].magnitudes += kernels.sum_magnitudes(values, Size(rows), used[i]);
    }
  };
  Pair all;
  do {
    used = scales();
    const std::vector<Pair> shards = VisitRuns<Pair>(context, kRootNode, measure);
    all =
        AllReduced(context, std::accumulate(shards.begin(), shards.end(), Pair(), merged), merged);
    gradient_spread_ = SpreadOfExponents(all[0].exponents, "gradient");
    if (given_.has_hessians()) hessian_spread_ = SpreadOfExponents(all[1].exponents, "hessian");
  } while (used != scales());
  gradient_spread_.SetSum(static_cast<int64_t>(all[0].magnitudes), num_rows_);
  hessian_spread_.SetSum(static_cast<int64_t>(all[1].magnitudes), num_rows_);
}

GradientSum TreeGradients::Quantize(const Context& context, int node) {
  const auto quantize = [&](ShardRows rows, const double* gradients, const double* hessians,
                            GradientSum* sum) {
    VisitCellType(quantization_.row_layout.type, [&]<typename Cell>(Cell) {
      Cell* shard = reinterpret_cast<Cell*>(cells_.data()) + rows.first_row;
      const bool in_place = ValueRun::AreConsecutive(rows);
      Cell run[kRunRows];
      *sum = *sum + QuantizeRun(gradients, hessians, Size(rows),
                                in_place ? shard + rows.offsets.front() : run);
      if (in_place) return;
      for (int i = 0; i < Size(rows); ++i) shard[rows.offsets[i]] = run[i];
    });
  };
  const auto sums = VisitRuns<GradientSum>(context, node, quantize);
  return std::accumulate(sums.begin(), sums.end(), GradientSum{});
}

GradientSum TreeGradients::QuantizeRun(const double* gradients, const double* hessians, int count,
                                       void* cells) const {
  const double gradient_scale = 1 / quantization_.gradient_unit;
  const double hessian_scale = 1 / quantization_.hessian_unit;
  double limited[kRunRows];
  if (const double limit = quantization_.residual_limit; limit < kInfinity) {
    for (int i = 0; i < count; ++i)
      limited[i] = LimitedGradient(gradients[i], hessians ? hessians[i] : 1, limit);
    gradients = limited;
  }
  DoubleCell total = {};
  if (quantization_.row_layout.type == CellType::kDouble) {
    for (int i = 0; i < count; ++i) {
      DoubleCell cell = {gradients[i] * gradient_scale, hessians ? hessians[i] * hessian_scale : 1,
                         1};
      if (quantization_.rounds) cell = {std::round(cell.gradient), std::floor(cell.hessian), 1};
      total += static_cast<DoubleCell*>(cells)[i] = cell;
    }
  } else {
    int64_t totals[2] = {};
    simd::Active<QuantizeKernels>().quantize(gradients, hessians, count, gradient_scale,
                                             hessian_scale, quantization_.row_layout, cells,
                                             totals);
    total = {static_cast<double>(totals[0]), static_cast<double>(totals[1]),
             static_cast<double>(count)};
  }
  return quantization_.Decode(total);
}

std::vector<GradientSum> TreeGradients::PreciseSums(const Context& context,
                                                    std::span<const int> nodes) {
  struct Total {
    SumParts sum;
    int64_t count;
  };
  const auto merged = [](Total total, const Total& other) {
    for (int i = 0; i < 4; ++i) total.sum.parts[i] += other.sum.parts[i];
    total.count += other.count;
    return total;
  };
  const SumGrid gradient_grid = gradient_spread_.Grid(num_rows_);
  const SumGrid hessian_grid = hessian_spread_.Grid(num_rows_);
  const auto& kernels = simd::Active<QuantizeKernels>();
  std::vector<Total> totals;
  totals.reserve(nodes.size());
  for (const int node : nodes) totals.push_back({{}, partition_.NumRows(node)});

  VisitLeafType(std::ssize(nodes), [&]<typename Leaf>(Leaf) {
    constexpr int kCopies = kCopiesPerLeaf<Leaf>;
    std::vector<Buffer<SumParts>> by_thread(context.num_threads());
    ParallelFor(context, partition_.num_shards(), [&](int64_t shard, int thread) {
      by_thread[thread].resize((nodes.size() + 1) * kCopies, {});
      const ShardRows rows = partition_.AllRows(static_cast<int>(shard));
      Buffer<Leaf> leaves(rows.offsets.size());
      partition_.MarkLeaves(static_cast<int>(shard), nodes, leaves.data());
      const ShardValues values = ValuesOf(static_cast<int>(shard), thread);
      const LeafSummands summands = {values.gradients, values.hessians, Size(rows), gradient_grid,
                                     hessian_grid};
      if constexpr (sizeof(Leaf) == 1) {
        kernels.sum_by_small_leaf(summands, leaves.data(), by_thread[thread].data());
      } else {
        kernels.sum_by_leaf(summands, leaves.data(), by_thread[thread].data());
      }
    });
    for (const Buffer<SumParts>& sums : by_thread) {
      for (size_t i = 0; i + kCopies < sums.size(); ++i) {
        totals[i / kCopies] = merged(totals[i / kCopies], {sums[i], 0});
      }
    }
  });
  AllReduce(context, std::span(totals), merged);
  std::vector<GradientSum> sums;
  for (const auto& [sum, count] : totals) {
    sums.push_back({gradient_grid.Total(sum.parts[0], sum.parts[1]),
                    !given_.has_hessians() ? static_cast<double>(count)
                                           : hessian_grid.Total(sum.parts[2], sum.parts[3]),
                    count});
  }
  return sums;
}

}  // namespace leafwise

// Most loops here are plain, over integers, and are left to the compiler to vectorise.
#include "simd/quantize_kernel.h"

#include "simd/lanes.h"
#include "simd/target.h"
#include "simd/vector.h"

namespace leafwise {
namespace {

using simd::BitCast;

void Measure(const double* values, int count, ExponentStatistics* statistics) {
  int32_t largest = 0, sum = 0, num_non_zero = 0, num_negative = 0;
  for (int i = 0; i < count; ++i) {
    const auto sign_and_exponent = static_cast<int32_t>(BitCast<uint64_t>(values[i]) >> 52);
    const int32_t exponent = sign_and_exponent & 0x7ff;
    largest = simd::Max(largest, exponent);
    sum += exponent;
    num_non_zero += exponent != 0;
    num_negative += sign_and_exponent > 0x800;
  }
  statistics->largest = simd::Max<int64_t>(statistics->largest, largest);
  statistics->sum += sum;
  statistics->num_non_zero += num_non_zero;
  statistics->num_negative += num_negative;
}

uint64_t SumMagnitudes(const double* values, int count, double scale) {
  uint64_t sum = 0;
  for (int i = 0; i < count; ++i) sum += RoundToInteger(__builtin_fabs(values[i]) * scale);
  return sum;
}

template <bool kWide, bool kHasHessians>
void QuantizeAs(const double* gradients, const double* hessians, int count, double gradient_scale,
                double hessian_scale, const CellLayout layout, uint64_t* __restrict words,
                int64_t* totals) {
  int64_t gradient_total = 0, hessian_total = 0;
  for (int i = 0; i < count; ++i) {
    const int64_t gradient = RoundToInteger(gradients[i] * gradient_scale);
    const int64_t hessian = kHasHessians ? FloorToInteger(hessians[i] * hessian_scale) : 1;
    gradient_total += gradient;
    hessian_total += hessian;
    const uint64_t high = static_cast<uint64_t>(gradient) << layout.gradient_shift;
    const uint64_t low = static_cast<uint64_t>(hessian) << layout.hessian_shift | 1;
    if (kWide) {
      words[2 * i] = high;
      words[2 * i + 1] = low;
    } else {
      words[i] = high | low;
    }
  }
  totals[0] += gradient_total;
  totals[1] += hessian_total;
}

void Quantize(const double* gradients, const double* hessians, int count, double gradient_scale,
              double hessian_scale, const CellLayout& layout, void* cells, int64_t* totals) {
  const auto quantize = layout.type == CellType::kWide
                            ? (hessians ? QuantizeAs<true, true> : QuantizeAs<true, false>)
                            : (hessians ? QuantizeAs<false, true> : QuantizeAs<false, false>);
  quantize(gradients, hessians, count, gradient_scale, hessian_scale, layout,
           static_cast<uint64_t*>(cells), totals);
}

// A run's parts are worked out a vector at a time, and then added a row at a time.
template <typename Leaf>
[[gnu::flatten]] void SumByLeaf(const LeafSummands& given, const Leaf* leaves, SumParts* sums) {
  constexpr int kRunRows = 128, kCopies = kCopiesPerLeaf<Leaf>;
  const LeafSummands summands = given;
  alignas(64) double gradient_parts[2 * kRunRows], hessian_parts[2 * kRunRows] = {};
  for (int first = 0; first < summands.count; first += kRunRows, leaves += kRunRows) {
    const int size = simd::Min(kRunRows, summands.count - first);
    const auto divide = [&](const double* values, const SumGrid& grid, double* parts) {
      simd::ForEachLanes(0, size, [&](simd::Lanes lanes) {
        // Adding to minus zero changes nothing, so the compiler leaves it out.
        simd::Doubles coarse = -simd::Doubles{}, fine = coarse;
        grid.Add(lanes.Load(values + first), coarse, fine);
        const auto [low, high] = simd::Interleave(coarse, fine);
        simd::Store(parts + 2 * lanes.begin, low);
        simd::Store(parts + 2 * lanes.begin + simd::kLanes<double>, high);
      });
    };
    divide(summands.gradients, summands.gradient_grid, gradient_parts);
    if (summands.hessians) divide(summands.hessians, summands.hessian_grid, hessian_parts);
#pragma GCC unroll 4
    for (size_t i = 0; i < static_cast<size_t>(size); ++i) {
      simd::Vector<double, 2> gradient, hessian;
      simd::Vector<double, 4> sum;
      SumParts* to = sums + size_t{leaves[i]} * kCopies + i % kCopies;
      std::memcpy(&gradient, gradient_parts + 2 * i, sizeof gradient);
      std::memcpy(&hessian, hessian_parts + 2 * i, sizeof hessian);
      std::memcpy(&sum, to, sizeof sum);
      simd::Store(to, sum + __builtin_shufflevector(gradient, hessian, 0, 1, 2, 3));
    }
  }
}

}  // namespace

LEAFWISE_EXPORT_KERNELS(QuantizeKernels, Measure, SumMagnitudes, Quantize, SumByLeaf<uint8_t>,
                        SumByLeaf<uint32_t>)

}  // namespace leafwise

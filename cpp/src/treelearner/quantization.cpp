#include "treelearner/quantization.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "leafwise/error.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

constexpr int kExponentBias = 1023;
constexpr int kNotFiniteExponent = 2047;
// Up to 2^31 values below 2^470, about 3e141, have a sum whose square is still finite.
constexpr int kLargestExponent = 470;
// Keeps every unit a normal number.
constexpr int kSmallestExponent = -900;

// With six bits, rounding adds about 1/50,000 to the variance of a typical gradient.
constexpr int kNarrowTypicalBits = 6;
constexpr int kPreciseTypicalBits = 20;
// Wide cells give way to doubles only when the count leaves the hessian too little room.
constexpr int kWideTypicalBits = 12;
// A longer run between spills is faster, and a shorter one leaves more bits to each row.
constexpr int kMostSpillBits = 13, kFewestSpillBits = 10;
constexpr int kWideGradientShift = 64 - kMaxFieldBits;

constexpr uint64_t Mask(int bits) { return (uint64_t{1} << bits) - 1; }

// The exponents of the two units.
struct Units {
  int gradient = 0;
  int hessian = 0;
};

class Chooser {
 public:
  Chooser(int64_t num_rows, const Spread& gradients, const Spread* hessians)
      : num_rows_(num_rows),
        count_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(num_rows)))),
        gradients_(gradients),
        hessians_(hessians) {}

  // One word holds the sums of all rows.
  std::optional<Quantization> Narrow(int typical_bits = kNarrowTypicalBits) const {
    const CellLayout layout = NarrowLayout(count_bits_);
    const int gradient_bits = 64 - layout.gradient_shift;
    if (gradient_bits < count_bits_ + typical_bits) return std::nullopt;
    const Units units = UnitsForTotals(gradient_bits, std::popcount(layout.hessian_mask));
    if (!Keeps(units, typical_bits)) return std::nullopt;
    return With(units, {layout, layout});
  }

  // One word holds the sums of 2^bits - 1 rows, and is then spilled to a wide cell.
  std::optional<Quantization> NarrowWithSpills(int bits) const {
    const CellLayout layout = NarrowLayout(bits);
    const Units finest = WideUnits();
    Units units;
    units.gradient =
        std::max(gradients_.bound_exponent - (63 - layout.gradient_shift - bits), finest.gradient);
    if (hessians_) {
      units.hessian = std::max(
          hessians_->bound_exponent - (std::popcount(layout.hessian_mask) - bits), finest.hessian);
    }
    if (!Keeps(units, kNarrowTypicalBits)) return std::nullopt;
    return With(units, {layout, WideLayout(), static_cast<int>(Mask(bits))});
  }

  std::optional<Quantization> Wide() const {
    const Units units = WideUnits();
    if (hessians_ && hessians_->typical_exponent - units.hessian < kWideTypicalBits) {
      return std::nullopt;
    }
    return With(units, {WideLayout(), WideLayout()});
  }

  // Doubles add integers of this size exactly, and hold hessians of either sign.
  Quantization Doubles(int bits = kMaxFieldBits) const {
    return With(UnitsForTotals(bits, bits - 1), {});
  }

 private:
  CellLayout Layout(CellType type, int gradient_shift, int hessian_bits, int count_bits) const {
    if (!hessians_) return {type, gradient_shift, 0, Mask(count_bits), Mask(count_bits)};
    return {type, gradient_shift, count_bits, Mask(hessian_bits), Mask(count_bits)};
  }
  CellLayout NarrowLayout(int count_bits) const {
    const int hessian_bits = hessians_ ? (64 - count_bits) / 2 : 0;
    return Layout(CellType::kNarrow, std::max(count_bits + hessian_bits, kWideGradientShift),
                  hessian_bits, count_bits);
  }
  int WideHessianBits() const { return std::min(64 - count_bits_, kMaxFieldBits); }
  CellLayout WideLayout() const {
    return Layout(CellType::kWide, kWideGradientShift, WideHessianBits(), count_bits_);
  }
  Units WideUnits() const { return UnitsForTotals(kMaxFieldBits, WideHessianBits()); }

  // The finest unit in which the magnitudes, each rounded up, total less than 2^bits. Scaling by
  // the total, and not by the largest, lets an outlier use the room that the other rows leave.
  int UnitForTotal(const Spread& spread, int bits) const {
    int exponent;
    std::frexp(spread.sum / (std::ldexp(1.0, bits) - static_cast<double>(num_rows_)), &exponent);
    return exponent;
  }
  Units UnitsForTotals(int gradient_bits, int hessian_bits) const {
    return {UnitForTotal(gradients_, gradient_bits - 1),
            hessians_ ? UnitForTotal(*hessians_, hessian_bits) : 0};
  }

  bool Keeps(const Units& units, int bits) const {
    return gradients_.typical_exponent - units.gradient >= bits &&
           (!hessians_ || hessians_->typical_exponent - units.hessian >= bits);
  }

  static Quantization With(const Units& units, Quantization quantization) {
    quantization.gradient_unit = std::ldexp(1.0, units.gradient);
    quantization.hessian_unit = std::ldexp(1.0, units.hessian);
    return quantization;
  }

  int64_t num_rows_;
  int count_bits_;
  const Spread& gradients_;
  const Spread* hessians_;
};

}  // namespace

Spread SpreadOfExponents(const ExponentStatistics& all, const char* name) {
  if (all.largest - kExponentBias >= kLargestExponent) {
    Refuse("A ", name,
           all.largest == kNotFiniteExponent ? " is NaN or infinite" : " is above 1e141",
           ". Check the objective and the scale of the labels and weights; if the scores diverged, "
           "lower learning_rate or set max_delta_step");
  }
  Spread spread;
  spread.has_negative = all.num_negative > 0;
  spread.bound_exponent =
      std::max(static_cast<int>(all.largest) - kExponentBias + 1, kSmallestExponent);
  spread.typical_exponent =
      all.num_non_zero ? static_cast<int>(CeilDiv(all.sum, all.num_non_zero)) - kExponentBias
                       : spread.bound_exponent;
  return spread;
}

double Spread::MagnitudeScale(int64_t num_rows) const {
  const int count_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(num_rows)));
  return std::ldexp(1.0, kMaxFieldBits - count_bits - bound_exponent);
}

// One more for each row covers what rounding took away.
void Spread::SetSum(int64_t scaled_magnitudes, int64_t num_rows) {
  sum = static_cast<double>(scaled_magnitudes + num_rows) / MagnitudeScale(num_rows);
}

double ResidualLimit(double multiple, int64_t num_rows, const Spread& gradients,
                     const Spread* hessians) {
  if (multiple == 0) return kInfinity;
  return multiple * gradients.sum / (hessians ? hessians->sum : static_cast<double>(num_rows));
}

Quantization ChooseFixedPoint(int64_t num_rows, const Spread& gradients, const Spread* hessians) {
  const Chooser chooser(num_rows, gradients, hessians);
  if (hessians && hessians->has_negative) return chooser.Doubles();
  if (const auto narrow = chooser.Narrow()) return *narrow;
  for (int bits = kMostSpillBits; bits >= kFewestSpillBits; --bits) {
    if (const auto spilled = chooser.NarrowWithSpills(bits)) return *spilled;
  }
  return chooser.Wide().value_or(chooser.Doubles());
}

Quantization ChoosePreciseFixedPoint(int64_t num_rows, const Spread& gradients,
                                     const Spread* hessians) {
  const Chooser chooser(num_rows, gradients, hessians);
  if (hessians && hessians->has_negative) return chooser.Doubles();
  if (const auto narrow = chooser.Narrow(kPreciseTypicalBits)) return *narrow;
  return chooser.Wide().value_or(chooser.Doubles());
}

Quantization ChooseWholeWords(int64_t num_rows, const Spread& gradients, const Spread* hessians) {
  return Chooser(num_rows, gradients, hessians).Doubles(63);
}

Quantization ChooseFloatingPoint(const Spread& gradients, const Spread* hessians) {
  Quantization quantization;
  quantization.gradient_unit = std::ldexp(1.0, gradients.bound_exponent);
  quantization.hessian_unit = hessians ? std::ldexp(1.0, hessians->bound_exponent) : 1;
  quantization.rounds = false;
  return quantization;
}

}  // namespace leafwise

// The value of a leaf and the gain of a split. Every search, on any engine, decides by these.
#pragma once

#include <cstdint>
#include <limits>

namespace leafwise {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNoGain = -kInfinity;

struct GradientSum {
  double gradient = 0;
  double hessian = 0;
  int64_t count = 0;

  friend constexpr GradientSum operator+(const GradientSum& a, const GradientSum& b) {
    return {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
  }
  friend constexpr GradientSum operator-(const GradientSum& a, const GradientSum& b) {
    return {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
  }
  bool operator==(const GradientSum&) const = default;
};

// The least that a leaf may hold.
struct LeafLimits {
  int64_t count;
  double hessian;

  constexpr bool Allow(const GradientSum& sum) const {
    return sum.count >= count && sum.hessian >= hessian;
  }
};

// The values that monotone constraints leave to a leaf.
struct Interval {
  double lower = -kInfinity;
  double upper = kInfinity;

  constexpr double Clip(double value) const {
    // With no branch, a compiler sees that the Newton step is asked for twice, and divides once.
    const double capped = value > upper ? upper : value;
    return value < lower ? lower : capped;
  }
  friend constexpr Interval operator&(const Interval& a, const Interval& b) {
    return {a.lower > b.lower ? a.lower : b.lower, a.upper < b.upper ? a.upper : b.upper};
  }
  constexpr void operator&=(const Interval& other) { *this = *this & other; }
  bool operator==(const Interval&) const = default;
};

struct Regularization {
  double l1 = 0;
  double l2 = 0;
  double max_delta_step = 0;
  double path_smooth = 0;

  constexpr double Shrunk(double gradient) const {
    return gradient - Interval{-l1, l1}.Clip(gradient);
  }

  // The minimum of the second-order expansion of the loss.
  constexpr double NewtonStep(const GradientSum& sum) const {
    return -Shrunk(sum.gradient) / (sum.hessian + l2);
  }

  constexpr double RootOutput(const GradientSum& sum) const {
    const double step = NewtonStep(sum);
    return max_delta_step > 0 ? Interval{-max_delta_step, max_delta_step}.Clip(step) : step;
  }

  constexpr double LeafOutput(const GradientSum& sum, double parent_output) const {
    const double output = RootOutput(sum);
    if (path_smooth <= 0) return output;
    const double weight = static_cast<double>(sum.count) / path_smooth;
    return (output * weight + parent_output) / (weight + 1);
  }

  // Twice the fall in the expanded loss when these rows are given `output`.
  constexpr double Score(const GradientSum& sum, double output) const {
    const double gradient = Shrunk(sum.gradient);
    if (output == NewtonStep(sum)) return -gradient * output;
    return -(2 * gradient + (sum.hessian + l2) * output) * output;
  }
};

// What a split's gain depends on, beside the sums of its two sides.
struct GainTerms {
  Regularization regularization;
  double parent_output = 0;
  double parent_score = 0;
  int monotone = 0;  // 1 if the right output may not be below the left, -1 if not above.
  Interval left_bounds = {};
  Interval right_bounds = {};

  constexpr double LeftOutput(const GradientSum& left) const {
    return left_bounds.Clip(regularization.LeafOutput(left, parent_output));
  }
  constexpr double RightOutput(const GradientSum& right) const {
    return right_bounds.Clip(regularization.LeafOutput(right, parent_output));
  }
};

// Score(left) + Score(right) - Score(parent): with no constraint, G²/(H + λ) each, and no half.
constexpr double CalculateSplittedGain(const GradientSum& left, const GradientSum& right,
                                       const GainTerms& terms) {
  const Regularization& regularization = terms.regularization;
  if (left.hessian + regularization.l2 <= 0 || right.hessian + regularization.l2 <= 0) {
    return kNoGain;
  }
  const double left_output = terms.LeftOutput(left), right_output = terms.RightOutput(right);
  if (terms.monotone * (right_output - left_output) < 0) return kNoGain;
  return regularization.Score(left, left_output) + regularization.Score(right, right_output) -
         terms.parent_score;
}

}  // namespace leafwise

#include <algorithm>
#include <numeric>
#include <vector>

#include "network/collectives.h"
#include "objective/average.h"
#include "objective/gradient_kernel.h"
#include "objective/objective_base.h"
#include "objective/row_losses.h"
#include "simd/target.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

class Classification : public ObjectiveBase {
 protected:
  Classification(const ObjectiveSetup& setup, const std::string& options)
      : ObjectiveBase(setup, ClassOption(setup.config.num_class) + options),
        num_class_(setup.config.num_class),
        average_(setup.context, weights(), num_rows()) {
    if (num_class_ == 1) {
      CheckLabels(setup.context, metadata(), LabelRange::kTwoClasses, setup.user());
    } else {
      CheckLabelsAreBelow(metadata(), num_class_, "num_class", setup.user());
    }
  }

  double ShareOfLabel(const Context& context, double label) const {
    Buffer<double> matches(num_rows());
    const std::span<const double> all = labels();
    ParallelForRanges(context, num_rows(), kRowsPerTask, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) matches[row] = all[row] == label;
    });
    return average_.Of(context, matches);
  }

  GradientArrays ArraysOfClass(int k, std::span<const double> scores, std::span<double> gradients,
                               std::span<double> hessians) const {
    const int64_t offset = k * num_rows();
    return {scores.data() + offset, labels().data(), DataOrNull(weights()),
            gradients.data() + offset, hessians.data() + offset};
  }

  // Fewer rows for more classes, down to runs that memory still streams well.
  int64_t rows_per_task() const { return kRowsPerTask / std::min(num_class_, 16) / 512 * 512; }

  const int num_class_;

 private:
  static std::string ClassOption(int num_class) {
    return num_class > 1 ? Concat(" num_class:", num_class) : "";
  }

  Average average_;
};

// Two classes, or each of several against the rest.
class Logistic final : public Classification {
 public:
  explicit Logistic(const ObjectiveSetup& setup)
      : Classification(setup, Concat(" sigmoid:", setup.config.sigmoid)), losses_(num_class_) {
    const Config& config = setup.config;
    if (config.is_unbalance && config.scale_pos_weight != 1) {
      Refuse("is_unbalance and scale_pos_weight both weight the positive class: set only one");
    }
    for (int k = 0; k < num_class_; ++k) {
      losses_[k].slope = config.sigmoid;
      losses_[k].positive_label = num_class_ == 1 ? 1 : k;
      losses_[k].positive_weight = config.scale_pos_weight;
    }
    if (config.is_unbalance) WeighRarerSidesUp(setup.context);
  }

  void ComputeGradients(const Context& context, int, std::span<const double> scores,
                        std::span<double> gradients, std::span<double> hessians) override {
    const auto kernel = simd::Active<GradientKernels>().For<LogisticLoss>();
    ParallelForRanges(context, num_rows(), rows_per_task(), [&](int64_t begin, int64_t end, int) {
      for (int k = 0; k < num_class_; ++k) {
        kernel(losses_[k], ArraysOfClass(k, scores, gradients, hessians), begin, end);
      }
    });
  }

  bool is_pointwise() const override { return num_class_ == 1; }

  void DeriveRows(int64_t first_row, std::span<const double> scores, double* gradients,
                  double* hessians) const override {
    const GradientArrays arrays{scores.data(), &labels()[first_row], WeightsFrom(first_row),
                                gradients, hessians};
    simd::Active<GradientKernels>().For<LogisticLoss>()(losses_[0], arrays, 0, std::ssize(scores));
  }

  void DescribeRows(RowLosses* losses) const override {
    *losses = {labels(), {losses_.begin(), losses_.end()}};
  }

  double InitialScore(const Context& context, int class_index) const override {
    const LogisticLoss& loss = losses_[class_index];
    return Logit(ShareOfLabel(context, loss.positive_label)) / loss.slope;
  }

 private:
  void WeighRarerSidesUp(const Context& context) {
    std::vector<double> rows_of_label(std::max(num_class_, 2));
    for (int64_t row = 0; row < num_rows(); ++row) {
      if (!HasWeight(metadata(), row)) continue;
      ++rows_of_label[std::max(static_cast<int>(labels()[row]), 0)];
    }
    AllReduce(context, std::span(rows_of_label));
    const double total = std::reduce(rows_of_label.begin(), rows_of_label.end());
    for (LogisticLoss& loss : losses_) {
      const double positives = rows_of_label[static_cast<int>(loss.positive_label)];
      const double negatives = total - positives;
      if (positives == 0 || negatives == 0) continue;
      loss.positive_weight = std::max(1.0, negatives / positives);
      loss.negative_weight = std::max(1.0, positives / negatives);
    }
  }

  std::vector<LogisticLoss> losses_;
};

class Softmax final : public Classification {
 public:
  explicit Softmax(const ObjectiveSetup& setup) : Classification(setup, "") {}

  void ComputeGradients(const Context& context, int, std::span<const double> scores,
                        std::span<double> gradients, std::span<double> hessians) override {
    const GradientArrays arrays = ArraysOfClass(0, scores, gradients, hessians);
    ParallelForRanges(context, num_rows(), rows_per_task(), [&](int64_t begin, int64_t end, int) {
      simd::Active<GradientKernels>().softmax(num_class_, num_rows(), arrays, begin, end);
    });
  }

  void DescribeRows(RowLosses* losses) const override { losses->labels = labels(); }

  double InitialScore(const Context& context, int class_index) const override {
    return math::Log(std::max(ShareOfLabel(context, class_index), kLeastShare));
  }
};

}  // namespace

std::unique_ptr<Objective> MakeLogistic(const ObjectiveSetup& setup) {
  return std::make_unique<Logistic>(setup);
}

std::unique_ptr<Objective> MakeSoftmax(const ObjectiveSetup& setup) {
  return std::make_unique<Softmax>(setup);
}

}  // namespace leafwise

// Areas under curves that a threshold draws as it falls through the scores. Weights are integers
// here, so the areas are exact whatever the order of the rows.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "metric/metric_base.h"
#include "metric/score_ranges.h"
#include "metric/score_sorter.h"
#include "network/collectives.h"
#include "objective/average.h"
#include "objective/labels.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

using Wide = __uint128_t;

// The weights of the two classes. A ScoredRow's is negative if its class is.
struct Tally {
  uint64_t positive = 0;
  uint64_t negative = 0;

  void Add(int64_t weight) {
    const int64_t sign_mask = weight >> 63;
    positive += weight & ~sign_mask;
    negative -= weight & sign_mask;
  }

  friend Tally operator+(Tally a, Tally b) {
    return {a.positive + b.positive, a.negative + b.negative};
  }
};

class Curve {
 public:
  // The chance that a positive row scores above a negative one, a tie counting half.
  double RocArea(const Context& context, std::span<const double> scores,
                 std::span<const int64_t> weights) {
    const auto [area, total] = Sweep(context, scores, weights, [](Tally above, Tally through) {
      return Wide{through.negative - above.negative} * (above.positive + through.positive);
    });
    if (total.positive == 0 || total.negative == 0) return 1;
    return static_cast<double>(area) /
           static_cast<double>(2 * Wide{total.positive} * total.negative);
  }

  // A unit of the negatives' weight is worth `negative_unit` of the positives'.
  double AveragePrecision(const Context& context, std::span<const double> scores,
                          std::span<const int64_t> weights, double negative_unit) {
    constexpr int kPrecisionBits = 62;
    const auto [area, total] = Sweep(context, scores, weights, [=](Tally above, Tally through) {
      const auto hits = static_cast<double>(static_cast<int64_t>(through.positive));
      const auto misses = static_cast<double>(static_cast<int64_t>(through.negative));
      const double precision = hits / std::max(hits + misses * negative_unit, 1.0);
      const auto steps = static_cast<int64_t>(precision * (int64_t{1} << kPrecisionBits));
      return Wide{through.positive - above.positive} * static_cast<uint64_t>(steps);
    });
    if (total.positive == 0) return 1;
    return static_cast<double>(area) / static_cast<double>(Wide{total.positive} << kPrecisionBits);
  }

 private:
  // Sums strip(above, through) over the distinct scores: the tallies of the rows above a score,
  // and of those at or above it. Also returns the tally of all rows.
  template <typename Strip>
  std::pair<Wide, Tally> Sweep(const Context& context, std::span<const double> scores,
                               std::span<const int64_t> weights, Strip strip) {
    if (!context.network()) return SweepRange(context, scores, weights, {}, strip);
    const ScoreRange range = ShareOutByScore(context, scores, weights);
    Tally own;
    for (const int64_t weight : range.weights) own.Add(weight);
    const std::vector<Tally> all = AllGathered(context, std::vector{own});
    const Tally above =
        std::accumulate(all.begin(), all.begin() + context.network()->rank(), Tally());
    const Wide area = SweepRange(context, range.scores, range.weights, above, strip).first;
    return {AllReduced(context, area), std::accumulate(all.begin(), all.end(), Tally())};
  }

  // The same for the rows at hand, which lie below those of `above_all`.
  template <typename Strip>
  std::pair<Wide, Tally> SweepRange(const Context& context, std::span<const double> scores,
                                    std::span<const int64_t> weights, Tally above_all,
                                    Strip strip) {
    const int64_t num_parts = sorter_.Distribute(context, scores, weights);
    const Context team = std::ssize(scores) > kRowsPerTask ? context : context.Serial();
    std::vector<Tally> above_part(num_parts + 1, above_all);
    ParallelForRanges(team, num_parts, kPartsPerTask, [&](int64_t begin, int64_t end, int) {
      for (int64_t part = begin; part < end; ++part) {
        Tally tally;
        for (const ScoredRow& row : sorter_.Part(part)) tally.Add(row.weight);
        above_part[part + 1] = tally;
      }
    });
    std::partial_sum(above_part.begin(), above_part.end(), above_part.begin());

    std::vector<Wide> areas(num_parts);
    ParallelForRanges(team, num_parts, kPartsPerTask, [&](int64_t begin, int64_t end, int) {
      PartSorter part_sorter;
      for (int64_t part = begin; part < end; ++part) {
        const std::span<const ScoredRow> rows = part_sorter.Sorted(sorter_.Part(part));
        Tally above = above_part[part], through = above;
        Wide area = 0;
        for (size_t i = 0; i < rows.size(); ++i) {
          through.Add(rows[i].weight);
          if (i + 1 < rows.size() && rows[i + 1].score == rows[i].score) continue;
          area += strip(above, through);
          above = through;
        }
        areas[part] = area;
      }
    });
    Wide area = 0;
    for (const Wide part : areas) area += part;
    return {area, above_part.back()};
  }

  static constexpr int64_t kPartsPerTask = 4;

  ScoreSorter sorter_;
};

// Each class has its own grid, so that one far lighter than another keeps its precision.
struct ClassWeights {
  std::vector<int64_t> by_row;
  std::vector<WeightRange> ranges;
  std::vector<WeightGrid> grids;

  template <typename ClassOfLabel>
  ClassWeights(const Context& context, const Metadata& metadata, int num_class,
               ClassOfLabel class_of)
      : ranges(num_class) {
    const auto weight_of = [&](int64_t row) {
      return metadata.weights.empty() ? 1 : metadata.weights[row];
    };
    for (int64_t row = 0; row < metadata.num_rows(); ++row) {
      if (HasWeight(metadata, row)) ranges[class_of(metadata.labels[row])].Include(weight_of(row));
    }
    AllReduce(context, std::span(ranges));
    for (const WeightRange& range : ranges) grids.emplace_back(range);
    by_row.resize(metadata.num_rows());
    for (int64_t row = 0; row < metadata.num_rows(); ++row) {
      if (HasWeight(metadata, row))
        by_row[row] = grids[class_of(metadata.labels[row])](weight_of(row));
    }
  }
};

class TwoClassMetric : public MetricBase {
 public:
  explicit TwoClassMetric(const MetricSetup& setup)
      : MetricBase(setup),
        weights_(setup.context, metadata(), 2, [](double label) { return label > 0; }) {
    for (int64_t row = 0; row < num_rows(); ++row)
      weights_.by_row[row] *= labels()[row] > 0 ? 1 : -1;
  }

 protected:
  ClassWeights weights_;
  Curve curve_;
};

class Auc final : public TwoClassMetric {
 public:
  using TwoClassMetric::TwoClassMetric;

  std::vector<double> Evaluate(const Context& context, std::span<const double> scores) override {
    return {curve_.RocArea(context, scores, weights_.by_row)};
  }
};

class AveragePrecision final : public TwoClassMetric {
 public:
  using TwoClassMetric::TwoClassMetric;

  std::vector<double> Evaluate(const Context& context, std::span<const double> scores) override {
    const int exponent = weights_.grids[0].exponent() - weights_.grids[1].exponent();
    const double negative_unit = std::ldexp(1.0, std::min(exponent, 900));
    return {curve_.AveragePrecision(context, scores, weights_.by_row, negative_unit)};
  }
};

// The mean over pairs of classes of the AUC that parts them (Kleiman and Page, 2019).
class AucMu final : public MetricBase {
 public:
  explicit AucMu(const MetricSetup& setup)
      : MetricBase(setup),
        num_class_(setup.config.num_class),
        costs_(setup.config.auc_mu_weights),
        weights_(setup.context, metadata(), num_class_,
                 [](double label) { return static_cast<int>(label); }),
        rows_of_class_(num_class_) {
    if (!costs_.empty()) CheckCosts();
    for (int64_t row = 0; row < num_rows(); ++row) {
      if (!HasWeight(metadata(), row)) continue;
      rows_of_class_[static_cast<int>(labels()[row])].push_back(static_cast<uint32_t>(row));
    }
    for (int i = 0; i < num_class_; ++i) {
      for (int j = 0; j < i && weights_.ranges[i].count > 0; ++j) {
        if (weights_.ranges[j].count > 0) pairs_.emplace_back(j, i);
      }
    }
  }

  std::vector<double> Evaluate(const Context& context, std::span<const double> scores) override {
    if (pairs_.empty()) return {1};
    // Threads share out the pairs if there are enough of them, and otherwise each pair's rows.
    const int64_t num_pairs = std::ssize(pairs_);
    std::vector<double> areas(num_pairs);
    const auto measure = [&](const Context& pair_context, int64_t pair) {
      areas[pair] = AreaOfPair(pair_context, scores, pairs_[pair].first, pairs_[pair].second);
    };
    if (num_pairs >= context.num_threads() && !context.network()) {
      ParallelFor(context, num_pairs, [&](int64_t pair, int) { measure(Context(), pair); });
    } else {
      for (int64_t pair = 0; pair < num_pairs; ++pair) measure(context, pair);
    }
    const Context alone;  // Every worker has all the areas.
    return {Average(alone, {}, num_pairs).Of(alone, areas)};
  }

 private:
  void CheckCosts() const {
    if (std::ssize(costs_) != int64_t{num_class_} * num_class_) {
      Refuse("auc_mu_weights must have num_class * num_class = ", int64_t{num_class_} * num_class_,
             " elements, but has ", costs_.size());
    }
    for (int i = 0; i < num_class_; ++i) {
      for (int j = 0; j < num_class_; ++j) {
        if (i == j || Cost(i, j) != 0) continue;
        Refuse("auc_mu_weights may hold 0 only on its diagonal, but has one in row ", i,
               ", column ", j);
      }
    }
  }

  double Cost(int i, int j) const {
    return i == j ? 0 : costs_.empty() ? 1 : costs_[int64_t{i} * num_class_ + j];
  }

  double AreaOfPair(const Context& context, std::span<const double> scores, int i, int j) const {
    std::vector<uint32_t> rows = rows_of_class_[i];
    rows.insert(rows.end(), rows_of_class_[j].begin(), rows_of_class_[j].end());
    std::vector<int64_t> weights(rows.size());
    for (size_t at = 0; at < rows.size(); ++at) {
      weights[at] = weights_.by_row[rows[at]] * (at < rows_of_class_[i].size() ? 1 : -1);
    }
    // How much cheaper it looks to call each row class i than class j.
    std::vector<double> margins(rows.size());
    for (int k = 0; k < num_class_; ++k) {
      const double factor = (Cost(j, k) - Cost(i, k)) * (Cost(j, i) + Cost(i, j));
      if (factor == 0) continue;
      const std::span<const double> of_class = scores.subspan(k * num_rows());
      for (size_t at = 0; at < rows.size(); ++at) margins[at] += factor * of_class[rows[at]];
    }
    return Curve().RocArea(context, margins, weights);
  }

  int num_class_;
  std::vector<double> costs_;
  ClassWeights weights_;
  std::vector<std::vector<uint32_t>> rows_of_class_;
  std::vector<std::pair<int, int>> pairs_;  // Of classes that have rows.
};

}  // namespace

std::unique_ptr<Metric> MakeAuc(const MetricSetup& setup) { return std::make_unique<Auc>(setup); }

std::unique_ptr<Metric> MakeAveragePrecision(const MetricSetup& setup) {
  return std::make_unique<AveragePrecision>(setup);
}

std::unique_ptr<Metric> MakeAucMu(const MetricSetup& setup) {
  return std::make_unique<AucMu>(setup);
}

}  // namespace leafwise

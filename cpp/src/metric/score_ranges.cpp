#include "metric/score_ranges.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "metric/score_sorter.h"
#include "network/collectives.h"

namespace leafwise {
namespace {

constexpr int64_t kSamplesPerWorker = 64;

// From the highest score down, with at most one row of each sign for a score.
std::vector<ScoredRow> SortAndMerge(const Context& context, std::span<const double> scores,
                                    std::span<const int64_t> weights) {
  std::vector<ScoredRow> merged;
  ScoreSorter sorter;
  PartSorter part_sorter;
  const int64_t num_parts = sorter.Distribute(context, scores, weights);
  for (int64_t part = 0; part < num_parts; ++part) {
    const std::span<const ScoredRow> rows = part_sorter.Sorted(sorter.Part(part));
    int64_t by_sign[2] = {};
    for (size_t i = 0; i < rows.size(); ++i) {
      by_sign[rows[i].weight < 0] += rows[i].weight;
      if (i + 1 < rows.size() && rows[i + 1].score == rows[i].score) continue;
      for (int64_t& weight : by_sign) {
        if (weight != 0) merged.push_back({rows[i].score, weight});
        weight = 0;
      }
    }
  }
  return merged;
}

// The lowest score that each worker takes, chosen from samples so that they take about as many.
std::vector<double> LowestScores(const Context& context, std::span<const ScoredRow> sorted) {
  std::vector<ScoredRow> samples;  // Each weighs as many rows as it stands for.
  for (int64_t i = 0, begin = 0, end; i < kSamplesPerWorker; ++i, begin = end) {
    end = std::ssize(sorted) * (i + 1) / kSamplesPerWorker;
    if (end > begin) samples.push_back({sorted[end - 1].score, end - begin});
  }
  samples = AllGathered(context, std::move(samples));
  std::ranges::sort(samples, std::greater(), &ScoredRow::score);

  const int workers = context.network()->size();
  int64_t total = 0, passed = 0;
  for (const ScoredRow& sample : samples) total += sample.weight;
  std::vector<double> lowest;
  for (const ScoredRow& sample : samples) {
    passed += sample.weight;
    lowest.resize(passed * workers / total, sample.score);
  }
  lowest.resize(workers, -std::numeric_limits<double>::infinity());
  return lowest;
}

}  // namespace

ScoreRange ShareOutByScore(const Context& context, std::span<const double> scores,
                           std::span<const int64_t> weights) {
  const std::vector<ScoredRow> sorted = SortAndMerge(context, scores, weights);
  std::vector<std::span<const std::byte>> by_rank;
  auto begin = sorted.begin();
  for (const double lowest : LowestScores(context, sorted)) {
    const auto end = std::partition_point(begin, sorted.end(),
                                          [=](ScoredRow row) { return row.score >= lowest; });
    by_rank.push_back(std::as_bytes(std::span(begin, end)));
    begin = end;
  }
  ScoreRange range;
  for (const Network::Message& message : AllToAll(*context.network(), by_rank)) {
    for (const ScoredRow& row : ItemsOf<ScoredRow>(message)) {
      range.scores.push_back(row.score);
      range.weights.push_back(row.weight);
    }
  }
  return range;
}

}  // namespace leafwise

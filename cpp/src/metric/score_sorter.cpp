#include "metric/score_sorter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "utils/parallel.h"

namespace leafwise {
namespace {

// An average part, its keys and its sorted copy stay in the first-level cache.
constexpr int64_t kRowsPerPart = 512;
// Up to here, cutting the rows into parts takes longer than it saves.
constexpr int64_t kMostRowsInOnePart = 8192;
// More places than this to write to would thrash the cache.
constexpr int64_t kMaxParts = 1024;
constexpr int64_t kMaxTasks = 64;

// So that the distance between any two scores is finite.
double Bounded(double score) {
  constexpr double kLimit = std::numeric_limits<double>::max() / 2;
  if (std::abs(score) <= kLimit) [[likely]] {
    return score;
  }
  return score > 0 ? kLimit : -kLimit;
}

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;

  static Range Of(double score) { return {Bounded(score), Bounded(score)}; }

  void Include(Range other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

// Four running ranges, so that no comparison waits for the one before.
[[gnu::noinline]] Range RangeOf(std::span<const double> scores) {
  Range ranges[4];
  size_t at = 0;
  for (; at + 4 <= scores.size(); at += 4) {
    for (int i = 0; i < 4; ++i) ranges[i].Include(Range::Of(scores[at + i]));
  }
  for (; at < scores.size(); ++at) ranges[0].Include(Range::Of(scores[at]));
  for (const Range range : ranges) ranges[0].Include(range);
  return ranges[0];
}

// Numbers equal slices of a range, from its top.
class Slicer {
 public:
  Slicer(Range range, int64_t num_slices)
      : high_(range.high),
        factor_((static_cast<double>(num_slices) - 0.5) / (range.high - range.low)) {
    if (!std::isfinite(factor_)) factor_ = 0;
  }

  int32_t operator()(double score) const { return static_cast<int32_t>((high_ - score) * factor_); }

 private:
  double high_;
  double factor_;
};

// A row as one positive number: the leading bits of its score, and then its index. The higher the
// score, the lower the key.
class Keys {
 public:
  explicit Keys(size_t num_rows) : index_mask_(std::bit_ceil(num_rows) - 1) {}

  double Of(double score, size_t index) const {
    const auto bits = std::bit_cast<int64_t>(score);
    const auto descending = static_cast<uint64_t>(bits ^ (~(bits >> 63) & INT64_MAX));
    return std::bit_cast<double>(kNormal | (descending >> kSpareBits & ~index_mask_) | index);
  }

  size_t IndexOf(double key) const { return std::bit_cast<uint64_t>(key) & index_mask_; }
  uint64_t LeadOf(double key) const { return std::bit_cast<uint64_t>(key) & ~index_mask_; }

 private:
  // The top bits of every key are 001, so that none is zero, subnormal or NaN.
  static constexpr int kSpareBits = 3;
  static constexpr uint64_t kNormal = uint64_t{1} << (64 - kSpareBits);

  uint64_t index_mask_;
};

}  // namespace

int64_t ScoreSorter::Distribute(const Context& context, std::span<const double> scores,
                                std::span<const int64_t> weights) {
  const int64_t size = std::ssize(scores);
  rows_.resize(size);
  if (size <= kMostRowsInOnePart) {
    for (int64_t i = 0; i < size; ++i) rows_[i] = {Bounded(scores[i]), weights[i]};
    boundaries_ = {0, size};
    return 1;
  }

  const int64_t grain = std::max(2 * kRowsPerTask, CeilDiv(size, kMaxTasks));
  const int64_t num_tasks = CeilDiv(size, grain);
  const int64_t num_parts = std::min(CeilDiv(size, kRowsPerPart), kMaxParts);

  std::vector<Range> ranges(num_tasks);
  ParallelForRanges(context, size, grain, [&](int64_t begin, int64_t end, int) {
    ranges[begin / grain] = RangeOf(scores.subspan(begin, end - begin));
  });
  Range whole;
  for (const Range range : ranges) whole.Include(range);

  std::vector<uint32_t> places(num_tasks * num_parts);
  ParallelForRanges(context, size, grain, [&](int64_t begin, int64_t end, int) {
    const Slicer part_of(whole, num_parts);
    uint32_t* const counts = &places[begin / grain * num_parts];
    for (int64_t i = begin; i < end; ++i) ++counts[part_of(Bounded(scores[i]))];
  });
  boundaries_.assign(1, 0);
  uint32_t start = 0;
  for (int64_t part = 0; part < num_parts; ++part) {
    for (int64_t task = 0; task < num_tasks; ++task) {
      start += std::exchange(places[task * num_parts + part], start);
    }
    if (start > boundaries_.back()) boundaries_.push_back(start);
  }

  ParallelForRanges(context, size, grain, [&](int64_t begin, int64_t end, int) {
    const Slicer part_of(whole, num_parts);
    uint32_t* const next = &places[begin / grain * num_parts];
    for (int64_t i = begin; i < end; ++i) {
      const double score = Bounded(scores[i]);
      rows_[next[part_of(score)]++] = {score, weights[i]};
    }
  });
  return std::ssize(boundaries_) - 1;
}

std::span<const ScoredRow> ScoreSorter::Part(int64_t part) const {
  return {rows_.data() + boundaries_[part], rows_.data() + boundaries_[part + 1]};
}

std::span<const ScoredRow> PartSorter::Sorted(std::span<const ScoredRow> rows) {
  const size_t size = rows.size();
  const Keys coding(size);
  const std::span keys(WithRoom(keys_, size), size);
  for (size_t i = 0; i < size; ++i) keys[i] = coding.Of(rows[i].score, i);
  sorter_.Sort(keys);

  const std::span sorted(WithRoom(sorted_, size), size);
  double last = std::numeric_limits<double>::infinity();
  bool is_in_order = true;
  for (size_t i = 0; i < size; ++i) {
    const ScoredRow row = sorted[i] = rows[coding.IndexOf(keys[i])];
    is_in_order &= row.score <= std::exchange(last, row.score);
  }
  if (is_in_order) return sorted;

  // Scores that differ only in the bits that keys leave out are still out of order.
  for (size_t i = 1; i < size; ++i) {
    if (sorted[i - 1].score >= sorted[i].score) continue;
    const uint64_t lead = coding.LeadOf(keys[i]);
    size_t begin = i;
    while (begin > 0 && coding.LeadOf(keys[begin - 1]) == lead) --begin;
    while (i + 1 < size && coding.LeadOf(keys[i + 1]) == lead) ++i;
    std::ranges::sort(sorted.subspan(begin, i + 1 - begin), std::greater(), &ScoredRow::score);
  }
  return sorted;
}

}  // namespace leafwise

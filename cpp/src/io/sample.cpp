// Chooses the sample, and hands each feature's part of it to find_bins.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "io/column_rules.h"
#include "io/find_bins.h"
#include "io/tile_reader.h"
#include "leafwise/binning.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "utils/parallel.h"
#include "utils/random.h"

namespace leafwise {
namespace {

// A dense sample is copied out in slabs of columns with about this many values for each thread.
constexpr int64_t kValuesPerSlab = 1 << 18;
// With fewer columns, a slab would use too little of each cache line of a row-major table.
constexpr int64_t kMinSlabColumns = 8;

// Floyd's algorithm: every set of `count` numbers below `population` is equally likely.
std::vector<uint32_t> DrawAscending(const Random& random, int64_t population, int64_t count) {
  std::vector<uint64_t> taken(CeilDiv(population, 64));
  for (auto top = static_cast<uint32_t>(population - count); top < population; ++top) {
    uint32_t drawn = random.Below(top, top + 1);
    if (taken[drawn / 64] >> drawn % 64 & 1) drawn = top;
    taken[drawn / 64] |= uint64_t{1} << drawn % 64;
  }
  std::vector<uint32_t> ascending;
  ascending.reserve(count);
  for (uint32_t word = 0; word < taken.size(); ++word) {
    for (uint64_t bits = taken[word]; bits != 0; bits &= bits - 1) {
      ascending.push_back(word * 64 + std::countr_zero(bits));
    }
  }
  return ascending;
}

void CheckFeatureRules(const Config& config, const FeatureRules& rules, int64_t num_features) {
  const auto check_index = [&](const char* option, int feature) {
    if (feature >= 0 && feature < num_features) return;
    Refuse(option, " names feature ", feature, ", but the data has ", num_features, " columns");
  };
  for (const int feature : rules.categorical) check_index("categorical_feature", feature);
  for (const auto& [feature, _] : rules.forced_bounds) check_index("forcedbins_filename", feature);

  const std::vector<int>& max_bins = config.max_bin_by_feature;
  if (!max_bins.empty() && std::ssize(max_bins) != num_features) {
    Refuse("max_bin_by_feature has ", max_bins.size(), " values, but the data has ", num_features,
           " columns");
  }
}

// Fills in the mappers, in any order and from any thread.
class MapperFinder {
 public:
  MapperFinder(const Context& context, const Config& config, const RowSample& sample,
               const FeatureRules& rules, int64_t num_features)
      : config_(config),
        rules_(rules),
        shared_rules_{.max_bin = config.max_bin,
                      .min_data_in_bin = config.min_data_in_bin,
                      .may_merge_all = config.IsSet("min_data_in_bin"),
                      .use_missing = config.use_missing,
                      .zero_as_missing = config.zero_as_missing,
                      .is_exact = config.tree_method == "exact",
                      .forced_bounds = {},
                      .population = sample.population},
        sample_size_(std::ssize(sample.rows)),
        counters_(context.num_threads()),
        mappers_(num_features) {
    for (const int feature : rules.categorical) mappers_[feature].is_categorical = true;
  }

  // Sampled rows beyond `values` are zero.
  void Find(int64_t feature, std::span<double> values, int worker) {
    BinRules rules = shared_rules_;
    if (!config_.max_bin_by_feature.empty()) rules.max_bin = config_.max_bin_by_feature[feature];
    LEAFWISE_ASSERT(rules.max_bin > 1 && rules.max_bin <= kMaxBinsPerFeature);
    const auto forced = rules_.forced_bounds.find(static_cast<int>(feature));
    if (forced != rules_.forced_bounds.end()) rules.forced_bounds = forced->second;
    const auto exact = rules_.exact_bounds.find(static_cast<int>(feature));
    if (exact != rules_.exact_bounds.end()) rules.exact_bounds = exact->second;

    BinMapper& mapper = mappers_[feature];
    const auto sample = counters_[worker].Count(values, sample_size_ - std::ssize(values),
                                                rules.nan_is_zero() && !mapper.is_categorical);
    if (mapper.is_categorical) RefuseInexactCodes(feature, sample.values.values());
    mapper = (mapper.is_categorical ? FindCategoricalBins : FindNumericBins)(sample, rules);
  }

  Dataset::Mappers Finish(const Context& context) {
    for (const int feature : rules_.categorical) {
      if (mappers_[feature].min_value <= -1) {
        context.Log(LogLevel::kWarning, Concat("Categorical feature ", feature,
                                               " has negative values, which count as missing"));
      }
      if (rules_.forced_bounds.contains(feature)) {
        context.Log(LogLevel::kWarning, Concat("Feature ", feature,
                                               " is categorical, so its forced bins do not apply"));
      }
    }
    return std::make_shared<const std::vector<BinMapper>>(std::move(mappers_));
  }

 private:
  static void RefuseInexactCodes(int64_t feature, std::span<const double> values) {
    const auto found = std::ranges::lower_bound(values, kCategoryLimit);
    if (found == values.end() || std::isinf(*found)) return;
    Refuse("Categorical feature ", feature, " has the code ", *found,
           ", but codes must be below 2^53. Give it as a column of strings or categories");
  }

  const Config& config_;
  const FeatureRules& rules_;
  const BinRules shared_rules_;
  const int64_t sample_size_;
  std::vector<ValueCounter> counters_;
  std::vector<BinMapper> mappers_;
};

void FindDense(const Context& context, const DenseTable& table, std::span<const uint32_t> rows,
               MapperFinder& finder) {
  const int64_t num_rows = std::ssize(rows), num_columns = std::ssize(table.columns);
  const int64_t threads = context.num_threads();
  // A whole number of columns for each thread.
  const int64_t wanted_columns =
      CeilDiv(std::max(kValuesPerSlab * threads / num_rows, threads), threads) * threads;
  const int64_t slab_columns =
      std::min(num_columns, CeilDiv(wanted_columns, kMinSlabColumns) * kMinSlabColumns);
  const int64_t num_ranges = CeilDiv(num_rows, kRowsPerTask);
  Buffer<double> slab(slab_columns * num_rows);

  for (int64_t first = 0; first < num_columns; first += slab_columns) {
    const int64_t width = std::min(slab_columns, num_columns - first);
    const int64_t num_tiles = CeilDiv(width, TileReader::kMaxColumns);
    ParallelFor(context, num_ranges * num_tiles, [&](int64_t task, int) {
      const int64_t left = task % num_tiles * TileReader::kMaxColumns;
      const int64_t tile_width = std::min(TileReader::kMaxColumns, width - left);
      const int64_t begin = task / num_tiles * kRowsPerTask;
      const int64_t end = std::min(num_rows, begin + kRowsPerTask);
      TileReader reader(std::span(table.columns).subspan(first + left, tile_width));
      for (int64_t row = begin; row < end; row += reader.max_rows()) {
        reader.Load(rows.subspan(row, std::min(reader.max_rows(), end - row)));
        for (int64_t i = 0; i < tile_width; ++i) {
          std::ranges::copy(reader.Values(i), &slab[(left + i) * num_rows + row]);
        }
      }
    });
    ParallelFor(context, width, [&](int64_t i, int worker) {
      finder.Find(first + i, std::span(slab).subspan(i * num_rows, num_rows), worker);
    });
  }
}

void FindSparse(const Context& context, const SparseTable& table, std::span<const uint32_t> rows,
                MapperFinder& finder) {
  if (table.by_row) {
    std::vector<uint32_t> all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    return FindSparse(context, TransposedTable(context, table, rows).view(), all, finder);
  }
  const bool takes_all = std::ssize(rows) == table.num_rows;
  std::vector<uint8_t> is_sampled(table.num_rows);
  for (const uint32_t row : rows) is_sampled[row] = true;

  const int64_t grain = ColumnsPerTask(context, table.num_columns);
  ParallelForRanges(context, table.num_columns, grain, [&](int64_t begin, int64_t end, int worker) {
    Buffer<double> values;
    for (int64_t feature = begin; feature < end; ++feature) {
      const int64_t first = table.offsets[feature];
      values.resize(table.offsets[feature + 1] - first);
      table.values.Read(first, values);
      size_t kept = takes_all ? values.size() : 0;
      for (int64_t i = 0; !takes_all && i < std::ssize(values); ++i) {
        values[kept] = values[i];
        kept += is_sampled[table.indices[first + i]];
      }
      finder.Find(feature, std::span(values).first(kept), worker);
    }
  });
}

}  // namespace

RowSample ChooseSample(const Config& config, int64_t num_rows, std::span<const double> weights) {
  CheckShape(num_rows, 1);
  if (!weights.empty() && std::ssize(weights) != num_rows) {
    Refuse("There are ", weights.size(), " weights for ", num_rows, " rows");
  }
  RowSample sample;
  sample.population = num_rows - std::ranges::count(weights, 0.0);
  if (sample.population == 0) Refuse("Every row has a weight of zero");

  if (sample.population > config.bin_construct_sample_cnt) {
    sample.rows = DrawAscending(Random(config.data_random_seed, RandomUse::kBinSample),
                                sample.population, config.bin_construct_sample_cnt);
  } else {
    sample.rows.resize(sample.population);
    std::iota(sample.rows.begin(), sample.rows.end(), 0);
  }
  if (sample.population == num_rows) return sample;

  // So far these are ranks among the rows that have weight.
  auto next = sample.rows.begin();
  for (uint32_t row = 0, rank = 0; next != sample.rows.end(); ++row) {
    if (weights[row] != 0 && *next == rank++) *next++ = row;
  }
  return sample;
}

Dataset::Mappers FindBinMappers(const Context& context, const Config& config, const Table& table,
                                const RowSample& sample, const FeatureRules& rules) {
  LEAFWISE_ASSERT(!sample.rows.empty() && sample.rows.back() < NumRows(table));
  CheckShape(NumRows(table), NumColumns(table));
  CheckFeatureRules(config, rules, NumColumns(table));
  MapperFinder finder(context, config, sample, rules, NumColumns(table));
  if (const auto* dense = std::get_if<DenseTable>(&table)) {
    FindDense(context, *dense, sample.rows, finder);
  } else {
    FindSparse(context, std::get<SparseTable>(table), sample.rows, finder);
  }
  return finder.Finish(context);
}

}  // namespace leafwise

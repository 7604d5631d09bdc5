#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "leafwise/binning.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/error.h"
#include "utils/random.h"

namespace leafwise {
namespace {

// Columns of every kind of storage and every way of binning, in both dense orders and sparse.
class Rows {
 public:
  static constexpr int kKinds = 9;

  Rows(int64_t num_rows, int num_columns) : num_rows_(num_rows), num_columns_(num_columns) {
    const Random random(5, RandomUse::kBinSample);
    for (int64_t cell = 0; cell < num_rows * num_columns; ++cell) {
      const double u = random.Uniform(cell);
      const double kinds[kKinds] = {u - 0.5,
                                    u < 0.1 ? NAN : std::floor(u * 6),
                                    u < 0.9 ? 0 : u,
                                    u < 0.9    ? 4
                                    : u < 0.95 ? 0
                                               : NAN,
                                    0,
                                    u * 9 - 2,
                                    std::floor(u * 5) * 1e12 - (u < 0.1),
                                    u * 400,
                                    u < 0.95 ? 0 : u * 100};
      by_row_.push_back(kinds[cell % num_columns % kKinds]);
    }
    for (int column = 0; column < num_columns; ++column) {
      if (column % kKinds >= 5) rules.categorical.push_back(column);
      for (int64_t row = 0; row < num_rows; ++row) {
        by_column_.push_back(at(row, column));
        if (at(row, column) == 0) continue;
        indices_.push_back(static_cast<int32_t>(row));
        entries_.push_back(at(row, column));
      }
      offsets_.push_back(std::ssize(entries_));
    }
  }

  double at(int64_t row, int column) const { return by_row_[row * num_columns_ + column]; }

  Table ByRow(int64_t begin, int64_t end) const {
    return Dense(&by_row_[begin * num_columns_], end - begin, num_columns_, 1);
  }
  Table ByRow() const { return ByRow(0, num_rows_); }
  Table ByColumn() const { return Dense(by_column_.data(), num_rows_, 1, num_rows_); }
  Table Sparse() const {
    return SparseTable{num_rows_,
                       num_columns_,
                       false,
                       {offsets_.data(), std::ssize(offsets_), true},
                       {indices_.data(), std::ssize(indices_), false},
                       {entries_.data(), sizeof(double)}};
  }

  FeatureRules rules;

 private:
  Table Dense(const double* first, int64_t num_rows, int64_t row_step, int64_t column_step) const {
    DenseTable table = {num_rows, {}};
    for (int column = 0; column < num_columns_; ++column) {
      table.columns.push_back({first + column * column_step, row_step * 8});
    }
    return table;
  }

  int64_t num_rows_;
  int num_columns_;
  std::vector<double> by_row_, by_column_, entries_;
  std::vector<int64_t> offsets_ = {0};
  std::vector<int32_t> indices_;
};

std::vector<int> BinsOf(const Dataset& data, int feature) {
  const BinColumn& column = data.column(feature);
  if (column.storage == BinColumn::Storage::kBytes) {
    return {column.bytes.begin(), column.bytes.end()};
  }
  if (column.storage == BinColumn::Storage::kShorts) {
    return {column.shorts.begin(), column.shorts.end()};
  }
  EXPECT_TRUE(std::ranges::is_sorted(column.rows));
  std::vector<int> bins(data.num_rows(), data.mapper(feature).common_bin);
  for (size_t i = 0; i < column.rows.size(); ++i) {
    bins.at(column.rows[i]) = column.BinOfEntry(i, data.mapper(feature));
  }
  return bins;
}

void ExpectEqual(const Dataset& a, const Dataset& b) {
  ASSERT_TRUE(HaveSameBins(a, b));
  EXPECT_TRUE(HaveSameRows(a, b));
}

FlatDatasetView ViewOf(const FlatDataset& flat) {
  return {flat.integers, flat.reals, flat.rows, flat.shorts, flat.bytes};
}

TEST(Dataset, BinsEveryValueAsItsMapperDoes) {
  const Rows rows(1500, 35);
  const Config config = Config::Parse({{"linear_tree", "true"}, {"min_data_in_bin", "1"}});
  for (const Table& table : {rows.ByRow(), rows.Sparse()}) {
    const auto data = BuildDataset(Context(2), config, table, rows.rules);
    EXPECT_EQ(data->column(2).storage, BinColumn::Storage::kSparse);
    EXPECT_EQ(data->column(7).storage, BinColumn::Storage::kShorts);
    for (int feature = 0; feature < data->num_features(); ++feature) {
      std::vector<int> expected;
      for (int row = 0; row < 1500; ++row) {
        expected.push_back(data->mapper(feature).ValueToBin(rows.at(row, feature)));
      }
      EXPECT_EQ(BinsOf(*data, feature), expected) << feature;
    }
    for (int row = 0; row < 1500; ++row) ASSERT_EQ(data->raw_values(2)[row], rows.at(row, 2));
  }
}

TEST(Dataset, DoesNotDependOnLayoutThreadsOrBatches) {
  constexpr int64_t kRows = 20000;
  const Rows rows(kRows, Rows::kKinds);
  const Config config = Config::Parse({{"bin_construct_sample_cnt", "3000"}});
  const auto expected = BuildDataset(Context(1), config, rows.Sparse(), rows.rules);
  ExpectEqual(*BuildDataset(Context(3), config, rows.ByRow(), rows.rules), *expected);
  ExpectEqual(*BuildDataset(Context(2), config, rows.ByColumn(), rows.rules), *expected);

  DatasetBuilder builder(expected->mappers(), kRows, false);
  for (const auto& [begin, end] : {std::pair{0, 1}, {1, 1}, {1, 9000}, {9000, kRows}}) {
    builder.Append(Context(2), rows.ByRow(begin, end));
  }
  ExpectEqual(*builder.Finish(), *expected);
}

TEST(TransposedTable, HoldsTheSameCells) {
  const Rows rows(50, 20);
  // The columns of the matrix are the rows of its transpose.
  SparseTable by_row = std::get<SparseTable>(rows.Sparse());
  std::swap(by_row.num_rows, by_row.num_columns);
  by_row.by_row = true;
  for (const int threads : {1, 3}) {
    const TransposedTable transposed(Context(threads), by_row);
    const SparseTable view = transposed.view();
    view.Validate();
    ASSERT_EQ(view.offsets[50], by_row.indices.size);
    std::vector<double> values(view.indices.size);
    view.values.Read(0, values);
    for (int line = 0; line < 50; ++line) {
      for (int64_t entry = view.offsets[line]; entry < view.offsets[line + 1]; ++entry) {
        const double expected = rows.at(line, static_cast<int>(view.indices[entry]));
        EXPECT_TRUE(std::isnan(expected) ? std::isnan(values[entry]) : values[entry] == expected);
      }
    }
  }
}

TEST(Dataset, RefusesBatchesThatDoNotAddUp) {
  const Rows rows(10, 3);
  DatasetBuilder builder(BuildDataset(Context(), Config(), rows.ByRow())->mappers(), 9, false);
  EXPECT_THROW(builder.Append(Context(), rows.ByRow()), InvalidInput);
  EXPECT_THROW(builder.Append(Context(), Rows(5, 2).ByRow()), InvalidInput);
  EXPECT_THROW(builder.Finish(), InvalidInput);
}

TEST(Sample, DrawsAsIfRowsWithoutWeightWereNotThere) {
  const Config config = Config::Parse({{"bin_construct_sample_cnt", "40"}});
  std::vector<double> weights(200);
  for (size_t row = 1; row < weights.size(); row += 2) weights[row] = 0.5;
  std::vector<uint32_t> expected = ChooseSample(config, 100).rows;
  for (uint32_t& row : expected) row = 2 * row + 1;
  const RowSample sample = ChooseSample(config, 200, weights);
  EXPECT_EQ(sample.rows, expected);
  EXPECT_EQ(sample.population, 100);
}

TEST(Sample, FavoursNoRow) {
  Config config = Config::Parse({{"bin_construct_sample_cnt", "20"}});
  std::vector<int> times_drawn(30);
  for (config.data_random_seed = 0; config.data_random_seed < 900; ++config.data_random_seed) {
    const RowSample sample = ChooseSample(config, 30);
    ASSERT_EQ(sample.rows.size(), 20);
    for (const uint32_t row : sample.rows) ++times_drawn.at(row);
  }
  for (const int times : times_drawn) EXPECT_NEAR(times, 600, 60);
}

TEST(Dataset, SubsetTakesRowsThatMayRepeat) {
  const Rows rows(900, Rows::kKinds);
  const auto whole = BuildDataset(Context(), Config(), rows.ByRow(), rows.rules);
  std::vector<int64_t> chosen;
  for (int row = 0; row < 900; ++row) chosen.insert(chosen.end(), row % 3, row);
  const auto subset = Subset(Context(2), *whole, chosen);
  for (int feature = 0; feature < Rows::kKinds; ++feature) {
    const std::vector<int> all = BinsOf(*whole, feature);
    std::vector<int> expected;
    for (const int64_t row : chosen) expected.push_back(all[row]);
    EXPECT_EQ(BinsOf(*subset, feature), expected);
  }
  EXPECT_THROW(Subset(Context(), *whole, std::vector<int64_t>{0, 900}), InvalidInput);
}

TEST(Dataset, JoinedFeaturesEqualThoseBuiltTogether) {
  const Rows rows(200, 5);
  const auto part = [&](int begin, int end) {
    DenseTable table = std::get<DenseTable>(rows.ByRow());
    table.columns = {table.columns.begin() + begin, table.columns.begin() + end};
    return BuildDataset(Context(), Config(), table);
  };
  ExpectEqual(*JoinFeatures(*part(0, 2), *part(2, 5)), *part(0, 5));
}

TEST(Dataset, FlatArraysLoadBackOrAreRefused) {
  const Rows rows(40, Rows::kKinds);
  const auto data =
      BuildDataset(Context(), Config::Parse({{"linear_tree", "true"}}), rows.ByRow(), rows.rules);
  FlatDataset flat = Flatten(*data);
  ExpectEqual(*Unflatten(ViewOf(flat)), *data);

  int num_refused = 0;
  for (int64_t& integer : flat.integers) {
    for (const int64_t wrong : {int64_t{-1}, integer + 1, int64_t{65535}, INT64_MAX}) {
      const int64_t right = std::exchange(integer, wrong);
      try {
        const auto loaded = Unflatten(ViewOf(flat));
        for (int feature = 0; feature < loaded->num_features(); ++feature) {
          ASSERT_LT(std::ranges::max(BinsOf(*loaded, feature)), loaded->mapper(feature).num_bins());
        }
      } catch (const InvalidInput&) {
        ++num_refused;
      }
      integer = right;
    }
  }
  EXPECT_GT(num_refused, 2 * std::ssize(flat.integers));
}

}  // namespace
}  // namespace leafwise

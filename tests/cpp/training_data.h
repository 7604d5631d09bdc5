// Small data sets with every kind of column, for the tests of training.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "leafwise/binning.h"

namespace leafwise {

using Columns = std::vector<std::vector<double>>;

inline DenseTable TableOf(const Columns& columns) {
  DenseTable table{std::ssize(columns.front()), {}};
  for (const auto& column : columns) table.columns.push_back({column.data(), sizeof(double)});
  return table;
}

struct MixedData {
  Columns columns;
  FeatureRules rules;
  // Multiples of 1/16, so that every way of adding them gives the same sums.
  std::vector<double> gradients, hessians;

  // Continuous, missing, small-integer and categorical columns, a one-hot block and sparse ones.
  MixedData(int num_rows, int num_sparse, unsigned seed = 0) {
    std::mt19937 random(seed);
    const auto uniform = [&] { return static_cast<double>(random()) / 0x1p32; };
    constexpr int kLevels = 8;
    columns.resize(6 + kLevels + num_sparse);
    rules.categorical = {5};
    for (int row = 0; row < num_rows; ++row) {
      std::vector<double> x = {uniform() * 4 - 2,          uniform() < 0.2 ? NAN : uniform(),
                               std::floor(uniform() * 3),  std::floor(uniform() * 4) - 2,
                               std::floor(uniform() * 40), std::floor(uniform() * 3)};
      const int level = static_cast<int>(uniform() * kLevels);
      for (int i = 0; i < kLevels; ++i) x.push_back(i == level);
      for (int i = 0; i < num_sparse; ++i)
        x.push_back(uniform() < 0.05 ? std::floor(uniform() * 6) - 2 : 0);
      for (size_t j = 0; j < x.size(); ++j) columns[j].push_back(x[j]);
      const double signal = std::sin(2 * x[0]) + (std::isnan(x[1]) ? 0.7 : x[1]) + x[2] * x[3] / 4 +
                            (x[5] == 1) + level % 3 / 2.0 + x.back() + uniform() - 2;
      gradients.push_back(std::round(signal * 16) / 16);
      hessians.push_back(std::round(8 + uniform() * 16) / 16);
    }
  }

  std::shared_ptr<const Dataset> Bin(const Config& config) const {
    return BuildDataset(Context(), config, TableOf(columns), rules);
  }
};

inline int BinAt(const Dataset& data, int feature, uint32_t row) {
  const BinColumn& column = data.column(feature);
  if (column.storage == BinColumn::Storage::kBytes) return column.bytes[row];
  if (column.storage == BinColumn::Storage::kShorts) return column.shorts[row];
  const auto entry = std::lower_bound(column.rows.begin(), column.rows.end(), row);
  const bool is_listed = entry != column.rows.end() && *entry == row;
  return is_listed ? column.BinOfEntry(entry - column.rows.begin(), data.mapper(feature))
                   : data.mapper(feature).common_bin;
}

}  // namespace leafwise

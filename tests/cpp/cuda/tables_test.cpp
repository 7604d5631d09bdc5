// Binning and prediction by the GPU's kernels, on the stand-in, against the CPU.
#include <gtest/gtest.h>

#include "application/random_model.h"
#include "cuda/array.h"
#include "cuda/stand_in.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/device.h"
#include "training_data.h"

namespace leafwise {
namespace {

using cuda::Array;
using cuda::Device;

template <typename T>
std::vector<T> Downloaded(const std::shared_ptr<void>& memory, size_t size) {
  std::vector<T> values(size);
  cuda::Download<T>(*Device::Open(-1), values, static_cast<const T*>(memory.get()));
  return values;
}

template <typename T>
DenseTable TableOver(const std::vector<T>& values, const DeviceMatrix& shape, int64_t first = 0) {
  DenseTable table = {shape.num_rows, {}};
  for (int64_t j = 0; j < shape.num_columns; ++j) {
    table.columns.push_back({&values[first + j * shape.column_stride],
                             shape.row_stride * int64_t{sizeof(T)}, shape.type});
  }
  return table;
}

template <typename T>
void ExpectTheHostsBins(ValueType type) {
  constexpr int64_t kRows = 600, kColumns = 11;
  std::mt19937 random(1);
  std::vector<T> values(kRows * kColumns);
  for (size_t i = 0; i < values.size(); ++i) {
    const int draw = static_cast<int>(random() % 1000);
    values[i] = static_cast<T>(i % kColumns == 3                 ? 7
                               : i % kColumns == 5 && draw > 100 ? 0
                                                                 : draw - 9);
    if constexpr (std::is_floating_point_v<T>) values[i] = draw == 1 ? NAN : values[i] / 2;
    if constexpr (std::is_same_v<T, uint64_t>) values[i] %= 1000;
  }
  const Array<T> on_device(Device::Open(-1), values);
  const Config config = Config::Parse({{"max_bin", "400"}, {"min_data_in_bin", "1"}});
  // By row, by column, and every other row backwards.
  const int64_t last_row = (kRows - 1) * kColumns;
  for (const auto& [first, matrix] : std::vector<std::pair<int64_t, DeviceMatrix>>{
           {0, {on_device.data(), type, kRows, kColumns, kColumns, 1}},
           {0, {on_device.data(), type, kRows, kColumns, 1, kRows}},
           {last_row, {on_device.data() + last_row, type, kRows / 2, 5, -2 * kColumns, 2}}}) {
    const DenseTable table = TableOver(values, matrix, first);
    const auto expected = BuildDataset(Context(), config, table, {{1}, {}});
    for (const DeviceInput& input : {DeviceInput{-1, matrix}, DeviceInput{-1, &table}})
      EXPECT_TRUE(HaveSameRows(*BinOnDevice(Context(2), expected->mappers(), input), *expected));

    const std::vector<uint32_t> rows = {2, 99};
    std::vector<T> copied(2 * matrix.num_columns);
    CopyRowsToHost(Context(), -1, matrix, rows, copied.data());
    EXPECT_EQ(
        copied.back(),
        values[first + 99 * matrix.row_stride + (matrix.num_columns - 1) * matrix.column_stride]);
  }
}

TEST(GpuTables, BinsAreTheHostsForAnyTypeAndStride) {
  ExpectTheHostsBins<float>(ValueType::kFloat32);
  ExpectTheHostsBins<double>(ValueType::kFloat64);
  ExpectTheHostsBins<int8_t>(ValueType::kInt8);
  ExpectTheHostsBins<int32_t>(ValueType::kInt32);
  ExpectTheHostsBins<uint16_t>(ValueType::kUInt16);
  ExpectTheHostsBins<uint64_t>(ValueType::kUInt64);
  EXPECT_EQ(cuda::TheStandIn().bytes_in_use, 0u);
}

TEST(GpuTables, PredictionsHaveTheCpusBitsFromEitherMemory) {
  using enum Link::Kind;
  constexpr int kRows = 300, kColumns = 5, kClasses = 3;
  testing::ModelMaker maker(
      1, {.num_features = kColumns, .num_categorical = 2, .num_class = kClasses});
  Model model = maker.MakeModel();
  const std::vector<double> values = maker.MakeValues(kRows);
  const Array<double> on_device(Device::Open(-1), values);
  const DeviceMatrix matrix = {on_device.data(), ValueType::kFloat64, kRows, kColumns, kColumns, 1};
  const DenseTable table = TableOver(values, matrix);
  std::vector<double> offsets(kRows * kClasses), expected(offsets.size()), scores(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = std::sin(i);

  for (const auto kind : {kIdentity, kSignedSquare, kExp, kSigmoid, kSoftplus, kSoftmax, kSorted}) {
    model.link = {kind, 0.7};
    model.average_output = !model.average_output;
    const DevicePredictor predictor(model, -1);
    for (const ScoreOptions& options :
         {ScoreOptions{}, ScoreOptions{ScoreKind::kPrediction, offsets},
          ScoreOptions{ScoreKind::kSum, offsets}}) {
      Predictor(model).Scores(Context(), table, options, expected);
      predictor.Scores(Context(), {-1, &table}, options, scores.data());
      EXPECT_TRUE(scores == expected);
      EXPECT_TRUE(Downloaded<double>(predictor.Scores(Context(), {-1, matrix}, options, nullptr),
                                     expected.size()) == expected);
    }
  }
  std::vector<int32_t> leaves(kRows * model.trees.size());
  Predictor(model).LeafIndices(Context(), table, leaves);
  const auto found = DevicePredictor(model, -1).LeafIndices(Context(), {-1, matrix}, nullptr);
  EXPECT_TRUE(Downloaded<int32_t>(found, leaves.size()) == leaves);
}

TEST(GpuTables, ALargeTableOnTheHostGoesOverInBatches) {
  constexpr int kRows = 2500, kColumns = 2000;  // Three batches.
  testing::ModelMaker maker(1, {});
  const Model model = maker.MakeModel();
  const std::vector<double> used = maker.MakeValues(kRows);
  std::vector<double> values(kRows * kColumns), expected(kRows), scores(kRows);
  for (size_t i = 0; i < used.size(); ++i) values[i / 4 * kColumns + i % 4] = used[i];
  const DenseTable table =
      TableOver(values, {nullptr, ValueType::kFloat64, kRows, kColumns, kColumns, 1});
  Predictor(model).Scores(Context(), table, {}, expected);
  DevicePredictor(model, -1).Scores(Context(2), {-1, &table}, {}, scores.data());
  EXPECT_TRUE(scores == expected);
}

TEST(GpuTables, LinearTreesAndEarlyStopsAreRefused) {
  EXPECT_THROW(DevicePredictor(testing::ModelMaker(1, {.linear = true}).MakeModel(), -1),
               InvalidInput);
  const DevicePredictor predictor(testing::ModelMaker(1, {}).MakeModel(), -1);
  const DeviceMatrix empty = {nullptr, ValueType::kFloat64, 0, 4, 4, 1};
  EXPECT_THROW(predictor.Scores(Context(), {-1, empty}, {.early_stop_period = 2}, nullptr),
               InvalidInput);
}

}  // namespace
}  // namespace leafwise

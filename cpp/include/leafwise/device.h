// Tables and predictions on a GPU. Every call here has finished its work there when it returns.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>

#include "leafwise/context.h"
#include "leafwise/dataset.h"
#include "leafwise/predictor.h"
#include "leafwise/table.h"

namespace leafwise {

// The number of the GPU that `id` stands for, where -1 is the current one. Refuses, with the
// reason, if it cannot be used.
int CheckDevice(int id);

// A view of a matrix in a GPU's memory, whose values are aligned.
struct DeviceMatrix {
  const void* data = nullptr;
  ValueType type = ValueType::kFloat64;
  int64_t num_rows = 0;
  int64_t num_columns = 0;
  int64_t row_stride = 0;  // In values, as is the next.
  int64_t column_stride = 0;
};

// Rows for a GPU to read: in its own memory, or in the host's, from where they go over in batches.
struct DeviceInput {
  int device_id = -1;
  std::variant<DeviceMatrix, const DenseTable*> rows;
};

// Copies some rows to the host, or all if `rows` is empty: row by row, in the matrix's own type.
void CopyRowsToHost(const Context& context, int device_id, const DeviceMatrix& matrix,
                    std::span<const uint32_t> rows, void* out);

// Not if the mappers keep values; nor for sparse features that are on the host, where they can be
// bundled.
bool SuitsDeviceBinning(const Dataset::Mappers& mappers, const DeviceInput& input);
// The bins stay on the GPU.
std::shared_ptr<const Dataset> BinOnDevice(const Context& context, Dataset::Mappers mappers,
                                           const DeviceInput& input);

// Gives the bits that Predictor gives. Any number of threads may call it at once.
class DevicePredictor {
 public:
  // Refuses linear trees.
  DevicePredictor(const Model& model, int device_id);
  ~DevicePredictor();

  int device_id() const;

  // The input must be for this GPU. If it is on the host, the result is written to `out`. Otherwise
  // the result stays on the GPU and is returned. The offsets are on the host either way.
  std::shared_ptr<void> Scores(const Context& context, const DeviceInput& input,
                               const ScoreOptions& options, double* out) const;
  std::shared_ptr<void> LeafIndices(const Context& context, const DeviceInput& input,
                                    int32_t* out) const;

 private:
  struct Forest;

  std::unique_ptr<const Forest> forest_;
};

}  // namespace leafwise

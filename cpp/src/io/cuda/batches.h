// Hands a GPU the rows of a table, wherever they are.
#pragma once

#include <functional>

#include "cuda/device.h"
#include "leafwise/device.h"

namespace leafwise::cuda {

int64_t NumRows(const DeviceInput& input);
int64_t NumColumns(const DeviceInput& input);

struct BatchSize {
  int64_t least_bytes = 2 << 20;  // Enough for the speed of the bus.
  int64_t result_bytes = 0;       // For each row. If they outweigh the row, they count instead.
};

// Calls launch(batch, first_row) until the rows are covered, and waits for what it launched. A
// batch is valid for the kernels of that call.
void ForEachBatch(const Context& context, const DevicePointer& device, const DeviceInput& input,
                  BatchSize size, const std::function<void(const DeviceMatrix&, int64_t)>& launch);

}  // namespace leafwise::cuda

// Turns rows of any type of number into columns of doubles.
#pragma once

#include <cstdint>

#include "leafwise/table.h"

namespace leafwise {

// A tile of a table's values: few enough, as doubles, to stay in L1 while they are used.
inline constexpr int kTileColumns = 8, kTileRows = 256;
inline constexpr int kImageColumns = 16;

struct TileKernels {
  // Reads at least kTileColumns rows of as many values, which lie side by side from `first`, into
  // `values`, [column][kTileRows].
  void (*read_tile)(ValueType type, const char* first, int64_t row_stride, int num_rows,
                    double* values);
  // The same for kImageColumns columns of reals, each rounded to its float32 image.
  void (*read_images)(ValueType type, const char* first, int64_t row_stride, int num_rows,
                      float* images);
};

}  // namespace leafwise

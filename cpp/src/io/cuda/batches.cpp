#include "io/cuda/batches.h"

#include <algorithm>

#include "cuda/kernels.h"
#include "io/column_rules.h"

namespace leafwise {
namespace cuda {
namespace {

constexpr int64_t kBytesPerTask = 64 << 10;
// Few enough to let an interrupt through, and enough to fill the GPU many times.
constexpr int64_t kRowsPerBatchInPlace = 1 << 22;

// Pinning memory takes some 30 times as long as copying it, so only a small share is pinned.
int64_t RowsPerBatch(int64_t num_rows, int64_t row_bytes, int64_t least_bytes) {
  constexpr int64_t kMostBytes = 16 << 20;
  const int64_t bytes = std::clamp(num_rows / 256 * row_bytes, least_bytes, kMostBytes);
  return std::clamp<int64_t>(bytes / row_bytes, 1, num_rows);
}

// Packs some rows of a table into one matrix. Plain arrays keep their type and their order, and all
// other tables become doubles.
class Packer {
 public:
  explicit Packer(const DenseTable& table) : columns_(table.columns) {
    const Column& first = columns_.front();
    const int64_t size = SizeOf(first.type);
    const auto is_plain = [&](const Column& column) {
      return column.type == first.type && !column.dictionary && column.chunks.empty();
    };
    if (!std::ranges::all_of(columns_, is_plain)) return;
    bool is_by_row = true, is_by_column = true;
    for (int64_t j = 0; j < std::ssize(columns_); ++j) {
      is_by_column &= columns_[j].stride == size;
      is_by_row &= columns_[j].stride == first.stride && Address(j, 0) == Address(0, 0) + j * size;
    }
    order_ = is_by_row ? Order::kByRow : is_by_column ? Order::kByColumn : Order::kConverted;
    if (order_ != Order::kConverted) type_ = first.type;
  }

  int64_t row_bytes() const { return std::ssize(columns_) * SizeOf(type_); }

  // The result has all but the address.
  DeviceMatrix Pack(const Context& context, int64_t first_row, int64_t num_rows, char* out) const {
    const int64_t width = std::ssize(columns_), size = SizeOf(type_), bytes = row_bytes();
    if (order_ == Order::kByRow) {
      const auto copy_rows = [&](int64_t begin, int64_t end, int) {
        const int64_t run = columns_.front().stride == bytes ? end - begin : 1;
        for (int64_t row = begin; row < end; row += run)
          std::memcpy(out + row * bytes, Address(0, first_row + row), run * bytes);
      };
      ParallelForRanges(context, num_rows, CeilDiv(kBytesPerTask, bytes), copy_rows);
      return {nullptr, type_, num_rows, width, width, 1};
    }
    const int64_t task_rows = std::min(num_rows, kBytesPerTask / size);
    const int64_t num_ranges = CeilDiv(num_rows, task_rows);
    ParallelFor(context, width * num_ranges, [&](int64_t task, int) {
      const int64_t j = task / num_ranges, row = task % num_ranges * task_rows;
      const auto count = static_cast<size_t>(std::min(task_rows, num_rows - row));
      char* to = out + (j * num_rows + row) * size;
      if (order_ == Order::kByColumn) {
        std::memcpy(to, Address(j, first_row + row), count * size);
      } else {
        columns_[j].Read(first_row + row, {reinterpret_cast<double*>(to), count});
      }
    });
    return {nullptr, type_, num_rows, width, 1, num_rows};
  }

 private:
  enum class Order { kByRow, kByColumn, kConverted };

  const char* Address(int64_t column, int64_t row) const {
    return static_cast<const char*>(columns_[column].data) + row * columns_[column].stride;
  }

  std::span<const Column> columns_;
  Order order_ = Order::kConverted;
  ValueType type_ = ValueType::kFloat64;
};

}  // namespace

int64_t NumRows(const DeviceInput& input) {
  const auto* matrix = std::get_if<DeviceMatrix>(&input.rows);
  return matrix ? matrix->num_rows : std::get<const DenseTable*>(input.rows)->num_rows;
}

int64_t NumColumns(const DeviceInput& input) {
  const auto* matrix = std::get_if<DeviceMatrix>(&input.rows);
  return matrix ? matrix->num_columns
                : std::ssize(std::get<const DenseTable*>(input.rows)->columns);
}

void ForEachBatch(const Context& context, const DevicePointer& device, const DeviceInput& input,
                  BatchSize size, const std::function<void(const DeviceMatrix&, int64_t)>& launch) {
  const int64_t num_rows = NumRows(input);
  if (num_rows == 0) return;
  if (const auto* matrix = std::get_if<DeviceMatrix>(&input.rows)) {
    for (int64_t row = 0; row < num_rows; row += kRowsPerBatchInPlace) {
      context.CheckInterrupt();
      DeviceMatrix batch = *matrix;
      batch.data =
          static_cast<const char*>(batch.data) + row * batch.row_stride * SizeOf(batch.type);
      batch.num_rows = std::min(kRowsPerBatchInPlace, num_rows - row);
      launch(batch, row);
      device->Wait();
    }
    return;
  }

  // The threads pack one half of the pinned memory while the other is on its way.
  const Packer packer(*std::get<const DenseTable*>(input.rows));
  const int64_t batch_rows =
      RowsPerBatch(num_rows, std::max(packer.row_bytes(), size.result_bytes), size.least_bytes);
  const int64_t batch_bytes = batch_rows * packer.row_bytes();
  const Array<char, Device::Memory::kPinned> pinned(device,
                                                    (1 + (batch_rows < num_rows)) * batch_bytes);
  const Array<char> arrived(device, batch_bytes);
  for (int64_t row = 0, half = 0; row < num_rows; row += batch_rows, half = 1 - half) {
    context.CheckInterrupt();
    char* packed = pinned.data() + half * batch_bytes;
    DeviceMatrix batch = packer.Pack(context, row, std::min(batch_rows, num_rows - row), packed);
    batch.data = arrived.data();
    device->Wait();
    device->Upload(arrived.data(), packed, batch.num_rows * packer.row_bytes());
    launch(batch, row);
  }
  device->Wait();
}

}  // namespace cuda

int CheckDevice(int id) { return cuda::Device::Open(id)->id(); }

void CopyRowsToHost(const Context& context, int device_id, const DeviceMatrix& matrix,
                    std::span<const uint32_t> rows, void* out) {
  using namespace cuda;
  const DevicePointer device = Device::Open(device_id);
  const int64_t num_rows = rows.empty() ? matrix.num_rows : std::ssize(rows);
  const int64_t value_bytes = SizeOf(matrix.type), row_bytes = matrix.num_columns * value_bytes;
  if (num_rows == 0 || row_bytes == 0) return;
  LEAFWISE_ASSERT(rows.empty() || std::ranges::max(rows) < matrix.num_rows);
  const int64_t batch_rows = RowsPerBatch(num_rows, row_bytes, BatchSize().least_bytes);
  const Array<uint32_t> listed(device, rows);
  const Array<uint8_t> gathered(device, batch_rows * row_bytes);
  const Array<uint8_t, Device::Memory::kPinned> pinned(device, gathered.size());
  // Mapping fresh memory takes longer than filling it, and a batch is too small to share that out.
  ParallelForRanges(context, num_rows * row_bytes, 4 << 20, [&](int64_t begin, int64_t end, int) {
    for (int64_t byte = begin; byte < end; byte += 4096) static_cast<char*>(out)[byte] = 0;
  });
  for (int64_t row = 0; row < num_rows; row += batch_rows) {
    const int64_t count = std::min(batch_rows, num_rows - row);
    LaunchForEach(
        *device, count * matrix.num_columns,
        GatherRows{matrix, static_cast<int>(value_bytes), listed.data(), row, gathered.data()});
    device->Download(pinned.data(), gathered.data(), count * row_bytes);
    ParallelForRanges(context, count * row_bytes, kBytesPerTask,
                      [&](int64_t begin, int64_t end, int) {
                        std::memcpy(static_cast<char*>(out) + row * row_bytes + begin,
                                    pinned.data() + begin, end - begin);
                      });
  }
}

}  // namespace leafwise

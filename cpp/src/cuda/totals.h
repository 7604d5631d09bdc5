#pragma once

#include <span>

#include "cuda/array.h"

namespace leafwise::cuda {

// Words that a kernel adds to and the host then reads. A kernel that writes them to the host's
// memory is done sooner than a copy.
class Totals {
 public:
  explicit Totals(const DevicePointer& device) : on_device_(device), on_host_(device) {}

  Device& device() const { return on_device_.device(); }

  // This many zeros on the GPU.
  uint64_t* Start(size_t count);
  // Waits for them. They last until the next start.
  std::span<const uint64_t> Collect();

 private:
  Array<uint64_t> on_device_;
  Array<uint64_t, Device::Memory::kPinned> on_host_;
  size_t count_ = 0;
};

}  // namespace leafwise::cuda

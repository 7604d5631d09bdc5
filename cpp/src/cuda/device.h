// All that the library asks of a GPU. runtime.cu implements it and is the one file that needs nvcc.
//
// A kernel is a struct of its arguments, with
//   kThreads             the threads of a block, a multiple of 32;
//   kLeastResidentBlocks (optional) how many blocks must fit the registers of a multiprocessor;
//   Shared               what they share, which starts out undefined;
//   Run(block, shared)   a sequence of block.Phase([&](int thread) {...}).
// A barrier ends each phase. Between phases a kernel may only compute what is the same for all its
// threads, and from memory that it does not write. Block, in runtime.cu, has the other operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "leafwise/error.h"

namespace leafwise::cuda {

struct AnyKernel;

// Every supported card gives a block this much.
inline constexpr size_t kMaxSharedBytes = 64 << 10;

// Work is queued, and runs in order. All handles to one GPU share its queue.
class Device {
 public:
  // An `id` of -1 takes the current one. Refuses, with the reason, if it cannot be used.
  static std::shared_ptr<Device> Open(int id);
  virtual ~Device() = default;

  virtual int id() const = 0;
  virtual int num_multiprocessors() const = 0;
  virtual size_t FreeBytes() = 0;

  // Pinned memory is the host's. It is copied fastest, and kernels can write to it.
  enum class Memory { kDevice, kPinned };
  // Null if there is not enough.
  virtual void* Allocate(size_t bytes, Memory kind) = 0;
  // Waits for the queue.
  virtual void Free(void* memory, Memory kind) noexcept = 0;

  // `from` may change as soon as this returns, unless it is pinned: then only after a wait.
  virtual void Upload(void* to, const void* from, size_t bytes) = 0;
  // Waits for the queue.
  virtual void Download(void* to, const void* from, size_t bytes) = 0;
  virtual void Zero(void* memory, size_t bytes) = 0;
  // See kernels.h. `num_blocks` is positive.
  virtual void Launch(const AnyKernel& kernel, int num_blocks) = 0;
  virtual void Wait() = 0;
};

using DevicePointer = std::shared_ptr<Device>;

}  // namespace leafwise::cuda

#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace leafwise {

// Kernels may read, but not write, this many bytes past the end of a Buffer.
inline constexpr size_t kBufferSlack = 64;

void* AllocateBuffer(size_t bytes);
void FreeBuffer(void* memory) noexcept;

template <typename T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <typename U>
  BufferAllocator(const BufferAllocator<U>&) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateBuffer(count * sizeof(T))); }
  void deallocate(T* memory, size_t) noexcept { FreeBuffer(memory); }

  template <typename U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }

  bool operator==(const BufferAllocator&) const = default;
};

// A vector for bulk data: aligned to a cache line, on huge pages when large, and left
// uninitialised unless a fill value is given.
template <typename T>
using Buffer = std::vector<T, BufferAllocator<T>>;

// Scratch space for `size` items. What the buffer held may be lost.
template <typename T>
T* WithRoom(Buffer<T>& buffer, size_t size) {
  if (buffer.size() < size) buffer = Buffer<T>(size);
  return buffer.data();
}

}  // namespace leafwise

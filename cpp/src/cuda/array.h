// Memory on a GPU. Pointers and spans into it are for kernels: the host must not follow them.
#pragma once

#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "cuda/device.h"

namespace leafwise::cuda {

template <typename T>
void Download(Device& device, std::span<T> to, const T* from) {
  if (!to.empty()) device.Download(to.data(), from, to.size_bytes());
}

// Its values start out undefined.
template <typename T, Device::Memory kKind = Device::Memory::kDevice>
class Array {
 public:
  explicit Array(DevicePointer device, size_t size = 0) : device_(std::move(device)) {
    Reserve(size);
  }
  Array(DevicePointer device, std::span<const T> values) : Array(std::move(device)) {
    Assign(values);
  }
  Array(const Array&) = delete;
  ~Array() { Clear(); }

  Device& device() const { return *device_; }
  T* data() const { return data_; }  // Null while it is empty.
  size_t size() const { return size_; }

  // Grows to at least this size, and then loses its values.
  void Reserve(size_t size) {
    if (size <= size_) return;
    Clear();
    data_ = static_cast<T*>(device_->Allocate(size * sizeof(T), kKind));
    if (!data_) {
      Refuse(kKind == Device::Memory::kPinned ? "The host" : "The GPU",
             " has too little free memory: another ", (size * sizeof(T) >> 20) + 1,
             " MiB could not be had. Free some, use less data, or use device=cpu");
    }
    size_ = size;
  }

  void Assign(std::span<const T> values) {
    Reserve(values.size());
    if (!values.empty()) device_->Upload(data_, values.data(), values.size_bytes());
  }
  // These two act on the first values.
  void Zero(size_t count) {
    if (count > 0) device_->Zero(data_, count * sizeof(T));
  }
  void CopyTo(std::span<T> values) const { Download<T>(*device_, values, data_); }

 private:
  void Clear() {
    if (data_) device_->Free(std::exchange(data_, nullptr), kKind);
    size_ = 0;
  }

  DevicePointer device_;
  T* data_ = nullptr;
  size_t size_ = 0;
};

// Short lists that go to the GPU in one copy, since each copy takes microseconds however small.
class Parcel {
 public:
  template <typename T>
  struct Ticket {
    size_t offset;
  };

  explicit Parcel(DevicePointer device) : sent_(std::move(device)) {}

  template <typename T>
  Ticket<T> Add(const std::vector<T>& list) {
    const size_t offset = (packed_.size() + kAlignment - 1) / kAlignment * kAlignment;
    packed_.resize(offset + list.size() * sizeof(T));
    if (!list.empty()) std::memcpy(&packed_[offset], list.data(), list.size() * sizeof(T));
    return {offset};
  }

  // Replaces the last parcel, for the kernels that are launched from now on.
  void Send() {
    std::swap(packed_, last_);
    packed_.clear();
    if (last_.size() > sent_.size()) sent_.Reserve(std::max(2 * last_.size(), kLeastBytes));
    sent_.Assign(last_);
  }

  template <typename T>
  T* operator[](Ticket<T> ticket) const {
    return reinterpret_cast<T*>(sent_.data() + ticket.offset);
  }

 private:
  static constexpr size_t kAlignment = 16;
  static constexpr size_t kLeastBytes = 256 << 10;

  // Two, so that a failure to send leaves nothing for the next parcel.
  std::vector<std::byte> packed_, last_;
  Array<std::byte> sent_;
};

}  // namespace leafwise::cuda

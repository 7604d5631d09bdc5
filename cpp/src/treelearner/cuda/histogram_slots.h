#pragma once

#include <algorithm>
#include <vector>

#include "cuda/array.h"
#include "treelearner/cuda/histogram_kernels.h"
#include "treelearner/growing_tree.h"

namespace leafwise::cuda {

// The leaves' histograms, in one allocation. A leaf whose histogram was evicted has both its
// children built from rows, which gives the same integers.
class HistogramSlots {
 public:
  // `megabytes` is histogram_pool_size. At most half the free memory is taken.
  HistogramSlots(const DevicePointer& device, int num_groups, int64_t num_leaves, double megabytes)
      : plane_words_(int64_t{std::max(num_groups, 1)} * kPlaneCells),
        most_slots_(num_leaves + kLeastSlots),
        words_(device) {
    constexpr int kUsualWords = 2;
    double bytes = static_cast<double>(device->FreeBytes()) / 2;
    if (megabytes > 0) bytes = std::min(bytes, megabytes * (1 << 20));
    const auto planes = static_cast<int64_t>(bytes / sizeof(uint64_t)) / plane_words_;
    words_.Reserve(plane_words_ *
                   std::max(std::min(planes, most_slots_ * kUsualWords), kLeastSlots * kMostWords));
  }

  // Empties every slot, and sizes them for cells of this many words.
  void Reset(int num_words) {
    words_each_ = plane_words_ * num_words;
    slots_.assign(std::min<int64_t>(words_.size() / words_each_, most_slots_), {});
    free_.clear();
    for (int slot = capacity() - 1; slot >= 0; --slot) free_.push_back(slot);
    slot_of_node_.clear();
    hand_ = 0;
  }

  int capacity() const { return static_cast<int>(slots_.size()); }

  // What is acquired or handed over from now on is not evicted until the next call.
  void BeginBatch() { ++batch_; }

  uint64_t* Acquire(int node) {
    for (int tried = 0; free_.empty(); ++tried, hand_ = (hand_ + 1) % capacity()) {
      LEAFWISE_ASSERT(tried < capacity());
      if (slots_[hand_].batch != batch_) Release(slots_[hand_].node);
    }
    const int slot = free_.back();
    free_.pop_back();
    return Give(slot, node);
  }
  // Null if the parent has none.
  uint64_t* HandOver(int parent, int child) {
    const int slot = std::exchange(SlotOf(parent), kNoSlot);
    return slot == kNoSlot ? nullptr : Give(slot, child);
  }
  void Release(int node) {
    if (const int slot = std::exchange(SlotOf(node), kNoSlot); slot != kNoSlot)
      free_.push_back(slot);
  }

 private:
  static constexpr int kNoSlot = -1;
  static constexpr int64_t kLeastSlots = 2;

  struct Slot {
    int node = kNoNode;
    int64_t batch = 0;
  };

  int& SlotOf(int node) {
    if (node >= std::ssize(slot_of_node_)) slot_of_node_.resize(node + 1, kNoSlot);
    return slot_of_node_[node];
  }
  uint64_t* Give(int slot, int node) {
    slots_[slot] = {node, batch_};
    SlotOf(node) = slot;
    return words_.data() + slot * words_each_;
  }

  const int64_t plane_words_;
  const int64_t most_slots_;
  Array<uint64_t> words_;
  int64_t words_each_ = 0;
  std::vector<Slot> slots_;
  std::vector<int> free_;
  std::vector<int> slot_of_node_;
  int hand_ = 0;
  int64_t batch_ = 0;
};

}  // namespace leafwise::cuda

// What all workers do together. Each must make the same calls in the same order.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "leafwise/context.h"
#include "leafwise/network.h"

namespace leafwise {

template <typename T>
std::span<const T> ItemsOf(const Network::Message& message) {
  static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  return {reinterpret_cast<const T*>(message.data()), message.size() / sizeof(T)};
}

// Every worker's message, by rank. They may differ in length.
std::vector<Network::Message> AllGather(Network& network, std::span<const std::byte> own);

// Sends each worker its own message, and returns what each sent here.
std::vector<Network::Message> AllToAll(Network& network,
                                       std::span<const std::span<const std::byte>> by_rank);

using MergeItems = std::function<void(std::byte* into, const Network::Message& others)>;
void AllReduceBytes(Network& network, std::span<std::byte> items, size_t item_bytes,
                    const MergeItems& merge);

// The rest take a Context, and on one machine leave things as they are.

// Merges each item with those at its place on the other workers. The order in which merge(a, b) is
// applied depends on the number of workers, so it must not round.
template <typename T, typename Merge = std::plus<>>
void AllReduce(const Context& context, std::span<T> items, Merge merge = {}) {
  static_assert(std::is_trivially_copyable_v<T>);
  if (!context.network()) return;
  AllReduceBytes(*context.network(), std::as_writable_bytes(items), sizeof(T),
                 [&](std::byte* bytes, const Network::Message& others) {
                   T* into = reinterpret_cast<T*>(bytes);
                   for (const T& other : ItemsOf<T>(others)) {
                     *into = merge(*into, other);
                     ++into;
                   }
                 });
}

template <typename T, typename Merge = std::plus<>>
T AllReduced(const Context& context, T item, Merge merge = {}) {
  AllReduce(context, std::span(&item, 1), merge);
  return item;
}

inline bool OnAnyWorker(const Context& context, bool holds) {
  return AllReduced(context, holds, std::logical_or());
}

// All workers' items, by rank.
template <typename T>
std::vector<T> AllGathered(const Context& context, std::vector<T> items) {
  if (!context.network()) return items;
  const auto messages = AllGather(*context.network(), std::as_bytes(std::span(items)));
  items.clear();
  for (const Network::Message& message : messages) {
    items.insert(items.end(), ItemsOf<T>(message).begin(), ItemsOf<T>(message).end());
  }
  return items;
}

}  // namespace leafwise

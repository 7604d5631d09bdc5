#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace leafwise {

struct Config;

// One worker's line to the others that train a model together. Whoever runs the cluster carries the
// messages; src/network builds sums, gathers and selections from them. Only the thread that called
// into the core uses it. Either call may throw, and the run is then over for every worker.
class Network {
 public:
  using Message = std::vector<std::byte>;

  Network(int rank, int size) : rank_(rank), size_(size) {}
  virtual ~Network() = default;

  // This worker's number, below size().
  int rank() const { return rank_; }
  int size() const { return size_; }

  // Does not wait for the receiver. One worker's messages reach another in the order sent.
  virtual void Send(int to, std::span<const std::byte> message) = 0;
  // The message lasts until the next call, so that long ones need no fresh memory.
  virtual const Message& Receive(int from) = 0;

 private:
  int rank_;
  int size_;
};

// Refuses, by name, an option that cannot give the one-machine model on a cluster.
void CheckTrainsOnCluster(const Config& config);

}  // namespace leafwise

#pragma once

#include <cstdint>

namespace leafwise {

// How many of the allowed threads a round should use. On small data, handing work to another core
// can cost more than it saves, by how much depends on the machine and its load, and the model is
// the same either way. So short rounds are timed, and now and then a few try half or twice the
// threads.
class ThreadBudget {
 public:
  // The first rounds get a thread for each so many of the data's `num_values`.
  explicit ThreadBudget(int64_t num_values) : num_values_(num_values) {}

  int Next(int allowed);
  // Of the round that was given the last count.
  void Record(double seconds);

 private:
  static constexpr int kFirstRest = 32;

  // Keeps `threads_` for a while, and then measures it again.
  void Rest();

  int64_t num_values_;
  int allowed_ = 0;
  int threads_ = 0;
  int trial_ = 0;  // The count being tried, or 0.
  bool tries_fewer_ = false;
  int rest_ = kFirstRest;
  int rounds_ = 0;  // Measured so far with this count; negative while resting.
  double seconds_ = 0;
  double seconds_to_beat_ = 0;
};

}  // namespace leafwise

#include "boosting/thread_budget.h"

#include <algorithm>

namespace leafwise {
namespace {

// A round that takes longer surely gains from every thread.
constexpr double kLongRoundSeconds = 2e-3;
// One such round is proof enough.
constexpr double kVeryLongRoundSeconds = 20e-3;
// One thread is done with a round this short before a second could be of use.
constexpr double kShortRoundSeconds = 0.3e-3;
constexpr int64_t kValuesPerFirstThread = 1 << 16;
// The first round with a new count moves data between caches, and is not measured.
constexpr int kRoundsMeasured = 3;
constexpr int kLongestRest = 256;

}  // namespace

int ThreadBudget::Next(int allowed) {
  if (allowed != allowed_) {
    *this = ThreadBudget(num_values_);
    allowed_ = allowed;
    threads_ =
        static_cast<int>(std::clamp<int64_t>(num_values_ / kValuesPerFirstThread, 1, allowed));
  }
  return trial_ ? trial_ : threads_;
}

void ThreadBudget::Record(double seconds) {
  if (seconds > kVeryLongRoundSeconds && !trial_) threads_ = allowed_;
  seconds_ = ++rounds_ > 1 ? seconds_ + seconds : 0;
  if (rounds_ <= kRoundsMeasured) return;
  rounds_ = 0;
  if (trial_ && seconds_ >= seconds_to_beat_) {
    tries_fewer_ = !tries_fewer_;
    return Rest();
  }
  if (trial_) {
    threads_ = trial_;
    if (threads_ == 1 || threads_ == allowed_) return Rest();
  } else if (allowed_ == 1 || seconds_ > kRoundsMeasured * kLongRoundSeconds) {
    threads_ = allowed_;
    return Rest();
  } else if (threads_ == allowed_) {
    tries_fewer_ = true;
  } else if (threads_ == 1) {
    if (seconds_ < kRoundsMeasured * kShortRoundSeconds) return Rest();
    tries_fewer_ = false;
  }
  seconds_to_beat_ = seconds_;
  trial_ = tries_fewer_ ? threads_ / 2 : std::min(2 * threads_, allowed_);
}

void ThreadBudget::Rest() {
  trial_ = 0;
  rounds_ = -rest_;
  rest_ = std::min(4 * rest_, kLongestRest);
}

}  // namespace leafwise

#include "boosting/thread_budget.h"

#include <gtest/gtest.h>

#include <map>

namespace leafwise {
namespace {

// How many of 500 rounds got each count.
std::map<int, int> Play(ThreadBudget& budget, int allowed, double work, double cost_per_thread) {
  std::map<int, int> rounds;
  for (int round = 0; round < 500; ++round) {
    const int threads = budget.Next(allowed);
    ++rounds[threads];
    budget.Record(work / threads + cost_per_thread * threads);
  }
  return rounds;
}

constexpr int64_t kFewValues = 1000, kManyValues = 1 << 30;

TEST(ThreadBudget, SettlesOnTheQuickestCount) {
  for (const int best : {1, 4, 16}) {
    ThreadBudget budget(kManyValues);
    const auto rounds = Play(budget, 16, 1e-6 * best * best, 1e-6);
    EXPECT_GT(rounds.at(best), 460);
    EXPECT_GE(rounds.begin()->first, 1);
    EXPECT_EQ(rounds.rbegin()->first, 16);
  }
}

TEST(ThreadBudget, ShortRoundsOnSmallDataNeverTryASecondThread) {
  ThreadBudget budget(kFewValues);
  EXPECT_EQ(Play(budget, 64, 1e-4, 1e-5), (std::map<int, int>{{1, 500}}));
}

TEST(ThreadBudget, ClimbsFromOneThreadWhileThatPays) {
  ThreadBudget budget(kFewValues);
  EXPECT_GT(Play(budget, 64, 1.6e-3, 2.5e-5).at(8), 450);
}

TEST(ThreadBudget, LongRoundsGetEveryThread) {
  ThreadBudget large(kManyValues), small(kFewValues);
  EXPECT_EQ(Play(large, 6, 0.1, 0), (std::map<int, int>{{6, 500}}));
  EXPECT_EQ(Play(small, 6, 0.1, 0), (std::map<int, int>{{1, 1}, {6, 499}}));
}

TEST(ThreadBudget, GoesBackToMoreThreadsWhenTheyPayAgain) {
  ThreadBudget budget(kManyValues);
  EXPECT_GT(Play(budget, 3, 1e-6, 1e-4).at(1), 460);
  EXPECT_GT(Play(budget, 3, 1e-3, 0).at(3), 230);
  EXPECT_EQ(Play(budget, 1, 1e-3, 0), (std::map<int, int>{{1, 500}}));
}

}  // namespace
}  // namespace leafwise

#pragma once

#include <memory>
#include <string>

#include "leafwise/error.h"
#include "leafwise/objective_names.h"
#include "objective/labels.h"
#include "objective/objective.h"

namespace leafwise {

// What an objective is made from.
struct ObjectiveSetup {
  const Context& context;
  const Config& config;
  std::shared_ptr<const Metadata> metadata;
  std::string name;

  // How a message begins.
  std::string user() const { return Concat("The ", name, " objective"); }
};

class ObjectiveBase : public Objective, protected BoundRows {
 public:
  std::string description() const final { return description_; }
  // Read back from the description, so that a saved model predicts as this run does.
  Link link() const final { return LinkOfObjective(description_); }
  bool has_unit_hessian() const override { return false; }

 protected:
  // `options` follow the name in the description.
  ObjectiveBase(const ObjectiveSetup& setup, const std::string& options)
      : BoundRows(setup.metadata), description_(setup.name + options) {}

  const double* WeightsFrom(int64_t row) const {
    return weights().empty() ? nullptr : &weights()[row];
  }

 private:
  std::string description_;
};

// classification.cpp
std::unique_ptr<Objective> MakeLogistic(const ObjectiveSetup& setup);
std::unique_ptr<Objective> MakeSoftmax(const ObjectiveSetup& setup);
// several_quantiles.cpp
std::unique_ptr<Objective> MakeQuantile(const ObjectiveSetup& setup);
// ranking.cpp
std::unique_ptr<Objective> MakeLambdaRank(const ObjectiveSetup& setup);
std::unique_ptr<Objective> MakeRankXendcg(const ObjectiveSetup& setup);

}  // namespace leafwise

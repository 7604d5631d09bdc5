#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace leafwise {

#ifdef LEAFWISE_USE_DOUBLE_PRECISION
inline constexpr char kDefaultHistogramPrecision[] = "double";
#else
inline constexpr char kDefaultHistogramPrecision[] = "fixed";
#endif

enum class ParameterRole {
  kTraining,    // Shapes the trees.
  kBins,        // Shapes a Dataset's bins.
  kFile,        // Says how to read a data file.
  kRun,         // Steers a run: its length, speed, measures and output.
  kPrediction,  // Applies when it is passed to predict.
  kHint,        // Is checked, and has no effect.
  kRefused,     // May only have its default.
};

struct PreferredSplit {
  int feature = 0;
  double threshold = 0;
  double weight = 1;

  bool operator==(const PreferredSplit&) const = default;
};

// Every parameter as a field, under its main name. See parameters.inc.
struct Config {
  using Name = std::string;      // Parsed into lower case.
  using Verbatim = std::string;  // A path or a column's name.
  using Names = std::vector<std::string>;
  using Integers = std::vector<int>;
  using Numbers = std::vector<double>;
  using OneOrMore = Numbers;  // Most often one, which is then not shown as a list.
  using IntegerLists = std::vector<std::vector<int>>;
  // Names or aliases, with their values as text. Lists are "1,2" and "[0,1],[2]".
  using Settings = std::vector<std::pair<std::string, std::string>>;

#define SECTION(title)
#define PARAMETER(name, type, default_value, ...) type name = default_value;
#include "leafwise/parameters.inc"

  // What Parse accepted but the user should hear of: unknown names, aliases that disagree.
  std::vector<std::string> warnings;
  // `preferred_splits` by index. The caller fills it in, since the core knows no feature's name.
  std::vector<PreferredSplit> preferences;

  Config();
  Config(const Config&);
  Config& operator=(const Config&);
  ~Config();

  // Checks the settings and derives those that follow from others. An empty value is not set.
  static Config Parse(const Settings& settings);

  // Whether Parse was given this parameter. `name` is the main one.
  bool IsSet(std::string_view name) const;
  // The value, in the form that Parse reads.
  std::string ValueAsText(std::string_view name) const;
  // The main names of the parameters that differ from their defaults.
  std::vector<std::string> ChangedNames() const;

  bool operator==(const Config&) const = default;

 private:
  std::vector<std::string_view> set_names_;
};

// A row of parameters.inc.
struct ParameterInfo {
  const char* section;
  const char* name;
  const char* type;
  ParameterRole role;
  const char* domain;
  const char* aliases;  // Separated by spaces.
  const char* help;
};

std::vector<ParameterInfo> ParameterTable();

}  // namespace leafwise

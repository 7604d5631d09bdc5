#include "leafwise/config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <unordered_map>
#include <variant>

#include "io/parameter_text.h"
#include "leafwise/bin_mapper.h"
#include "leafwise/error.h"
#include "leafwise/objective_names.h"
#include "utils/random.h"

namespace leafwise {
namespace {

using Field =
    std::variant<bool Config::*, int Config::*, int64_t Config::*, double Config::*,
                 std::string Config::*, Config::Names Config::*, Config::Integers Config::*,
                 Config::Numbers Config::*, Config::IntegerLists Config::*>;

struct Parameter : ParameterInfo {
  Field field;
};

// A row with no name starts a section.
constexpr Parameter kRows[] = {
#define SECTION(title) {{title, nullptr, "", ParameterRole::kHint, "", "", ""}, {}},
#define PARAMETER(name, type, default_value, role, domain, aliases, help) \
  {{"", #name, #type, ParameterRole::role, domain, aliases, help}, &Config::name},
#include "leafwise/parameters.inc"
};

struct Spelling {
  const Parameter* parameter;
  int rank;  // 0 for the main name, then the aliases in order.
};

const std::unordered_map<std::string_view, Spelling>& Spellings() {
  static const auto spellings = [] {
    std::unordered_map<std::string_view, Spelling> all;
    for (const Parameter& row : kRows) {
      if (!row.name) continue;
      int rank = 0;
      all[row.name] = {&row, rank};
      for (std::string_view alias : SplitList(row.aliases, ' ')) all[alias] = {&row, ++rank};
    }
    return all;
  }();
  return spellings;
}

// A misspelt name is an error. Any other gets a warning, because programs keep keys of their own
// among the parameters, and the names of their own metrics among the metrics.
std::string ReportUnknown(const char* kind, std::string_view name,
                          const std::vector<std::string>& known_names) {
  const std::string lower = ToLower(name);
  // Short names are all close to one another.
  const int tolerance = lower.size() < 5 ? 0 : lower.size() < 10 ? 1 : 2;
  std::pair<int, std::string_view> nearest = {tolerance + 1, ""};
  for (std::string_view known : known_names) {
    if (std::abs(std::ssize(known) - std::ssize(lower)) > tolerance) continue;
    nearest = std::min(nearest, {EditDistance(lower, known), known});
  }
  if (nearest.first <= tolerance) {
    Refuse("Unknown ", kind, ": ", name, ". Did you mean ", nearest.second, "?");
  }
  return Concat("Unknown ", kind, ": ", name);
}

void CheckObjectiveAndMetrics(Config& config) {
  CanonicalObjective(config.objective);
  static const std::vector<std::string> known = MetricSpellings();
  for (std::string& metric : config.metric) {
    if (std::ranges::count(known, metric)) continue;
    config.warnings.push_back(ReportUnknown("metric", metric, known));
    metric = "none";
  }
}

std::string_view MainChoice(std::string_view choice) {
  if (choice == "gbrt") return "gbdt";
  if (choice == "random_forest") return "rf";
  if (choice == "auto") return "hist";
  if (choice == "lossguide") return "leafwise";
  if (choice.ends_with("_parallel")) choice.remove_suffix(std::size("_parallel") - 1);
  return choice;
}

void RefuseOtherTreeMethods(std::string_view method) {
  if (method == "gpu_hist") {
    Refuse("There is no tree_method=gpu_hist: use tree_method=hist; device_type picks the device");
  }
  if (method == "approx_histogram") {
    Refuse(
        "There is no tree_method=approx_histogram: use tree_method=approx for quantiles weighted "
        "by the hessians, or tree_method=hist for fixed bins");
  }
}

void Assign(Config& config, const Parameter& row, std::string_view name, std::string_view text) {
  std::string value = row.type == std::string_view("Verbatim") ? std::string(text) : ToLower(text);
  if (std::string_view(row.domain).find('|') != std::string_view::npos) {
    value = std::string(MainChoice(value));
  }
  if (row.name == std::string_view("tree_method")) RefuseOtherTreeMethods(value);
  const bool is_goss = row.name == std::string_view("boosting") && value == "goss";
  const ParameterText source{name, value, is_goss ? "" : row.domain};
  if (std::string_view(row.name).ends_with("_seed")) {  // Any 32 bits will do.
    int64_t seed = 0;
    source.ReadInto(seed);
    config.*std::get<int Config::*>(row.field) = static_cast<int>(seed);
    return;
  }
  std::visit([&](auto field) { source.ReadInto(config.*field); }, row.field);
}

void DeriveSeeds(Config& config) {
  if (!config.IsSet("seed")) return;
  const Random random(config.seed, RandomUse::kBinSample);
  uint64_t draw = 0;
  for (const char* name : {"data_random_seed", "bagging_seed", "drop_seed", "feature_fraction_seed",
                           "objective_seed", "extra_seed"}) {
    const auto field = std::get<int Config::*>(Spellings().at(name).parameter->field);
    const int value = static_cast<int>(random.Below(draw++, INT32_MAX));
    if (!config.IsSet(name)) config.*field = value;
  }
}

void SettleSampling(Config& config) {
  if (config.boosting == "goss") {
    config.boosting = "gbdt";
    config.data_sample_strategy = "goss";
  }
  const bool has_fraction = std::min({config.bagging_fraction, config.pos_bagging_fraction,
                                      config.neg_bagging_fraction}) < 1;
  const bool goss = config.data_sample_strategy == "goss";
  if (goss) {
    if (config.top_rate <= 0 || config.other_rate <= 0 || config.top_rate + config.other_rate > 1) {
      Refuse("GOSS needs top_rate and other_rate above 0 with a sum of at most 1, not ",
             config.top_rate, " and ", config.other_rate);
    }
    if (has_fraction && config.bagging_freq > 0) {
      Refuse("GOSS samples the rows itself and takes no bagging: leave bagging_fraction at 1");
    }
    if (has_fraction) config.warnings.emplace_back("bagging_fraction has no effect with GOSS");
  }
  if (goss || config.bagging_freq < 0) {
    config.bagging_fraction = config.pos_bagging_fraction = config.neg_bagging_fraction = 1;
    config.bagging_freq = 0;
  } else if (has_fraction && config.bagging_freq == 0) {
    config.bagging_freq = 1;
  }
  const bool samples = goss || (has_fraction && config.bagging_freq > 0) || config.extra_trees ||
                       config.feature_fraction < 1 || config.feature_fraction_bynode < 1;
  if (config.boosting == "rf" && !samples) {
    Refuse(
        "boosting=rf needs bagging_fraction or feature_fraction below 1, or its trees would "
        "all be the same");
  }
}

void SettleSplitFinder(Config& config) {
  if (config.tree_method == "approx" && !config.IsSet("max_bin")) {
    // With even hessians, a candidate is then within a quarter of a step of its quantile.
    constexpr double kBinsPerCandidate = 4;
    config.max_bin = static_cast<int>(std::clamp<double>(
        std::ceil(kBinsPerCandidate / config.sketch_eps), config.max_bin, kMaxBinsPerFeature));
  }
  // A sample could miss a rare value, or the only NaN.
  if (config.tree_method == "exact") config.bin_construct_sample_cnt = INT32_MAX;
  for (const char* name : {"sketch_eps", "sketch_scope"}) {
    if (config.tree_method == "approx" || !config.IsSet(name)) continue;
    if (config.ValueAsText(name) == Config().ValueAsText(name)) continue;
    config.warnings.push_back(Concat(name, " has no effect unless tree_method=approx"));
  }
}

void WarnOfIdleClassWeights(Config& config) {
  if (!config.IsSet("objective") || (!config.is_unbalance && config.scale_pos_weight == 1)) return;
  const std::string objective(CanonicalObjective(config.objective));
  if (objective == "binary" || objective == "multiclassova") return;
  config.warnings.push_back(Concat(
      config.is_unbalance ? "is_unbalance" : "scale_pos_weight",
      " has an effect only with the binary and multiclassova objectives. Weight the rows instead"));
}

// Each of several quantiles has a score of its own, as a class does.
void SettleQuantiles(Config& config) {
  if (config.alpha.empty()) Refuse("Parameter alpha needs a number");
  if (config.alpha.size() == 1) return;
  const std::string alpha = config.ValueAsText("alpha");
  if (CanonicalObjective(config.objective) != "quantile") {
    Refuse("alpha=", alpha, " lists several quantiles, which needs objective=quantile");
  }
  if (std::ranges::adjacent_find(config.alpha, std::greater_equal{}) != config.alpha.end()) {
    Refuse("The quantiles in alpha must ascend, and these do not: ", alpha);
  }
  if (config.reg_sqrt) Refuse("reg_sqrt cannot be used with several quantiles");
  const int count = static_cast<int>(config.alpha.size());
  if (config.num_class != 1 && config.num_class != count) {
    Refuse("num_class is ", config.num_class, ", but alpha has ", count, " quantiles");
  }
  config.num_class = count;
}

void Settle(Config& config) {
  CheckObjectiveAndMetrics(config);
  WarnOfIdleClassWeights(config);
  SettleQuantiles(config);
  DeriveSeeds(config);
  SettleSampling(config);
  SettleSplitFinder(config);
  if (config.gpu_use_dp) {
    if (config.IsSet("histogram_precision") && config.histogram_precision != "double") {
      Refuse("gpu_use_dp=true means histogram_precision=double, but that is set to fixed");
    }
    config.histogram_precision = "double";
  }
  if (config.max_depth > 0 && !config.IsSet("num_leaves")) {
    constexpr int kMostLevels = 17;  // The most that num_leaves can fill.
    const int full = 1 << std::min(config.max_depth, kMostLevels);
    config.num_leaves =
        config.grow_policy == "depthwise" ? full : std::min(config.num_leaves, full);
  }
  std::ranges::sort(config.eval_at);
}

}  // namespace

Config::Config() = default;
Config::Config(const Config&) = default;
Config& Config::operator=(const Config&) = default;
Config::~Config() = default;

Config Config::Parse(const Settings& settings) {
  Config config;
  // By row: the setting that decides, which is the one under the first of the row's spellings.
  std::array<const Settings::value_type*, std::size(kRows)> chosen{};
  for (const auto& setting : settings) {
    const auto found = Spellings().find(setting.first);
    if (found == Spellings().end()) {
      std::vector<std::string> known;
      for (const auto& [name, spelling] : Spellings()) known.emplace_back(name);
      config.warnings.push_back(ReportUnknown("parameter", setting.first, known));
      continue;
    }
    if (setting.second.empty()) continue;
    const auto& [row, rank] = found->second;
    auto*& winner = chosen[row - kRows];
    if (!winner) {
      winner = &setting;
      config.set_names_.push_back(row->name);
      Assign(config, *row, setting.first, setting.second);
      continue;
    }
    const std::string earlier_value = config.ValueAsText(row->name);
    Assign(config, *row, setting.first, setting.second);
    const bool disagree = config.ValueAsText(row->name) != earlier_value;
    const auto* loser = &setting;
    if (rank < Spellings().at(winner->first).rank) std::swap(winner, loser);
    Assign(config, *row, winner->first, winner->second);
    if (disagree) {
      config.warnings.push_back(Concat(winner->first, "=", winner->second, " and ", loser->first,
                                       "=", loser->second, " set the same parameter; ",
                                       loser->first, " is ignored"));
    }
  }
  for (std::string_view name : config.set_names_) {
    const Parameter& row = *Spellings().at(name).parameter;
    if (row.role != ParameterRole::kRefused) continue;
    const std::string value = config.ValueAsText(name);
    if (value != Config().ValueAsText(name))
      Refuse("Cannot use ", name, "=", value, ". ", row.help);
  }
  Settle(config);
  return config;
}

bool Config::IsSet(std::string_view name) const {
  LEAFWISE_ASSERT(Spellings().contains(name));
  return std::ranges::find(set_names_, name) != set_names_.end();
}

std::string Config::ValueAsText(std::string_view name) const {
  const auto found = Spellings().find(name);
  if (found == Spellings().end()) Refuse("Unknown parameter: ", name);
  return std::visit([&](auto field) { return ToText(this->*field); },
                    found->second.parameter->field);
}

std::vector<std::string> Config::ChangedNames() const {
  static const Config defaults;
  const auto is_changed = [&](auto field) { return this->*field != defaults.*field; };
  std::vector<std::string> names;
  for (const Parameter& row : kRows) {
    if (row.name && std::visit(is_changed, row.field)) names.emplace_back(row.name);
  }
  return names;
}

std::vector<ParameterInfo> ParameterTable() {
  std::vector<ParameterInfo> table;
  const char* section = "";
  for (const Parameter& row : kRows) {
    if (row.name) {
      table.emplace_back(row).section = section;
    } else {
      section = row.section;
    }
  }
  return table;
}

}  // namespace leafwise

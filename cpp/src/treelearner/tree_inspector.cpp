#include "treelearner/tree_inspector.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <tuple>

#include "io/value_column.h"
#include "leafwise/error.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// Under doubles, a histogram from rows differs in rounding from one had by subtraction.
constexpr double kRoundingOfScores = 1e-9;

bool AreSame(const BinSplit& a, const BinSplit& b) {
  return a.feature == b.feature && a.threshold == b.threshold && a.cut == b.cut &&
         a.default_left == b.default_left && std::ranges::is_permutation(a.left_bins, b.left_bins);
}

// The split as the model would hold it.
void DescribeDecision(const BinSplit& split, const BinMapper& mapper, ExplainedSplit* row) {
  Tree tree;
  AppendDecision(split, mapper, &tree);
  row->feature = split.feature;
  row->missing_left = tree.GoesLeft(0, ExplainedSplit::kNone);
  row->categories = std::move(tree.categories);
  if (mapper.is_categorical) return;
  if (!split.cut) row->bin = split.threshold;
  row->threshold = tree.threshold.front();
}

// The unrounded sums of a node's rows.
class NodeSums {
 public:
  NodeSums(const Dataset& data, Gradients gradients, std::span<const uint32_t> rows)
      : data_(data), gradients_(gradients), rows_(rows), is_inside_(data.num_rows()) {
    for (const uint32_t row : rows) {
      total_ = total_ + OfRow(row);
      is_inside_[row] = true;
    }
  }

  const GradientSum& total() const { return total_; }

  // The left side of each split of one feature.
  std::vector<GradientSum> LeftSides(int feature, std::span<const ListedSplit> splits) const {
    if (splits.front().candidate.split.cut) return LeftOfCuts(feature, splits);
    std::vector<GradientSum> bins = ByBin(feature), sides;
    const BinMapper& mapper = data_.mapper(feature);
    GradientSum missing;
    if (MissingBin(mapper) >= 0) std::swap(missing, bins[MissingBin(mapper)]);
    for (size_t bin = 1; !mapper.is_categorical && bin < bins.size(); ++bin) {
      bins[bin] = bins[bin - 1] + bins[bin];
    }
    for (const ListedSplit& listed : splits) {
      const BinSplit& split = listed.candidate.split;
      GradientSum left = split.default_left ? missing : GradientSum();
      if (!mapper.is_categorical) left = left + bins[split.threshold];
      for (const uint16_t bin : split.left_bins) left = left + bins[bin];
      sides.push_back(left);
    }
    return sides;
  }

 private:
  GradientSum OfRow(uint32_t row) const {
    return {gradients_.gradients[row], gradients_.hessians.empty() ? 1 : gradients_.hessians[row],
            1};
  }

  // Under tree_method=exact, where a threshold may fall inside a bin.
  std::vector<GradientSum> LeftOfCuts(int feature, std::span<const ListedSplit> splits) const {
    const ValueColumn& column = data_.column(feature).exact;
    std::vector<double> scattered(column.is_sparse ? data_.num_rows() : 0);
    for (size_t i = 0; i < column.rows.size(); ++i) scattered[column.rows[i]] = column.values[i];
    GradientSum missing;
    std::vector<std::pair<double, uint32_t>> sorted;
    for (const uint32_t row : rows_) {
      const double value = column.is_sparse ? scattered[row] : column.values[row];
      if (IsMissing(value, data_.mapper(feature).missing_type)) {
        missing = missing + OfRow(row);
      } else {
        sorted.emplace_back(value, row);
      }
    }
    std::ranges::sort(sorted);
    std::vector<GradientSum> running(1), sides;
    for (const auto& entry : sorted) running.push_back(running.back() + OfRow(entry.second));
    for (const ListedSplit& listed : splits) {
      const BinSplit& split = listed.candidate.split;
      const auto end = std::ranges::partition_point(
          sorted, [&](const auto& entry) { return IsAtMost(entry.first, split.cut.value()); });
      sides.push_back(running[end - sorted.begin()] +
                      (split.default_left ? missing : GradientSum()));
    }
    return sides;
  }

  std::vector<GradientSum> ByBin(int feature) const {
    std::vector<GradientSum> bins(data_.mapper(feature).num_bins());
    const BinColumn& column = data_.column(feature);
    const auto add = [&](int bin, uint32_t row) { bins[bin] = bins[bin] + OfRow(row); };
    if (column.storage != BinColumn::Storage::kSparse) {
      const bool has_bytes = column.storage == BinColumn::Storage::kBytes;
      for (const uint32_t row : rows_) add(has_bytes ? column.bytes[row] : column.shorts[row], row);
      return bins;
    }
    for (size_t i = 0; i < column.rows.size(); ++i) {
      if (is_inside_[column.rows[i]])
        add(column.BinOfEntry(i, data_.mapper(feature)), column.rows[i]);
    }
    GradientSum rest = total_;
    for (const GradientSum& bin : bins) rest = rest - bin;
    if (rest.count > 0) bins[data_.mapper(feature).common_bin] = rest;
    return bins;
  }

  const Dataset& data_;
  const Gradients gradients_;
  const std::span<const uint32_t> rows_;
  std::vector<bool> is_inside_;
  GradientSum total_;
};

void SetSums(const GradientSum& left, const GradientSum& right, ExplainedSplit* row) {
  row->left_gradient = left.gradient;
  row->left_hessian = left.hessian;
  row->left_count = left.count;
  row->right_gradient = right.gradient;
  row->right_hessian = right.hessian;
  row->right_count = right.count;
}

// Allowed splits by score, then the others by what they gain or would have gained.
bool RanksAbove(const ExplainedSplit& a, const ExplainedSplit& b) {
  const auto rank = [](const ExplainedSplit& row) {
    const double figure = row.ruled_out.empty() ? row.score : std::fmax(row.gain, row.forgone_gain);
    return std::tuple(row.ruled_out.empty(), std::isnan(figure) ? kNoGain : figure);
  };
  return rank(a) > rank(b);
}

std::string DecisionAsText(const BinSplit& split, const BinMapper& mapper) {
  ExplainedSplit row;
  DescribeDecision(split, mapper, &row);
  std::string text = Concat("feature ", split.feature);
  if (!mapper.is_categorical) return Concat(text, ", threshold ", row.threshold);
  text += ", categories";
  for (const int64_t category : row.categories) text += Concat(" ", category);
  return text;
}

}  // namespace

Tree TreeInspector::Explain(const Context& context, Gradients gradients,
                            std::span<const uint8_t> bag, uint64_t tree_key,
                            NodeExplanation* explanation) {
  // A node is searched again whenever its constraints or costs change, and the last time counts.
  learner_.on_search_ = [&](const LeafSearch& search) {
    if (IsAt(search.node, explanation->turns)) Survey(context, search);
  };
  Tree tree;
  try {
    tree = learner_.Train(context, gradients, bag, tree_key);
  } catch (...) {
    learner_.on_search_ = nullptr;
    throw;
  }
  learner_.on_search_ = nullptr;

  NodeExplanation fresh;
  fresh.class_index = explanation->class_index;
  fresh.turns = explanation->turns;
  if (node_ != kNoNode) {
    // A batch may have searched the children of a leaf that was never split.
    const int parent = learner_.nodes_[node_].parent;
    if (parent == kNoNode || learner_.nodes_[parent].is_split) {
      Report(context, gradients, tree, &fresh);
    }
  }
  *explanation = std::move(fresh);
  return tree;
}

bool TreeInspector::IsAt(int node, const std::vector<bool>& turns) const {
  const GrowingTree& nodes = learner_.nodes_;
  int reached = kRootNode;
  for (const bool is_left : turns) {
    if (nodes[reached].left_child == kNoNode) return false;
    reached = nodes[reached].left_child + !is_left;
  }
  return reached == node;
}

// Repeats the search on the same terms, but for every feature and with each split listed.
void TreeInspector::Survey(const Context& context, const LeafSearch& made) {
  node_ = made.node;
  was_searched_ = !made.candidates.empty();
  search_choice_ = learner_.nodes_[node_].best.split;
  rows_ = learner_.partition().ListRows(node_);
  listing_.assign(learner_.data_.num_features(), {});

  const std::vector<int>& features = learner_.engine_->features();
  LeafSearch survey = learner_.PrepareSearch(node_, features, true);
  RuleOutFeatures(made, survey);
  learner_.constraints_.Constrain(&survey);
  // A feature that the tree did not sample has no proposals.
  if (learner_.config_.tree_method == "approx") survey.features = made.features;
  survey.is_skipped.clear();
  survey.candidates.resize(features.size());
  survey.listing = listing_.data();
  learner_.engine_->Survey(context, &survey);
}

void TreeInspector::RuleOutFeatures(const LeafSearch& made, const LeafSearch& survey) {
  const GrowingNode& node = learner_.nodes_[node_];
  const std::vector<int> path = PathFeatures(learner_.nodes_, node_);
  standings_.assign(listing_.size(), {});
  for (int feature = 0; feature < std::ssize(standings_); ++feature) {
    const BinMapper& mapper = learner_.data_.mapper(feature);
    const bool is_constant = mapper.num_bins() == 1 || mapper.largest_usable_leaf_limit == 0;
    standings_[feature] = {is_constant ? "one bin" : "feature_pre_filter",
                           learner_.AdjustmentOf(feature, node, rows_, path)};
  }
  // Each list is a part of the one before, so a feature is left with the first test that it fails.
  const auto pass_on = [&](std::span<const int> features, const char* next_test) {
    for (const int feature : features) standings_[feature].ruled_out = next_test;
  };
  std::vector<int> allowed(survey.features.begin(), survey.features.end());
  pass_on(allowed, "interaction_constraints");
  learner_.column_sampler_.KeepAllowed(path, &allowed);
  pass_on(allowed, "feature_fraction");
  std::vector<int> sampled = learner_.tree_features_;
  learner_.column_sampler_.KeepAllowed(path, &sampled);
  pass_on(sampled, "no split in parent");
  pass_on(made.features, learner_.rules_.AllowsChildrenAt(node.depth) ? nullptr : "max_depth");
  for (size_t position = 0; position < survey.features.size(); ++position) {
    const char*& ruled_out = standings_[survey.features[position]].ruled_out;
    if (!ruled_out && survey.Skips(position)) ruled_out = "feature_fraction_bynode";
  }
}

// All but the sums and the gain.
ExplainedSplit TreeInspector::Verdict(const ListedSplit& listed) const {
  const SplitCandidate& candidate = listed.candidate;
  const int feature = candidate.split.feature;
  const Standing& standing = standings_[feature];
  ExplainedSplit row;
  DescribeDecision(candidate.split, learner_.data_.mapper(feature), &row);
  if (listed.ruled_out || standing.ruled_out) {
    row.ruled_out = listed.ruled_out ? listed.ruled_out : standing.ruled_out;
    return row;
  }
  const GrowingNode& node = learner_.nodes_[node_];
  const SplitRules& rules = learner_.rules_;
  const double min_gain = rules.config().min_gain_to_split;
  const double priority =
      standing.adjustment.Priority(candidate.gain * candidate.weight - min_gain);
  row.score = priority + min_gain;
  if (!(candidate.gain > rules.GainToBeat(rules.Terms(node.sum, node.output, {}, feature)))) {
    row.ruled_out = min_gain > 0 && candidate.gain > 0 ? "min_gain_to_split" : "no gain";
  } else if (!(priority > 0)) {
    row.ruled_out = "penalties";
  }
  return row;
}

void TreeInspector::Report(const Context& context, Gradients gradients, const Tree& tree,
                           NodeExplanation* explanation) {
  const SplitRules& rules = learner_.rules_;
  const GrowingNode& node = learner_.nodes_[node_];
  const NodeSums sums(learner_.data_, gradients, rows_);
  explanation->gradient = sums.total().gradient;
  explanation->hessian = sums.total().hessian;
  explanation->count = sums.total().count;

  // The output that its children are smoothed toward, as FinishTree has it.
  double output = node.output;
  if (node.is_split) {
    const std::vector<int>& made = learner_.split_nodes_;
    output = tree.internal_value[std::ranges::find(made, node_) - made.begin()];
  }

  const BinSplit& choice = node.best.split;
  explanation->is_forced = node.is_split && !AreSame(choice, search_choice_);
  if (explanation->is_forced) {  // No rule applies to it, and no scan need have come across it.
    std::vector<ListedSplit>& listed = listing_[choice.feature];
    std::erase_if(listed,
                  [&](const auto& other) { return AreSame(other.candidate.split, choice); });
    const GrowingTree& nodes = learner_.nodes_;
    listed.push_back(
        {node.best,
         {nodes[node.left_child].output_bounds, nodes[node.right_child()].output_bounds}});
  }

  std::vector<std::vector<ExplainedSplit>> by_feature(listing_.size());
  std::vector<ExplainedSplit>& rows = explanation->candidates;
  ParallelFor(context, std::ssize(listing_), [&](int64_t index, int) {
    const auto feature = static_cast<int>(index);
    if (listing_[feature].empty()) {
      ExplainedSplit& row = by_feature[feature].emplace_back();
      row.feature = feature;
      const bool has_categories = learner_.data_.mapper(feature).is_categorical;
      const char* reason = standings_[feature].ruled_out;
      row.ruled_out = reason ? reason : has_categories ? "cat_smooth" : "no threshold";
      return;
    }
    GainTerms terms = rules.Terms(sums.total(), output, {}, feature);
    const std::vector<GradientSum> lefts = sums.LeftSides(feature, listing_[feature]);
    for (size_t i = 0; i < lefts.size(); ++i) {
      const ListedSplit& listed = listing_[feature][i];
      const bool is_choice = AreSame(listed.candidate.split, choice);
      ExplainedSplit row = Verdict(listed);
      if (is_choice && explanation->is_forced) row.ruled_out.clear();
      const bool was_weighed = row.ruled_out.empty() || !std::isnan(row.score);

      const GradientSum left = lefts[i];
      const GradientSum right = sums.total() - left;
      SetSums(left, right, &row);
      terms.left_bounds = listed.bounds.left;
      terms.right_bounds = listed.bounds.right;
      terms.monotone = 0;  // The verdict has seen to that.
      if (left.count > 0 && right.count > 0) {
        const double gain = CalculateSplittedGain(left, right, terms);
        if (gain != kNoGain) (was_weighed ? row.gain : row.forgone_gain) = gain;
      }
      (is_choice ? rows : by_feature[feature]).push_back(std::move(row));
    }
  });
  const bool has_choice = !rows.empty();
  for (std::vector<ExplainedSplit>& of_feature : by_feature) {
    std::ranges::move(of_feature, std::back_inserter(rows));
  }
  std::stable_sort(rows.begin() + has_choice, rows.end(), RanksAbove);

  // The listing is a second search, which is worth nothing unless it agrees with the first.
  bool agrees = has_choice == node.best.exists();
  if (has_choice && !explanation->is_forced) {
    const double scale = rules.LeafTerms(node.sum, node.output, {}).parent_score + rows[0].score;
    const bool is_beaten = rows.size() > 1 && rows[1].ruled_out.empty() &&
                           rows[1].score > rows[0].score + kRoundingOfScores * std::abs(scale);
    agrees = rows[0].ruled_out.empty() && !is_beaten;
  } else if (!has_choice && was_searched_ && rows[0].ruled_out.empty()) {
    agrees = false;
  }
  explanation->failure = agrees ? "" : "A second search of the node did not make the same choice";
}

void TreeInspector::LogLeaves(const Context& context, const Tree& tree, int64_t tree_index) const {
  const auto log = [&](const char* kind, int index, int id, double gain) {
    const GrowingNode& node = learner_.nodes_[id];
    std::string line = Concat("Tree ", tree_index, ", ", kind, " ", index, " (", node.sum.count,
                              " rows at depth ", node.depth, "): ");
    if (node.best.exists()) {
      const BinSplit& split = node.best.split;
      line += Concat("best gain ", gain, ", ",
                     DecisionAsText(split, learner_.data_.mapper(split.feature)));
    } else {
      // The children of the last split are not searched, unless a batch ran ahead.
      const bool is_last =
          learner_.splits_left() == 0 && node.parent == learner_.split_nodes_.back();
      line += is_last ? "not searched, since the tree is full" : "no split is allowed";
    }
    context.Log(LogLevel::kDebug, line);
  };
  for (int index = 0; index < tree.num_nodes(); ++index) {
    log("node", index, learner_.split_nodes_[index], tree.split_gain[index]);
  }
  for (int leaf = 0; leaf < tree.num_leaves(); ++leaf) {
    const int id = learner_.node_of_leaf_[leaf];
    log("leaf", leaf, id, learner_.nodes_[id].best.gain);
  }
}

}  // namespace leafwise

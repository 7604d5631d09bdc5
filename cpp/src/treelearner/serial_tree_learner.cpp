#include "treelearner/serial_tree_learner.h"

#include <algorithm>
#include <deque>
#include <queue>

#include "leafwise/error.h"
#include "treelearner/finish_tree.h"
#include "treelearner/make_engine.h"

namespace leafwise {
namespace {

RowStore::Options StoreOptions(const Config& config, const Dataset& data) {
  RowStore::Options options = {{}, config.enable_bundle, config.max_conflict_rate};
  for (int feature = 0; feature < data.num_features(); ++feature) {
    if (IsUsable(config, data.mapper(feature))) options.features.push_back(feature);
  }
  return options;
}

// The threshold moves up to the end of its bin, and missing values go left.
BinSplit ToBinSplit(const ForcedSplit& forced, const BinMapper& mapper) {
  const int bin = mapper.ValueToBin(forced.threshold);
  if (!mapper.is_categorical) return {forced.feature, bin, true, {}};
  if (bin == 0) return {forced.feature, 0, false, {}};
  return {forced.feature, 0, false, {static_cast<uint16_t>(bin)}};
}

}  // namespace

bool IsUsable(const Config& config, const BinMapper& mapper) {
  return mapper.num_bins() > 1 && (!config.feature_pre_filter ||
                                   config.min_data_in_leaf <= mapper.largest_usable_leaf_limit);
}

SerialTreeLearner::SerialTreeLearner(const Context& context, const Config& config,
                                     const Dataset& data, std::vector<ForcedSplit> forced_splits)
    : config_(config),
      data_(data),
      forced_splits_(std::move(forced_splits)),
      rules_(config, *data.mappers()),
      column_sampler_(config, data.num_features()),
      constraints_(rules_, &nodes_),
      costs_(config, data),
      engine_(MakeEngine(context, data, rules_, StoreOptions(config, data))) {
  for (const ForcedSplit& forced : forced_splits_) {
    LEAFWISE_ASSERT(std::max(forced.left, forced.right) < std::ssize(forced_splits_));
    if (forced.feature >= 0 && forced.feature < data.num_features()) continue;
    Refuse("A forced split names feature ", forced.feature, ", but the data has ",
           data.num_features(), " features");
  }
}

Tree SerialTreeLearner::Train(const Context& context, Gradients gradients,
                              std::span<const uint8_t> bag, uint64_t tree_key) {
  tree_key_ = tree_key;
  PlantRoot(context, engine_->StartTree(context, gradients, bag));
  MakeForcedSplits(context);
  GrowBestFirst(context);
  const std::vector<GradientSum> sums = engine_->SumLeaves(context, node_of_leaf_);
  Tree tree = FinishTree(rules_, nodes_, split_nodes_, node_of_leaf_, sums);
  constraints_.Enforce(tree.leaf_value);
  costs_.MarkUsed(tree);
  return tree;
}

void SerialTreeLearner::PlantRoot(const Context& context, const GradientSum& sum) {
  tree_features_ = column_sampler_.SampleForTree(
      engine_->features(),
      Random(config_.feature_fraction_seed, RandomUse::kTreeColumns).Fork(tree_key_));
  column_sampler_.KeepAllowed({}, &tree_features_);
  nodes_.assign(1, {});
  node_of_leaf_ = {kRootNode};
  split_nodes_.clear();
  offers_.clear();
  GrowingNode& root = nodes_[kRootNode];
  root.path_key = tree_key_;
  root.sum = sum;
  root.output = rules_.regularization().RootOutput(sum);
  root.features = tree_features_;
  SearchAlone(context, kRootNode);
}

// Breadth first. The first that is not a gain ends the forcing.
void SerialTreeLearner::MakeForcedSplits(const Context& context) {
  if (forced_splits_.empty()) return;
  for (std::deque<std::pair<int, int>> queue = {{0, kRootNode}};
       !queue.empty() && splits_left() > 0; queue.pop_front()) {
    const ForcedSplit& forced = forced_splits_[queue.front().first];
    const int id = queue.front().second;
    GrowingNode& node = nodes_[id];
    SplitCandidate candidate;
    candidate.split = ToBinSplit(forced, data_.mapper(forced.feature));
    if (config_.tree_method == "exact" && data_.mapper(forced.feature).keeps_values) {
      candidate.split.cut = forced.threshold;
    }
    candidate.left =
        engine_->SumLeft(context, id, static_cast<int>(nodes_.size()), candidate.split);
    const GradientSum right = node.sum - candidate.left;
    const GainTerms terms = rules_.Terms(node.sum, node.output, node.bounds, forced.feature);
    candidate.gain = CalculateSplittedGain(candidate.left, right, terms);
    if (candidate.left.count == 0 || right.count == 0 || !rules_.AllowsChildrenAt(node.depth) ||
        !(candidate.gain > rules_.GainToBeat(terms))) {
      context.Log(LogLevel::kWarning,
                  Concat("The forced split of feature ", forced.feature, " at ", forced.threshold,
                         " gains nothing in this tree, so it and the later ones are left out"));
      return;
    }
    offers_.erase(OfferOf(id));
    node.best = std::move(candidate);
    node.adjustment = {};
    Expand(context, {&id, 1});
    Split(context, id);
    if (forced.left >= 0) queue.emplace_back(forced.left, nodes_[id].left_child);
    if (forced.right >= 0) queue.emplace_back(forced.right, nodes_[id].right_child());
  }
}

void SerialTreeLearner::GrowBestFirst(const Context& context) {
  while (splits_left() > 0 && !offers_.empty()) {
    const int best = offers_.begin()->node;
    if (nodes_[best].left_child == kNoNode) Expand(context, NextBatch(context));
    offers_.erase(offers_.begin());
    Split(context, best);
    // Offers beyond the splits that are left can never be taken, and need no histogram.
    while (!leaves_interact() && std::ssize(offers_) > splits_left()) {
      engine_->Release(offers_.extract(std::prev(offers_.end())).value().node);
    }
  }
}

// The best leaf, and others that will very likely be split too. Expanding a leaf early changes
// nothing but the time, since its children are the same whenever they are made.
std::vector<int> SerialTreeLearner::NextBatch(const Context& context) const {
  auto offer = offers_.begin();
  std::vector<int> batch = {offer->node};
  if (leaves_interact()) return batch;
  if (engine_->runs_far_ahead()) return FarBatch(context);
  int64_t num_rows = nodes_[offer->node].sum.count;
  for (int rank = 1; ++offer != offers_.end() && 2 * rank < splits_left(); ++rank) {
    const GrowingNode& node = nodes_[offer->node];
    if (node.left_child != kNoNode) continue;
    num_rows += node.sum.count;
    if (!engine_->HasRoomInBatch(context, static_cast<int>(batch.size()) + 1, num_rows)) break;
    batch.push_back(offer->node);
  }
  return batch;
}

// Plays the remaining splits through on the nodes known so far, and takes those that it finds
// unexpanded. So there are about as many batches as the tree has levels.
std::vector<int> SerialTreeLearner::FarBatch(const Context& context) const {
  const auto is_worse = [](const Offer& a, const Offer& b) { return b < a; };
  std::priority_queue<Offer, std::vector<Offer>, decltype(is_worse)> queue(offers_.begin(),
                                                                           offers_.end());
  std::vector<int> batch;
  int64_t num_rows = 0;
  for (int splits = 0; splits < splits_left() && !queue.empty(); ++splits) {
    const int id = queue.top().node;
    queue.pop();
    const GrowingNode& node = nodes_[id];
    if (node.left_child != kNoNode) {
      for (const int child : {node.left_child, node.right_child()}) {
        if (nodes_[child].priority > 0) queue.push(OfferOf(child));
      }
      continue;
    }
    num_rows += node.sum.count;
    const int size = static_cast<int>(batch.size()) + 1;
    if (size > 1 && !engine_->HasRoomInBatch(context, size, num_rows)) break;
    batch.push_back(id);
    // Counting on one split below it spares a fifth of the expansions, for one batch more.
    ++splits;
  }
  return batch;
}

void SerialTreeLearner::Expand(const Context& context, std::span<const int> batch) {
  for (const int node : batch) AddChildren(node);
  std::vector<Expansion> expansions;
  for (const int id : batch) {
    GrowingNode& node = nodes_[id];
    if (column_sampler_.constrains_interactions()) {
      column_sampler_.KeepAllowed(PathFeatures(nodes_, node.left_child), &node.features);
    }
    const bool is_wanted = splits_left() > 1;
    expansions.push_back({id,
                          &node.best.split,
                          {PrepareSearch(node.left_child, FeaturesOf(id), is_wanted),
                           PrepareSearch(node.right_child(), FeaturesOf(id), is_wanted)}});
  }
  engine_->Expand(context, expansions);
  for (Expansion& expansion : expansions) {
    for (LeafSearch& child : expansion.children) FindBestSplit(child);
    nodes_[expansion.node].features = std::vector<int>();
  }
}

void SerialTreeLearner::AddChildren(int id) {
  nodes_.resize(nodes_.size() + 2);
  GrowingNode& node = nodes_[id];
  GainTerms terms = rules_.Terms(node.sum, node.output, node.bounds, node.best.split.feature);
  const ChildBounds bounds = constraints_.BoundsForSplit(id);
  terms.left_bounds = bounds.left;
  terms.right_bounds = bounds.right;
  node.left_child = static_cast<int>(nodes_.size()) - 2;
  for (const bool is_left : {true, false}) {
    GrowingNode& child = nodes_[node.left_child + !is_left];
    child.parent = id;
    child.depth = node.depth + 1;
    child.path_key =
        Random(static_cast<int64_t>(node.path_key), RandomUse::kNodeColumns).Bits(is_left);
    child.sum = is_left ? node.best.left : node.sum - node.best.left;
    child.output = is_left ? terms.LeftOutput(child.sum) : terms.RightOutput(child.sum);
    child.output_bounds = is_left ? bounds.left : bounds.right;
  }
  stale_leaves_ = constraints_.BoundChildren(id);
  if (costs_.MarkUsed(node.best.split.feature)) {
    stale_leaves_ = node_of_leaf_;
    std::erase(stale_leaves_, id);
  }
}

// Takes an expanded leaf's children into the tree.
void SerialTreeLearner::Split(const Context& context, int id) {
  GrowingNode& node = nodes_[id];
  node.is_split = true;
  split_nodes_.push_back(id);
  nodes_[node.left_child].leaf = node.leaf;
  nodes_[node.right_child()].leaf = static_cast<int>(node_of_leaf_.size());
  node_of_leaf_[node.leaf] = node.left_child;
  node_of_leaf_.push_back(node.right_child());
  for (const int child : {node.left_child, node.right_child()}) {
    if (nodes_[child].priority > 0) offers_.insert(OfferOf(child));
  }
  if (splits_left() == 0) return;
  for (const int leaf : stale_leaves_) SearchAlone(context, leaf);
}

LeafSearch SerialTreeLearner::PrepareSearch(int id, std::span<const int> features,
                                            bool is_wanted) const {
  const GrowingNode& node = nodes_[id];
  LeafSearch search;
  search.node = id;
  search.sum = node.sum;
  search.output = node.output;
  search.features = features;
  if (!is_wanted || !rules_.CanBeSplit(node.sum, node.depth)) return search;

  search.candidates.resize(engine_->chooses_feature() ? !features.empty() : features.size());
  search.compares_gains =
      config_.monotone_penalty == 0 && !costs_.is_coupled() && !costs_.is_lazy();
  constraints_.Constrain(&search);
  if (config_.extra_trees) {
    search.threshold_draws = Random(config_.extra_seed, RandomUse::kExtraTrees).Fork(node.path_key);
  }
  if (config_.feature_fraction_bynode < 1) {
    std::span<const int> population = tree_features_;
    std::vector<int> allowed;
    if (column_sampler_.constrains_interactions()) {
      allowed = tree_features_;
      column_sampler_.KeepAllowed(PathFeatures(nodes_, id), &allowed);
      population = allowed;
    }
    const Random draws =
        Random(config_.feature_fraction_seed, RandomUse::kNodeColumns).Fork(node.path_key);
    search.is_skipped = column_sampler_.SkippedAtNode(population, features, draws);
  }
  return search;
}

// Chooses among the features' best splits of a leaf. Of equals, the lowest feature wins. A feature
// that has no split here is not searched below either.
void SerialTreeLearner::FindBestSplit(LeafSearch& search) {
  std::vector<uint32_t> rows;
  std::vector<int> path;
  if (costs_.is_lazy() && !search.candidates.empty()) {
    rows = engine_->partition().ListRows(search.node);
    path = PathFeatures(nodes_, search.node);
  }
  GrowingNode& node = nodes_[search.node];
  node.priority = 0;
  SplitCandidate* best = nullptr;
  std::vector<int> features;
  const bool is_chosen = engine_->chooses_feature();
  if (!is_chosen) features.reserve(search.candidates.size());
  if (is_chosen && nodes_list_features())
    features.assign(search.features.begin(), search.features.end());
  for (size_t position = 0; position < search.candidates.size(); ++position) {
    if (!is_chosen &&
        (search.candidates.HasSplit(position) || search.Skips(position) || search.threshold_draws ||
         engine_->MaySplitBelow(search, search.features[position]))) {
      features.push_back(search.features[position]);
    }
    SplitCandidate* candidate = search.candidates.Find(position);
    if (!candidate) continue;

    const int feature = candidate->split.feature;
    const GainAdjustment adjustment = AdjustmentOf(feature, node, rows, path);
    const double priority =
        adjustment.Priority(candidate->gain * candidate->weight - config_.min_gain_to_split);
    if (priority > node.priority ||
        (best && priority == node.priority && feature < best->split.feature)) {
      best = candidate;
      node.priority = priority;
      node.adjustment = adjustment;
    }
  }
  if (best) engine_->PlaceThreshold(search.node, &best->split);
  node.best = best ? std::move(*best) : SplitCandidate();
  if (on_search_) on_search_(search);
  node.features = std::move(features);
  if (!best) engine_->Release(search.node);
}

GainAdjustment SerialTreeLearner::AdjustmentOf(int feature, const GrowingNode& node,
                                               std::span<const uint32_t> rows,
                                               std::span<const int> path) const {
  GainAdjustment adjustment = {constraints_.PenaltyFactor(feature, node.depth),
                               costs_.Cost(feature, node.sum.count, rows, path)};
  adjustment.cost *= adjustment.factor;
  adjustment.factor *= rules_.Contribution(feature);
  return adjustment;
}

void SerialTreeLearner::SearchAlone(const Context& context, int node) {
  offers_.erase(OfferOf(node));
  LeafSearch search = PrepareSearch(node, FeaturesOf(node), true);
  if (!search.candidates.empty()) engine_->Search(context, &search);
  FindBestSplit(search);
  if (nodes_[node].priority > 0) offers_.insert(OfferOf(node));
}

SerialTreeLearner::Offer SerialTreeLearner::OfferOf(int id) const {
  const GrowingNode& node = nodes_[id];
  return {is_depthwise_ ? node.depth : 0, node.priority, node.best.split.feature, node.leaf, id};
}

}  // namespace leafwise

#include "treelearner/cuda/device_scanner.h"

#include <algorithm>

#include "cuda/kernels.h"
#include "treelearner/growing_tree.h"

namespace leafwise::cuda {

DeviceScanner::DeviceScanner(const DevicePointer& device, const SplitRules& rules,
                             const Dataset& data, const Bins& bins,
                             const std::vector<int>& features, int most_leaves)
    : rules_(rules),
      position_of_feature_(data.num_features()),
      device_features_(device),
      categorical_positions_(device),
      candidates_(device, most_leaves * features.size()),
      ranked_(device),
      ratios_(device),
      choices_(device) {
  std::vector<int> categorical;
  for (const int feature : features) {
    const BinMapper& mapper = data.mapper(feature);
    const bool splits_into_sets = rules.SplitsIntoSets(feature);
    position_of_feature_[feature] = static_cast<int>(features_.size());
    features_.push_back({bins.place(feature), feature, MissingBin(mapper), rules.Monotone(feature),
                         rules.Contribution(feature),
                         mapper.is_categorical ? static_cast<int>(categorical.size()) : -1,
                         splits_into_sets, ratios_per_leaf_});
    if (!mapper.is_categorical) continue;
    categorical.push_back(position_of_feature_[feature]);
    categorical_of_kind_[splits_into_sets] = feature;
    const int longest = std::min(rules.config().max_cat_threshold, mapper.num_bins() / 2);
    batch_.longest_set = std::max({batch_.longest_set, splits_into_sets ? longest : 0, 1});
    if (splits_into_sets) ratios_per_leaf_ += mapper.num_bins();
  }
  device_features_.Assign(features_);
  categorical_positions_.Assign(categorical);
  ranked_.Reserve(most_leaves * categorical.size() * 2 * batch_.longest_set);
  ratios_.Reserve(most_leaves * ratios_per_leaf_);

  batch_.features = device_features_.data();
  batch_.num_features = static_cast<int>(features_.size());
  batch_.limits = rules.limits();
  batch_.min_gain = rules.config().min_gain_to_split;
  batch_.candidates = candidates_.data();
  batch_.ranked = ranked_.data();
  batch_.num_categorical = static_cast<int>(categorical.size());
  // These are copied whole, with their padding and with bins that they do not use.
  candidates_.Zero(candidates_.size());
  ranked_.Zero(ranked_.size());
  choices_.Reserve(most_leaves * Choice::Bytes(batch_));
}

void DeviceScanner::ClearBatch() {
  searches_.clear();
  leaves_.clear();
  is_searched_.clear();
  categorical_terms_.clear();
}

std::span<uint32_t> DeviceScanner::LiveFeatures(int node) {
  const size_t words = batch_.mask_words();
  return {live_features_.data() + node * words, words};
}

SplitTerms DeviceScanner::TermsFor(const LeafSearch& leaf, int feature) const {
  const GainTerms terms = feature < 0 ? rules_.LeafTerms(leaf.sum, leaf.output, leaf.bounds)
                                      : rules_.Terms(leaf.sum, leaf.output, leaf.bounds, feature);
  return {terms, rules_.GainToBeat(terms)};
}

void DeviceScanner::Add(LeafSearch* leaf, int parent, const Sums& total, const uint64_t* histogram,
                        const CellLayout& layout) {
  if (leaf->node >= std::ssize(nodes_)) {
    nodes_.resize(leaf->node + 1);
    live_features_.resize(nodes_.size() * batch_.mask_words());
  }
  nodes_[leaf->node].num_listed = leaf->features.size();
  const std::span<uint32_t> live = LiveFeatures(leaf->node);
  // The learner's lists only shrink, so one of the same length need not be read.
  if (parent != kNoNode && nodes_[parent].num_listed == leaf->features.size()) {
    std::ranges::copy(LiveFeatures(parent), live.begin());
  } else {
    std::ranges::fill(live, 0);
    for (const int feature : leaf->features) {
      const int position = position_of_feature_[feature];
      if (parent == kNoNode || HasBit(LiveFeatures(parent).data(), position))
        SetBit(live.data(), position);
    }
  }

  uint32_t* const is_searched = &*is_searched_.insert(is_searched_.end(), live.begin(), live.end());
  for (size_t i = 0; i < leaf->is_skipped.size(); ++i) {
    if (leaf->is_skipped[i]) ClearBit(is_searched, position_of_feature_[leaf->features[i]]);
  }
  searches_.push_back(leaf);
  leaves_.push_back({histogram, layout, total, leaf->sum, TermsFor(*leaf, -1),
                     leaf->threshold_draws.has_value(),
                     leaf->threshold_draws.value_or(Random(0, RandomUse::kExtraTrees))});
  if (batch_.num_categorical == 0) return;
  for (const int feature : categorical_of_kind_)
    categorical_terms_.push_back(TermsFor(*leaf, feature));
}

void DeviceScanner::Pack(Parcel* parcel) {
  leaves_ticket_ = parcel->Add(leaves_);
  is_searched_ticket_ = parcel->Add(is_searched_);
  terms_ticket_ = parcel->Add(categorical_terms_);
}

void DeviceScanner::Run(const Parcel& parcel, const DeviceGradients& gradients) {
  const Config& config = rules_.config();
  Device& device = candidates_.device();
  const int64_t num_leaves = std::ssize(leaves_);
  if (num_leaves == 0) return;
  LEAFWISE_ASSERT(num_leaves * Choice::Bytes(batch_) <= choices_.size());
  batch_.leaves = parcel[leaves_ticket_];
  batch_.is_searched = parcel[is_searched_ticket_];
  batch_.planes_per_group = NumWords(gradients.quantization().sum_layout);
  batch_.units = gradients.units();
  batch_.screen = {rules_.regularization(), batch_.limits, batch_.units,
                   gradients.has_negative_hessians()};

  if (batch_.num_categorical < batch_.num_features)
    Launch(device, num_leaves * batch_.mask_words(), ScanThresholds{batch_});
  Launch(device, num_leaves * batch_.num_categorical,
         ScanCategories{batch_, categorical_positions_.data(), parcel[terms_ticket_],
                        ratios_.data(), ratios_per_leaf_, config.cat_smooth,
                        config.max_cat_threshold, config.min_data_per_group});
  Launch(device, num_leaves, ChooseFeatures{batch_, choices_.data()});
  device.Wait();
  for (int index = 0; index < num_leaves; ++index)
    Read(index, choices_.data() + index * Choice::Bytes(batch_));
  ClearBatch();
}

void DeviceScanner::Read(int index, const uint8_t* bytes) {
  LeafSearch& leaf = *searches_[index];
  const std::span<uint32_t> live = LiveFeatures(leaf.node);
  for (size_t word = 0; word < live.size() && !leaf.threshold_draws; ++word) {
    uint32_t has_split;
    std::memcpy(&has_split, bytes + Choice::BitsOffset() + word * sizeof has_split,
                sizeof has_split);
    live[word] &= has_split | ~is_searched_[index * live.size() + word];
  }

  Choice choice;
  std::memcpy(&choice, bytes, sizeof choice);
  if (choice.position < 0) return;
  const Candidate& found = choice.candidate;
  nodes_[leaf.node].left = found.left;
  SplitCandidate& best = leaf.candidates[0];
  best.gain = found.gain;
  best.left = batch_.units.Decode(found.left);
  best.split.feature = features_[choice.position].index;
  if (features_[choice.position].categorical < 0) {
    best.split.threshold = found.threshold;
    best.split.default_left = found.default_left;
    return;
  }
  best.split.left_bins.resize(found.threshold);
  std::memcpy(best.split.left_bins.data(), bytes + Choice::BinsOffset(batch_),
              found.threshold * sizeof(uint16_t));
}

}  // namespace leafwise::cuda

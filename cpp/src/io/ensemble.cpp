#include "leafwise/ensemble.h"

#include <algorithm>
#include <map>
#include <utility>

#include "leafwise/error.h"

namespace leafwise {
namespace {

// Turns the thresholds on one encoded column into sets. A model uses the same few again and again.
class ThresholdDecoder {
 public:
  ThresholdDecoder(const CategoryEncoding& encoding, const BinMapper& mapper)
      : encoding_(encoding), mapper_(mapper) {
    LEAFWISE_ASSERT(mapper.is_categorical);
    LEAFWISE_ASSERT(std::ssize(encoding.value_of_bin) == mapper.num_bins());
  }

  int feature() const { return encoding_.feature; }
  MissingType missing_type() const { return mapper_.missing_type; }

  // Whether bin 0, which holds the categories that have no code of their own, is at or below.
  bool IsRestBelow(double threshold) const { return encoding_.value_of_bin[0] <= threshold; }

  // The categories that the threshold parts from bin 0, ascending.
  const std::vector<int64_t>& PartedFromRest(double threshold) {
    const auto [entry, is_new] = sets_.try_emplace(threshold);
    std::vector<int64_t>& categories = entry->second;
    if (!is_new) return categories;
    for (int bin = 1; bin < mapper_.num_bins(); ++bin) {
      if ((encoding_.value_of_bin[bin] <= threshold) != IsRestBelow(threshold))
        categories.push_back(mapper_.categories[bin - 1]);
    }
    std::ranges::sort(categories);
    return categories;
  }

 private:
  const CategoryEncoding& encoding_;
  const BinMapper& mapper_;
  std::map<double, std::vector<int64_t>> sets_;
};

Tree Decode(const Tree& encoded, std::map<int, ThresholdDecoder>& decoders) {
  Tree tree = encoded;
  tree.cat_boundaries = {0};
  tree.categories.clear();
  for (int node = 0; node < tree.num_nodes(); ++node) {
    std::span<const int64_t> left;
    if (const auto found = decoders.find(tree.split_feature[node]); found != decoders.end()) {
      LEAFWISE_ASSERT(tree.missing_type(node) != MissingType::kZero);
      ThresholdDecoder& decoder = found->second;
      left = decoder.PartedFromRest(tree.threshold[node]);
      // What a set does not list goes right.
      if (decoder.IsRestBelow(tree.threshold[node]))
        std::swap(tree.left_child[node], tree.right_child[node]);
      tree.split_feature[node] = decoder.feature();
      tree.decision_type[node] = Tree::DecisionType(true, false, decoder.missing_type());
    } else if (tree.is_categorical(node)) {
      left = encoded.left_categories(node);
    } else {
      continue;
    }
    tree.threshold[node] = static_cast<double>(tree.cat_boundaries.size() - 1);
    tree.categories.insert(tree.categories.end(), left.begin(), left.end());
    tree.cat_boundaries.push_back(std::ssize(tree.categories));
  }
  tree.categories.shrink_to_fit();
  return tree;
}

}  // namespace

void ReadBins(const Dataset& data, int feature, std::span<uint16_t> bins) {
  LEAFWISE_ASSERT(feature >= 0 && feature < data.num_features());
  LEAFWISE_ASSERT(std::ssize(bins) == data.num_rows());
  const BinColumn& column = data.column(feature);
  if (column.storage == BinColumn::Storage::kBytes) {
    std::ranges::copy(column.bytes, bins.begin());
  } else if (column.storage == BinColumn::Storage::kShorts) {
    std::ranges::copy(column.shorts, bins.begin());
  } else {
    std::ranges::fill(bins, data.mapper(feature).common_bin);
    for (size_t i = 0; i < column.rows.size(); ++i) {
      bins[column.rows[i]] = static_cast<uint16_t>(column.BinOfEntry(i, data.mapper(feature)));
    }
  }
}

std::shared_ptr<const Dataset> SelectFeatures(const Dataset& data, std::span<const int> features) {
  auto mappers = std::make_shared<std::vector<BinMapper>>();
  std::vector<BinColumn> columns;
  LEAFWISE_ASSERT(!data.has_raw_values());
  for (const int feature : features) {
    LEAFWISE_ASSERT(feature >= 0 && feature < data.num_features());
    mappers->push_back(data.mapper(feature));
    columns.push_back(data.column(feature));
  }
  return std::make_shared<const Dataset>(data.num_rows(), std::move(mappers), std::move(columns));
}

Model DecodeCategories(const Model& model, const Dataset& data,
                       std::span<const CategoryEncoding> encodings) {
  if (encodings.empty()) return model;
  Model decoded = model;
  decoded.features.resize(data.num_features());
  std::map<int, ThresholdDecoder> decoders;
  for (const CategoryEncoding& encoding : encodings) {
    decoders.try_emplace(encoding.column, encoding, data.mapper(encoding.feature));
    decoded.features[encoding.feature] = {};
  }
  for (auto& tree : decoded.trees) tree = std::make_shared<const Tree>(Decode(*tree, decoders));
  return decoded;
}

Model AppendMean(const Model& base, std::span<const Model> members,
                 std::span<const double> initial_scores) {
  Model model = base;
  if (base.trees.empty()) model.initial_scores.assign(initial_scores.begin(), initial_scores.end());
  model.dart_weights.clear();
  int longest = 0;
  for (const Model& member : members) {
    LEAFWISE_ASSERT(member.num_class == model.num_class);
    LEAFWISE_ASSERT(member.num_features() == model.num_features());
    longest = std::max(longest, member.num_iterations());
    for (int feature = 0; feature < model.num_features(); ++feature) {
      if (!model.features[feature].used) model.features[feature] = member.features[feature];
    }
  }
  for (int iteration = 0; iteration < longest; ++iteration) {
    for (const Model& member : members) {
      for (int k = 0; k < model.num_class && iteration < member.num_iterations(); ++k) {
        Tree tree = *member.trees[iteration * model.num_class + k];
        tree.Shrink(1.0 / static_cast<double>(members.size()));
        if (model.trees.size() < initial_scores.size() && initial_scores[k] != 0)
          tree.AddBias(initial_scores[k]);
        model.trees.push_back(std::make_shared<const Tree>(std::move(tree)));
      }
    }
  }
  return model;
}

}  // namespace leafwise

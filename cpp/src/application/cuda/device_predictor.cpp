#include "cuda/kernels.h"
#include "io/cuda/batches.h"
#include "leafwise/dataset_operations.h"
#include "leafwise/device.h"

namespace leafwise {

using namespace cuda;

namespace {

struct FlatForest {
  std::vector<WalkedNode> nodes;
  std::vector<int64_t> roots, set_boundaries = {0}, categories;

  // Breadth first, so that siblings are neighbours.
  void Add(const Tree& tree) {
    if (tree.is_linear()) Refuse("A GPU cannot predict with linear trees: use device=cpu");
    roots.push_back(std::ssize(nodes));
    std::vector<int> references = {tree.num_nodes() > 0 ? 0 : ~0};
    for (size_t i = 0; i < references.size(); ++i) {
      const int node = references[i];
      if (node < 0) {
        nodes.push_back({tree.leaf_value[~node], WalkedNode::kLeaf, ~node});
        continue;
      }
      double number = tree.threshold[node];
      if (tree.is_categorical(node)) {
        number = static_cast<double>(set_boundaries.size() - 1);
        const std::span<const int64_t> set = tree.left_categories(node);
        categories.insert(categories.end(), set.begin(), set.end());
        set_boundaries.push_back(std::ssize(categories));
      }
      nodes.push_back({number,
                       tree.split_feature[node] << WalkedNode::kTypeBits | tree.decision_type[node],
                       static_cast<int>(references.size())});
      references.insert(references.end(), {tree.left_child[node], tree.right_child[node]});
    }
  }
};

}  // namespace

struct DevicePredictor::Forest {
  Model model;
  DevicePointer device;
  Array<WalkedNode> nodes;
  Array<int64_t> roots, set_boundaries, categories;

  WalkedForest view() const {
    return {nodes.data(), roots.data(), static_cast<int>(roots.size()), set_boundaries.data(),
            categories.data()};
  }

  // Calls launch(batch, first_row, results) with room for `width` results for each row.
  template <typename T, typename LaunchBatch>
  std::shared_ptr<void> Predict(const Context& context, const DeviceInput& input, int64_t width,
                                T* out, LaunchBatch launch) const {
    if (NumColumns(input) < std::max(model.num_features(), 1)) {
      Refuse("The data has ", NumColumns(input), " columns, but the model has ",
             model.num_features(), " features");
    }
    const bool stays = std::holds_alternative<DeviceMatrix>(input.rows);
    // Even an empty result has an address, for those who take it over.
    const auto results = std::make_shared<Array<T>>(device, stays ? NumRows(input) * width + 1 : 0);
    // A batch takes as long as one row's walk until it fills the GPU.
    ForEachBatch(context, device, input, {8 << 20, width * int64_t{sizeof(T)}},
                 [&](const DeviceMatrix& batch, int64_t row) {
                   if (stays) return launch(batch, row, results->data() + row * width);
                   const size_t count = batch.num_rows * width;
                   results->Reserve(count);
                   launch(batch, row, results->data());
                   results->CopyTo({out + row * width, count});
                 });
    return stays ? std::shared_ptr<void>(results, results->data()) : nullptr;
  }
};

DevicePredictor::DevicePredictor(const Model& model, int device_id) {
  if (model.num_features() > kMaxFeatures)
    Refuse("A GPU cannot predict with more than ", kMaxFeatures, " features: use device=cpu");
  FlatForest flat;
  for (const auto& tree : model.trees) flat.Add(*tree);
  const DevicePointer device = Device::Open(device_id);
  forest_.reset(new Forest{model,
                           device,
                           {device, flat.nodes},
                           {device, flat.roots},
                           {device, flat.set_boundaries},
                           {device, flat.categories}});
}

DevicePredictor::~DevicePredictor() = default;

int DevicePredictor::device_id() const { return forest_->device->id(); }

std::shared_ptr<void> DevicePredictor::Scores(const Context& context, const DeviceInput& input,
                                              const ScoreOptions& options, double* out) const {
  const Model& model = forest_->model;
  const int64_t size = NumRows(input) * model.num_class;
  if (options.early_stop_period > 0) Refuse("Cannot use pred_early_stop on a GPU. Use device=cpu");
  if (!options.offsets.empty() && std::ssize(options.offsets) != size) {
    Refuse("There are ", options.offsets.size(), " offsets for ", size, " scores");
  }
  const Array<double> offsets(forest_->device, options.offsets);
  const int divisor = model.average_output && options.kind != ScoreKind::kSum ? model.Divisor() : 0;
  const Link link = options.kind == ScoreKind::kPrediction ? model.link : Link();
  const auto launch = [&](const DeviceMatrix& batch, int64_t row, double* results) {
    const double* own = offsets.data() ? offsets.data() + row * model.num_class : nullptr;
    LaunchForEach(
        *forest_->device, batch.num_rows,
        PredictScores{forest_->view(), batch, model.num_class, own, divisor, link, results});
  };
  return forest_->Predict(context, input, model.num_class, out, launch);
}

std::shared_ptr<void> DevicePredictor::LeafIndices(const Context& context, const DeviceInput& input,
                                                   int32_t* out) const {
  const int64_t num_trees = std::ssize(forest_->model.trees);
  const auto launch = [&](const DeviceMatrix& batch, int64_t, int32_t* results) {
    LaunchForEach(*forest_->device, batch.num_rows * num_trees,
                  PredictLeaves{forest_->view(), batch, results});
  };
  return forest_->Predict(context, input, num_trees, out, launch);
}

}  // namespace leafwise

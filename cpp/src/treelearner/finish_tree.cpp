#include "treelearner/finish_tree.h"

#include <cmath>
#include <vector>

#include "treelearner/data_partition.h"

namespace leafwise {

Tree FinishTree(const SplitRules& rules, const GrowingTree& nodes, std::span<const int> split_nodes,
                std::span<const int> node_of_leaf, std::span<const GradientSum> leaf_sums) {
  std::vector<GradientSum> sums(nodes.size());
  std::vector<int> reference(nodes.size());
  for (int leaf = 0; leaf < std::ssize(node_of_leaf); ++leaf) {
    sums[node_of_leaf[leaf]] = leaf_sums[leaf];
    reference[node_of_leaf[leaf]] = ~leaf;
  }
  for (int index = static_cast<int>(split_nodes.size()) - 1; index >= 0; --index) {
    const int id = split_nodes[index];
    sums[id] = sums[nodes[id].left_child] + sums[nodes[id].right_child()];
    reference[id] = index;
  }

  Tree tree;
  tree.Reserve(node_of_leaf.size());
  std::vector<double> outputs(nodes.size());
  if (!split_nodes.empty()) outputs[kRootNode] = rules.regularization().RootOutput(sums[kRootNode]);
  for (const int id : split_nodes) {
    const GrowingNode& node = nodes[id];
    const int left = node.left_child, right = node.right_child();
    GainTerms terms = rules.Terms(sums[id], outputs[id], {}, node.best.split.feature);
    terms.left_bounds = nodes[left].output_bounds;
    terms.right_bounds = nodes[right].output_bounds;
    outputs[left] = terms.LeftOutput(sums[left]);
    outputs[right] = terms.RightOutput(sums[right]);
    // Under doubles a hessian that is really zero can look positive after a subtraction.
    for (const int child : {left, right}) {
      if (!std::isfinite(outputs[child])) outputs[child] = outputs[id];
    }

    const double min_gain = rules.config().min_gain_to_split;
    const auto reported = [&](double gain) {
      return node.adjustment == GainAdjustment{}
                 ? gain
                 : node.adjustment.Priority(gain - min_gain) + min_gain;
    };
    const double gain = reported(CalculateSplittedGain(sums[left], sums[right], terms));
    // A split that only just passed keeps the gain by which it did.
    tree.split_gain.push_back(gain > min_gain && std::isfinite(gain) ? gain
                                                                     : reported(node.best.gain));

    AppendDecision(node.best.split, rules.mappers()[node.best.split.feature], &tree);
    tree.left_child.push_back(reference[left]);
    tree.right_child.push_back(reference[right]);
    tree.internal_value.push_back(outputs[id]);
    tree.internal_weight.push_back(sums[id].hessian);
    tree.internal_count.push_back(sums[id].count);
  }
  for (const int id : node_of_leaf) {
    tree.leaf_value.push_back(outputs[id]);
    tree.leaf_weight.push_back(sums[id].hessian);
    tree.leaf_count.push_back(sums[id].count);
  }
  return tree;
}

}  // namespace leafwise

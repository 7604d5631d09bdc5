// What the reader and the writer of the text format share.
#pragma once

namespace leafwise {

inline constexpr int kBitmapWordBits = 32;

// Calls visit(key, array) for each line that is simply an array of the tree, in the file's order.
void VisitPlainLines(auto& tree, auto visit) {
  visit("split_feature", tree.split_feature);
  visit("split_gain", tree.split_gain);
  visit("threshold", tree.threshold);
  visit("decision_type", tree.decision_type);
  visit("left_child", tree.left_child);
  visit("right_child", tree.right_child);
  visit("leaf_value", tree.leaf_value);
  visit("leaf_weight", tree.leaf_weight);
  visit("leaf_count", tree.leaf_count);
  visit("internal_value", tree.internal_value);
  visit("internal_weight", tree.internal_weight);
  visit("internal_count", tree.internal_count);
}

}  // namespace leafwise

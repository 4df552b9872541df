// A grown tree written out as arrays, in preorder.
#pragma once
#include "split/node.hpp"

namespace cleartree {

// learn/assembly.py turns these into Nodes. `low` is NaN for a split by levels and +inf for "is missing".
struct FlatTree {
    std::vector<int32_t> left, right, feature, level_codes, rival_feature;
    std::vector<int64_t> level_start{0}, rows, weight;
    std::vector<int64_t> classes;  // Each target's class weights and then, if there are weights, each one's rows.
    std::vector<double> centre, bounded, variance;  // One for each target.
    std::vector<double> low, high, impurity, gain, penalty, rival_gain;
    std::vector<uint8_t> missing_left, saw_missing;
    std::vector<int8_t> stop;
    // Only if the criterion ranks columns. The last two are the split's own and then its rivals'.
    std::vector<double> least_gain, divisor, merit;

    // Appends the tree below `root`, and sets each node's `number`.
    void add_tree(const Rules& rules, Node& root);
    void add_summary(const Summary& summary, double lower = -kInfinity, double upper = kInfinity);

  private:
    void add_split(const Split& split);
    void add_standings(std::span<const Standing> standings);
};

}  // namespace cleartree

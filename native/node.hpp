// What the grower is told, and what it learns about each node.
#pragma once
#include <vector>

#include "columns.hpp"
#include "wide.hpp"

namespace cleartree {

// In the order of CRITERIA in learn/criteria.py.
enum class Criterion { kGini, kEntropy, kSquaredError, kPoisson, kStandardDeviation, kMeanDeviation, kAbsoluteError };

// As Stop in tree/nodes.py.
enum class Stop : int8_t { kNone, kPure, kNoSplit, kDepth, kSplitRows, kLeafSize, kDecrease, kLeaves, kNoGain };

constexpr int kRivals = 3;
// Criteria with logarithms or roots tie when their gains are within this share of the node's impurity.
constexpr double kTieTolerance = 1e-12;

// As Rules in learn/plan.py.
struct Rules {
    Criterion criterion;
    int classes;  // 0 for regression.
    bool weighted, random_cuts, guard;
    std::vector<int32_t> levels;  // For each column: its count of unordered levels, or -1 if it is ordered.
    std::vector<int8_t> direction;  // For each column: its monotonic constraint.
    int64_t max_depth, max_leaves, min_split, min_leaf, min_cell, max_features, first_column, rival_depth;
    double min_weight_share, min_decrease, copies;
    uint64_t seed;
    double min_weight = 0, row_weight = 1;  // Known once the root is.

    size_t columns() const { return levels.size(); }
    bool unordered(size_t column) const { return levels[column] >= 0; }
    bool additive() const { return criterion <= Criterion::kPoisson; }
};

// Maps a node's targets to integers. Frames of one scale differ by a whole number, which gains ignore.
struct Frame {
    double base = 0, scale = 1;
    int64_t pivot = 0;  // Near the mean. It tightens bounds and has no say in the result.

    static int exponent(double low, double high, int bits) {
        return high > low ? std::min(bits - std::ilogb(high - low) - 2, 1000) : 0;
    }
    // Every target maps to less than 2^bits in size, for an exponent up to `exponent(low, high, bits)`.
    static Frame around(double low, double high, int exponent) {
        double nearest = low > 0 ? low : high < 0 ? high : 0, scale = std::ldexp(1.0, exponent);
        if (high == low) return {low, scale};
        // Taking off a base is exact only for targets within a factor of two of it.
        return {std::abs(nearest) > high - low ? std::trunc(nearest * scale / 2) * 2 / scale : 0, scale};
    }
    int64_t operator()(double target) const { return std::llrint((target - base) * scale); }
    double restore(double quantised) const { return base + quantised / scale; }
};

struct Summary {
    int64_t rows = 0, weight = 0;
    std::vector<int64_t> classes;  // Each class's weight and then, if there are weights, its rows.
    double low = kInfinity, high = -kInfinity;  // The range of a numeric target.
    double mean = 0, centre = 0, variance = 0;  // `centre` is what a leaf predicts, or the last class's share.
    double impurity = 0;
    bool pure = false;
};

struct Split {
    int32_t column = -1;
    bool by_levels = false, missing_left = false, saw_missing = false;
    double low = 0, high = 0;  // The values on each side of the cut. `high` is NaN for "is missing".
    size_t position = 0;  // How many rows that have a value go left.
    std::vector<int32_t> levels;  // Those that go left, ascending.
    std::vector<int64_t> left_classes;
    int64_t left_rows = 0;
    double gain = 0, penalty = 0;  // Weight times impurity.
    double middle = 0;  // Between the two sides' predictions, under a monotonic constraint.
    std::array<int32_t, kRivals> rival{-1, -1, -1};
    std::array<double, kRivals> rival_gain{};

    bool asks_if_missing() const { return !by_levels && high != high; }
    bool goes_left(double value) const {
        if (value != value) return missing_left;
        if (by_levels) return std::binary_search(levels.begin(), levels.end(), int32_t(value));
        return value <= low || asks_if_missing();
    }
};

struct Node {
    Summary summary;
    Split split;
    Stop stop = Stop::kNone;
    Node* child[2] = {nullptr, nullptr};
    int64_t depth = 0;
    uint64_t key = 0;  // Seeds the node's random draws.
    double lower = -kInfinity, upper = kInfinity;  // Monotonic constraints keep predictions in here.
    Frame frame;
    int zoom = 0;  // Of its histogram's bins.
    size_t begin = 0;  // Where its rows start among its table's members.
    int32_t number = -1;  // Its place in preorder, when last written out.

    size_t rows() const { return size_t(summary.rows); }
};

// A training row, as it moves down the tree.
template <class Target, bool Weighted>
struct Member {
    uint32_t row;
    Target target;
    static constexpr int64_t weight = 1;
};
template <class Target>
struct Member<Target, true> {
    uint32_t row;
    Target target;
    int64_t weight;
};

}  // namespace cleartree

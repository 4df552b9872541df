// The variance of the target. A split gains L R / W (mean_L - mean_R)^2, which is W excess^2 / (L R).
#pragma once
#include "criteria/means.hpp"

namespace cleartree {

struct SquaredError {
    static constexpr std::string_view kName = "squared_error";
    static constexpr bool kQuadratic = true, kPositive = false;
    static constexpr double kChance = 1;

    static double gain(const MeanNode& node, double excess, double left, double right) {
        return node.weight * quadratic_gain(excess, left, right);
    }
    static double per_unit(const MeanNode& node) { return node.scale; }

    template <class Member>
    static Int128 tally(const Summary&, std::span<const Member>) {
        return 0;
    }
    static double impurity(const Summary& node, Int128) { return node.variance; }
};

}  // namespace cleartree

// The mean distance from the mean: sum w |y - mean| / W.
#pragma once
#include "criteria/distance.hpp"

namespace cleartree {

struct MeanAbsoluteDeviation : DistanceFrom<MeanAbsoluteDeviation> {
    static constexpr std::string_view kName = "mean_absolute_deviation";
    static constexpr bool kMayLose = true, kAboutMedian = false;

    static bool is_above(WeightedSum all, int64_t target, int64_t) { return Int128(target) * all.weight < all.sum; }

    // The distances below the mean sum to as much as those above it.
    static Side side(WeightedSum all, WeightedSum below, int64_t pivot, int64_t) {
        Int128 under = Int128(pivot) * below.weight - below.sum;
        double shift = to_double(all.sum - Int128(pivot) * all.weight) / double(all.weight);
        return {2 * (to_double(under) + shift * double(below.weight)), double(pivot) + shift};
    }
};

}  // namespace cleartree

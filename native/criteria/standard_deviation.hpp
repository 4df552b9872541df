// The standard deviation of the target. Weight times impurity is sqrt(W sum w y^2 - (sum w y)^2).
#pragma once
#include "criteria/spread.hpp"

namespace cleartree {

struct StandardDeviation {
    static constexpr std::string_view kName = "standard_deviation";
    static constexpr bool kMayLose = false, kAboutMedian = false;

    // The sum of squares must fit 128 bits.
    static int target_bits(int64_t weight) { return std::min(60, (122 - ceiling_log2(weight)) / 2); }

    static Side measure(const TargetList& distinct) {
        return from_sums(WeightedSum::of(distinct), squares_of(distinct));
    }

    static void measure_each(const TargetList& distinct, Removals removals, TargetList&) {
        WeightedSum all = WeightedSum::of(distinct);
        Int128 squares = squares_of(distinct);
        for (ptrdiff_t i = 0; i < removals.count; ++i) {
            Point point = removals.point(i);
            int64_t target = distinct[point.rank].target;
            all.add(target, -point.weight);
            squares -= Int128(target) * target * point.weight;
            removals.rest_after(i) = from_sums(all, squares);
        }
    }

    static void summarise(std::span<const CountedMember<double>>, Summary& node) { node.impurity = node.deviation; }

  private:
    static Int128 squares_of(const TargetList& distinct) {
        Int128 squares = 0;
        for (const DistinctTarget& entry : distinct) squares += Int128(entry.target) * entry.target * entry.weight;
        return squares;
    }

    static Side from_sums(WeightedSum all, Int128 squares) {
        double weight = double(all.weight), mean = to_double(all.sum) / weight;
        auto whole = int64_t(mean);  // Centring in whole numbers leaves nothing large to cancel.
        Int128 rest = all.sum - Int128(whole) * all.weight;
        double centred = to_double(squares - whole * (all.sum + rest));
        return {std::sqrt(std::max(0.0, weight * centred - to_double(rest) * to_double(rest))), mean};
    }
};

}  // namespace cleartree

// The mean distance from the median, which is also what a leaf predicts: sum w |y - median| / W.
#pragma once
#include "criteria/distance.hpp"
#include "util/sorting.hpp"

namespace cleartree {

struct AbsoluteError : DistanceFrom<AbsoluteError> {
    static constexpr std::string_view kName = "absolute_error";
    static constexpr bool kMayLose = false, kAboutMedian = true;

    static bool is_above(WeightedSum all, int64_t, int64_t reached) { return 2 * reached < all.weight; }

    static Side side(WeightedSum all, WeightedSum below, int64_t pivot, int64_t second) {
        Int128 under = Int128(pivot) * below.weight - below.sum;
        Int128 offset = all.sum - Int128(pivot) * all.weight;
        return {to_double(offset + 2 * under), double(pivot + second) / 2};
    }

    static void summarise(std::span<const CountedMember<double>> members, Summary& node) {
        std::vector<Keyed> order;
        for (const auto& member : members) order.push_back({member.target, uint32_t(order.size())});
        Sorter<Keyed>()(order);
        size_t at = 0;
        int64_t reached = members[order[0].index].weight;
        while (2 * reached < node.weight) {
            ++at;
            reached += members[order[at].index].weight;
        }
        double median = 2 * reached == node.weight ? order[at].value / 2 + order[at + 1].value / 2 : order[at].value;
        node.centre = median + 0.0;  // Adding zero drops the sign of -0, which row order would decide.
        DistanceFrom::summarise(members, node);
    }
};

}  // namespace cleartree

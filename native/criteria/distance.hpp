// What the criteria that measure the mean distance from a centre have in common.
#pragma once
#include "criteria/spread.hpp"

namespace cleartree {

// `Centre` gives two functions. The pivot is the first target at or above the centre.
//   is_above(all, target, reached)     whether the centre lies above a target, given the weight up to and with it
//   side(all, below, pivot, second)    `below` sums the rows before the pivot; `second` is the upper median
template <class Centre>
struct DistanceFrom {
    static int target_bits(int64_t) { return 60; }

    static Side measure(const TargetList& distinct) {
        WeightedSum all = WeightedSum::of(distinct), below;
        const DistinctTarget* pivot = distinct.data();
        while (lies_below_centre(all, below, *pivot)) {
            below.add(pivot->target, pivot->weight);
            ++pivot;
        }
        const DistinctTarget* second = pivot;
        if (2 * (below.weight + pivot->weight) == all.weight) {
            ++second;
            while (!second->weight) ++second;
        }
        return Centre::side(all, below, pivot->target, second->target);
    }

    // As rows are taken away the centre only ever steps to a neighbour, where adding rows would need a search.
    static void measure_each(const TargetList& distinct, Removals removals, TargetList& entries) {
        constexpr ptrdiff_t kAhead = 8;
        WeightedSum all = WeightedSum::of(distinct), below;
        entries = distinct;
        auto size = uint32_t(entries.size());
        auto unlink_if_empty = [&](const DistinctTarget& entry) {
            if (entry.weight) return;
            if (entry.below < size) entries[entry.below].above = entry.above;
            if (entry.above < size) entries[entry.above].below = entry.below;
        };
        uint32_t at = 0;
        for (ptrdiff_t i = 0; i < removals.count; ++i) {
            if (i + kAhead < removals.count) prefetch(&entries[removals.point(i + kAhead).rank]);
            auto [rank, rough, weight] = removals.point(i);
            entries[rank].weight -= weight;
            all.add(entries[rank].target, -weight);
            below.add(entries[rank].target, rank < at ? -weight : 0);
            if (rank != at) unlink_if_empty(entries[rank]);
            while (below.weight && !Centre::is_above(all, entries[entries[at].below].target, below.weight)) {
                unlink_if_empty(entries[at]);
                at = entries[at].below;
                below.add(entries[at].target, -entries[at].weight);
            }
            while (lies_below_centre(all, below, entries[at])) {
                below.add(entries[at].target, entries[at].weight);
                unlink_if_empty(entries[at]);
                at = entries[at].above;
            }
            uint32_t second = 2 * (below.weight + entries[at].weight) == all.weight ? entries[at].above : at;
            removals.rest_after(i) = Centre::side(all, below, entries[at].target, entries[second].target);
        }
    }

    static void summarise(std::span<const CountedMember<double>> members, Summary& node) {
        Frame frame = node.frame();
        int64_t centre = frame(node.centre);
        Int128 distance = 0;
        for (const auto& member : members) distance += Int128(member.weight) * std::abs(frame(member.target) - centre);
        node.impurity = to_double(distance) / double(node.weight) / frame.scale;
    }

  private:
    static bool lies_below_centre(WeightedSum all, WeightedSum below, const DistinctTarget& entry) {
        return !entry.weight || Centre::is_above(all, entry.target, below.weight + entry.weight);
    }
};

}  // namespace cleartree

// The family of criteria that no histogram bounds. They score a whole sequence of a node's rows at once.
#pragma once
#include "criteria/criterion.hpp"

namespace cleartree {

// One of a node's distinct targets, mapped to an integer, and linked to its neighbours that still have weight.
struct DistinctTarget {
    int64_t target, weight;
    uint32_t below, above;
};
using TargetList = std::vector<DistinctTarget>;  // In ascending order.

// A row of the node: its target's place in the list, roughly how far that is from the node's centre, and its
// weight.
struct Point {
    uint32_t rank;
    float rough;
    int64_t weight;
};

// Some rows' weight times their impurity, and what they predict, both on the list's scale.
struct Side {
    double loss, centre;
};

// All the points of a node, taken away in turn from one end or the other.
struct Removals {
    const Point* points;
    Side* sides;
    ptrdiff_t step, count;  // The last point is never taken, so `count` is one less than there are.

    const Point& point(ptrdiff_t i) const { return points[i * step]; }
    Side& rest_after(ptrdiff_t i) const { return sides[i * step]; }
};

struct WeightedSum {
    int64_t weight = 0;
    Int128 sum = 0;

    void add(int64_t target, int64_t by) {
        weight += by;
        sum += Int128(by) * target;
    }
    static WeightedSum of(const TargetList& distinct) {
        WeightedSum all;
        for (const DistinctTarget& entry : distinct) all.add(entry.target, entry.weight);
        return all;
    }
};

template <class T>
concept SpreadCriterion = Criterion<T> && requires(const TargetList& distinct, TargetList& scratch, Summary& summary,
                                                   std::span<const CountedMember<double>> members) {
    // Whether a split can make the impurity worse.
    { T::kMayLose } -> std::convertible_to<bool>;
    // Whether the loss is the distance from the median, which split/median_bound.hpp bounds.
    { T::kAboutMedian } -> std::convertible_to<bool>;
    // How many bits a target may have in a node of some weight.
    { T::target_bits(int64_t()) } -> std::same_as<int>;
    // Of the rows in a list, some of whose entries may have no weight.
    { T::measure(distinct) } -> std::same_as<Side>;
    // The same for what is left after each removal.
    T::measure_each(distinct, Removals(), scratch);
    // Sets the impurity of a node whose mean and variance are known, and its centre if that is not the mean.
    T::summarise(members, summary);
};

}  // namespace cleartree

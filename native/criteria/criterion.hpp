// What every criterion has. Each also belongs to a family, which says what sums its gain follows from:
// ClassCriterion in classes.hpp, MeanCriterion in means.hpp or SpreadCriterion in spread.hpp.
#pragma once
#include <concepts>
#include <span>
#include <string_view>

#include "criteria/summary.hpp"
#include "util/wide.hpp"

namespace cleartree {

template <class T>
concept Criterion = std::is_empty_v<T> && requires {
    { T::kName } -> std::convertible_to<std::string_view>;
};

// Criteria with logarithms or roots tie when their gains are within this share of the node's impurity.
constexpr double kTieTolerance = 1e-12;

// A column's best split, as a criterion that compares columns in a way of its own sees it.
struct ColumnGain {
    double gain;  // Less what the level guard takes off, so it may be negative.
    double left_share, right_share;  // Of the node's weight.
};

// The largest gain wins, unless the criterion satisfies this too. Then, among the columns whose gain reaches
// `least_gain`, the one with the largest gain over its `divisor` wins.
template <class T>
concept RanksColumns = Criterion<T> && requires(std::span<const ColumnGain> columns) {
    { T::least_gain(columns) } -> std::same_as<double>;
    { T::divisor(columns[0]) } -> std::same_as<double>;
};

// A split's `excess` is how far its left side's sum lies above its fair share of the node's:
// sum_left - left * mean, where `left` and `right` are the sides' weights.

// Whether factor * quadratic_gain is below `floor`. Nearly every cut ends here, without a division.
inline bool falls_short(double factor, double excess, double left, double right, double floor) {
    return factor * excess * excess < floor * left * right;
}

// What a split takes off the sum of squares, over the node's weight.
inline double quadratic_gain(double excess, double left, double right) {
    return excess * excess / std::max(left * right, std::numeric_limits<double>::min());
}

// (1 + u) log(1 + u) - u, which entropy and Poisson gains are sums of. It never exceeds u squared.
inline double divergence(double u) {
    if (u <= -1) return 1;
    if (std::abs(u) < 0x1p-9) return u * u * (1. / 2 - u * (1. / 6 - u * (1. / 12 - u * (1. / 20 - u / 30))));
    return (1 + u) * std::log1p(u) - u;
}

// What a split takes off the divergence from `mean`. It is at most quadratic_gain * weight / mean.
OUT_OF_LINE NO_SIDE_EFFECTS inline double divergence_gain(double excess, double left, double right, double mean) {
    if (left <= 0 || right <= 0) return 0;
    return mean * (left * divergence(excess / (left * mean)) + right * divergence(-excess / (right * mean)));
}

}  // namespace cleartree

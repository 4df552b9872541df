// The family of criteria whose gain follows from each class's weight on the left.
#pragma once
#include "criteria/criterion.hpp"

namespace cleartree {

// The node that is being split.
struct ClassNode {
    ClassNode(const Summary& summary, int classes)
        : total(summary.classes.data()), classes(classes), weight(summary.weight), all(double(weight)) {
        for (int k = 0; k < classes; ++k) {
            if (total[k]) present.push_back(k);
            shares.push_back(double(total[k]) / all);
        }
        first_share = shares.front();
        last_share = shares.back();
    }
    int64_t weight_of(const int64_t* sums) const {
        int64_t sum = 0;
        for (int k = 0; k < classes; ++k) sum += sums[k];
        return sum;
    }

    const int64_t* total;  // Each class's weight.
    int classes;
    int64_t weight;
    double all;  // The weight again.
    std::vector<int> present;  // The classes that have any.
    std::vector<double> shares;  // Of each class.
    double first_share, last_share;
    double purity = 0, two_class_factor = 0, slack = 0;  // As the criterion gives them.
};

// What a criterion may keep while rows move to the left, so that a row costs the same for any number of classes.
template <class Whole>
struct RunningSums {
    Whole left = 0, right = 0;
    double real = 0;
};

// Gains are in the criterion's own unit, and must be convex in the left side's sums.
template <class T>
concept ClassCriterion = Criterion<T> && requires(const ClassNode& node, const int64_t* sums, int64_t whole,
                                                  double real, RunningSums<int64_t> running) {
    // Whether the gain is a multiple of the squared excesses, so that ties can be settled exactly.
    { T::kQuadratic } -> std::convertible_to<bool>;
    // A gain times this is in weight times impurity.
    { T::kUnit } -> std::convertible_to<double>;
    // From each class's weight and their sum.
    { T::impurity(std::span<const int64_t>(), whole) } -> std::same_as<double>;
    // The node's own term in every gain, which is worked out once.
    { T::purity(node) } -> std::same_as<double>;
    // One class's part of a gain, from its excess, the sides' weights and its share of the node.
    { T::class_gain(node, real, real, real, real) } -> std::same_as<double>;
    // The gain of a left side, quickly; and how far that may be out, over the weight, after so many rows.
    { T::estimate(node, sums) } -> std::same_as<double>;
    { T::rounding(whole) } -> std::same_as<double>;
    // At least the gain of any cut within a bin, from the sums before it and in it. See Scorer for the floor.
    { T::bound(node, sums, sums, real) } -> std::same_as<double>;
    // With two classes: a factor that makes quadratic_gain an upper bound, and the estimate where that is reached.
    { T::two_class_factor(node) } -> std::same_as<double>;
    { T::two_class_gain(node, real, real, real, real) } -> std::same_as<double>;
    // With more: running sums with nothing on the left, a move of some of a class's weight, and their estimate.
    T::start(node, running);
    T::move(running, whole, whole, whole);
    { T::estimate(node, running, whole) } -> std::same_as<double>;
    // What one free parameter gains on pure noise at an impurity, if each row weighs 1.
    { T::chance(node, real) } -> std::same_as<double>;
};

}  // namespace cleartree

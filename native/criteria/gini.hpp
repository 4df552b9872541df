// The chance that two rows drawn from a node differ in class: 1 - sum_k p_k^2.
// A split gains sum_k (L_k^2 / L + R_k^2 / R - W_k^2 / W), with L, R and W the weights on each side and in all.
#pragma once
#include "criteria/classes.hpp"
#include "util/vectors.hpp"

namespace cleartree {

struct Gini {
    static constexpr std::string_view kName = "gini";
    static constexpr bool kQuadratic = true;
    static constexpr double kUnit = 1;

    static double impurity(std::span<const int64_t> classes, int64_t weight) {
        double sum = 0;
        for (int64_t own : classes) sum += double(own) * double(weight - own);
        return sum / double(weight) / double(weight);
    }
    static double purity(const ClassNode& node) {
        double sum = 0;
        for (int k : node.present) sum += double(node.total[k]) * double(node.total[k]) / node.all;
        return sum;
    }
    static double class_gain(const ClassNode& node, double excess, double left, double right, double) {
        return node.all * quadratic_gain(excess, left, right);
    }
    static double chance(const ClassNode& node, double impurity) { return impurity / double(node.present.size() - 1); }
    static double rounding(int64_t) { return 1e-13; }

    static double estimate(const ClassNode& node, const int64_t* left) {
        return over_lanes(node.classes, [&] {
            auto squared = [](int64_t weight) { return double(weight) * double(weight); };
            const int64_t* total = node.total;
            double left_squares = sum_in_lanes(node.classes, [=](size_t k) { return squared(left[k]); });
            double right_squares = sum_in_lanes(node.classes, [=](size_t k) { return squared(total[k] - left[k]); });
            return from_squares(node, left_squares, right_squares, node.weight_of(left));
        });
    }
    static double bound(const ClassNode& node, const int64_t* before, const int64_t* bin, double floor) {
        bool falls_short = over_lanes(node.classes, [&] { return chords_fall_short(node, before, bin, floor); });
        return falls_short ? -kInfinity : best_corners(node, before, bin);
    }

    static double two_class_factor(const ClassNode& node) { return 2 * node.all; }
    static double two_class_gain(const ClassNode& node, double excess, double left, double right, double) {
        return right > 0 ? node.two_class_factor * quadratic_gain(excess, left, right) : 0;
    }

    // The running sums are each side's sum of squared class weights.
    template <class Whole>
    static void start(const ClassNode& node, RunningSums<Whole>& squares) {
        for (int k : node.present) squares.right += Whole(node.total[k]) * node.total[k];
    }
    template <class Whole>
    static void move(RunningSums<Whole>& squares, int64_t left, int64_t right, int64_t weight) {
        squares.left += Whole(weight) * (2 * left + weight);
        squares.right -= Whole(weight) * (2 * right - weight);
    }
    template <class Whole>
    static double estimate(const ClassNode& node, const RunningSums<Whole>& squares, int64_t on_left) {
        return from_squares(node, to_double(squares.left), to_double(squares.right), on_left);
    }

  private:
    static double from_squares(const ClassNode& node, double left, double right, int64_t on_left) {
        return left / double(on_left) + right / double(node.weight - on_left) - node.purity;
    }

    // A cut reaches the floor only if its squared excesses sum to floor * left * right / all. Chords in place of
    // the squares make both sides linear in what each class gives, and need no division.
    static bool chords_fall_short(const ClassNode& node, const int64_t* before, const int64_t* bin, double floor) {
        if (floor <= 0) return false;
        int64_t start = node.weight_of(before);
        double left = double(start), right = double(node.weight - start);
        double width = double(node.weight_of(bin));
        double rate = floor / node.all;
        const double* shares = node.shares.data();
        auto excess_of = [=](size_t k) { return double(before[k]) - shares[k] * left; };
        double squares = sum_in_lanes(node.classes, [=](size_t k) { return excess_of(k) * excess_of(k); });
        double mean = sum_in_lanes(node.classes, [=](size_t k) { return shares[k] * excess_of(k); });
        double common = width * node.purity / node.all - 2 * mean - rate * (right - left - width);
        double rise = sum_in_lanes(node.classes, [=](size_t k) {
            double own = double(bin[k]);
            return own * std::max(2 * excess_of(k) + own + common, 0.0);
        });
        return squares + rise + node.slack * node.all < rate * left * right;
    }

    // Each class against the rest has a box of its own. Slower, but tighter at a column's two ends.
    static double best_corners(const ClassNode& node, const int64_t* before, const int64_t* bin) {
        int64_t start = node.weight_of(before), width = node.weight_of(bin);
        double sum = 0;
        for (int k : node.present) {
            auto at = [&](int64_t own, int64_t taken) {
                double left = double(start + taken), right = double(node.weight - start - taken);
                return right > 0 ? quadratic_gain(double(before[k] + own) - node.shares[k] * left, left, right) : 0.0;
            };
            sum += std::max({at(0, 0), at(bin[k], bin[k]), at(0, width - bin[k]), at(bin[k], width)});
        }
        return node.all * sum;
    }
};

}  // namespace cleartree

// The bits needed to name a row's class: -sum_k p_k log2 p_k. Gains are worked out with natural logarithms.
// With f(x) = x log x, weight times entropy is f(W) - sum_k f(W_k).
#pragma once
#include <numbers>

#include "criteria/classes.hpp"

namespace cleartree {

struct Entropy {
    static constexpr std::string_view kName = "entropy";
    static constexpr bool kQuadratic = false;
    static constexpr double kUnit = 1 / std::numbers::ln2;

    static double impurity(std::span<const int64_t> classes, int64_t weight) {
        double sum = 0;
        for (int64_t own : classes)
            if (own) sum += double(own) * std::log1p(double(weight - own) / double(own));
        return sum / double(weight) / std::numbers::ln2;
    }
    static double purity(const ClassNode& node) {
        double sum = 0;
        for (int k : node.present) sum += x_log_x(node.total[k]);
        return sum - x_log_x(node.weight);
    }
    static double class_gain(const ClassNode&, double excess, double left, double right, double share) {
        return divergence_gain(excess, left, right, share);
    }
    static double chance(const ClassNode&, double) { return 0.5; }
    // The running sum gathers a rounding error from every row.
    static double rounding(int64_t rows) { return 1e-13 * double(rows + 100); }

    static double estimate(const ClassNode& node, const int64_t* left) {
        double logs = 0;
        int64_t on_left = 0;
        for (int k : node.present) {
            logs += both_sides(node, k, left[k]);
            on_left += left[k];
        }
        return logs - x_log_x(on_left) - x_log_x(node.weight - on_left) - node.purity;
    }

    // Each class's term is convex, so it lies below its chord across the bin. The term for the sides' weights
    // is concave, so it lies below its tangent at the middle. What is left is linear in what each class gives.
    static double bound(const ClassNode& node, const int64_t* before, const int64_t* bin, double) {
        int64_t start = node.weight_of(before), width = node.weight_of(bin);
        double half = double(width) / 2;
        double left = double(start) + half, right = double(node.weight - start - width) + half;
        double slope = std::log(right / left);
        double sum = -left * std::log(left) - right * std::log(right) - slope * half - node.purity;
        for (int k : node.present) {
            double term = both_sides(node, k, before[k]);
            if (bin[k]) term = std::max(term, both_sides(node, k, before[k] + bin[k]) + slope * double(bin[k]));
            sum += term;
        }
        return sum;
    }

    static double two_class_factor(const ClassNode& node) { return node.all / (node.last_share * node.first_share); }
    static double two_class_gain(const ClassNode& node, double excess, double left, double right, double floor) {
        // Spares most of the logarithms: divergence(u) is at most (1 + |u|) u^2 / 2.
        double least = std::min(left, right) * std::min(node.last_share, node.first_share);
        double factor = node.two_class_factor * (least + std::abs(excess));
        if (falls_short(factor, excess, left, right, 2 * least * floor)) return -kInfinity;
        return divergence_gain(excess, left, right, node.last_share) +
               divergence_gain(-excess, left, right, node.first_share);
    }

    // The running sum is how far the classes' terms have changed.
    template <class Whole>
    static void start(const ClassNode&, RunningSums<Whole>&) {}
    template <class Whole>
    static void move(RunningSums<Whole>& logs, int64_t left, int64_t right, int64_t weight) {
        logs.real += (x_log_x(left + weight) - x_log_x(left)) + (x_log_x(right - weight) - x_log_x(right));
    }
    template <class Whole>
    static double estimate(const ClassNode& node, const RunningSums<Whole>& logs, int64_t on_left) {
        return logs.real + x_log_x(node.weight) - x_log_x(on_left) - x_log_x(node.weight - on_left);
    }

  private:
    // Not a lambda, or the compiler would spend seconds on these logarithms in every file.
    static std::array<double, 1 << 14> tabulate() {
        std::array<double, 1 << 14> values{};
        for (size_t i = 1; i < values.size(); ++i) values[i] = double(i) * std::log(double(i));
        return values;
    }
    static inline const auto kSmallXLogX = tabulate();

    static double x_log_x(int64_t x) {
        return size_t(x) < kSmallXLogX.size() ? kSmallXLogX[x] : double(x) * std::log(double(x));
    }
    static double both_sides(const ClassNode& node, int k, int64_t left) {
        return x_log_x(left) + x_log_x(node.total[k] - left);
    }
};

}  // namespace cleartree

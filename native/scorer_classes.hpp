// Gini and entropy.
#pragma once
#include "class_sweep.hpp"

namespace cleartree {

// `Two` fixes the number of classes, so that the commonest job compiles to a few registers.
template <bool Two, bool Weighted>
class ClassScorer {
  public:
    using Row = Member<int32_t, Weighted>;
    using Lane = int64_t;
    using Counter = std::conditional_t<Weighted, int64_t, uint16_t>;  // Narrow, so that a histogram fits the L1 cache.
    using Sweep = std::conditional_t<Two, Cut<ClassScorer>, ClassSweep<ClassScorer>>;
    static constexpr int kLanes = Two ? (Weighted ? 4 : 2) : 0;
    static constexpr bool kAdditive = true, kClassifies = true;

    static size_t lanes(const Rules& rules) { return Two ? kLanes : rules.classes * (Weighted ? 2 : 1); }
    static Frame frame_for(const Summary&, const Summary&) { return {}; }

    // What one row adds to a bin, worked out once for all its columns.
    struct Entry {
        Entry(const Rules& rules, const Frame&, const Row& member) : member(member), classes(rules.classes) {}
        template <class Sum>
        void add_to(Sum* bin) const {
            bin[member.target] += member.weight;
            if constexpr (Weighted) ++bin[classes + member.target];
        }
        Row member;
        int classes;
    };

    ClassScorer(const Rules& rules, const Node& node)
        : exact(rules.criterion == Criterion::kGini), rules_(rules), node_(node.summary), all_(double(node_.weight)) {
        for (int k = 0; k < classes(); ++k) {
            if (!total()[k]) continue;
            present_.push_back(k);
            shares_.push_back(double(total()[k]) / all_);
            offset_ += exact ? double(total()[k]) * double(total()[k]) / all_ : x_log_x(total()[k]);
        }
        if (!exact) offset_ -= x_log_x(node_.weight);
        if (classes() == 2) share_ = double(total()[1]) / all_, rest_ = double(total()[0]) / all_;
        quadratic_ = exact ? 2 * all_ : all_ / (share_ * rest_);
        unit = exact ? 1 : 1 / std::log(2.0);
        tolerance = exact ? 0 : kTieTolerance * all_ * node_.impurity / unit;
        // A sweep for entropy keeps a running sum, which gathers a rounding error from every row.
        slack = tolerance + all_ * (exact ? 1e-13 : 1e-13 * double(node_.rows + 100));
    }

    int classes() const { return Two ? 2 : rules_.classes; }
    size_t lanes() const { return lanes(rules_); }
    const Lane* total() const { return node_.classes.data(); }
    void add(Lane* sums, const Row& member) const {
        if constexpr (Two && !Weighted) {
            sums[0] += 1 - member.target, sums[1] += member.target;
        } else {
            sums[member.target] += member.weight;
            if constexpr (Weighted) ++sums[classes() + member.target];
        }
    }
    int64_t weight(const Lane* sums) const {
        int64_t sum = 0;
        for (int k = 0; k < classes(); ++k) sum += sums[k];
        return sum;
    }
    int64_t rows(const Lane* sums) const { return weight(sums + (Weighted ? classes() : 0)); }

    [[gnu::always_inline]] double estimate(const Lane* left, double floor) const {
        if constexpr (Two) return two_class_gain(left[0], left[1], floor);
        int64_t on_left = 0;
        if (!exact) {
            double logs = 0;
            for (int k : present_) logs += class_logs(k, left[k]), on_left += left[k];
            return logs - x_log_x(on_left) - x_log_x(node_.weight - on_left) - offset_;
        }
        double left_squares = 0, right_squares = 0;
        for (int k : present_) {
            double own = double(left[k]), other = double(total()[k] - left[k]);
            left_squares += own * own, right_squares += other * other, on_left += left[k];
        }
        return gini_gain(left_squares, right_squares, on_left);
    }
    double gini_gain(double left_squares, double right_squares, int64_t on_left) const {
        return left_squares / double(on_left) + right_squares / double(node_.weight - on_left) - offset_;
    }

    double gain(const Lane* left) const {
        int64_t on_left = weight(left);
        double a = double(on_left), b = double(node_.weight - on_left), sum = 0;
        for (int k : present_) {
            double excess = to_double(scaled_excess(left, k, on_left)) / all_;
            sum +=
                exact ? all_ * quadratic_gain(excess, a, b) : divergence_gain(excess, a, b, double(total()[k]) / all_);
        }
        return sum;
    }

    int compare(const Lane* a, const Lane* b) const {
        auto cross = [&](const Lane* over, const Lane* under) {
            Big squares;
            int64_t on_left = weight(over), other = weight(under);
            for (int k : present_) {
                Big excess = scaled_excess(over, k, on_left);
                squares = squares + excess * excess;
            }
            return squares * Big(Int128(other) * (node_.weight - other));
        };
        return cross(a, b).compare(cross(b, a));
    }

    // Gain is convex in the left sums, so it peaks at a corner of the box that a bin's rows can reach.
    [[gnu::always_inline]] double bound(const Lane* before, const Lane* bin, double floor) const {
        if constexpr (Two) {
            int64_t zeros = before[0] + bin[0], ones = before[1] + bin[1];
            return std::max({two_class_gain(before[0], ones, floor), two_class_gain(zeros, before[1], floor),
                             two_class_gain(before[0], before[1], floor), two_class_gain(zeros, ones, floor)});
        }
        if (!exact) return entropy_bound(before, bin);
        return gini_falls_short(before, bin, floor) ? -kInfinity : gini_corners(before, bin);
    }

    std::pair<double, double> predictions(const Lane* left) const {
        int64_t on_left = weight(left);
        return {double(left[1]) / double(on_left), double(total()[1] - left[1]) / double(node_.weight - on_left)};
    }

    bool permits(const Lane* left) const {
        if (!rules_.min_cell) return true;
        for (size_t k = lanes() - classes(); k < lanes(); ++k)
            for (int64_t count : {left[k], total()[k] - left[k]})
                if (count && count < rules_.min_cell) return false;
        return true;
    }

    // The gain that one free parameter buys on pure noise.
    double chance() const { return rules_.row_weight * (exact ? node_.impurity / double(present_.size() - 1) : 0.5); }

    bool ordering_is_exact() const { return present_.size() == 2; }

    // Keys to sort levels by. The first attempts each set a heavy class against the rest, and the last two
    // follow the difference between the sides of `best`. Returns false when attempts run out.
    bool order(int attempt, const Lane* levels, const Lane* best, std::span<double> keys) const {
        constexpr int kClassesTried = 8;
        int singles = ordering_is_exact() ? 1 : std::min(int(present_.size()), kClassesTried);
        if (attempt >= singles + (ordering_is_exact() || !best ? 0 : 2)) return false;
        std::vector<std::pair<int, double>> toward;
        if (attempt < singles) {
            auto heaviest = present_;
            std::stable_sort(heaviest.begin(), heaviest.end(), [&](int a, int b) { return total()[a] > total()[b]; });
            toward.push_back({heaviest[attempt], 1});
        } else {
            for (int k : present_) toward.push_back({k, to_double(scaled_excess(best, k, weight(best)))});
        }
        for (double& key : keys) {
            key = 0;
            for (auto [k, factor] : toward) key += factor * double(levels[k]);
            key /= double(weight(levels)), levels += lanes();
        }
        return true;
    }

    const bool exact;
    double unit, tolerance, slack;

  private:
    Int128 scaled_excess(const Lane* left, int k, int64_t on_left) const {
        return Int128(left[k]) * node_.weight - Int128(total()[k]) * on_left;
    }

    [[gnu::always_inline]] double two_class_gain(int64_t zeros, int64_t ones, double floor) const {
        double a = double(zeros + ones), b = double(node_.weight - zeros - ones);
        double excess = double(ones) * rest_ - double(zeros) * share_;
        if constexpr (Weighted)  // The lighter side's sums round less, which matters when weights are far apart.
            if (b < a) excess = double(total()[0] - zeros) * share_ - double(total()[1] - ones) * rest_;
        if (falls_short(quadratic_, excess, a, b, floor)) [[likely]]
            return -kInfinity;
        return two_class_gain(excess, a, b, floor);
    }
    [[gnu::noinline, gnu::pure]] double two_class_gain(double excess, double a, double b, double floor) const {
        if (exact) return b > 0 ? quadratic_ * quadratic_gain(excess, a, b) : 0;
        // Spares most of the logarithms: divergence(u) is at most (1 + |u|) u^2 / 2.
        double least = std::min(a, b) * std::min(share_, rest_);
        if (falls_short(quadratic_ * (least + std::abs(excess)), excess, a, b, 2 * least * floor)) return -kInfinity;
        return divergence_gain(excess, a, b, share_) + divergence_gain(-excess, a, b, rest_);
    }

    double class_logs(int k, int64_t left) const { return x_log_x(left) + x_log_x(total()[k] - left); }

    // Each class's term is convex, so it lies below its chord across the bin. The term for the sides' weights
    // is concave, so it lies below its tangent at the middle. What is left is linear in what each class gives.
    double entropy_bound(const Lane* before, const Lane* bin) const {
        int64_t start = weight(before), width = weight(bin);
        double half = double(width) / 2, a = double(start) + half, b = double(node_.weight - start - width) + half;
        double slope = std::log(b / a), sum = -a * std::log(a) - b * std::log(b) - slope * half - offset_;
        for (int k : present_) {
            double none = class_logs(k, before[k]);
            sum += bin[k] ? std::max(none, class_logs(k, before[k] + bin[k]) + slope * double(bin[k])) : none;
        }
        return sum;
    }

    // A cut reaches the floor only if its squared excesses sum to floor * a * b / all. Chords in place of the
    // squares make both sides linear in what each class gives, and need no division.
    bool gini_falls_short(const Lane* before, const Lane* bin, double floor) const {
        if (floor <= 0) return false;
        int64_t start = weight(before);
        double a = double(start), b = double(node_.weight - start), width = double(weight(bin)), rate = floor / all_;
        double squares = 0, mean = 0;
        for (size_t i = 0; i < present_.size(); ++i) {
            double excess = double(before[present_[i]]) - shares_[i] * a;
            squares += excess * excess, mean += shares_[i] * excess;
        }
        double each = width * offset_ / all_ - 2 * mean - rate * (b - a - width), rise = 0;
        for (size_t i = 0; i < present_.size(); ++i) {
            double own = double(bin[present_[i]]), excess = double(before[present_[i]]) - shares_[i] * a;
            rise += own * std::max(2 * excess + own + each, 0.0);
        }
        return squares + rise + slack * all_ < rate * a * b;
    }

    // Each class against the rest has a box of its own. Slower, but tighter at a column's two ends.
    double gini_corners(const Lane* before, const Lane* bin) const {
        int64_t start = weight(before), width = weight(bin);
        double sum = 0;
        for (size_t i = 0; i < present_.size(); ++i) {
            int k = present_[i];
            auto at = [&](int64_t own, int64_t taken) {
                double a = double(start + taken), b = double(node_.weight - start - taken);
                return b > 0 ? quadratic_gain(double(before[k] + own) - shares_[i] * a, a, b) : 0.0;
            };
            sum += std::max({at(0, 0), at(bin[k], bin[k]), at(0, width - bin[k]), at(bin[k], width)});
        }
        return all_ * sum;
    }

    const Rules& rules_;
    const Summary& node_;
    std::vector<int> present_;
    std::vector<double> shares_;  // Beside `present_`.
    double all_, offset_ = 0, share_ = 0, rest_ = 0, quadratic_;
};

}  // namespace cleartree

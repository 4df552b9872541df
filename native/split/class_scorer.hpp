// Scoring cuts by a ClassCriterion. The sums are each class's weight and then, if there are weights, its rows.
#pragma once
#include "split/scorer.hpp"

namespace cleartree {

// `Two` fixes the number of classes, so that the commonest job compiles to a few registers.
template <class AnyMember, bool Two>
class ClassScorer {
    static constexpr bool kWeighted = kHasWeight<AnyMember>;
    static constexpr int kLanesPerClass = kWeighted ? 2 : 1;
    class RunningCut;

  public:
    using Member = AnyMember;
    using Lane = int64_t;
    using Counter = std::conditional_t<kWeighted, int64_t, uint16_t>;  // Narrow, so a histogram fits the L1 cache.
    using Sweep = std::conditional_t<Two, Cut<ClassScorer>, RunningCut>;
    static constexpr int kLanes = Two ? 2 * kLanesPerClass : 0;

    static size_t lanes(const Rules& rules) { return Two ? kLanes : rules.classes() * kLanesPerClass; }
    static size_t counters(const Rules& rules) { return lanes(rules); }
    static void add_counters(const Frame&, std::span<Lane> sums, const Counter* counters) { add_each(sums, counters); }
    static Frame frame_for(const Summary&, const Summary&) { return {}; }
    static bool can_inherit(const Node&, const Frame&) { return true; }

    struct Entry {
        Entry(const Rules& rules, const Frame&, const Member& member) : member(member), classes(rules.classes()) {}
        template <class Sum>
        void add_to(Sum* bin) const {
            bin[member.target] += Sum(member.weight);
            if constexpr (kWeighted) bin[classes + member.target] += member.frequency;
        }
        Member member;
        int classes;
    };

    ClassScorer(const Rules& rules, const Node& node, const Lane*) : ClassScorer(rules, node.summary, node.size, 1) {}
    ClassScorer(const Rules& rules, const Node& node, std::span<const Member>, SortedRows<Member>&)
        : ClassScorer(rules, node.summary, node.size, 1) {}
    // For one of several targets.
    ClassScorer(const Rules& rules, const Summary& summary, std::span<const Member> members, double importance)
        : ClassScorer(rules, summary, members.size(), importance) {}

    size_t lanes() const { return classes() * kLanesPerClass; }
    const Lane* total() const { return node_.total; }
    INLINED void add(Lane* sums, const Member& member) const {
        if constexpr (Two && !kWeighted) {
            sums[0] += 1 - member.target;
            sums[1] += member.target;
        } else {
            sums[member.target] += member.weight;
            if constexpr (kWeighted) sums[classes() + member.target] += member.frequency;
        }
    }
    int64_t weight(const Lane* sums) const { return Two ? sums[0] + sums[1] : node_.weight_of(sums); }
    int64_t rows(const Lane* sums) const { return weight(sums + (kWeighted ? classes() : 0)); }

    INLINED double estimate(const Lane* left, double floor) const {
        if constexpr (Two)
            return two_class_gain(left[0], left[1], floor);
        else
            return with_criterion(criterion_, [&](auto criterion) { return criterion.estimate(node_, left); });
    }

    OUT_OF_LINE double gain(const Lane* left) const {
        int64_t on_left = weight(left);
        double sum = 0;
        for (int k : node_.present) {
            double excess = to_double(scaled_excess(left, k, on_left)) / node_.all;
            sum += with_criterion(criterion_, [&](auto criterion) {
                double on_right = double(node_.weight - on_left);
                return criterion.class_gain(node_, excess, double(on_left), on_right, node_.shares[k]);
            });
        }
        return sum;
    }

    OUT_OF_LINE int compare(const Lane* a, const Lane* b) const {
        auto cross_multiplied = [&](const Lane* over, const Lane* under) {
            int64_t on_left = weight(over), other = weight(under);
            BigInteger squares;
            for (int k : node_.present) {
                BigInteger excess = scaled_excess(over, k, on_left);
                squares = squares + excess * excess;
            }
            return squares * BigInteger(Int128(other) * (node_.weight - other));
        };
        return cross_multiplied(a, b).compare(cross_multiplied(b, a));
    }

    // Gain is convex in the left sums, so it peaks at a corner of the box that a bin's rows can reach.
    INLINED double bound(const Lane* before, const Lane* bin, double floor) const {
        if constexpr (Two) {
            int64_t zeros = before[0] + bin[0], ones = before[1] + bin[1];
            return std::max({two_class_gain(before[0], ones, floor), two_class_gain(zeros, before[1], floor),
                             two_class_gain(before[0], before[1], floor), two_class_gain(zeros, ones, floor)});
        } else {
            return with_criterion(criterion_,
                                  [&](auto criterion) { return criterion.bound(node_, before, bin, floor); });
        }
    }

    std::pair<double, double> predictions(const Lane* left) const {
        int64_t on_left = weight(left);
        return {double(left[1]) / double(on_left), double(total()[1] - left[1]) / double(node_.weight - on_left)};
    }

    bool permits(const Lane* left) const {
        if (!min_cell_) return true;
        for (size_t k = lanes() - classes(); k < lanes(); ++k)
            for (int64_t count : {left[k], total()[k] - left[k]})
                if (count && count < min_cell_) return false;
        return true;
    }

    double chance() const { return chance_; }
    bool ordering_is_exact() const { return node_.present.size() == 2; }

    // The first attempts each set a heavy class against the rest, and the last two follow the difference between
    // the sides of `best`.
    OUT_OF_LINE bool order(int attempt, LevelSums<Lane> levels, const Lane* best, std::span<double> keys) const {
        constexpr int kClassesTried = 8;
        int singles = ordering_is_exact() ? 1 : std::min(int(node_.present.size()), kClassesTried);
        int refinements = ordering_is_exact() || !best ? 0 : 2;
        if (attempt >= singles + refinements) return false;
        std::vector<std::pair<int, double>> toward;
        if (attempt < singles) {
            toward.push_back({heaviest_class(attempt), 1});
        } else {
            for (int k : node_.present) toward.push_back({k, to_double(scaled_excess(best, k, weight(best)))});
        }
        for (size_t level = 0; level < keys.size(); ++level) {
            double sum = 0;
            for (auto [k, factor] : toward) sum += factor * double(levels[level][k]);
            keys[level] = sum / double(weight(levels[level]));
        }
        return true;
    }

    bool exact;
    double unit, tolerance, slack;

  private:
    OUT_OF_LINE ClassScorer(const Rules& rules, const Summary& summary, size_t size, double importance)
        : criterion_(*rules.criterion.in<AnyClassCriterion>()),
          node_(summary, int(summary.classes.size()) / kLanesPerClass),
          min_cell_(rules.min_cell) {
        with_criterion(criterion_, [&](auto criterion) {
            exact = criterion.kQuadratic;
            unit = importance * criterion.kUnit;
            tolerance = exact ? 0 : kTieTolerance * node_.all * summary.impurity / criterion.kUnit;
            slack = tolerance + node_.all * criterion.rounding(int64_t(size));
            chance_ = rules.row_weight * criterion.chance(node_, summary.impurity);
            node_.slack = slack;
            node_.purity = criterion.purity(node_);
            node_.two_class_factor = criterion.two_class_factor(node_);
        });
    }

    int classes() const { return Two ? 2 : node_.classes; }

    // Counted from 0. Of two classes that weigh the same, the first is the heavier.
    int heaviest_class(int place) const {
        std::vector<int> rest = node_.present;
        auto heaviest = [&] { return std::ranges::max_element(rest, {}, [&](int k) { return total()[k]; }); };
        for (int passed = 0; passed < place; ++passed) rest.erase(heaviest());
        return *heaviest();
    }

    Int128 scaled_excess(const Lane* left, int k, int64_t on_left) const {
        return Int128(left[k]) * node_.weight - Int128(total()[k]) * on_left;
    }

    INLINED double two_class_gain(int64_t zeros, int64_t ones, double floor) const {
        double left = double(zeros + ones), right = double(node_.weight - zeros - ones);
        double excess = double(ones) * node_.first_share - double(zeros) * node_.last_share;
        // The lighter side's sums round less, which matters when weights are far apart.
        if (kWeighted && right < left)
            excess = double(total()[0] - zeros) * node_.last_share - double(total()[1] - ones) * node_.first_share;
        if (falls_short(node_.two_class_factor, excess, left, right, floor)) [[likely]]
            return -kInfinity;
        return two_class_gain(excess, left, right, floor);
    }
    OUT_OF_LINE NO_SIDE_EFFECTS double two_class_gain(double excess, double left, double right, double floor) const {
        return with_criterion(
            criterion_, [&](auto criterion) { return criterion.two_class_gain(node_, excess, left, right, floor); });
    }

    AnyClassCriterion criterion_;
    ClassNode node_;
    int64_t min_cell_;
    double chance_;
};

// A cut that keeps its criterion's running sums.
template <class AnyMember, bool Two>
class ClassScorer<AnyMember, Two>::RunningCut : public Cut<ClassScorer> {
    using Cut<ClassScorer>::scorer_;
    using Cut<ClassScorer>::left_;

  public:
    explicit RunningCut(const ClassScorer& scorer) : Cut<ClassScorer>(scorer) {
        with_criterion(scorer.criterion_, [&](auto criterion) { criterion.start(scorer.node_, start_); });
    }

    OUT_OF_LINE void restart(const int64_t* sums = nullptr) {
        Cut<ClassScorer>::restart(sums);
        on_left_ = 0;
        running_ = start_;
        if (!sums) return;
        for (int k : scorer_->node_.present) move(k, 0, sums[k]);
    }
    INLINED void add(const AnyMember& member) {
        move(member.target, left_[member.target], member.weight);
        Cut<ClassScorer>::add(member);
    }
    INLINED double estimate(double) const {
        return with_criterion(scorer_->criterion_, [&](auto criterion) INLINED {
            return criterion.estimate(scorer_->node_, running_, on_left_);
        });
    }

  private:
    INLINED void move(int k, int64_t left, int64_t weight) {
        int64_t right = scorer_->total()[k] - left;
        on_left_ += weight;
        with_criterion(scorer_->criterion_,
                       [&](auto criterion) INLINED { criterion.move(running_, left, right, weight); });
    }

    int64_t on_left_ = 0;
    RunningSums<std::conditional_t<kWeighted, Int128, int64_t>> start_, running_;
};

}  // namespace cleartree

// Scoring cuts by a MeanCriterion.
#pragma once
#include <bit>

#include "split/scorer.hpp"

namespace cleartree {

template <class AnyMember>
class MeanScorer {
    static constexpr bool kWeighted = kHasWeight<AnyMember>;
    // The lanes. kAbove sums how far targets exceed the frame's pivot. Only bounds use it, and only bins keep it.
    // So each term can be rounded up to kAboveBits, and then three lanes are counted by one 128-bit addition.
    static constexpr int kRows = 0, kTotal = 1, kAbove = 2, kWeight = kWeighted ? 3 : kRows;
    static constexpr int kRowBits = 16, kAboveBits = 31;
    using Packed = SumPair;  // The total, and then what is above beside the rows.

  public:
    using Member = AnyMember;
    using Lane = std::conditional_t<kWeighted, Int128, int64_t>;
    using Counter = std::conditional_t<kWeighted, Lane, Packed>;
    using Sweep = Cut<MeanScorer>;
    static constexpr int kLanes = kWeighted ? 4 : 3;

    static size_t lanes(const Rules&) { return kLanes; }
    static size_t counters(const Rules&) { return kWeighted ? kLanes : 1; }

    static void add_counters(const Frame& frame, std::span<Lane> sums, const Counter* counters) {
        if constexpr (kWeighted) {
            add_each(sums, counters);
        } else {
            const int dropped_bits = int(frame.dropped_bits);
            for (Lane* bin = sums.data(); bin != sums.data() + sums.size(); bin += kLanes) {
                const Packed& packed = *counters++;
                bin[kTotal] += packed[0];
                bin[kAbove] += (packed[1] >> kRowBits) << dropped_bits;
                bin[kRows] += packed[1] & int64_t(kMostMembers);
            }
        }
    }

    // The scale follows from the node's rows alone. In heavy nodes it moves in coarse steps, so that most
    // of them share their parent's and can get their histogram by subtraction.
    static Frame frame_for(const Summary& node, const Summary& root) {
        auto finest = [](const Summary& of) {
            int bits = of.weight >> 32 ? 60 : 61 - std::max(ceiling_log2(of.weight), 1);
            return Frame::exponent(of.low, of.high, bits);
        };
        int exponent = finest(node);
        if (node.weight > 256) exponent -= (exponent - finest(root)) & 7;
        Frame frame = Frame::around(node.low, node.high, exponent);
        frame.pivot = frame(node.mean);
        int bits_above = int(std::bit_width(uint64_t(frame(node.high) - frame.pivot)));
        frame.dropped_bits = std::max(bits_above - kAboveBits, 0);
        return frame;
    }

    // A pivot far from the mean makes bounds loose.
    static bool can_inherit(const Node& node, const Frame& frame) {
        double drift = frame.restore(double(frame.pivot)) - node.summary.mean;
        return frame.scale == node.frame.scale && drift * drift < 0.1 * node.summary.variance &&
               frame(node.summary.low) <= frame.pivot && frame.pivot <= frame(node.summary.high);
    }

    struct Entry {
        Entry(const Rules&, const Frame& frame, const Member& member) {
            int64_t target = frame(member.target);
            int64_t above = std::max<int64_t>(target - frame.pivot, 0);
            int64_t rounded_up = -(-above >> frame.dropped_bits);
            packed = Packed{target, (rounded_up << kRowBits) + 1};
            lanes[kRows] = member.frequency;
            lanes[kWeight] = member.weight;
            lanes[kTotal] = Lane(member.weight) * target;
            lanes[kAbove] = Lane(member.weight) * (rounded_up << frame.dropped_bits);
        }
        void add_to(Lane* bin) const {
            for (int k = 0; k < kLanes; ++k) bin[k] += lanes[k];
        }
        void add_to(Packed* bin) const { *bin += packed; }
        Packed packed;
        Lane lanes[kLanes];
    };

    MeanScorer(const Rules& rules, const Node& node, const Lane* total) : summary_(node.summary), frame_(node.frame) {
        std::copy_n(total, kLanes, total_.begin());
        prepare(rules, 1);
    }
    MeanScorer(const Rules& rules, const Node& node, std::span<const Member> members, SortedRows<Member>&)
        : summary_(node.summary), frame_(node.frame), total_(sum_of(members)) {
        prepare(rules, 1);
    }
    // For one of several targets.
    MeanScorer(const Rules& rules, const Summary& summary, std::span<const Member> members, double importance)
        : summary_(summary), frame_(frame_for(summary, summary)), total_(sum_of(members)) {
        prepare(rules, importance);
    }

    size_t lanes() const { return kLanes; }
    const Lane* total() const { return total_.data(); }
    INLINED void add(Lane* sums, const Member& member) const {
        sums[kRows] += member.frequency;
        sums[kTotal] += Lane(member.weight) * frame_(member.target);
        if constexpr (kWeighted) sums[kWeight] += member.weight;
    }
    int64_t rows(const Lane* sums) const { return int64_t(sums[kRows]); }
    int64_t weight(const Lane* sums) const { return int64_t(sums[kWeight]); }

    INLINED double estimate(const Lane* left, double floor) const {
        return gain_at(excess(left), double(weight(left)), double(summary_.weight - weight(left)), floor);
    }
    double gain(const Lane* left) const { return estimate(left, 0); }

    OUT_OF_LINE int compare(const Lane* a, const Lane* b) const {
        auto cross_multiplied = [&](const Lane* over, const Lane* under) {
            BigInteger own = BigInteger(centred(over)) * BigInteger(summary_.weight);
            BigInteger fair = Int128(remainder_) * weight(over);
            BigInteger excess = centred(over) < 0 ? own + fair : own.distance(fair);
            return excess * excess * BigInteger(Int128(weight(under)) * (summary_.weight - weight(under)));
        };
        return cross_multiplied(a, b).compare(cross_multiplied(b, a));
    }

    // A part of a bin can reach no further than its residuals of one sign, nor faster than the node's
    // extreme targets allow. That is a hexagon, and a convex gain peaks at one of its corners.
    double bound(const Lane* before, const Lane* bin, double floor) const {
        double start = excess(before);
        double left = double(weight(before)), width = double(weight(bin));
        double right = double(summary_.weight - weight(before) - weight(bin));
        double above = to_double(bin[kAbove]);
        double below = to_double(bin[kTotal] - Lane(weight(bin)) * frame_.pivot - bin[kAbove]);
        // As `above` was rounded up, these may exceed the bin. The corners still enclose all that it can reach.
        double rise = above > 0 ? std::min(above / most_, width) : 0;
        double fall = below < 0 ? std::min(below / least_, width) : 0;
        double shift = double(whole_mean_ - frame_.pivot) + fraction_;
        auto at = [&](double taken, double rest, double sum) INLINED {
            return right + rest > 0 ? gain_at(start + sum - taken * shift, left + taken, right + rest, floor) : 0.0;
        };
        return std::max({at(0, width, 0), at(rise, width - rise, above), at(width - fall, fall, above),
                         at(fall, width - fall, below), at(width - rise, rise, below), at(width, 0, above + below)});
    }

    std::pair<double, double> predictions(const Lane* left) const {
        double step = excess(left) / frame_.scale;
        double on_left = double(weight(left)), on_right = double(summary_.weight - weight(left));
        return {summary_.mean + step / on_left, summary_.mean - step / on_right};
    }

    bool permits(const Lane* left) const {
        return !avoids_zero_ || (left[kTotal] > 0 && left[kTotal] < total_[kTotal]);
    }

    double chance() const { return chance_; }
    bool ordering_is_exact() const { return true; }
    bool order(int attempt, LevelSums<Lane> levels, const Lane*, std::span<double> keys) const {
        if (attempt) return false;
        for (size_t level = 0; level < keys.size(); ++level)
            keys[level] = excess(levels[level]) / double(weight(levels[level]));
        return true;
    }

    bool exact;
    double unit, tolerance, slack;

  private:
    Sums<Lane, kLanes> sum_of(std::span<const Member> members) const {
        Sums<Lane, kLanes> sums{};
        for (const Member& member : members) add(sums.data(), member);
        return sums;
    }

    OUT_OF_LINE void prepare(const Rules& rules, double importance) {
        criterion_ = *rules.criterion.in<AnyMeanCriterion>();
        node_ = {double(summary_.weight), summary_.mean * frame_.scale, frame_.scale};
        // Sums are centred in whole numbers first, so that no rounding depends on the frame's base.
        whole_mean_ = int64_t(total_[kTotal] / summary_.weight);
        remainder_ = int64_t(total_[kTotal] - Lane(whole_mean_) * summary_.weight);
        if (remainder_ < 0) {
            --whole_mean_;
            remainder_ += summary_.weight;
        }
        fraction_ = double(remainder_) / node_.weight;
        least_ = double(frame_(summary_.low) - frame_.pivot);
        most_ = double(frame_(summary_.high) - frame_.pivot);
        with_criterion(criterion_, [&](auto criterion) {
            double per_unit = criterion.per_unit(node_);
            exact = criterion.kQuadratic;
            unit = importance / frame_.scale / per_unit;
            tolerance = exact ? 0 : kTieTolerance * node_.weight * summary_.impurity * frame_.scale * per_unit;
            chance_ = rules.row_weight * summary_.variance * frame_.scale * frame_.scale * criterion.kChance;
            avoids_zero_ = criterion.kPositive && summary_.low <= 0;
        });
        slack = tolerance + 1e-13 * node_.weight * (most_ - least_) * (most_ - least_);
    }

    Lane centred(const Lane* sums) const { return sums[kTotal] - Lane(weight(sums)) * whole_mean_; }
    double excess(const Lane* sums) const { return to_double(centred(sums)) - double(weight(sums)) * fraction_; }
    INLINED double gain_at(double excess, double left, double right, double floor) const {
        if (falls_short(node_.weight, excess, left, right, floor)) [[likely]]
            return -kInfinity;
        return with_criterion(criterion_,
                              [&](auto criterion) INLINED { return criterion.gain(node_, excess, left, right); });
    }

    const Summary& summary_;
    const Frame frame_;
    Sums<Lane, kLanes> total_;
    AnyMeanCriterion criterion_;
    MeanNode node_;
    int64_t whole_mean_, remainder_;
    double fraction_, least_, most_, chance_;
    bool avoids_zero_;
};

}  // namespace cleartree

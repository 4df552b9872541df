// Scoring cuts by a SpreadCriterion, for one target or several.
#pragma once
#include "split/scorer.hpp"

namespace cleartree {

class SpreadScorer {
  public:
    using Member = CountedMember<double>;
    using Lane = int64_t;
    static constexpr int kRows = 0, kWeight = 1, kLanes = 2;
    static constexpr bool exact = false;

    // A target that varies in the node.
    struct Term {
        Frame frame;
        TargetList distinct;
        const Point* points;  // Beside the sorted rows' members.
        double factor;  // Brings its losses to the unit of the first term's.
    };

    SpreadScorer(const Rules& rules, const Node& node, std::span<const Member>, SortedRows<Member>& sorted)
        : criterion_(*rules.criterion.in<AnySpreadCriterion>()), total_{node.summary.rows, node.summary.weight} {
        for (size_t target = 0; target < rules.targets.size(); ++target) {
            const Summary& summary = rules.several_targets() ? node.summary.targets[target] : node.summary;
            if (!summary.pure)
                add_term(summary, sorted.lists->any_list(node), sorted, target, rules.targets[target].importance);
        }
        size_ = node.size;
        tolerance = kTieTolerance * loss_;
        slack = 2 * tolerance;
        chance_ = rules.row_weight * loss_ / double(node.summary.weight) / 2;
    }

    size_t lanes() const { return kLanes; }
    const Lane* total() const { return total_.data(); }
    int64_t rows(const Lane* sums) const { return sums[kRows]; }
    int64_t weight(const Lane* sums) const { return sums[kWeight]; }
    int compare(const Lane*, const Lane*) const { return 0; }
    bool permits(const Lane*) const { return true; }
    double chance() const { return chance_; }
    bool ordering_is_exact() const { return false; }

    double loss() const { return loss_; }
    std::span<const Term> terms() const { return terms_; }
    bool may_lose() const {
        return with_criterion(criterion_, [](auto criterion) { return criterion.kMayLose; });
    }
    bool has_median_bound() const {
        return terms_.size() == 1 && with_criterion(criterion_, [](auto criterion) { return criterion.kAboutMedian; });
    }

    // A cut whose two sides have been measured. Their centres are those of the first term.
    struct Measured {
        const Lane* sums() const { return left_sums.data(); }
        double estimate(double) const { return gain(); }
        double gain() const { return scorer->loss_ - (left.loss + right.loss); }
        std::pair<double, double> predictions() const {
            const Frame& frame = scorer->terms_[0].frame;
            return {frame.restore(left.centre), frame.restore(right.centre)};
        }
        const SpreadScorer* scorer;
        Sums<Lane, kLanes> left_sums;
        Side left, right;
    };

    // The cut with these sums. each_point(term, visit) visits the points on its left.
    template <class EachPoint>
    Measured measure(Sums<Lane, kLanes> sums, EachPoint&& each_point, TargetList& scratch) const {
        Measured cut{this, sums, {}, {}};
        for (size_t term = 0; term < terms_.size(); ++term) {
            const TargetList& whole = terms_[term].distinct;
            scratch = whole;
            each_point(term, [&](const Point& point) { scratch[point.rank].weight -= point.weight; });
            add_side(cut.right, measure(scratch), term);
            for (size_t rank = 0; rank < whole.size(); ++rank)
                scratch[rank].weight = whole[rank].weight - scratch[rank].weight;
            add_side(cut.left, measure(scratch), term);
        }
        return cut;
    }

    class Sweep;

    double unit, tolerance, slack;

  private:
    void add_term(const Summary& summary, std::span<const Ranked> entries, SortedRows<Member>& sorted, size_t target,
                  double importance) {
        int bits = with_criterion(criterion_, [&](auto criterion) { return criterion.target_bits(summary.weight); });
        Frame frame = summary.frame(bits);
        std::vector<Keyed> order;
        order.reserve(entries.size());
        for (Ranked entry : entries) {
            const Member& member = sorted.members[entry.index];
            order.push_back({target ? sorted.targets.at(member.row, target) : member.target, entry.index});
        }
        Sorter<Keyed>()(order);

        Point* points = sorted.points(target);
        TargetList distinct;
        for (auto [value, index] : order) {
            if (distinct.empty() || distinct.back().target != frame(value)) {
                auto rank = uint32_t(distinct.size());
                distinct.push_back({frame(value), 0, rank - 1, rank + 1});
            }
            points[index] = {uint32_t(distinct.size() - 1), 0, sorted.members[index].weight};
            distinct.back().weight += points[index].weight;
        }
        Side whole = measure(distinct);
        for (Ranked entry : entries) {
            Point& point = points[entry.index];
            point.rough = float(distinct[point.rank].target - int64_t(whole.centre));
        }

        double own_unit = importance / frame.scale;
        if (terms_.empty()) unit = own_unit;
        terms_.push_back({frame, std::move(distinct), points, own_unit / unit});
        loss_ += terms_.back().factor * whole.loss;
    }

    Side measure(const TargetList& distinct) const {
        return with_criterion(criterion_, [&](auto criterion) { return criterion.measure(distinct); });
    }

    void add_side(Side& sum, Side own, size_t term) const {
        if (term)
            sum.loss += terms_[term].factor * own.loss;
        else
            sum = own;
    }

    AnySpreadCriterion criterion_;
    Sums<Lane, kLanes> total_;
    std::vector<Term> terms_;
    size_t size_;
    double loss_ = 0, chance_;
};

// Steps through the cuts of one sequence of all the node's members.
class SpreadScorer::Sweep : public Measured {
  public:
    explicit Sweep(const SpreadScorer& owner) : Measured{&owner, {}, {}, {}} {}

    // write_points(term, out) writes a term's points in the order of the sequence.
    template <class WritePoints>
    void restart(WritePoints&& write_points) {
        points_.resize(scorer->size_);
        for (size_t term = 0; term < scorer->terms_.size(); ++term) {
            write_points(term, points_.data());
            measure_cuts(term);
        }
        rewind();
    }
    void rewind() {
        left_sums = {};
        taken_ = 0;
    }
    void advance(size_t members, int64_t rows, int64_t weight) {
        taken_ += members;
        left_sums[kRows] += rows;
        left_sums[kWeight] += weight;
        left = cuts_.before[taken_];
        right = cuts_.after[taken_];
    }
    void add(const Member& member) { advance(1, member.frequency, member.weight); }

  private:
    // By how many members are on the left.
    struct Sides {
        std::vector<Side> before, after;
    };

    OUT_OF_LINE void measure_cuts(size_t term) {
        auto count = ptrdiff_t(points_.size());
        Sides& sides = term ? term_cuts_ : cuts_;
        sides.before.resize(count + 1);
        sides.after.resize(count + 1);
        Removals from_front{&points_.front(), &sides.after[1], 1, count - 1};
        Removals from_back{&points_.back(), &sides.before[count - 1], -1, count - 1};
        with_criterion(scorer->criterion_, [&](auto criterion) {
            for (Removals removals : {from_front, from_back})
                criterion.measure_each(scorer->terms_[term].distinct, removals, scratch_);
        });
        if (!term) return;
        for (ptrdiff_t i = 1; i < count; ++i) {
            scorer->add_side(cuts_.before[i], sides.before[i], term);
            scorer->add_side(cuts_.after[i], sides.after[i], term);
        }
    }

    std::vector<Point> points_;
    Sides cuts_, term_cuts_;
    TargetList scratch_;
    size_t taken_ = 0;
};

}  // namespace cleartree

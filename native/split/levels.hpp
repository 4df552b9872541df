// The levels of an unordered column that are present in a node, and the cuts that can be made of them.
// They are ascending, with missing first as -1.
#pragma once
#include <bit>

#include "split/spread_scorer.hpp"

namespace cleartree {

// Each level as its sums.
template <Scorer AnyScorer>
class Levels {
  public:
    using Lane = typename AnyScorer::Lane;
    using AnyCut = Cut<AnyScorer>;
    static constexpr size_t kFew = 12;  // Up to this many, every subset can be tried.

    explicit Levels(const AnyScorer& scorer) : scorer_(scorer) {}

    void clear() {
        codes.clear();
        sums_.clear();
    }
    void add(int32_t code, const Lane* sums) { std::copy_n(sums, scorer_.lanes(), open(code)); }
    void add(int32_t code, std::span<const Ranked> entries, const typename AnyScorer::Member* members) {
        Lane* sums = open(code);
        for (Ranked entry : entries) scorer_.add(sums, members[entry.index]);
    }

    bool order(int attempt, const AnyCut* best, std::span<double> keys) const {
        return scorer_.order(attempt, {sums_.data(), scorer_.lanes()}, best ? best->sums() : nullptr, keys);
    }
    template <class Visit>
    void prefixes(std::span<const Keyed> order, Visit&& visit) const {
        AnyCut cut(scorer_);
        for (size_t taken = 1; taken < order.size(); ++taken) {
            cut.add(of(order[taken - 1].index));
            visit(taken, cut);
        }
    }
    template <class Visit>
    void singles(Visit&& visit) const {
        AnyCut cut(scorer_);
        for (size_t level = 0; level < codes.size(); ++level) {
            cut.restart(of(level));
            visit(level, cut);
        }
    }
    // In Gray code order, each subset is one level away from the last.
    template <class Visit>
    void subsets(Visit&& visit) const {
        AnyCut cut(scorer_);
        for (uint32_t step = 1; step < 1u << (codes.size() - 1); ++step) {
            uint32_t subset = step ^ (step >> 1);
            int changed = std::countr_zero(step);
            if ((subset >> changed) & 1)
                cut.add(of(changed));
            else
                cut.remove(of(changed));
            visit(subset, cut);
        }
    }

    std::vector<int32_t> codes;

  private:
    const Lane* of(size_t level) const { return sums_.data() + level * scorer_.lanes(); }
    Lane* open(int32_t code) {
        codes.push_back(code);
        sums_.resize(sums_.size() + scorer_.lanes());
        return &sums_[sums_.size() - scorer_.lanes()];
    }

    const AnyScorer& scorer_;
    std::vector<Lane> sums_;
};

// Each level as its points, where a gain needs the rows themselves.
template <>
class Levels<SpreadScorer> {
  public:
    using AnyCut = SpreadScorer::Measured;
    static constexpr size_t kFew = 10;

    explicit Levels(const SpreadScorer& scorer) : scorer_(scorer), points_(scorer.terms().size()) {}

    void clear() {
        codes.clear();
        levels_.clear();
        for (auto& points : points_) points.clear();
    }
    void add(int32_t code, std::span<const Ranked> entries, const SpreadScorer::Member* members) {
        Level level{points_[0].size(), entries.size()};
        for (Ranked entry : entries) {
            level.rows += members[entry.index].frequency;
            level.weight += members[entry.index].weight;
        }
        codes.push_back(code);
        levels_.push_back(level);
        for (size_t term = 0; term < points_.size(); ++term)
            for (Ranked entry : entries) points_[term].push_back(scorer_.terms()[term].points[entry.index]);
    }

    // For each target, by mean and then by median.
    bool order(int attempt, const AnyCut*, std::span<double> keys) {
        size_t term = attempt / 2;
        if (term == points_.size()) return false;
        for (size_t level = 0; level < keys.size(); ++level)
            keys[level] = attempt % 2 ? median_rank(term, level) : mean(term, level);
        return true;
    }
    template <class Visit>
    void prefixes(std::span<const Keyed> order, Visit&& visit) {
        SpreadScorer::Sweep sweep(scorer_);
        sweep.restart([&](size_t term, Point* out) {
            for (auto [key, level] : order) out = std::ranges::copy(points_of(term, level), out).out;
        });
        for (size_t taken = 1; taken < order.size(); ++taken) {
            const Level& level = levels_[order[taken - 1].index];
            sweep.advance(level.size, level.rows, level.weight);
            visit(taken, sweep);
        }
    }
    template <class Visit>
    void singles(Visit&&) const {}  // Each would cost a pass over the node.
    template <class Visit>
    void subsets(Visit&& visit) {
        for (uint32_t subset = 1; subset < 1u << (codes.size() - 1); ++subset) visit(subset, measure(subset));
    }

    std::vector<int32_t> codes;

  private:
    struct Level {
        size_t begin, size;
        int64_t rows = 0, weight = 0;
    };

    std::span<Point> points_of(size_t term, size_t level) {
        return std::span(points_[term]).subspan(levels_[level].begin, levels_[level].size);
    }

    double mean(size_t term, size_t level) {
        const TargetList& distinct = scorer_.terms()[term].distinct;
        WeightedSum all;
        for (Point point : points_of(term, level)) all.add(distinct[point.rank].target, point.weight);
        return to_double(all.sum) / double(all.weight);
    }

    double median_rank(size_t term, size_t level) {
        std::span<Point> points = points_of(term, level);
        std::ranges::sort(points, {}, &Point::rank);
        size_t at = 0;
        int64_t reached = points[0].weight;
        while (2 * reached < levels_[level].weight) {
            ++at;
            reached += points[at].weight;
        }
        return points[at].rank;
    }

    AnyCut measure(uint32_t subset) {
        std::array<int64_t, SpreadScorer::kLanes> sums{};
        for (uint32_t rest = subset; rest; rest &= rest - 1) {
            sums[SpreadScorer::kRows] += levels_[std::countr_zero(rest)].rows;
            sums[SpreadScorer::kWeight] += levels_[std::countr_zero(rest)].weight;
        }
        auto each_point = [&](size_t term, auto&& visit) {
            for (uint32_t rest = subset; rest; rest &= rest - 1)
                for (const Point& point : points_of(term, std::countr_zero(rest))) visit(point);
        };
        return scorer_.measure(sums, each_point, scratch_);
    }

    const SpreadScorer& scorer_;
    std::vector<Level> levels_;
    std::vector<std::vector<Point>> points_;  // By term, and then level by level.
    TargetList scratch_;
};

}  // namespace cleartree

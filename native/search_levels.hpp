// The best way to divide a column's unordered levels in two.
#pragma once
#include <numeric>
#include <optional>

#include "contest.hpp"
#include "scorer_spread.hpp"
#include "threads.hpp"

namespace cleartree {

// The levels present in a node, ascending and with missing first as -1, as sums.
template <class Scorer>
struct Levels {
    static constexpr size_t kFew = 12;  // Up to this many, every subset can be tried.
    using AnyCut = Cut<Scorer>;

    explicit Levels(const Scorer& scorer) : scorer(scorer) {}
    void clear() { codes.clear(), sums.clear(); }
    const typename Scorer::Lane* of(size_t level) const { return sums.data() + level * scorer.lanes(); }
    typename Scorer::Lane* open(int32_t code) {
        codes.push_back(code), sums.resize(sums.size() + scorer.lanes());
        return &sums[sums.size() - scorer.lanes()];
    }

    bool order(int attempt, const AnyCut* best, std::span<double> keys) const {
        return scorer.order(attempt, sums.data(), best ? best->sums() : nullptr, keys);
    }
    template <class Visit>
    void prefixes(std::span<const Keyed> order, Visit&& visit) const {
        AnyCut cut(scorer);
        for (size_t taken = 1; taken < order.size(); ++taken) cut.add(of(order[taken - 1].index)), visit(taken, cut);
    }
    template <class Visit>
    void singles(Visit&& visit) const {
        AnyCut cut(scorer);
        for (size_t level = 0; level < codes.size(); ++level) cut.restart(of(level)), visit(level, cut);
    }
    // In Gray code order, each subset is one level away from the last.
    template <class Visit>
    void subsets(Visit&& visit) const {
        AnyCut cut(scorer);
        for (uint32_t i = 1; i < 1u << (codes.size() - 1); ++i) {
            uint32_t subset = i ^ i >> 1, changed = __builtin_ctz(i);
            subset >> changed & 1 ? cut.add(of(changed)) : cut.remove(of(changed));
            visit(subset, cut);
        }
    }

    const Scorer& scorer;
    std::vector<int32_t> codes;
    std::vector<typename Scorer::Lane> sums;
};

// The same where a gain needs the rows themselves.
template <>
struct Levels<SpreadScorer> {
    static constexpr size_t kFew = 10;
    using AnyCut = SpreadScorer::Measured;
    using Point = SpreadScorer::Point;

    explicit Levels(const SpreadScorer& scorer) : scorer(scorer) {}
    void clear() { codes.clear(), points.clear(); }
    std::vector<Point>& open(int32_t code) { return codes.push_back(code), points.emplace_back(); }

    // By mean, then by median.
    bool order(int attempt, const AnyCut*, std::span<double> keys) {
        for (size_t level = 0; attempt < 2 && level < codes.size(); ++level) {
            auto& own = points[level];
            Int128 sum = 0;
            int64_t weight = 0, reached = 0;
            for (Point point : own) sum += Int128(point.weight) * scorer.target(point.rank), weight += point.weight;
            keys[level] = to_double(sum) / double(weight);
            if (!attempt) continue;
            std::sort(own.begin(), own.end(), [](Point a, Point b) { return a.rank < b.rank; });
            keys[level] = std::find_if(own.begin(), own.end(), [&](Point p) {
                              return 2 * (reached += p.weight) >= weight;
                          })->rank;
        }
        return attempt < 2;
    }
    template <class Visit>
    void prefixes(std::span<const Keyed> order, Visit&& visit) const {
        std::vector<Point> sequence;
        for (auto [key, level] : order) sequence.insert(sequence.end(), points[level].begin(), points[level].end());
        SpreadScorer::Sweep sweep(scorer);
        sweep.restart([&](size_t i) { return sequence[i]; });
        for (size_t taken = 1; taken < order.size(); ++taken) {
            for (size_t rows = points[order[taken - 1].index].size(); rows--;) sweep.step();
            visit(taken, sweep);
        }
    }
    template <class Visit>
    void singles(Visit&&) const {}  // Each would cost a pass over the node.
    template <class Visit>
    void subsets(Visit&& visit) const {
        std::vector<int64_t> scratch;
        std::vector<std::span<const Point>> groups;
        for (uint32_t subset = 1; subset < 1u << (codes.size() - 1); ++subset, groups.clear()) {
            for (size_t level = 0; level < codes.size(); ++level)
                if (subset >> level & 1) groups.push_back(points[level]);
            visit(subset, scorer.measure(groups, scratch));
        }
    }

    const SpreadScorer& scorer;
    std::vector<int32_t> codes;
    std::vector<std::vector<Point>> points;
};

// Keeps its buffers from one column to the next.
template <class Scorer>
class LevelSearch {
  public:
    // `crew` is given where each subset costs a pass over the rows, so that Ctrl-C need not wait for them all.
    explicit LevelSearch(Contest<Scorer>& contest, const Crew* crew = nullptr)
        : levels(contest.scorer), contest_(contest), crew_(crew) {}

    // Enters the best division of `levels`.
    void run(int32_t column) {
        size_t count = levels.codes.size();
        if (count < 2) return;
        const Scorer& scorer = contest_.scorer;
        column_ = column, best_.reset(), forbidden_ = -kInfinity;
        on_left_.assign(count, 0);
        bool few = count <= Levels<Scorer>::kFew;
        double penalty = guard();
        if (contest_.rules.random_cuts) {
            try_at_random();
        } else if (count == 2 || (few && !scorer.ordering_is_exact())) {
            try_subsets();
        } else {
            try_orders();
            // The proof that one order is enough fails where a limit rules out its best cut.
            bool unproved = forbidden_ >= floor() && forbidden_ - penalty >= contest_.floor();
            if (few && unproved) try_subsets();
            if (!few && (unproved || !scorer.ordering_is_exact())) try_singles();
        }
        if (!best_) return;
        if (gain_ < penalty) contest_.saw_only_losses = true;
        if (gain_ - penalty < contest_.floor()) return;
        contest_.raise_floor(gain_ - penalty);
        Candidate entrant{column, 0, false, levels.codes[0] < 0};
        entrant.penalty = penalty, entrant.partition = int32_t(contest_.partitions.size());
        Partition& sides = contest_.partitions.emplace_back();
        for (size_t level = 0; level < count; ++level) sides[!on_left_[level]].push_back(levels.codes[level]);
        contest_.enter(entrant, *best_);
    }

    Levels<Scorer> levels;

  private:
    using AnyCut = typename Levels<Scorer>::AnyCut;

    double floor() const { return best_ ? gain_ - 2 * contest_.scorer.slack : -kInfinity; }

    // The level guard: on pure noise, each level past the second buys about one parameter's worth of gain.
    double guard() const {
        const Rules& rules = contest_.rules;
        bool forced = !contest_.node.depth && rules.first_column >= 0;
        return rules.guard && !forced ? double(levels.codes.size() - 2) * contest_.scorer.chance() : 0;
    }

    bool improves(const AnyCut& cut, double least = -kInfinity) {
        double estimate = cut.estimate(least = std::max(least, floor()));
        if (estimate < least) return false;
        if (!contest_.allows(column_, cut)) return forbidden_ = std::max(forbidden_, estimate), false;
        double gain = cut.gain();
        if (best_ && contest_.compare(gain, cut.sums(), gain_ + contest_.scorer.tolerance, best_->sums()) <= 0)
            return false;
        return best_ = cut, gain_ = gain, true;
    }

    void try_order(size_t only_prefix = 0) {
        order_.clear();
        for (double key : keys_) order_.push_back({key, uint32_t(order_.size())});
        std::sort(order_.begin(), order_.end(),
                  [](Keyed a, Keyed b) { return std::tie(a.value, a.index) < std::tie(b.value, b.index); });
        size_t winning = 0;
        levels.prefixes(order_, [&](size_t taken, const AnyCut& cut) {
            if ((!only_prefix || taken == only_prefix) && improves(cut)) winning = taken;
        });
        for (size_t i = 0; winning && i < order_.size(); ++i) on_left_[order_[i].index] = i < winning;
    }

    void try_orders() {
        keys_.resize(on_left_.size());
        for (int attempt = 0; levels.order(attempt, best_ ? &*best_ : nullptr, keys_); ++attempt) try_order();
    }

    void try_at_random() {
        uint64_t state = scramble(contest_.node.key + column_);
        keys_.resize(on_left_.size());
        for (double& key : keys_) key = double(state = scramble(state));
        try_order(1 + scramble(state) % (keys_.size() - 1));
    }

    void try_singles() {
        size_t winning = SIZE_MAX;
        levels.singles([&](size_t level, const AnyCut& cut) { winning = improves(cut) ? level : winning; });
        for (size_t level = 0; winning != SIZE_MAX && level < on_left_.size(); ++level)
            on_left_[level] = level == winning;
    }

    void try_subsets() {
        uint32_t winning = 0;
        double least = contest_.floor() - contest_.scorer.slack;  // No later attempt builds on a losing subset.
        levels.subsets([&](uint32_t subset, const AnyCut& cut) {
            if (crew_) crew_->checkpoint();
            winning = improves(cut, least) ? subset : winning;
        });
        for (size_t level = 0; winning && level < on_left_.size(); ++level) on_left_[level] = winning >> level & 1;
    }

    Contest<Scorer>& contest_;
    const Crew* crew_;
    int32_t column_ = 0;
    std::optional<AnyCut> best_;
    double gain_ = 0, forbidden_ = 0;
    std::vector<uint8_t> on_left_;
    std::vector<double> keys_;
    std::vector<Keyed> order_;
};

}  // namespace cleartree

// The best way to divide a column's unordered levels in two.
#pragma once
#include <optional>

#include "split/levels.hpp"
#include "split/shortlist.hpp"
#include "util/random.hpp"

namespace cleartree {

// Keeps its buffers from one column to the next.
template <Scorer AnyScorer>
class LevelSearch {
  public:
    // `workers` is given where each subset costs a pass over the rows, so that Ctrl-C need not wait for them all.
    explicit LevelSearch(Shortlist<AnyScorer>& shortlist, const Workers* workers = nullptr)
        : levels(shortlist.scorer), shortlist_(shortlist), workers_(workers) {}

    // Shortlists the best division of `levels`.
    OUT_OF_LINE void run(int32_t column) {
        size_t count = levels.codes.size();
        if (count < 2) return;
        column_ = column;
        best_.reset();
        forbidden_ = -kInfinity;
        on_left_.assign(count, 0);
        double penalty = guard_penalty();
        find_best(penalty);
        if (!best_) return;
        if (gain_ < penalty) shortlist_.saw_losses = true;
        if (gain_ - penalty < shortlist_.floor()) return;
        shortlist_.raise_floor(gain_ - penalty);

        Candidate candidate{column, 0, false, levels.codes[0] < 0};
        candidate.penalty = penalty;
        candidate.partition = int32_t(shortlist_.partitions.size());
        Partition& sides = shortlist_.partitions.emplace_back();
        for (size_t level = 0; level < count; ++level) sides[!on_left_[level]].push_back(levels.codes[level]);
        shortlist_.add(candidate, *best_);
    }

    Levels<AnyScorer> levels;

  private:
    using AnyCut = typename Levels<AnyScorer>::AnyCut;

    double floor() const { return best_ ? gain_ - 2 * shortlist_.scorer.slack : -kInfinity; }

    // The level guard: on pure noise, each level past the second buys about one parameter's worth of gain.
    double guard_penalty() const {
        const Rules& rules = shortlist_.rules;
        bool forced = !shortlist_.node.depth && rules.first_column >= 0;
        return rules.guard && !forced ? double(levels.codes.size() - 2) * shortlist_.scorer.chance() : 0;
    }

    void find_best(double penalty) {
        size_t count = levels.codes.size();
        bool few = count <= Levels<AnyScorer>::kFew;
        bool one_order_serves = shortlist_.scorer.ordering_is_exact();
        if (shortlist_.rules.random_cuts) return try_at_random();
        if (count == 2 || (few && !one_order_serves)) return try_subsets();
        try_orders();
        // The proof that one order is enough fails where a limit rules out its best cut.
        bool unproved = forbidden_ >= floor() && forbidden_ - penalty >= shortlist_.floor();
        if (few && unproved) try_subsets();
        if (!few && (unproved || !one_order_serves)) try_singles();
    }

    INLINED bool improves(const AnyCut& cut, double least = -kInfinity) {
        least = std::max(least, floor());
        double estimate = cut.estimate(least);
        return estimate >= least && replaces_best(cut, estimate);
    }

    OUT_OF_LINE bool replaces_best(const AnyCut& cut, double estimate) {
        if (!shortlist_.allows(column_, cut)) {
            forbidden_ = std::max(forbidden_, estimate);
            return false;
        }
        double gain = cut.gain();
        double to_beat = gain_ + shortlist_.scorer.tolerance;
        if (best_ && shortlist_.compare(gain, cut.sums(), to_beat, best_->sums()) <= 0) return false;
        best_ = cut;
        gain_ = gain;
        return true;
    }

    // Tries the cuts in the order of `keys_`, or just the one with so many levels on the left.
    OUT_OF_LINE void try_order(size_t only_prefix = 0) {
        sort_with_places(keys_, order_);
        size_t winning = 0;
        levels.prefixes(order_, [&](size_t taken, const AnyCut& cut) {
            if ((!only_prefix || taken == only_prefix) && improves(cut)) winning = taken;
        });
        if (!winning) return;
        for (size_t i = 0; i < order_.size(); ++i) on_left_[order_[i].index] = i < winning;
    }

    void try_orders() {
        keys_.resize(on_left_.size());
        for (int attempt = 0; levels.order(attempt, best_ ? &*best_ : nullptr, keys_); ++attempt) try_order();
    }

    void try_at_random() {
        uint64_t state = scramble(shortlist_.node.key + column_);
        keys_.resize(on_left_.size());
        for (double& key : keys_) {
            state = scramble(state);
            key = double(state);
        }
        try_order(1 + scramble(state) % (keys_.size() - 1));
    }

    void try_singles() {
        std::optional<size_t> winning;
        levels.singles([&](size_t level, const AnyCut& cut) {
            if (improves(cut)) winning = level;
        });
        if (!winning) return;
        std::ranges::fill(on_left_, 0);
        on_left_[*winning] = 1;
    }

    OUT_OF_LINE void try_subsets() {
        uint32_t winning = 0;
        double least = shortlist_.floor() - shortlist_.scorer.slack;  // No later attempt builds on a losing subset.
        levels.subsets([&](uint32_t subset, const AnyCut& cut) {
            if (workers_) workers_->checkpoint();
            if (improves(cut, least)) winning = subset;
        });
        if (!winning) return;
        for (size_t level = 0; level < on_left_.size(); ++level) on_left_[level] = (winning >> level) & 1;
    }

    Shortlist<AnyScorer>& shortlist_;
    const Workers* workers_;
    int32_t column_ = 0;
    std::optional<AnyCut> best_;
    double gain_ = 0;  // Of `best_`.
    double forbidden_ = 0;  // The best estimate among the cuts that a limit ruled out.
    std::vector<uint8_t> on_left_;
    std::vector<double> keys_;
    std::vector<Keyed> order_;
};

}  // namespace cleartree

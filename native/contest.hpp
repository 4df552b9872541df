// Choosing among a node's cuts. The winner depends only on the cuts, never on the order they come in.
#pragma once
#include <tuple>

#include "scorer.hpp"

namespace cleartree {

struct Candidate {
    int32_t column;
    size_t position;  // Rows with a value on the left, so a lower threshold has a lower position.
    bool missing_left, saw_missing;
    double gain = 0, penalty = 0, middle = 0;
    double low = kNaN, high = kNaN;
    int low_bin = -1, high_bin = -1;  // The bins beside a cut between bins, which will supply those values.
    size_t sums = 0;
    int32_t partition = -1;

    double score() const { return gain - penalty; }
    auto order() const { return std::tie(column, position, missing_left); }
};

// The levels on each side of a cut; -1 stands for missing.
using Partition = std::array<std::vector<int32_t>, 2>;

template <class Scorer>
class Contest {
  public:
    using Lane = typename Scorer::Lane;

    Contest(const Rules& rules, const Node& node, const Scorer& scorer)
        : rules(rules), node(node), scorer(scorer), places_(node.depth < rules.rival_depth ? kRivals + 1 : 1) {}

    // A cut that is estimated below this can be neither the winner nor the best of a runner-up column.
    double floor(double column_top = 0) const { return std::max(tops_[places_ - 1], column_top) - 2 * scorer.slack; }

    size_t places() const { return places_; }

    // Takes the estimate of one allowed cut, at most once for each column.
    void raise_floor(double top) {
        for (int place = 0; place < places_; ++place)
            if (top > tops_[place]) std::swap(top, tops_[place]);
    }

    template <class AnyCut>
    bool allows(int32_t column, const AnyCut& cut) const {
        int64_t rows = scorer.rows(cut.sums());
        if (std::min(rows, node.summary.rows - rows) < rules.min_leaf || !scorer.permits(cut.sums())) return false;
        if (rules.min_weight > 0) {
            int64_t weight = scorer.weight(cut.sums());
            if (double(std::min(weight, node.summary.weight - weight)) < rules.min_weight) return false;
        }
        int direction = rules.direction[column];
        if (!direction) return true;
        auto [left, right] = cut.predictions();
        return std::min(left, right) >= node.lower && std::max(left, right) <= node.upper &&
               (right - left) * direction >= 0;
    }

    // The sign of the first cut's lead, with no allowance for ties.
    int compare(double gain, const Lane* sums, double other_gain, const Lane* other) const {
        if (!scorer.exact || std::abs(gain - other_gain) > scorer.slack)
            return (gain > other_gain) - (gain < other_gain);
        bool same = true, mirrored = true;
        for (size_t k = 0; k < scorer.lanes(); ++k)
            same &= sums[k] == other[k], mirrored &= sums[k] + other[k] == scorer.total()[k];
        return same || mirrored ? 0 : scorer.compare(sums, other);
    }

    // Takes a cut that is allowed and estimated at or above the floor.
    template <class AnyCut>
    void enter(Candidate entrant, const AnyCut& cut) {
        entrant.gain = cut.gain();
        if (entrant.score() < -scorer.tolerance) return void(saw_only_losses = true);
        if (!candidates.empty()) {  // Without this, a run of tied cuts would all be kept.
            const Candidate& last = candidates.back();
            if (last.column == entrant.column && last.order() < entrant.order() &&
                compare(last.gain, sums(last), entrant.gain, cut.sums()) >= 0)
                return;
        }
        if (rules.direction[entrant.column]) {
            auto [left, right] = cut.predictions();
            entrant.middle = left / 2 + right / 2;
        }
        entrant.sums = sums_.size();
        sums_.insert(sums_.end(), cut.sums(), cut.sums() + scorer.lanes());
        candidates.push_back(entrant);
    }

    // A contest with the same floor and no entrants, for another thread.
    Contest heat() const {
        Contest other(rules, node, scorer);
        other.tops_ = tops_;
        return other;
    }

    void absorb(Contest& other) {
        for (Candidate entrant : other.candidates) {
            entrant.sums += sums_.size();
            if (entrant.partition >= 0) entrant.partition += int32_t(partitions.size());
            candidates.push_back(entrant);
        }
        sums_.insert(sums_.end(), other.sums_.begin(), other.sums_.end());
        for (Partition& partition : other.partitions) partitions.push_back(std::move(partition));
        saw_only_losses |= other.saw_only_losses;
    }

    // Writes the winner and its rivals into `split`. There must be an entrant.
    void decide(Split& split) {
        std::sort(candidates.begin(), candidates.end(), [](auto& a, auto& b) { return a.order() < b.order(); });
        write(*winner(), split);
        for (int place = 0; place + 1 < places_; ++place) {
            int32_t placed = place ? split.rival[place - 1] : split.column;
            std::erase_if(candidates, [&](const Candidate& entrant) { return entrant.column == placed; });
            if (candidates.empty()) break;
            const Candidate* rival = winner();
            split.rival[place] = rival->column, split.rival_gain[place] = std::max(rival->gain, 0.0) * scorer.unit;
        }
    }

    const Rules& rules;
    const Node& node;
    const Scorer& scorer;
    std::vector<Candidate> candidates;
    std::vector<Partition> partitions;
    bool saw_only_losses = false;

  private:
    const Lane* sums(const Candidate& entrant) const { return sums_.data() + entrant.sums; }

    const Candidate* winner() const {
        const Candidate* best = candidates.data();
        for (const Candidate& entrant : candidates) {
            bool ahead = entrant.penalty == best->penalty
                             ? compare(entrant.gain, sums(entrant), best->gain, sums(*best)) > 0
                             : entrant.score() > best->score();
            if (ahead) best = &entrant;
        }
        if (scorer.exact) return best;
        double enough = best->score() - scorer.tolerance;
        return &*std::find_if(candidates.begin(), candidates.end(),
                              [&](auto& entrant) { return entrant.score() >= enough; });
    }

    void write(const Candidate& best, Split& split) {
        auto left = zero_sums(scorer);
        std::copy_n(sums(best), scorer.lanes(), left.begin());
        split.column = best.column, split.position = best.position, split.low = best.low, split.high = best.high;
        split.missing_left = best.missing_left, split.saw_missing = best.saw_missing, split.middle = best.middle;
        split.gain = std::max(best.gain, 0.0) * scorer.unit, split.penalty = best.penalty * scorer.unit;
        if (best.partition >= 0 && orient(partitions[best.partition], scorer.weight(left.data()), split))
            for (size_t k = 0; k < left.size(); ++k) left[k] = scorer.total()[k] - left[k];
        if (!split.saw_missing) split.missing_left = 2 * scorer.weight(left.data()) > node.summary.weight;
        split.left_rows = scorer.rows(left.data());
        if constexpr (Scorer::kClassifies) split.left_classes.assign(left.begin(), left.end());
    }

    // The lighter side goes left and is listed, so that any other level follows the heavier one. Missing
    // values that stand alone go right. Returns whether the sides were swapped.
    bool orient(Partition& sides, int64_t first_weight, Split& split) const {
        auto only_missing = [&](int side) { return sides[side].size() == 1 && sides[side][0] < 0; };
        if (only_missing(0) || only_missing(1)) return split.missing_left = false, only_missing(0);
        int64_t lead = 2 * first_weight - node.summary.weight;
        bool swapped = lead ? lead > 0 : sides[0][0] > sides[1][0];
        split.by_levels = true, split.levels = std::move(sides[swapped]);
        if ((split.missing_left = split.levels[0] < 0)) split.levels.erase(split.levels.begin());
        return swapped;
    }

    int places_;
    std::array<double, kRivals + 1> tops_{};
    std::vector<Lane> sums_;
};

}  // namespace cleartree

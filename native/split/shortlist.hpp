// The cuts of a node that may yet be its best. The winner depends only on the cuts, never on the order they come in.
#pragma once
#include <tuple>

#include "split/scorer.hpp"

namespace cleartree {

struct Candidate {
    int32_t column;
    size_t position;  // It grows with the threshold. Among sorted members, it counts those with a value on the left.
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

// Into the order in which ties are settled.
void sort_candidates(std::span<Candidate> candidates);

// The lighter side goes left and is listed, so that any other level follows the heavier one. Missing values that
// stand alone go right. `lead` is the first side's weight less the second's. Returns whether the sides were swapped.
bool orient_levels(Partition sides, int64_t lead, Split& split);

// Puts the best of some columns' splits first, and gives each its standing if the criterion ranks columns.
// Otherwise the first stays first. Scores within `tolerance` tie.
void rank_splits(const Rules& rules, const Node& node, double tolerance, std::vector<Split>& splits);

// Sets a node's split, or its reason to stop, from each column's best split in order of rank.
void choose_ranked(const Rules& rules, std::span<const Split> ranked, double tolerance, Node& node);

template <Scorer AnyScorer>
class Shortlist {
  public:
    using Lane = typename AnyScorer::Lane;

    Shortlist(const Rules& rules, const Node& node, const AnyScorer& scorer)
        : rules(rules),
          node(node),
          scorer(scorer),
          every_column(rules.lists_columns || rules.ranks_columns()),
          places(node.depth < rules.rival_depth ? kRivals + 1 : 1) {
        if (every_column) tops_.fill(-kInfinity);
    }

    // A cut that is estimated below this can be neither the winner nor the best of a column that is wanted.
    double floor(double column_top = -kInfinity) const {
        return std::max(tops_[places - 1], column_top) - 2 * scorer.slack;
    }

    // In weight times impurity, as a Split's gain is.
    double tolerance() const { return scorer.tolerance * scorer.unit; }

    // Takes the estimate of one allowed cut, at most once for each column.
    void raise_floor(double top) {
        if (every_column) return;
        for (int place = 0; place < places; ++place)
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
        return !direction || keeps_direction(cut.predictions(), direction);
    }

    // The sign of the first cut's lead, with no allowance for ties.
    OUT_OF_LINE int compare(double gain, const Lane* sums, double other_gain, const Lane* other) const {
        if (!scorer.exact || std::abs(gain - other_gain) > scorer.slack)
            return (gain > other_gain) - (gain < other_gain);
        bool same = true, mirrored = true;
        for (size_t k = 0; k < scorer.lanes(); ++k) {
            same &= sums[k] == other[k];
            mirrored &= sums[k] + other[k] == scorer.total()[k];
        }
        return same || mirrored ? 0 : scorer.compare(sums, other);
    }

    // Takes a cut that is allowed and estimated at or above the floor.
    template <class AnyCut>
    void add(Candidate candidate, const AnyCut& cut) {
        candidate.gain = cut.gain();
        if (rules.direction[candidate.column]) {
            auto [left, right] = cut.predictions();
            candidate.middle = left / 2 + right / 2;
        }
        keep(candidate, cut.sums());
    }

    // One with the same floor and no candidates, for another thread.
    Shortlist fork() const {
        Shortlist other(rules, node, scorer);
        other.tops_ = tops_;
        return other;
    }

    OUT_OF_LINE void merge(Shortlist& other) {
        for (Candidate candidate : other.candidates) {
            candidate.sums += sums_.size();
            if (candidate.partition >= 0) candidate.partition += int32_t(partitions.size());
            candidates.push_back(candidate);
        }
        sums_.insert(sums_.end(), other.sums_.begin(), other.sums_.end());
        for (Partition& partition : other.partitions) partitions.push_back(std::move(partition));
        saw_losses |= other.saw_losses;
    }

    // The winner, with its rivals. There must be a candidate.
    OUT_OF_LINE Split best_split() {
        sort_candidates(candidates);
        Split split = split_of(winner(candidates));
        int32_t placed = split.column;
        for (int place = 0; place + 1 < places; ++place) {
            std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.column == placed; });
            if (candidates.empty()) break;
            const Candidate& rival = winner(candidates);
            split.rival[place] = rival.column;
            split.rival_gain[place] = std::max(rival.gain, 0.0) * scorer.unit;
            placed = rival.column;
        }
        return split;
    }

    // Each column's best split, the best first. It needs `every_column`, and a candidate.
    OUT_OF_LINE std::vector<Split> split_of_each_column() {
        sort_candidates(candidates);
        int32_t leader = winner(candidates).column;
        std::vector<Split> splits;
        for (size_t first = 0, last = 0; first < candidates.size(); first = last) {
            while (last < candidates.size() && candidates[last].column == candidates[first].column) ++last;
            splits.push_back(split_of(winner(std::span(candidates).subspan(first, last - first))));
            if (splits.back().column == leader && !rules.ranks_columns()) std::swap(splits.front(), splits.back());
        }
        rank_splits(rules, node, tolerance(), splits);
        return splits;
    }

    const Rules& rules;
    const Node& node;
    const AnyScorer& scorer;
    const bool every_column;  // Whether each column's best cut is kept, even if it loses.
    const int places;  // If not, how many columns' are.
    std::vector<Candidate> candidates;
    std::vector<Partition> partitions;
    bool saw_losses = false;  // Whether a cut was passed over because it makes things worse.

  private:
    const Lane* sums_of(const Candidate& candidate) const { return sums_.data() + candidate.sums; }

    bool keeps_direction(std::pair<double, double> predictions, int direction) const {
        auto [left, right] = predictions;
        bool within_bounds = std::min(left, right) >= node.lower && std::max(left, right) <= node.upper;
        return within_bounds && (right - left) * direction >= 0;
    }

    OUT_OF_LINE void keep(Candidate candidate, const Lane* sums) {
        if (candidate.score() < -scorer.tolerance && !every_column) {
            saw_losses = true;
            return;
        }
        if (!candidates.empty()) {  // Without this, a run of tied cuts would all be kept.
            const Candidate& last = candidates.back();
            bool follows = last.column == candidate.column && last.order() < candidate.order();
            if (follows && compare(last.gain, sums_of(last), candidate.gain, sums) >= 0) return;
        }
        candidate.sums = sums_.size();
        sums_.insert(sums_.end(), sums, sums + scorer.lanes());
        candidates.push_back(candidate);
    }

    // The first of those that tie for the best score.
    OUT_OF_LINE const Candidate& winner(std::span<const Candidate> sorted) const {
        const Candidate* best = sorted.data();
        for (const Candidate& candidate : sorted.subspan(1)) {
            bool ahead = candidate.penalty == best->penalty
                             ? compare(candidate.gain, sums_of(candidate), best->gain, sums_of(*best)) > 0
                             : candidate.score() > best->score();
            if (ahead) best = &candidate;
        }
        if (scorer.exact) return *best;
        double enough = best->score() - scorer.tolerance;
        return *std::ranges::find_if(sorted, [&](const Candidate& candidate) { return candidate.score() >= enough; });
    }

    OUT_OF_LINE Split split_of(const Candidate& best) {
        Split split;
        split.column = best.column;
        split.position = best.position;
        split.low = best.low;
        split.high = best.high;
        split.missing_left = best.missing_left;
        split.saw_missing = best.saw_missing;
        split.middle = best.middle;
        split.gain = (best.gain < -scorer.tolerance ? best.gain : std::max(best.gain, 0.0)) * scorer.unit;
        split.penalty = best.penalty * scorer.unit;

        Lane* left = sums_.data() + best.sums;
        int64_t lead = 2 * scorer.weight(left) - node.summary.weight;
        if (best.partition >= 0 && orient_levels(std::move(partitions[best.partition]), lead, split))
            for (size_t k = 0; k < scorer.lanes(); ++k) left[k] = scorer.total()[k] - left[k];
        split.left_rows = scorer.rows(left);
        split.left_weight = scorer.weight(left);
        if (!split.saw_missing) split.missing_left = 2 * split.left_weight > node.summary.weight;
        if constexpr (kSumsAreSummary<AnyScorer>) split.left_classes.assign(left, left + scorer.lanes());
        return split;
    }

    std::array<double, kRivals + 1> tops_{};
    std::vector<Lane> sums_;
};

}  // namespace cleartree

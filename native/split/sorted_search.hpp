// The search of a node whose members are sorted: sweep every cut of every column.
#pragma once
#include "split/gain_curve.hpp"
#include "split/level_search.hpp"

namespace cleartree {

template <Scorer AnyScorer>
class SortedSearch {
  public:
    using Sorted = SortedRows<typename AnyScorer::Member>;

    SortedSearch(const Sorted& sorted, Shortlist<AnyScorer>& shortlist)
        : sorted_(sorted), lists_(*sorted.lists), shortlist_(shortlist), cut_(shortlist.scorer) {}

    // Finds each column's best estimate first, so that only the few cuts near the top are shortlisted.
    OUT_OF_LINE void scan(std::span<const ColumnList> lists, Workers workers) {
        LevelSearch<AnyScorer> level_search(shortlist_, AdditiveScorer<AnyScorer> ? nullptr : &workers);
        std::vector<std::pair<const ColumnList*, double>> tops;
        for (const ColumnList& list : lists) {
            if constexpr (!AdditiveScorer<AnyScorer>) shortlist_.saw_losses |= shortlist_.scorer.may_lose();
            if (shortlist_.rules.unordered(list.column)) {
                search_levels(list.column, list.entries, level_search);
                continue;
            }
            double top = top_of(list.column, entries_to_sweep(list));
            if (top == shortlist_.floor()) continue;
            shortlist_.raise_floor(top);
            tops.push_back({&list, top});
        }
        for (auto [list, top] : tops)
            if (top >= shortlist_.floor(top)) add_cuts(list->column, entries_to_sweep(*list), shortlist_.floor(top));
    }

    GainCurve trace(const ColumnList& list) {
        const int32_t column = list.column;
        const Entries entries = list.entries;
        const size_t present = count_present(entries);
        GainCurve curve;
        size_t revisited = 0;
        each_cut(column, entries, [&](const Sweep& cut, size_t position, bool missing_left) {
            if (position == present) return;
            double gain = allows(column, cut) ? cut.gain() * shortlist_.scorer.unit : kNaN;
            int64_t rows = shortlist_.scorer.rows(cut.sums());
            if (!missing_left) {
                curve.low.push_back(lists_.value(column, entries[position - 1]));
                curve.high.push_back(lists_.value(column, entries[position]));
                curve.gain.push_back(gain);
                curve.missing_left.push_back(false);
                curve.left_rows.push_back(rows);
                return;
            }
            size_t i = revisited++;
            double to_beat = curve.gain[i] + shortlist_.tolerance();
            if (std::isnan(gain) || gain <= to_beat) return;
            curve.gain[i] = gain;
            curve.missing_left[i] = true;
            curve.left_rows[i] = rows;
        });
        return curve;
    }

  private:
    using Sweep = typename AnyScorer::Sweep;
    using Lane = typename AnyScorer::Lane;
    static constexpr size_t kAhead = 32;

    OUT_OF_LINE bool allows(int32_t column, Handed<Sweep> cut) const { return shortlist_.allows(column, cut); }

    // Where sums add, those of a sparse column's zeros follow from the rest. Other scorers need every member.
    Entries entries_to_sweep(const ColumnList& list) {
        return AdditiveScorer<AnyScorer> ? list.entries : lists_.spelled_out(shortlist_.node, list.entries, room_);
    }

    // The best estimate among the allowed cuts, or the floor if none is above it.
    double top_of(int32_t column, Entries entries) {
        double top = shortlist_.floor();
        each_cut(column, entries, [&](const Sweep& cut, size_t, bool) {
            double estimate = cut.estimate(top);
            if (estimate > top) [[unlikely]]
                top = allows(column, cut) ? estimate : top;
        });
        return top;
    }

    void add_cuts(int32_t column, Entries entries, double floor) {
        const bool saw_missing = entries.back().rank == Ranked::kMissing;
        // A candidate's position counts members, for many of which one entry may stand.
        const size_t unlisted = shortlist_.node.size - entries.size();
        size_t zeros = 0;
        while (unlisted && entries[zeros].index != Ranked::kZeros) ++zeros;
        each_cut(column, entries, [&](const Sweep& cut, size_t position, bool missing_left) {
            if (cut.estimate(floor) >= floor && allows(column, cut)) [[unlikely]] {
                size_t members = position > zeros ? position + unlisted : position;
                shortlist_.add({column, members, missing_left, saw_missing}, Handed<Sweep>(cut));
            }
        });
    }

    // The cuts to visit: those from `first` to `last` members with a value on the left, and missing ones on a side.
    struct Run {
        size_t first, last;
        bool missing_left;
    };

    // Calls visit(cut, position, missing_left), with missing values first on the right and then on the left.
    template <class Visit>
    INLINED void each_cut(int32_t column, Entries entries, Visit&& visit) {
        const size_t present = count_present(entries);
        if (!present) return;
        const bool any_missing = present < entries.size();
        Run runs[2] = {{1, any_missing ? present : present - 1, false}, {1, present - 1, true}};
        size_t count = any_missing ? 2 : 1;
        if (shortlist_.rules.random_cuts) [[unlikely]] {
            runs[0] = draw_cut(column, entries, present);
            count = 1;
        }
        for (Run run : std::span(runs, count)) sweep(column, entries, present, run, visit);
    }

    template <class Visit>
    INLINED void sweep(int32_t column, Entries entries, size_t present, Run run, Visit&& visit) {
        std::conditional_t<std::is_trivially_copyable_v<Sweep>, Sweep, Sweep&> cut = cut_;
        const auto* members = sorted_.members.data();
        const size_t end = run.missing_left ? present : entries.size();  // Of those that start on the right.
        if constexpr (AdditiveScorer<AnyScorer>)
            cut.restart();
        else
            measure_sequence(column, entries, run.missing_left ? present : 0);
        for (Ranked entry : entries.subspan(end)) cut.add(members[entry.index]);
        for (size_t position = 1; position <= run.last; ++position) {
            if (position + kAhead < entries.size()) prefetch(members + entries[position + kAhead].index);
            const Ranked entry = entries[position - 1];
            if (entry.index != Ranked::kZeros) [[likely]]
                cut.add(members[entry.index]);
            else if constexpr (AdditiveScorer<AnyScorer>)
                cut.restart(sums_without(entries.subspan(position, end - position)));
            if (entry.rank != entries[position].rank && position >= run.first) visit(cut, position, run.missing_left);
        }
    }

    // The sums of all the node's members but these.
    OUT_OF_LINE const Lane* sums_without(Entries entries) {
        const AnyScorer& scorer = shortlist_.scorer;
        std::ranges::fill(rest_, 0);
        Sums<Lane, AnyScorer::kLanes> sums = std::move(rest_);  // Where they are few, a local one stays in registers.
        for (Ranked entry : entries) scorer.add(sums.data(), sorted_.members[entry.index]);
        for (size_t k = 0; k < sums.size(); ++k) sums[k] = scorer.total()[k] - sums[k];
        rest_ = std::move(sums);
        return rest_.data();
    }

    // Readies a sweep that needs its whole sequence, which runs from `start` round to just before it.
    void measure_sequence(int32_t column, Entries entries, size_t start) {
        if (last_measured_ == std::pair(column, start)) return cut_.rewind();
        last_measured_ = {column, start};
        cut_.restart([&](size_t term, Point* out) {
            const Point* points = shortlist_.scorer.terms()[term].points;
            for (Ranked entry : entries.subspan(start)) *out++ = points[entry.index];
            for (Ranked entry : entries.first(start)) *out++ = points[entry.index];
        });
    }

    // As in scikit-learn, the cut falls evenly over the node's range of values, and not over its rows.
    OUT_OF_LINE Run draw_cut(int32_t column, Entries entries, size_t present) const {
        if (is_constant(entries.first(present))) return {present, present, false};
        uint64_t draw = scramble(shortlist_.node.key + column);
        size_t position = lists_.position_at(column, entries.first(present), double(draw >> 11) * 0x1p-53);
        return {position, position, present < entries.size() && (draw & 1)};
    }

    void search_levels(int32_t column, Entries entries, LevelSearch<AnyScorer>& search) const {
        search.levels.clear();
        const size_t present = count_present(entries);
        if (present < entries.size()) search.levels.add(-1, entries.subspan(present), sorted_.members.data());
        for (size_t first = 0, last = 0; first < present; first = last) {
            const uint32_t level = entries[first].rank;
            while (last < present && entries[last].rank == level) ++last;
            search.levels.add(int32_t(level), entries.subspan(first, last - first), sorted_.members.data());
        }
        search.run(column);
    }

    const Sorted& sorted_;
    const SortedLists& lists_;
    Shortlist<AnyScorer>& shortlist_;
    Sweep cut_;
    Sums<Lane, AnyScorer::kLanes> rest_ = zero_sums<Lane, AnyScorer::kLanes>(shortlist_.scorer.lanes());
    std::vector<Ranked> room_;
    std::pair<int32_t, size_t> last_measured_{-1, 0};  // The column and start of the sequence that `cut_` has measured.
};

}  // namespace cleartree

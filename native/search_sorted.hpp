// The search of a node whose rows are sorted: sweep every cut of every column.
#pragma once
#include "search_levels.hpp"
#include "sorted_rows.hpp"

namespace cleartree {

template <class Scorer>
class SortedSearch {
  public:
    using Rows = SortedRows<typename Scorer::Row>;

    SortedSearch(const Rows& rows, Contest<Scorer>& contest) : rows_(rows), contest_(contest), cut_(contest.scorer) {}

    // Finds each column's best estimate first, so that only the few cuts near the top are entered.
    void scan(std::span<const int32_t> columns, Crew crew) {
        LevelSearch<Scorer> level_search(contest_, Scorer::kAdditive ? nullptr : &crew);
        std::vector<std::pair<int32_t, double>> tops;
        for (int32_t column : columns) {
            auto entries = rows_.list(contest_.node, column);
            if (entries.front().rank == entries.back().rank) continue;
            if (contest_.rules.criterion == Criterion::kMeanDeviation) contest_.saw_only_losses = true;
            if (contest_.rules.unordered(column)) {
                search_levels(column, entries, level_search);
                continue;
            }
            double floor = contest_.floor(), top = floor;
            each_cut(column, entries, [&](const auto& cut, size_t, bool) {
                double estimate = cut.estimate(top);
                if (estimate > top) [[unlikely]]
                    top = allows(column, cut) ? estimate : top;
            });
            if (top > floor) contest_.raise_floor(top), tops.push_back({column, top});
        }
        for (auto [column, top] : tops) {
            double floor = contest_.floor(top);
            if (top < floor) continue;
            auto entries = rows_.list(contest_.node, column);
            each_cut(column, entries, [&, column = column](const auto& cut, size_t position, bool missing_left) {
                if (cut.estimate(floor) >= floor && allows(column, cut)) [[unlikely]]
                    contest_.enter({column, position, missing_left, entries.back().rank == Ranked::kMissing},
                                   Handed<Sweep>(cut));
            });
        }
    }

    // Looks up the values beside the winning cut.
    static void complete(const Rows& rows, const Rules& rules, const Node& node, Split& split) {
        if (rules.unordered(split.column)) return;
        auto entries = rows.list(node, split.column);
        split.low = rows.value(split.column, entries[split.position - 1]);
        split.high = rows.value(split.column, entries[split.position]);
    }

  private:
    using Sweep = typename Scorer::Sweep;
    static constexpr size_t kAhead = 32;

    bool allows(int32_t column, Handed<Sweep> cut) const { return contest_.allows(column, cut); }

    template <class Visit>
    void each_cut(int32_t column, std::span<const Ranked> entries, Visit&& visit) {
        size_t present = entries.size();
        while (entries[present - 1].rank == Ranked::kMissing) --present;
        if (contest_.rules.random_cuts) [[unlikely]] {
            auto [position, missing_left] = draw_cut(column, entries, present);
            return sweep(entries, present, missing_left, [&, chosen = position](const auto& cut, size_t at, bool left) {
                if (at == chosen) visit(cut, at, left);
            });
        }
        for (int missing_left = 0; missing_left <= (present < entries.size()); ++missing_left)
            sweep(entries, present, missing_left, visit);
    }

    template <class Visit>
    void sweep(std::span<const Ranked> entries, size_t present, bool missing_left, Visit&& visit) {
        std::conditional_t<std::is_trivially_copyable_v<Sweep>, Sweep, Sweep&> cut = cut_;
        const auto* members = rows_.members.data();
        size_t count = entries.size(), turn = missing_left ? present : 0;
        if constexpr (Scorer::kAdditive)
            cut.restart();
        else if (std::exchange(last_swept_, &entries[turn]) == &entries[turn])
            cut.rewind();
        else
            cut.restart(
                [&](size_t i) { return rows_.points[entries[i + turn - (i + turn < count ? 0 : count)].index]; });
        for (size_t i = present; missing_left && i < count; ++i) cut.add(members[entries[i].index]);
        for (size_t i = 0, end = present - (missing_left || present == count); i < end; ++i) {
            if (i + kAhead < count) prefetch(members + entries[i + kAhead].index);
            cut.add(members[entries[i].index]);
            if (entries[i].rank != entries[i + 1].rank) visit(cut, i + 1, missing_left);
        }
    }

    // As in scikit-learn, the cut falls evenly over the node's range of values, and not over its rows.
    std::pair<size_t, bool> draw_cut(int32_t column, std::span<const Ranked> entries, size_t present) const {
        if (entries[0].rank == entries[present - 1].rank) return {present, false};
        uint64_t draw = scramble(contest_.node.key + column);
        double share = double(draw >> 11) * 0x1p-53, high = rows_.value(column, entries[present - 1]);
        double low = rows_.value(column, entries[0]), threshold = low * (1 - share) + high * share;
        auto end = std::partition_point(entries.begin(), entries.begin() + present, [&](Ranked entry) {
            double value = rows_.value(column, entry);
            return value == low || (value <= threshold && value < high);
        });
        return {size_t(end - entries.begin()), present < entries.size() && draw & 1};
    }

    void search_levels(int32_t column, std::span<const Ranked> entries, LevelSearch<Scorer>& search) const {
        search.levels.clear();
        auto add_levels = [&](size_t i, size_t end) {
            while (i < end) {
                uint32_t rank = entries[i].rank;
                auto&& level = search.levels.open(int32_t(rank));
                for (; i < end && entries[i].rank == rank; ++i) {
                    if constexpr (Scorer::kAdditive)
                        contest_.scorer.add(level, rows_.members[entries[i].index]);
                    else
                        level.push_back(rows_.points[entries[i].index]);
                }
            }
        };
        size_t present = entries.size();
        while (entries[present - 1].rank == Ranked::kMissing) --present;
        add_levels(present, entries.size()), add_levels(0, present);
        search.run(column);
    }

    const Rows& rows_;
    Contest<Scorer>& contest_;
    Sweep cut_;
    const Ranked* last_swept_ = nullptr;  // The first row of the sequence whose losses `cut_` holds.
};

}  // namespace cleartree

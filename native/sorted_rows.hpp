// A small node's rows, sorted once by every column. Its descendants keep that order as they divide.
#pragma once
#include <memory>
#include <numeric>

#include "buffer.hpp"
#include "masks.hpp"
#include "scorer_spread.hpp"
#include "threads.hpp"

namespace cleartree {

struct Ranked {
    static constexpr uint32_t kMissing = UINT32_MAX;
    uint32_t index;  // Into `members`.
    uint32_t rank;  // Equal for equal values. In an unordered column, the level.
};

// Runs task(first, last, member) over about even ranges of `count` things, each worth `cost` cells.
template <class Task>
void in_ranges(Crew crew, size_t count, size_t cost, Task&& task) {
    constexpr size_t kCellsPerTask = 1 << 14;
    size_t ranges = std::clamp<size_t>(count * cost / kCellsPerTask, 1, count);
    if (crew.size() == 1 && count * cost < 256 * kCellsPerTask) ranges = 1;  // Alone, they serve only to hear Ctrl-C.
    crew.each(ranges, [&](size_t range, int) { task(count * range / ranges, count * (range + 1) / ranges); });
}

template <class Row>
class SortedRows {
  public:
    SortedRows(const Rules& rules, std::span<const Column> columns, std::span<const Row> rows, size_t begin, Crew crew)
        : members(rows.begin(), rows.end()),
          columns_(columns),
          begin_(begin),
          goes_left_(rows.size()),
          lists_(make_buffer<Ranked>(columns.size() * rows.size())) {
        if (!rules.additive()) points.resize(rows.size());
        in_ranges(crew, columns.size(), rows.size(), [&](size_t first, size_t last) {
            std::vector<Keyed> order(rows.size());
            Sorter<Keyed> sorter;
            for (size_t j = first; j < last; ++j) {
                if (rules.unordered(j) && size_t(rules.levels[j]) <= rows.size())
                    deal_levels(j, rules.levels[j], order);
                else
                    sort_column(j, rules.unordered(j), order, sorter);
            }
        });
    }

    std::span<Ranked> list(const Node& node, size_t column) const {
        return {lists_.get() + column * members.size() + (node.begin - begin_), node.rows()};
    }
    double value(size_t column, Ranked entry) const { return columns_[column][members[entry.index].row]; }

    // Writes the node's members to `out`, the left child's first.
    void divide_members(const Node& node, Row* out) {
        const Split& split = node.split;
        Row* next[2] = {out + split.left_rows, out};
        size_t position = 0;
        for (Ranked entry : list(node, split.column)) {
            bool left = entry.rank == Ranked::kMissing ? split.missing_left
                        : split.by_levels              ? split.goes_left(entry.rank)
                                                       : split.asks_if_missing() || position++ < split.position;
            *next[goes_left_[entry.index] = left]++ = members[entry.index];
        }
    }

    // Follows `divide_members`.
    void divide_lists(const Node& node, Crew crew) {
        in_ranges(crew, columns_.size(), node.rows(), [&](size_t first, size_t last) {
            std::unique_ptr<Ranked[]> spare(new Ranked[node.rows()]);
            const uint8_t* goes_left = goes_left_.data();
            for (size_t j = first; j < last; ++j) {
                auto entries = list(node, j);
                // A constant column stays constant, and its indices are never read again.
                if (entries.front().rank == entries.back().rank) continue;
                Ranked *left = entries.data(), *right = spare.get();
                deal_in_two<1>(entries.data(), entries.size(), left, right,
                               [&](size_t i) { return goes_left[entries[i].index]; });
                std::copy(spare.get(), right, left);
            }
        });
    }

    // A list that holds exactly the node's rows, or an empty one if no column varies.
    std::span<const Ranked> any_list(const Node& node) const {
        for (size_t j = 0; j < columns_.size(); ++j)
            if (auto entries = list(node, j); entries.front().rank != entries.back().rank) return entries;
        return {};
    }

    const std::vector<Row> members;
    std::vector<SpreadScorer::Point> points;  // Beside `members`, for the node that holds each at present.

  private:
    // A counting sort.
    void deal_levels(size_t column, uint32_t levels, std::vector<Keyed>& scratch) {
        std::vector<uint32_t> next(levels + 2);
        columns_[column].with_cells([&](auto cells) {
            for (size_t i = 0; i < members.size(); ++i) {
                double level = cells[members[i].row];
                ++next[1 + (scratch[i].index = level == level ? uint32_t(level) : levels)];
            }
        });
        std::partial_sum(next.begin(), next.end(), next.begin());
        Ranked* entries = lists_.get() + column * members.size();
        for (uint32_t i = 0; i < members.size(); ++i) {
            uint32_t level = scratch[i].index;
            entries[next[level]++] = {i, level == levels ? Ranked::kMissing : level};
        }
    }

    void sort_column(size_t column, bool unordered, std::vector<Keyed>& order, Sorter<Keyed>& sorter) {
        Ranked* entries = lists_.get() + column * members.size();
        size_t present = 0, missing = members.size();
        columns_[column].with_cells([&](auto cells) {
            for (uint32_t i = 0; i < members.size(); ++i) {
                if (i + 16 < members.size()) prefetch(cells.address(members[i + 16].row));
                double value = cells[members[i].row];
                if (value == value)
                    order[present++] = {value, i};
                else
                    entries[--missing] = {i, Ranked::kMissing};
            }
        });
        sorter({order.data(), present});
        uint32_t rank = 0;
        for (size_t i = 0; i < present; ++i) {
            rank = unordered ? uint32_t(order[i].value) : rank + (i && order[i].value != order[i - 1].value);
            entries[i] = {order[i].index, rank};
        }
    }

    std::span<const Column> columns_;
    size_t begin_;
    std::vector<uint8_t> goes_left_;
    std::unique_ptr<Ranked[]> lists_;
};

}  // namespace cleartree

// Sorted lists that hold every member in every column. A node has the same stretch of each.
#include <numeric>

#include "split/sorted_lists.hpp"
#include "util/buffer.hpp"
#include "util/masks.hpp"
#include "util/sorting.hpp"

namespace cleartree {
namespace {

class DenseLists final : public SortedLists {
  public:
    DenseLists(const Rules& rules, std::span<const Column> columns, std::vector<uint32_t> rows, size_t begin,
               Workers workers)
        : SortedLists(rules, std::move(rows), begin),
          columns_(columns),
          lists_(make_buffer<Ranked>(columns.size() * rows_.size())) {
        in_ranges(workers, columns.size(), rows_.size(), [&](size_t first, size_t last) {
            std::vector<Keyed> order(rows_.size());
            Sorter<Keyed> sorter;
            for (size_t column = first; column < last; ++column) {
                if (rules.unordered(column) && size_t(rules.levels[column]) <= rows_.size())
                    sort_levels(column, order);
                else
                    sort_values(column, order, sorter);
            }
        });
    }

    std::vector<ColumnList> varying(const Node& node, std::span<const int32_t> columns) const override {
        std::vector<ColumnList> lists;
        lists.reserve(columns.size());
        for (int32_t column : columns)
            if (!is_constant(list(node, column))) lists.push_back({column, list(node, column)});
        return lists;
    }

    Entries any_list(const Node& node) const override {
        for (size_t column = 0; column < columns_.size(); ++column)
            if (!is_constant(stretch(node, column))) return stretch(node, column);
        return {};
    }

    double value(int32_t column, Ranked entry) const override { return columns_[column][rows_[entry.index]]; }

    void divide(const Node& node, Workers workers) override {
        in_ranges(workers, columns_.size(), node.size, [&](size_t first, size_t last) {
            auto spare = make_buffer<Ranked>(node.size);
            const uint8_t* is_left = goes_left_.data();
            for (size_t column = first; column < last; ++column) {
                std::span<Ranked> entries = stretch(node, column);
                if (is_constant(entries)) continue;  // It stays so, and its indices are never read again.
                Ranked* left = entries.data();
                Ranked* right = spare.get();
                partition_into<1>(entries.data(), entries.size(), left, right,
                                  [&](size_t i) { return is_left[entries[i].index]; });
                std::copy(spare.get(), right, left);
            }
        });
    }

  private:
    std::span<Ranked> stretch(const Node& node, size_t column) const {
        return {lists_.get() + column * rows_.size() + (node.begin - begin_), node.size};
    }
    Entries list(const Node& node, int32_t column) const override { return stretch(node, column); }

    // A counting sort, in which missing is the level after the last.
    void sort_levels(size_t column, std::vector<Keyed>& scratch) {
        const uint32_t missing = rules_.levels[column];
        std::vector<uint32_t> next(missing + 2);
        columns_[column].with_cells([&](auto cells) {
            for (size_t i = 0; i < rows_.size(); ++i) {
                double cell = cells[rows_[i]];
                uint32_t level = std::isnan(cell) ? missing : uint32_t(cell);
                scratch[i].index = level;
                ++next[level + 1];
            }
        });
        std::partial_sum(next.begin(), next.end(), next.begin());
        Ranked* entries = lists_.get() + column * rows_.size();
        for (uint32_t i = 0; i < rows_.size(); ++i) {
            uint32_t level = scratch[i].index;
            entries[next[level]++] = {i, level == missing ? Ranked::kMissing : level};
        }
    }

    void sort_values(size_t column, std::vector<Keyed>& order, Sorter<Keyed>& sorter) {
        constexpr size_t kAhead = 16;
        const size_t size = rows_.size();
        Ranked* entries = lists_.get() + column * size;
        size_t present = 0, first_missing = size;
        columns_[column].with_cells([&](auto cells) {
            for (uint32_t i = 0; i < size; ++i) {
                if (i + kAhead < size) prefetch(cells.address(rows_[i + kAhead]));
                double cell = cells[rows_[i]];
                if (std::isnan(cell))
                    entries[--first_missing] = {i, Ranked::kMissing};
                else
                    order[present++] = {cell, i};
            }
        });
        sorter({order.data(), present});
        const bool unordered = rules_.unordered(column);
        uint32_t rank = 0;
        for (size_t i = 0; i < present; ++i) {
            rank += i && order[i].value != order[i - 1].value;
            entries[i] = {order[i].index, unordered ? uint32_t(order[i].value) : rank};
        }
    }

    std::span<const Column> columns_;
    std::unique_ptr<Ranked[]> lists_;
};

}  // namespace

std::unique_ptr<SortedLists> sort_columns(const Rules& rules, std::span<const Column> columns,
                                          std::vector<uint32_t> rows, size_t begin, Workers workers) {
    return std::make_unique<DenseLists>(rules, columns, std::move(rows), begin, workers);
}

}  // namespace cleartree

// A node's members, listed in the order of each column. Its descendants keep that order as they divide.
#pragma once
#include <memory>

#include "split/node.hpp"
#include "util/sparse.hpp"
#include "util/threads.hpp"

namespace cleartree {

struct Ranked {
    static constexpr uint32_t kZeros = UINT32_MAX, kMissing = UINT32_MAX;
    uint32_t index;  // Of a member. In a sparse column, one entry with kZeros stands for all that are zero.
    uint32_t rank;  // Equal for equal values, and kMissing for none. In an unordered column, the level.
};
using Entries = std::span<const Ranked>;

struct ColumnList {
    int32_t column;
    Entries entries;
};

// A sorted list has its missing values last.
inline size_t count_present(Entries entries) {
    if (entries.back().rank != Ranked::kMissing) return entries.size();
    auto is_present = [](Ranked entry) { return entry.rank != Ranked::kMissing; };
    return std::partition_point(entries.begin(), entries.end(), is_present) - entries.begin();
}

inline bool is_constant(Entries entries) { return entries.front().rank == entries.back().rank; }

// Runs task(first, last) over about even ranges of `count` things, each worth `cost` cells.
void in_ranges(Workers workers, size_t count, size_t cost, Callback<size_t, size_t> task);

class SortedLists {
  public:
    virtual ~SortedLists() = default;

    // The lists of those of some columns that vary in the node.
    virtual std::vector<ColumnList> varying(const Node& node, std::span<const int32_t> columns) const = 0;
    // Each of the node's members once, or nothing if no column varies.
    virtual Entries any_list(const Node& node) const = 0;
    // The same list with an entry for every member. It may be written to `room`.
    virtual Entries spelled_out(const Node&, Entries entries, std::vector<Ranked>& /* room */) const { return entries; }
    virtual double value(int32_t column, Ranked entry) const = 0;
    // Gives the children their lists, after `mark_sides` and once it is known which of them are to be searched.
    virtual void divide(const Node& node, Workers workers) = 0;

    // Looks up the values beside a cut that was found in these lists.
    void find_neighbours(const Node& node, Split& split) const;

    // How many of some entries, which all have values and not all the same, lie within a share of their range.
    size_t position_at(int32_t column, Entries entries, double share) const;

    // Notes where the node's split sends each of its members, and gives how many go left.
    size_t mark_sides(const Node& node);
    bool goes_left(Ranked entry) const { return goes_left_[entry.index]; }

  protected:
    SortedLists(const Rules& rules, std::vector<uint32_t> rows, size_t begin)
        : rules_(rules), rows_(std::move(rows)), begin_(begin), goes_left_(rows_.size()) {}

    // Of a column that varies.
    virtual Entries list(const Node& node, int32_t column) const = 0;

    const Rules& rules_;
    const std::vector<uint32_t> rows_;  // Where each member is in the table.
    const size_t begin_;  // That of the node which was sorted.
    std::vector<uint8_t> goes_left_;
};

std::unique_ptr<SortedLists> sort_columns(const Rules& rules, std::span<const Column> columns,
                                          std::vector<uint32_t> rows, size_t begin, Workers workers);
std::unique_ptr<SortedLists> sort_columns(const Rules& rules, const SparseMatrix& matrix, std::vector<uint32_t> rows,
                                          size_t begin, Workers workers);

}  // namespace cleartree

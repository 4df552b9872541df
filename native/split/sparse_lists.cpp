// Sorted lists that hold only what is not zero, so that a node costs no more than its rows' cells.
#include <numeric>

#include "split/sorted_lists.hpp"
#include "util/sorting.hpp"

namespace cleartree {
namespace {

// One node's lists, for the columns that vary in it.
struct NodeLists {
    std::vector<Ranked> members;  // Ascending.
    std::vector<int32_t> columns;  // Ascending.
    std::vector<size_t> ends;  // Of each column's entries.
    std::vector<Ranked> entries;

    size_t start(size_t place) const { return place ? ends[place - 1] : 0; }
    ColumnList list(size_t place) const {
        return {columns[place], {entries.data() + start(place), entries.data() + ends[place]}};
    }
    size_t place_of(int32_t column) const { return std::ranges::lower_bound(columns, column) - columns.begin(); }
};

// Writes a node's lists one after another. It may write over those that it is made from, as it never gets ahead.
class ListWriter {
  public:
    explicit ListWriter(NodeLists& lists) : lists_(lists), first_(lists.entries.data()), next_(first_) {}

    void add(Ranked entry) { *next_++ = entry; }

    // Keeps what was added since the last call, unless it is all one value.
    void close(int32_t column) {
        if (size_t(next_ - first_) > lists_.members.size())  // No member is left for the entry of zeros to stand for.
            next_ = std::remove_if(first_, next_, [](Ranked entry) { return entry.index == Ranked::kZeros; });
        if (next_ == first_ || first_->rank == next_[-1].rank) {
            next_ = first_;
            return;
        }
        first_ = next_;
        lists_.columns[count_] = column;
        lists_.ends[count_] = next_ - lists_.entries.data();
        ++count_;
    }

    void finish() {
        lists_.columns.resize(count_);
        lists_.ends.resize(count_);
        lists_.entries.resize(lists_.start(count_));
        if (lists_.entries.size() > lists_.entries.capacity() / 4) return;
        lists_.columns.shrink_to_fit();
        lists_.ends.shrink_to_fit();
        lists_.entries.shrink_to_fit();
    }

  private:
    NodeLists& lists_;
    Ranked *first_, *next_;
    size_t count_ = 0;
};

class SparseLists final : public SortedLists {
  public:
    SparseLists(const Rules& rules, const SparseMatrix& matrix, std::vector<uint32_t> rows, size_t begin,
                Workers workers)
        : SortedLists(rules, std::move(rows), begin), matrix_(matrix), by_begin_(rows_.size()) {
        auto all = std::make_unique<NodeLists>(group_by_column());
        size_t count = all->columns.size();
        in_ranges(workers, count, all->entries.size() / count + 1, [&](size_t first, size_t last) {
            std::vector<Keyed> order;
            Sorter<Keyed> sorter;
            for (size_t place = first; place < last; ++place)
                sort({all->entries.data() + all->start(place), all->entries.data() + all->ends[place]}, order, sorter);
        });
        move_out(*all, true);  // No member is marked as going left yet, so this only drops what does not vary.
        by_begin_[0] = std::move(all);
    }

    std::vector<ColumnList> varying(const Node& node, std::span<const int32_t> columns) const override {
        const NodeLists& own = lists_of(node);
        std::vector<ColumnList> lists;
        if (columns.size() == rules_.columns()) {
            lists.resize(own.columns.size());
            for (size_t place = 0; place < lists.size(); ++place) lists[place] = own.list(place);
            return lists;
        }
        for (int32_t column : columns) {
            size_t place = own.place_of(column);
            if (place < own.columns.size() && own.columns[place] == column) lists.push_back(own.list(place));
        }
        return lists;
    }

    Entries any_list(const Node& node) const override {
        const NodeLists& own = lists_of(node);
        return own.columns.empty() ? Entries() : own.members;
    }

    Entries spelled_out(const Node& node, Entries entries, std::vector<Ranked>& room) const override {
        auto zeros = std::ranges::find(entries, Ranked::kZeros, &Ranked::index);
        if (zeros == entries.end()) return entries;
        std::vector<bool> listed(rows_.size());
        for (Ranked entry : entries)
            if (entry.index != Ranked::kZeros) listed[entry.index] = true;
        room.assign(entries.begin(), zeros);
        for (Ranked member : lists_of(node).members)
            if (!listed[member.index]) room.push_back({member.index, zeros->rank});
        room.insert(room.end(), zeros + 1, entries.end());
        return room;
    }

    double value(int32_t column, Ranked entry) const override {
        return entry.index == Ranked::kZeros ? 0 : matrix_.at(rows_[entry.index], column);
    }

    // The larger child takes over its parent's memory.
    void divide(const Node& node, Workers) override {
        const bool smaller_is_left = node.child[0]->size < node.child[1]->size;
        const Node& smaller = *node.child[!smaller_is_left];
        const Node& larger = *node.child[smaller_is_left];
        std::unique_ptr<NodeLists> kept = std::move(by_begin_[node.begin - begin_]);
        auto moved = std::make_unique<NodeLists>(move_out(*kept, smaller_is_left));
        if (smaller.stop == Stop::kNone) by_begin_[smaller.begin - begin_] = std::move(moved);
        if (larger.stop == Stop::kNone) by_begin_[larger.begin - begin_] = std::move(kept);
    }

  private:
    const NodeLists& lists_of(const Node& node) const { return *by_begin_[node.begin - begin_]; }
    Entries list(const Node& node, int32_t column) const override {
        const NodeLists& own = lists_of(node);
        return own.list(own.place_of(column)).entries;
    }
    std::pair<size_t, size_t> cells_of(uint32_t index) const {
        return {matrix_.row_starts[rows_[index]], matrix_.row_starts[rows_[index] + 1]};
    }

    // Every column gets an entry for its zeros and then its other cells, each with its place in its row as its rank.
    NodeLists group_by_column() const {
        auto each_cell = [&](auto&& visit) {
            for (uint32_t index = 0; index < rows_.size(); ++index) {
                auto [first, last] = cells_of(index);
                for (size_t cell = first; cell < last; ++cell)
                    if (matrix_.values[cell] != 0) visit(matrix_.columns[cell], Ranked{index, uint32_t(cell - first)});
            }
        };
        NodeLists all;
        for (uint32_t index = 0; index < rows_.size(); ++index) all.members.push_back({index, 0});
        all.columns.resize(rules_.columns());
        std::iota(all.columns.begin(), all.columns.end(), 0);
        std::vector<size_t> sizes(rules_.columns(), 1);
        each_cell([&](int32_t column, Ranked) { ++sizes[column]; });
        size_t total = 0;
        for (size_t size : sizes) {
            all.ends.push_back(total + 1);
            total += size;
        }
        all.entries.resize(total, {Ranked::kZeros, 0});
        each_cell([&](int32_t column, Ranked entry) { all.entries[all.ends[column]++] = entry; });
        return all;
    }

    void sort(std::span<Ranked> entries, std::vector<Keyed>& order, Sorter<Keyed>& sorter) const {
        order.assign(1, {0, Ranked::kZeros});
        for (Ranked entry : entries.subspan(1))
            order.push_back({matrix_.values[cells_of(entry.index).first + entry.rank], entry.index});
        auto has_value = [](Keyed cell) { return !std::isnan(cell.value); };
        size_t present = std::partition(order.begin(), order.end(), has_value) - order.begin();
        sorter({order.data(), present});
        uint32_t rank = 0;
        for (size_t i = 0; i < entries.size(); ++i) {
            rank += i && order[i].value != order[i - 1].value;
            entries[i] = {order[i].index, i < present ? rank : Ranked::kMissing};
        }
    }

    // Takes one side's members out of `kept`, and gives their lists.
    NodeLists move_out(NodeLists& kept, bool left_moves) const {
        const uint8_t* is_left = goes_left_.data();
        auto moves = [=](Ranked entry) { return is_left[entry.index] == left_moves; };
        NodeLists moved;
        std::ranges::copy_if(kept.members, std::back_inserter(moved.members), moves);
        std::erase_if(kept.members, moves);
        size_t cells = 0;
        for (Ranked member : moved.members) cells += cells_of(member.index).second - cells_of(member.index).first;
        moved.columns.resize(std::min(cells, kept.columns.size()));
        moved.ends.resize(moved.columns.size());
        moved.entries.resize(cells + moved.columns.size() + 1);

        ListWriter keeping(kept), moving(moved);
        const Ranked* entries = kept.entries.data();
        size_t next = 0;
        for (size_t place = 0; place < kept.columns.size(); ++place) {
            const int32_t column = kept.columns[place];
            const size_t end = kept.ends[place];
            for (; next < end; ++next) {
                Ranked entry = entries[next];
                if (entry.index == Ranked::kZeros) {
                    keeping.add(entry);
                    moving.add(entry);
                } else if (moves(entry)) {
                    moving.add(entry);
                } else {
                    keeping.add(entry);
                }
            }
            keeping.close(column);
            moving.close(column);
        }
        keeping.finish();
        moving.finish();
        return moved;
    }

    const SparseMatrix& matrix_;
    std::vector<std::unique_ptr<NodeLists>> by_begin_;  // Nodes that wait to be divided begin at different places.
};

}  // namespace

std::unique_ptr<SortedLists> sort_columns(const Rules& rules, const SparseMatrix& matrix, std::vector<uint32_t> rows,
                                          size_t begin, Workers workers) {
    return std::make_unique<SparseLists>(rules, matrix, std::move(rows), begin, workers);
}

}  // namespace cleartree

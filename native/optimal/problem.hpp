// The rows as the searches see them, subsets of those rows, and trees over them.
#pragma once
#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <span>

#include "optimal/loss.hpp"
#include "util/columns.hpp"
#include "util/threads.hpp"

namespace cleartree::search {

using RowList = std::span<const int32_t>;

// learn/search.py repeats both.
constexpr int kMostDepth = 48;  // It bounds every recursion over a tree.
constexpr int kMostLevels = 16;  // The most levels whose subsets are all tried.

// What a split must keep to, besides the rows in a leaf. Only the lookahead takes these.
struct Constraints {
    std::span<const double> least;  // For each slot: a leaf's sum is at least this, unless this is 0,
    const bool* may_be_zero;  // or the sum is 0 and may be.
    const int8_t* direction;  // For each column: how the ratio of slot 1 to slot 0 must move along it.

    // left(slot) and right(slot) give the sums of the two sides.
    template <class Left, class Right>
    bool admit(int column, Left&& left, Right&& right) const {
        for (int k = 0; k < int(least.size()); ++k)
            for (double sum : {left(k), right(k)})
                if (least[k] > 0 && sum < least[k] && !(sum == 0 && may_be_zero[k])) return false;
        return direction[column] * (right(1) * left(0) - left(1) * right(0)) >= 0;
    }
};

// Each row adds `each` amounts to a node's sums. Amounts lie on a grid, so sums and differences are exact.
struct Terms {
    int width, each;
    const int32_t* slot;
    const double* amount;
    const double* reach;  // The most that a row can change a tree's loss by changing sides.
    std::optional<Constraints> constraints{};

    void add(size_t row, double* sums, double times = 1) const {
        for (size_t i = row * each; i < (row + 1) * each; ++i) sums[slot[i]] += amount[i] * times;
    }
    double charge(size_t row, const Totals& gradient) const {
        double sum = 0;
        for (size_t i = row * each; i < (row + 1) * each; ++i) sum += gradient[slot[i]] * amount[i];
        return sum;
    }
    Totals total(RowList rows) const {
        Totals sums(width);
        for (int32_t row : rows) add(row, sums.data());
        return sums;
    }
};

struct Division {
    int column = -1, rank = 0;  // Ranks up to this go left,
    std::vector<uint8_t> left{};  // or the levels marked here.
    double penalty = 0;  // The level guard's charge.

    bool sends_left(int32_t value) const { return left.empty() ? value <= rank : left[value]; }
};

struct Subtree;
using Tree = std::shared_ptr<const Subtree>;
struct Subtree {
    double loss;
    int leaves = 1;
    Division cut{};
    Tree left{}, right{};
    Totals gradient{};
};

inline Tree leaf(double loss, Totals gradient = {}) {
    return std::make_shared<Subtree>(Subtree{.loss = loss, .gradient = std::move(gradient)});
}
inline Tree branch(const Division& cut, const Tree& left, const Tree& right) {
    return std::make_shared<Subtree>(
        Subtree{left->loss + right->loss + cut.penalty, left->leaves + right->leaves, cut, left, right});
}

struct Limits {
    int depth, leaves;

    // Each limit implies a bound on the other.
    Limits tight() const { return {std::min(depth, leaves - 1), std::min(leaves, 1 << std::min(depth, 30))}; }
    Limits child(int share) const { return Limits{depth - 1, share}.tight(); }
};

struct Problem {
    size_t rows;
    int columns, ordered;  // Ordered columns come first. The rest are split by subsets of levels.
    const int32_t* all_ranks;
    const int32_t* distinct;
    Terms terms;
    Loss loss;
    int min_rows;  // If it is above 1, the last slot counts rows. A made-up row counts as none.
    double tolerance;  // A smaller gain is rounding.
    std::chrono::steady_clock::time_point deadline;
    ThreadPool& pool;
    std::atomic<bool> expired{false};

    const int32_t* ranks(int column) const { return all_ranks + column * rows; }
    bool sends_left(const Division& cut, int32_t row) const { return cut.sends_left(ranks(cut.column)[row]); }
    bool beats(double loss, double other) const { return loss < other - tolerance; }
    bool out_of_time() {
        pool.checkpoint();
        if (std::chrono::steady_clock::now() > deadline) expired = true;
        return expired;
    }
};

// Some rows, listed once in the order of each column.
struct View {
    size_t size = 0;
    std::vector<int32_t> lists;

    RowList sorted(int column) const { return {lists.data() + column * size, size}; }

    static View whole(const Problem& problem) {
        View view{problem.rows, std::vector<int32_t>(problem.rows * problem.columns)};
        problem.pool.each(problem.columns, [&](size_t column, int) {
            std::span ranks(problem.ranks(int(column)), view.size);
            std::vector<size_t> next(problem.distinct[column] + 1);
            for (int32_t rank : ranks) ++next[rank + 1];
            std::partial_sum(next.begin(), next.end(), next.begin());
            for (size_t row = 0; row < view.size; ++row)
                view.lists[column * view.size + next[ranks[row]]++] = int32_t(row);
        });
        return view;
    }

    template <class Wanted>
    View keep(Wanted&& wanted) const {
        View part{size_t(std::ranges::count_if(sorted(0), wanted)), {}};
        part.lists.resize(lists.size() / size * part.size + 1);  // The spare place saves a branch.
        int32_t* next = part.lists.data();
        for (int32_t row : lists) {
            *next = row;
            next += wanted(row);
        }
        part.lists.pop_back();
        return part;
    }
};

// The place between two values that is nearest the middle of (begin, end), or 0 if there is none.
inline size_t middle_cut(RowList sorted, const int32_t* ranks, size_t begin, size_t end) {
    size_t middle = (begin + end) / 2;
    auto equal = std::ranges::equal_range(sorted.subspan(begin, end - begin), ranks[sorted[middle]], {},
                                          [&](int32_t row) { return ranks[row]; });
    size_t low = equal.data() - sorted.data();
    size_t high = low + equal.size();
    if (low == begin) return high == end ? 0 : high;
    return high == end || middle - low <= high - middle ? low : high;
}

// The rows of each level, commonest first, since those move a bound the most.
inline std::vector<RowList> level_groups(RowList sorted, const int32_t* ranks) {
    std::vector<RowList> groups;
    for (size_t begin = 0, end = 0; begin < sorted.size(); begin = end) {
        while (end < sorted.size() && ranks[sorted[end]] == ranks[sorted[begin]]) ++end;
        groups.push_back(sorted.subspan(begin, end - begin));
    }
    std::ranges::stable_sort(groups, std::greater{}, &RowList::size);
    return groups;
}

}  // namespace cleartree::search

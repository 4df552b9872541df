// Sending rows down a tree, a block at a time and without branching on their values.
#pragma once
#include <algorithm>
#include <span>
#include <vector>

#include "util/sparse.hpp"

namespace cleartree {

// One node. A leaf steps to itself.
struct Step {
    double threshold;  // NaN for a split by levels.
    int32_t feature;
    int32_t next[2];  // Left, right.
    uint32_t first_word, words;  // The levels that go away from `others_right`, as bits. A word of zeros follows.
    uint8_t missing_right, others_right, is_leaf, unused = 0;

    // False unless the split is by levels.
    bool level_goes_right(int32_t level, const uint64_t* bits) const {
        uint64_t word = bits[first_word + std::min(uint32_t(level) / 64, words)];
        return ((word >> (uint32_t(level) % 64)) & 1) != others_right;
    }

    template <bool ByLevels>
    bool goes_right(double value, const uint64_t* bits, bool& met_missing) const {
        if (value != value) [[unlikely]] {
            met_missing = true;
            return missing_right;
        }
        if (ByLevels && threshold != threshold)
            return level_goes_right(value >= 0 && value < INT32_MAX ? int32_t(value) : -1, bits);
        return value > threshold;
    }

    // Among codes, missing is too common to branch on.
    template <bool ByLevels>
    bool goes_right(int8_t code, const uint64_t* bits, bool& met_missing) const {
        bool missing = code == -1;
        bool right = (code > threshold) | level_goes_right(code, bits);
        met_missing |= missing;
        return (missing & missing_right) | (!missing & right);
    }
};

struct Route {
    std::span<const Step> steps;
    std::span<const uint64_t> bits;
    bool by_levels;
    std::span<const int64_t> which;  // The rows to send, or empty for all.
    bool only_bytes = true;  // Whether every column that is used holds 8-bit codes.

    // These give whether any step met a missing value.

    // `matrix_step` is the bytes between columns if they all lie in one matrix, or else 0.
    bool apply(std::span<const Column> columns, ptrdiff_t matrix_step, size_t begin, size_t end,
               int64_t* leaves) const {
        if (only_bytes)
            return walk<true>(begin, end, leaves, {},
                              [=](int32_t column, size_t row) { return int8_t(*columns[column].address(row)); });
        if (!matrix_step || by_levels)
            return walk<true>(begin, end, leaves, {}, [=](int32_t column, size_t row) { return columns[column][row]; });
        const Column& first = columns[0];
        bool short_rows_follow = which.empty() && matrix_step < first.stride && first.stride <= kHops * 64;
        return first.with_cells([&](auto cells) {
            return walk<false>(begin, end, leaves, short_rows_follow ? first : Column(),
                               [=](int32_t column, size_t row) {
                                   return decltype(cells){cells.data + column * matrix_step, cells.stride}[row];
                               });
        });
    }

    bool apply(const SparseMatrix& matrix, size_t begin, size_t end, int64_t* leaves) const {
        return walk<true>(begin, end, leaves, {}, [&](int32_t column, size_t row) { return matrix.at(row, column); });
    }

  private:
    static constexpr size_t kBlock = 128;
    static constexpr size_t kAbreast = 4;  // Rows that take a step together. Spare places repeat other rows' steps.
    static constexpr int kHops = 5;  // Between looks at which rows have reached a leaf.

    template <bool ByLevels, class Read>
    bool walk(size_t begin, size_t end, int64_t* leaves, Column streamed, Read read) const {
        bool met_missing = false;
        for (size_t first = begin; first < end; first += kBlock)
            met_missing |= walk_block<ByLevels>(first, std::min(kBlock, end - first), leaves + first, streamed, read);
        return met_missing;
    }

    // Walking many rows in step hides each one's chain of dependent loads. Meanwhile the next block of a `streamed`
    // matrix is fetched, a little at each step.
    template <bool ByLevels, class Read>
    bool walk_block(size_t first, size_t count, int64_t* leaves, Column streamed, Read read) const {
        uint32_t node[kBlock], place[kBlock];
        size_t row[kBlock];
        std::fill_n(leaves, count, 0);
        for (size_t i = 0; i < std::min(count + kAbreast, kBlock); ++i) {
            const size_t own = first + std::min(i, count - 1);
            node[i] = 0;
            place[i] = uint32_t(i);
            row[i] = which.empty() ? own : which[own];
        }
        const Step* const nodes = steps.data();
        auto coming = uintptr_t(streamed.data) + (first + kBlock) * streamed.stride;
        const size_t fetched_per_step = (kAbreast * streamed.stride + kHops - 1) / kHops;
        bool met_missing = false;
        while (count && !nodes[0].is_leaf) {
            for (int hop = 0; hop < kHops; ++hop)
                for (size_t start = 0; start < count; start += kAbreast) {
                    if (!ByLevels && streamed.data) {
                        prefetch(reinterpret_cast<const void*>(coming));
                        prefetch(reinterpret_cast<const void*>(coming + fetched_per_step / 2));
                        coming += fetched_per_step;
                    }
                    UNROLLED
                    for (size_t i = start; i < start + kAbreast; ++i) {
                        const Step& step = nodes[node[i]];
                        bool right = step.goes_right<ByLevels>(read(step.feature, row[i]), bits.data(), met_missing);
                        node[i] = step.next[right];
                    }
                }
            size_t walking = 0;
            for (size_t i = 0; i < count; ++i) {
                uint32_t at = node[i];
                leaves[place[i]] = at;
                node[walking] = at;
                place[walking] = place[i];
                row[walking] = row[i];
                walking += !nodes[at].is_leaf;
            }
            count = walking;
        }
        return met_missing;
    }
};

}  // namespace cleartree

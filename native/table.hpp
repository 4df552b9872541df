// Rows in memory, kept together by node: the passes over them that a search needs.
#pragma once
#include <memory>
#include <mutex>

#include "buffer.hpp"
#include "counting.hpp"
#include "masks.hpp"
#include "search_bins.hpp"
#include "summary.hpp"

namespace cleartree {

template <class Scorer>
class Table {
  public:
    using Row = typename Scorer::Row;
    using Lane = typename Scorer::Lane;
    using Gathered = std::vector<Found<Row>>;

    // Sets each node's `begin` and rows.
    Table(const Rules& rules, const Bins& bins, const Part& part, std::span<Node* const> nodes)
        : rules_(rules), bins_(bins), part_(part), stride_(Bins::stride(rules.columns())) {
        std::vector<size_t> next(nodes.size() + 1);
        if (part.slot.empty()) next[1] = part.rows;
        for (int32_t slot : part.slot) ++next[slot + 1];
        size_t kept = 0;
        for (size_t i = 0; i < nodes.size(); ++i) {
            nodes[i]->begin = next[i] = kept, nodes[i]->summary.rows = int64_t(next[i + 1]);
            kept += next[i + 1];
        }
        members_ = make_buffer<Row>(kept), spare_ = make_buffer<Row>(kept);
        auto* target = static_cast<const decltype(Row::target)*>(part.target);
        auto place = [&](Row& member, size_t row) {
            member.row = uint32_t(row), member.target = target[row];
            if constexpr (!std::is_const_v<decltype(Row::weight)>)
                member.weight = part.weight.empty() ? 1 : part.weight[row];
        };
        for (size_t row = 0; row < part.rows; ++row) {
            if (part.slot.empty())
                place(members_[row], row);
            else if (part.slot[row] >= 0)
                place(members_[next[part.slot[row]]++], row);
        }
    }

    std::span<const Column> columns() const { return part_.columns; }
    Row* first(const Node& node) const { return members_.get() + node.begin; }
    std::span<const Row> members(const Node& node) const { return {first(node), node.rows()}; }

    void summarise(Node& node, Crew crew) const {
        Summary& summary = node.summary;
        std::mutex mutex;
        if constexpr (!Scorer::kClassifies) {
            in_chunks(node, crew, [&](size_t, std::span<const Row> rows) {
                double low = kInfinity, high = -kInfinity;
                widen_range(rows, low, high);
                std::lock_guard lock(mutex);
                summary.low = std::min(summary.low, low), summary.high = std::max(summary.high, high);
            });
        }
        std::vector<Int128> sums(tally_size(rules_));
        in_chunks(node, crew, [&](size_t, std::span<const Row> rows) {
            if (rows.size() == node.rows()) return tally(rules_, summary, rows, sums.data());
            std::vector<Int128> own(sums.size());
            tally(rules_, summary, rows, own.data());
            std::lock_guard lock(mutex);
            for (size_t k = 0; k < sums.size(); ++k) sums[k] += own[k];
        });
        cleartree::summarise(rules_, sums.data(), summary);
        if constexpr (!Scorer::kAdditive) summarise_distance(rules_, members(node), summary);
    }

    // Adds the node's rows, measured in `frame`, to a histogram.
    void fill(const Node& node, const Frame& frame, int zoom, Lane* histogram, Crew crew) const {
        Counting<Scorer> counting(rules_, bins_, part_, frame, zoom, histogram);
        size_t chunks = chunk_count(node, crew), blocks = counting.blocks();
        crew.each(chunks * blocks,
                  [&](size_t task, int) { counting.add(chunk(node, task / blocks, chunks), task % blocks); });
    }

    // For each request, all of one node, its rows in some number of pieces.
    std::vector<std::vector<Gathered>> gather(const Node& node, std::span<const Reopening> requests, Crew crew) const {
        size_t chunks = chunk_count(node, crew);
        std::vector<std::vector<Gathered>> found(requests.size(), std::vector<Gathered>(chunks));
        std::vector<uint8_t> any_wanted;
        for (const Reopening& request : requests) {
            any_wanted.resize(any_wanted.size() + kBins);
            std::transform(request.wanted.begin(), request.wanted.end(), any_wanted.end() - kBins,
                           [](uint32_t pieces) { return pieces != 0; });
        }
        in_chunks(node, crew, [&](size_t piece, std::span<const Row> rows) {
            for (size_t r = 0; r < requests.size(); ++r)
                found[r][piece].reserve(std::min(requests[r].rows / chunks * 9 / 8 + 8, rows.size()));
            // A block's codes stay in the L1 cache while every request looks through them.
            const uint8_t* codes[kMaskBits];
            for (size_t start = 0; start < rows.size(); start += kMaskBits) {
                size_t size = std::min(kMaskBits, rows.size() - start);
                for (size_t i = 0; i < size; ++i) {
                    codes[i] = codes_of(rows[start + i]);
                    prefetch(codes_of(rows[std::min(start + i + kMaskBits, rows.size() - 1)]) + requests[0].column);
                }
                for (size_t r = 0; r < requests.size(); ++r) {
                    size_t column = requests[r].column;
                    const uint8_t* wanted = &any_wanted[r * kBins];
                    uint64_t hits = mask_of(size, [&](size_t i) { return wanted[codes[i][column]]; });
                    for (; hits; hits &= hits - 1) {
                        int i = __builtin_ctzll(hits);
                        found[r][piece].push_back({double(codes[i][column]), rows[start + i]});
                    }
                }
            }
            for (size_t r = 0; r < requests.size(); ++r) look_up(found[r][piece], requests[r]);
        });
        return found;
    }

    // Puts the left child's rows first, keeping their order so that passes move forward through memory.
    void divide(const Node& node, Crew crew) {
        const Split& split = node.split;
        size_t column = split.column, chunks = chunk_count(node, crew);
        constexpr uint8_t kDepends = 2;
        std::vector<uint8_t> goes_left(bins_.count(column), split.asks_if_missing());
        if (split.by_levels) {
            for (int32_t level : split.levels) goes_left[level + 1] = 1;
        } else if (!split.asks_if_missing()) {
            size_t last = bins_.bin(column, split.low);
            std::fill_n(goes_left.begin(), last, 1);
            goes_left[last] = bins_.bin(column, split.high) == last ? kDepends : 1;
        }
        goes_left[0] = split.missing_left;

        // Each chunk writes its left rows forward and its right rows backward, and then both are moved home.
        std::vector<size_t> lefts(chunks + 1);
        in_chunks(node, crew, [&](size_t piece, std::span<const Row> rows) {
            Row *start = spare_.get() + (rows.data() - members_.get()), *left = start, *right = start + rows.size() - 1;
            with_codes(part_, bins_, column, [&, sides = goes_left.data()](auto address, auto code) {
                deal_in_two<-1>(rows.data(), rows.size(), left, right, [&](size_t i) {
                    prefetch(address(rows[std::min(i + kMaskBits, rows.size() - 1)]));
                    size_t side = sides[code(rows[i])];
                    if (side == kDepends) [[unlikely]]
                        side = split.goes_left(part_.columns[column][rows[i].row]);
                    return side;
                });
            });
            lefts[piece + 1] = left - start;
        });
        std::partial_sum(lefts.begin(), lefts.end(), lefts.begin());
        in_chunks(node, crew, [&](size_t piece, std::span<const Row> rows) {
            const Row *start = spare_.get() + (rows.data() - members_.get()),
                      *middle = start + (lefts[piece + 1] - lefts[piece]);
            std::copy(start, middle, first(node) + lefts[piece]);
            std::reverse_copy(middle, start + rows.size(),
                              first(node) + lefts[chunks] + (rows.data() - first(node)) - lefts[piece]);
        });
    }

  private:
    const uint8_t* codes_of(const Row& member) const { return part_.codes + member.row * stride_; }

    static size_t chunk_count(const Node& node, Crew crew) {
        size_t needed = std::max<size_t>((node.rows() + kMostRows - 1) / kMostRows, 1), members = crew.size();
        return node.rows() < 1024 * members ? needed : (needed + members - 1) / members * members;
    }
    std::span<const Row> chunk(const Node& node, size_t piece, size_t chunks) const {
        return {first(node) + node.rows() * piece / chunks, first(node) + node.rows() * (piece + 1) / chunks};
    }
    template <class Task>
    void in_chunks(const Node& node, Crew crew, Task&& task) const {
        size_t chunks = chunk_count(node, crew);
        crew.each(chunks, [&](size_t piece, int) { task(piece, chunk(node, piece, chunks)); });
    }

    // Replaces each row's number by its bin, which `value` has held so far, and fetches the real value.
    void look_up(Gathered& found, const Reopening& request) const {
        part_.columns[request.column].with_cells([&](auto cells) {
            for (size_t i = 0; i < found.size(); ++i) {
                if (i + kAhead < found.size()) prefetch(cells.address(found[i + kAhead].member.row));
                found[i].value = cells[std::exchange(found[i].member.row, uint32_t(found[i].value))];
            }
        });
        if (!request.zoom) return;
        size_t kept = 0;
        for (auto [value, member] : found) {
            member.row = uint32_t(Bins::zoomed(bins_.of(request.column), member.row, value, int(request.zoom)));
            found[kept] = {value, member}, kept += request.wants(member.row);
        }
        found.resize(kept), found.shrink_to_fit();
    }

    const Rules& rules_;
    const Bins& bins_;
    const Part& part_;
    size_t stride_;
    std::unique_ptr<Row[]> members_, spare_;
};

}  // namespace cleartree

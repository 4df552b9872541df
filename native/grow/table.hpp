// Members in memory, kept together by node: the passes over them that a search needs.
#pragma once
#include <memory>
#include <mutex>
#include <numeric>

#include "grow/histogram.hpp"
#include "grow/summarise.hpp"
#include "split/bin_search.hpp"
#include "util/buffer.hpp"
#include "util/masks.hpp"

namespace cleartree {

// The members of some reopened bins, in any number of pieces.
template <class Member>
using Pieces = std::vector<std::vector<Found<Member>>>;

template <class Member>
class Table {
    using Members = std::span<const Member>;

  public:
    // Sets each node's `begin` and `size`.
    OUT_OF_LINE Table(const Job& job, const Part& part, Nodes nodes)
        : job_(job), rules_(job.rules), bins_(job.bins), part_(part) {
        std::vector<size_t> sizes(nodes.size() + 1);  // The first is of the rows in no node.
        if (part.slot.empty()) sizes[1] = part.rows;
        for (int32_t slot : part.slot) ++sizes[slot + 1];
        size_t kept = 0;
        std::vector<size_t> next;
        for (size_t slot = 0; slot < nodes.size(); ++slot) {
            nodes[slot]->begin = kept;
            nodes[slot]->size = sizes[slot + 1];
            next.push_back(kept);
            kept += sizes[slot + 1];
        }
        members_ = make_buffer<Member>(kept);
        spare_ = make_buffer<Member>(kept);
        if (part.slot.empty())
            for (size_t row = 0; row < part.rows; ++row) members_[row] = part.member<Member>(row);
        for (size_t row = 0; row < part.slot.size(); ++row)
            if (part.slot[row] >= 0) members_[next[part.slot[row]]++] = part.member<Member>(row);
    }

    Member* first(const Node& node) const { return members_.get() + node.begin; }
    Members members(const Node& node) const { return {first(node), node.size}; }

    OUT_OF_LINE std::shared_ptr<SortedRows<Member>> sort(const Node& node, Workers workers) const {
        const Codes codes(part_, node);
        std::vector<uint32_t> rows(node.size);
        for (size_t i = 0; i < node.size; ++i) rows[i] = codes.table_row(first(node)[i].row);
        auto lists = part_.sparse ? sort_columns(rules_, *part_.sparse, std::move(rows), node.begin, workers)
                                  : sort_columns(rules_, part_.columns, std::move(rows), node.begin, workers);
        return std::make_shared<SortedRows<Member>>(rules_, std::move(lists), targets(), members(node));
    }

    // Once a node has few of the rows among which its codes lie, each costs a trip to memory in every pass.
    OUT_OF_LINE void copy_codes_if_scattered(Node& node) {
        constexpr size_t kScattered = 8, kCacheBytes = 1 << 20;
        const Codes codes(part_, node);
        if (node.size * kScattered > codes.rows || codes.rows * codes.stride <= kCacheBytes) return;
        CodeCopy copy{node.size, make_buffer<uint8_t>(node.size * codes.stride), make_buffer<uint32_t>(node.size)};
        std::span<Member> own(first(node), node.size);
        for (size_t i = 0; i < own.size(); ++i) {
            const uint8_t* coming = codes.of(own[std::min(i + kMaskBits, own.size() - 1)].row);
            prefetch(coming);
            prefetch(coming + codes.stride - 1);
            std::memcpy(&copy.codes[i * codes.stride], codes.of(own[i].row), codes.stride);
            copy.table_rows[i] = codes.table_row(own[i].row);
            own[i].row = uint32_t(i);
        }
        node.codes = std::make_shared<CodeCopy>(std::move(copy));
    }

    OUT_OF_LINE void summarise(Node& node, Workers workers) const {
        Summary& summary = node.summary;
        bool one_tally_serves = !rules_.several_targets() && !rules_.criterion.in<AnySpreadCriterion>();
        if (!one_tally_serves || chunk_count(node, workers) == 1) {
            summary = summary_of(rules_, targets(), members(node));
            return;
        }
        std::mutex mutex;
        if constexpr (!kHasClass<Member>) {
            in_chunks(node, workers, [&](size_t, Members chunk) {
                double low = kInfinity, high = -kInfinity;
                widen_range(chunk, low, high);
                std::lock_guard lock(mutex);
                summary.low = std::min(summary.low, low);
                summary.high = std::max(summary.high, high);
            });
        }
        std::vector<Int128> sums(tally_size(rules_, rules_.classes()));
        in_chunks(node, workers, [&](size_t, Members chunk) {
            std::vector<Int128> own(sums.size());
            tally(rules_, summary, chunk, own);
            std::lock_guard lock(mutex);
            for (size_t k = 0; k < sums.size(); ++k) sums[k] += own[k];
        });
        summarise_tally(rules_, sums, summary);
    }

    // Of the two sides of a split that need not be the node's own. No member is moved.
    OUT_OF_LINE std::array<Summary, 2> summarise_sides(const Node& node, const Split& split) const {
        auto sides = make_buffer<Member>(node.size);
        size_t left_size = partition(members(node), Codes(part_, node), split, sides.get());
        Members all(sides.get(), node.size);
        return {summary_of(rules_, targets(), all.first(left_size)),
                summary_of(rules_, targets(), all.subspan(left_size))};
    }

    // Adds the node's members, measured in `frame`, to a histogram.
    template <BinnedScorer AnyScorer>
    void fill(const Node& node, const Frame& frame, int zoom, typename AnyScorer::Lane* histogram,
              Workers workers) const {
        HistogramBuilder<AnyScorer> builder(job_, part_, Codes(part_, node), frame, zoom, histogram);
        size_t chunks = chunk_count(node, workers), blocks = builder.blocks();
        workers.each(chunks * blocks,
                     [&](size_t task, int) { builder.add(chunk_of(node, task / blocks, chunks), task % blocks); });
    }

    // The answer to each request. They are all of one node.
    OUT_OF_LINE std::vector<Pieces<Member>> gather(const Node& node, std::span<const Reopening> requests,
                                                   Workers workers) const {
        size_t chunks = chunk_count(node, workers);
        std::vector<Pieces<Member>> found(requests.size());
        std::vector<uint8_t> any_wanted(requests.size() * kBins);
        for (size_t r = 0; r < requests.size(); ++r) {
            found[r].resize(chunks);
            for (size_t bin = 0; bin < kBins; ++bin) any_wanted[r * kBins + bin] = requests[r].wanted[bin] != 0;
        }
        in_chunks(node, workers, [&](size_t piece, Members chunk) {
            const Codes codes(part_, node);
            const size_t first_column = requests[0].column;
            for (size_t r = 0; r < requests.size(); ++r)
                found[r][piece].reserve(std::min(requests[r].size / chunks * 9 / 8 + 8, chunk.size()));
            // A block's codes stay in the L1 cache while every request looks through them.
            const uint8_t* rows[kMaskBits];
            for (size_t start = 0; start < chunk.size(); start += kMaskBits) {
                size_t size = std::min(kMaskBits, chunk.size() - start);
                for (size_t i = 0; i < size; ++i) {
                    rows[i] = codes.of(chunk[start + i].row);
                    prefetch(codes.of(chunk[std::min(start + i + kMaskBits, chunk.size() - 1)].row) + first_column);
                }
                for (size_t r = 0; r < requests.size(); ++r) {
                    size_t column = requests[r].column;
                    const uint8_t* wanted = &any_wanted[r * kBins];
                    uint64_t hits = mask_of(size, [&](size_t i) { return wanted[rows[i][column]]; });
                    auto& own = found[r][piece];
                    for (; hits; hits &= hits - 1) {
                        int i = std::countr_zero(hits);
                        Member member = chunk[start + i];
                        member.row = codes.table_row(member.row);
                        own.push_back({double(rows[i][column]), member});
                    }
                }
            }
            for (size_t r = 0; r < requests.size(); ++r) look_up(found[r][piece], requests[r]);
        });
        return found;
    }

    // Puts the left child's members first, keeping their order so that passes move forward through memory.
    // Gives how many they are.
    OUT_OF_LINE size_t divide(const Node& node, Workers workers) {
        size_t chunks = chunk_count(node, workers);
        auto spare_for = [&](Members chunk) { return spare_.get() + (chunk.data() - members_.get()); };
        std::vector<size_t> lefts_before(chunks + 1);
        in_chunks(node, workers, [&](size_t piece, Members chunk) {
            lefts_before[piece + 1] = partition(chunk, Codes(part_, node), node.split, spare_for(chunk));
        });
        std::partial_sum(lefts_before.begin(), lefts_before.end(), lefts_before.begin());
        in_chunks(node, workers, [&](size_t piece, Members chunk) {
            const Member* start = spare_for(chunk);
            const Member* middle = start + (lefts_before[piece + 1] - lefts_before[piece]);
            size_t rights_before = (chunk.data() - first(node)) - lefts_before[piece];
            std::copy(start, middle, first(node) + lefts_before[piece]);
            std::reverse_copy(middle, start + chunk.size(), first(node) + lefts_before[chunks] + rights_before);
        });
        return lefts_before[chunks];
    }

  private:
    static constexpr uint8_t kEitherSide = 2;

    Targets<Member> targets() const { return part_.targets<Member>(); }

    static size_t chunk_count(const Node& node, Workers workers) {
        size_t needed = std::max<size_t>((node.size + kMostMembers - 1) / kMostMembers, 1);
        size_t threads = workers.size();
        return node.size < 1024 * threads ? needed : (needed + threads - 1) / threads * threads;
    }
    Members chunk_of(const Node& node, size_t piece, size_t chunks) const {
        return {first(node) + node.size * piece / chunks, first(node) + node.size * (piece + 1) / chunks};
    }
    void in_chunks(const Node& node, Workers workers, Callback<size_t, Members> task) const {
        size_t chunks = chunk_count(node, workers);
        workers.each(chunks, [&](size_t piece, int) { task(piece, chunk_of(node, piece, chunks)); });
    }

    // For each bin of the split's column: 1 for left, 0 for right, or kEitherSide.
    std::vector<uint8_t> sides_of_bins(const Split& split) const {
        std::vector<uint8_t> sides(bins_.count(split.column), split.asks_if_missing());
        if (split.by_levels) {
            for (int32_t level : split.levels) sides[level + 1] = 1;
        } else if (!split.asks_if_missing()) {
            size_t last = bins_.bin(split.column, split.low);
            std::fill_n(sides.begin(), last, 1);
            sides[last] = bins_.bin(split.column, split.high) == last ? kEitherSide : 1;
        }
        sides[0] = split.missing_left;
        return sides;
    }

    // Writes the members that go left forward from `out`, and the others backward from its end. Counts the first.
    OUT_OF_LINE size_t partition(Members chunk, const Codes codes, const Split& split, Member* out) const {
        Member* left = out;
        Member* right = out + chunk.size() - 1;
        const Column values = part_.columns[split.column];
        auto goes_left = [&](size_t i) OUT_OF_LINE { return split.goes_left(values[codes.table_row(chunk[i].row)]); };
        if (bins_.empty()) {
            for (size_t i = 0; i < chunk.size(); ++i) *(goes_left(i) ? left++ : right--) = chunk[i];
            return left - out;
        }
        const std::vector<uint8_t> side_list = sides_of_bins(split);
        const uint8_t* sides = side_list.data();
        const size_t column = split.column;
        // A column of bytes takes fewer trips to memory than the rows of codes, unless those have been copied.
        if (rules_.unordered(column) && values.stride == 1 && !codes.table_rows) {
            const Cells<int8_t> levels{values.data, 1};
            partition_into<-1>(chunk.data(), chunk.size(), left, right,
                               [&](size_t i) INLINED { return sides[levels.raw(chunk[i].row) + 1]; });
            return left - out;
        }
        if (bins_.wide(column)) {
            auto side_of = [&](size_t i) OUT_OF_LINE { return sides[values.level(codes.table_row(chunk[i].row)) + 1]; };
            partition_into<-1>(chunk.data(), chunk.size(), left, right, side_of);
            return left - out;
        }
        const uint8_t* first_code = codes.first + column;
        const size_t stride = codes.stride, last = chunk.size() - 1;
        const Member* own = chunk.data();
        partition_into<-1>(own, chunk.size(), left, right, [&](size_t i) INLINED {
            prefetch(first_code + own[std::min(i + kMaskBits, last)].row * stride);
            size_t side = sides[first_code[own[i].row * stride]];
            if (side == kEitherSide) [[unlikely]]
                side = goes_left(i);
            return side;
        });
        return left - out;
    }

    // Replaces each member's row by its bin, which `value` has held so far, and fetches the real value.
    OUT_OF_LINE void look_up(std::vector<Found<Member>>& found, const Reopening& request) const {
        part_.columns[request.column].with_cells([&](auto cells) {
            for (size_t i = 0; i < found.size(); ++i) {
                if (i + kAhead < found.size()) prefetch(cells.address(found[i + kAhead].member.row));
                auto bin = uint32_t(found[i].value);
                found[i].value = cells[found[i].member.row];
                found[i].member.row = bin;
            }
        });
        if (!request.zoom) return;
        size_t kept = 0;
        for (auto [value, member] : found) {
            member.row = uint32_t(Bins::zoomed(bins_.of(request.column), member.row, value, int(request.zoom)));
            found[kept] = {value, member};
            kept += request.wants(member.row);
        }
        found.erase(found.begin() + kept, found.end());
        found.shrink_to_fit();
    }

    const Job& job_;
    const Rules& rules_;
    const Bins& bins_;
    const Part& part_;
    std::unique_ptr<Member[]> members_, spare_;
};

}  // namespace cleartree

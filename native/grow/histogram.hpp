// Adding members to a histogram, a block of columns at a time.
#pragma once
#include <mutex>

#include "grow/codes.hpp"
#include "split/scorer.hpp"

namespace cleartree {

constexpr size_t kZoomRun = 128;  // Rows that stay in cache while each column is read from them.

// Writes the bins at a zoom of up to kZoomRun rows.
OUT_OF_LINE inline void find_zoomed_bins(const Rules& rules, const Bins& bins, const Part& part, const Codes& codes,
                                         size_t column, int zoom, std::span<const uint32_t> rows,
                                         uint32_t* __restrict out) {
    for (size_t i = 0; i < rows.size(); ++i) out[i] = codes.of(rows[i])[column];
    if (rules.unordered(column)) return;
    double values[kZoomRun];
    part.columns[column].with_cells([&](auto cells) {
        for (size_t i = 0; i < rows.size(); ++i) values[i] = cells[codes.table_row(rows[i])];
    });
    const double* edges = bins.of(column);
    for (size_t i = 0; i < rows.size(); ++i) out[i] = uint32_t(Bins::zoomed(edges, out[i], values[i], zoom));
}

template <BinnedScorer AnyScorer>
class HistogramBuilder {
    using Member = typename AnyScorer::Member;
    using Lane = typename AnyScorer::Lane;
    using Counter = typename AnyScorer::Counter;
    using Entry = typename AnyScorer::Entry;
    struct Block {
        size_t first, width;
    };

  public:
    HistogramBuilder(const Job& job, const Part& part, const Codes& codes, const Frame& frame, int zoom,
                     Lane* histogram)
        : rules_(job.rules),
          bins_(job.bins),
          part_(part),
          codes_(codes),
          frame_(frame),
          zoom_(zoom),
          histogram_(histogram) {
        size_t column_bytes = (kBins << zoom) * AnyScorer::counters(rules_) * sizeof(Counter);
        size_t most_columns = std::clamp<size_t>(kBlockBytes / column_bytes, 4, kBlockColumns);
        for (size_t j = 0; j < rules_.columns(); ++j) {
            bool joins = j && !bins_.wide(j) && !bins_.wide(j - 1) && blocks_.back().width < most_columns;
            if (joins)
                ++blocks_.back().width;
            else
                blocks_.push_back({j, 1});
        }
    }

    size_t blocks() const { return blocks_.size(); }

    // Any number of threads may add at once.
    void add(std::span<const Member> members, size_t block_number) {
        const size_t per_bin = AnyScorer::counters(rules_);
        const Block block = blocks_[block_number];
        if (bins_.wide(block.first)) {
            std::lock_guard lock(wide_mutex_);
            return count_wide(members, block.first);
        }
        // Counters are evenly spaced, so that the inner loop looks up no offsets.
        size_t spacing = 0;
        for (size_t j = 0; j < block.width; ++j)
            spacing = std::max(spacing, bins_.count(block.first + j, zoom_) * per_bin);
        spacing += kSkew;
        std::vector<Counter> counters(block.width * spacing);
        if (zoom_)
            count_zoomed(members, block, counters.data(), spacing);
        else if (members.size() >= kFewestForPairs && can_pair(block))
            count_in_pairs(members, block, counters.data(), spacing);
        else
            count(members, block, counters.data(), spacing);
        std::lock_guard lock(mutex_);
        for (size_t j = 0; j < block.width; ++j) {
            std::span sums(sums_of(block.first + j), sums_of(block.first + j + 1));
            AnyScorer::add_counters(frame_, sums, &counters[j * spacing]);
        }
    }

  private:
    static constexpr size_t kBlockColumns = 64, kBlockBytes = 1 << 19;
    static constexpr size_t kFewestForPairs = 512, kMostPairCounters = 2048;
    static constexpr size_t kSkew =
        64 / sizeof(Counter);  // Keeps columns' counters from all landing in the same cache sets.

    Lane* sums_of(size_t column) const { return histogram_ + bins_.start(column, zoom_) * AnyScorer::lanes(rules_); }

    OUT_OF_LINE void count(std::span<const Member> members, Block block, Counter* counters, size_t spacing) const {
        const size_t per_bin = AnyScorer::counters(rules_), stride = codes_.stride;
        const Frame frame = frame_;
        const uint8_t* all_codes = codes_.first + block.first;
        for (size_t i = 0; i < members.size(); ++i) {
            const uint8_t* coming = all_codes + members[std::min(i + kAhead, members.size() - 1)].row * stride;
            prefetch(coming);
            prefetch(coming + block.width - 1);
            const Entry entry(rules_, frame, members[i]);
            const uint8_t* codes = all_codes + members[i].row * stride;
            const uint8_t* end = codes + block.width;
            Counter* column = counters;
            auto count_word = [&](auto word) INLINED {  // One load serves several columns.
                std::memcpy(&word, codes, sizeof word);
                codes += sizeof word;
                UNROLLED
                for (size_t k = 0; k < sizeof word; ++k) {
                    entry.add_to(column + uint8_t(word >> (8 * k)) * per_bin);
                    column += spacing;
                }
            };
            while (end - codes >= 8) count_word(uint64_t());
            if (end - codes >= 4) count_word(uint32_t());
            while (codes != end) count_word(uint8_t());
        }
    }

    bool can_pair(Block block) const {
        for (size_t j = block.first; j + 1 < block.first + block.width; j += 2)
            if (bins_.count(j) * bins_.count(j + 1) * AnyScorer::counters(rules_) > kMostPairCounters) return false;
        return true;
    }

    // Two columns of few bins are counted in one table of their combinations, which halves the additions.
    OUT_OF_LINE void count_in_pairs(std::span<const Member> members, Block block, Counter* counters,
                                    size_t spacing) const {
        const size_t per_bin = AnyScorer::counters(rules_), stride = codes_.stride, pairs = block.width / 2;
        const Frame frame = frame_;
        uint32_t starts[kBlockColumns / 2 + 1] = {}, steps[kBlockColumns / 2];
        for (size_t p = 0; p < pairs; ++p) {
            steps[p] = uint32_t(bins_.count(block.first + 2 * p + 1) * per_bin);
            starts[p + 1] = uint32_t(starts[p] + bins_.count(block.first + 2 * p) * steps[p]);
        }
        std::vector<Counter> joint(starts[pairs]);
        Counter* __restrict tables = joint.data();
        const uint8_t* all_codes = codes_.first + block.first;
        for (size_t i = 0; i < members.size(); ++i) {
            const uint8_t* coming = all_codes + members[std::min(i + kAhead, members.size() - 1)].row * stride;
            prefetch(coming);
            prefetch(coming + block.width - 1);
            const Entry entry(rules_, frame, members[i]);
            const uint8_t* codes = all_codes + members[i].row * stride;
            UNROLLED
            for (size_t p = 0; p < pairs; ++p)
                entry.add_to(tables + starts[p] + codes[2 * p] * steps[p] + codes[2 * p + 1] * per_bin);
            if (block.width % 2) entry.add_to(counters + 2 * pairs * spacing + codes[2 * pairs] * per_bin);
        }
        for (size_t p = 0; p < pairs; ++p) {
            Counter* first = counters + 2 * p * spacing;
            Counter* second = first + spacing;
            for (size_t row = starts[p]; row < starts[p + 1]; row += steps[p], first += per_bin)
                for (size_t bin = 0; bin < steps[p]; bin += per_bin)
                    for (size_t k = 0; k < per_bin; ++k) {
                        first[k] += joint[row + bin + k];
                        second[bin + k] += joint[row + bin + k];
                    }
        }
    }

    OUT_OF_LINE void count_zoomed(std::span<const Member> members, Block block, Counter* counters,
                                  size_t spacing) const {
        const size_t per_bin = AnyScorer::counters(rules_);
        std::vector<Entry> entries;
        uint32_t rows[kZoomRun], bins[kZoomRun];
        for (size_t start = 0; start < members.size(); start += kZoomRun) {
            const size_t count = std::min(kZoomRun, members.size() - start);
            entries.clear();
            for (size_t i = 0; i < count; ++i) {
                rows[i] = members[start + i].row;
                entries.emplace_back(rules_, frame_, members[start + i]);
            }
            for (size_t j = 0; j < block.width; ++j) {
                find_zoomed_bins(rules_, bins_, part_, codes_, block.first + j, zoom_, {rows, count}, bins);
                Counter* column = counters + j * spacing;
                for (size_t i = 0; i < count; ++i) entries[i].add_to(column + bins[i] * per_bin);
            }
        }
    }

    void count_wide(std::span<const Member> members, size_t column) const {
        const size_t lanes = AnyScorer::lanes(rules_);
        const Column levels = part_.columns[column];
        Lane* sums = sums_of(column);
        for (const Member& member : members) {
            size_t bin = levels.level(codes_.table_row(member.row)) + 1;
            Entry(rules_, frame_, member).add_to(sums + bin * lanes);
        }
    }

    const Rules& rules_;
    const Bins& bins_;
    const Part& part_;
    const Codes codes_;
    const Frame frame_;
    const int zoom_;
    Lane* histogram_;
    std::vector<Block> blocks_;
    std::mutex mutex_, wide_mutex_;
};

}  // namespace cleartree

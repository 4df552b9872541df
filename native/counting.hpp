// Adding rows to a histogram, a block of columns at a time.
#pragma once
#include <mutex>

#include "bins.hpp"
#include "engine.hpp"

namespace cleartree {

constexpr size_t kAhead = 24;  // How many rows before its use a cell is prefetched.
constexpr size_t kMostRows = 65535;  // In one call to `add`, so that 16-bit counters cannot overflow.

// Calls loop(address, code), two functions of a member, for a column of either width.
template <class Loop>
void with_codes(const Part& part, const Bins& bins, size_t column, Loop&& loop) {
    if (!bins.wide(column)) {
        auto address = [codes = part.codes + column, stride = Bins::stride(part.columns.size())](const auto& member) {
            return codes + member.row * stride;
        };
        return loop(address, [=](const auto& member) { return size_t(*address(member)); });
    }
    part.columns[column].with_cells([&](auto cells) {
        loop([=](const auto& member) { return cells.address(member.row); },
             [=](const auto& member) { return size_t(cells.raw(member.row) + 1); });
    });
}

template <class Scorer>
class Counting {
    using Row = typename Scorer::Row;
    using Lane = typename Scorer::Lane;
    using Counter = typename Scorer::Counter;

  public:
    Counting(const Rules& rules, const Bins& bins, const Part& part, const Frame& frame, int zoom, Lane* histogram)
        : rules_(rules), bins_(bins), part_(part), frame_(frame), zoom_(zoom), histogram_(histogram) {
        size_t column_bytes = (kBins << zoom) * Scorer::lanes(rules) * sizeof(Counter);
        size_t most_columns = std::min(kBlockColumns, std::max<size_t>(kBlockBytes / column_bytes, 4));
        for (size_t j = 0; j < rules.columns(); ++j) {
            bool joins = j && !bins.wide(j) && !bins.wide(j - 1) && j - blocks_.back().first < most_columns;
            if (joins)
                ++blocks_.back().second;
            else
                blocks_.push_back({j, j + 1});
        }
    }

    size_t blocks() const { return blocks_.size(); }

    // Any number of threads may add at once.
    void add(std::span<const Row> rows, size_t block) {
        const size_t lanes = Scorer::lanes(rules_);
        auto [first, last] = blocks_[block];
        if (bins_.wide(first)) {
            std::lock_guard lock(wide_mutex_);
            return count_wide(rows, first, histogram_ + bins_.start(first, zoom_) * lanes);
        }
        // Counters are evenly spaced, so that the inner loop looks up no offsets.
        size_t spacing = 0;
        for (size_t j = first; j < last; ++j) spacing = std::max(spacing, bins_.count(j, zoom_) * lanes);
        spacing += kSkew;
        std::vector<Counter> counters((last - first) * spacing);
        if (zoom_)
            count_zoomed(rows, first, last - first, counters.data(), spacing);
        else
            count(rows, first, last - first, counters.data(), spacing);
        std::lock_guard lock(mutex_);
        for (size_t j = first; j < last; ++j) {
            Lane* sums = histogram_ + bins_.start(j, zoom_) * lanes;
            std::transform(sums, sums + bins_.count(j, zoom_) * lanes, &counters[(j - first) * spacing], sums,
                           std::plus());
        }
    }

  private:
    static constexpr size_t kBlockColumns = 64, kBlockBytes = 1 << 19;
    static constexpr size_t kSkew = 32;  // Keeps columns' counters from all landing in the same cache sets.

    void count(std::span<const Row> rows, size_t first, size_t width, Counter* counters, size_t spacing) const {
        const size_t lanes = Scorer::lanes(rules_), stride = Bins::stride(rules_.columns());
        const Frame frame = frame_;
        const uint8_t* all_codes = part_.codes + first;
        for (size_t i = 0; i < rows.size(); ++i) {
            const uint8_t* coming = all_codes + rows[std::min(i + kAhead, rows.size() - 1)].row * stride;
            prefetch(coming), prefetch(coming + width - 1);
            const typename Scorer::Entry entry(rules_, frame, rows[i]);
            const uint8_t *codes = all_codes + rows[i].row * stride, *end = codes + width;
            Counter* column = counters;
            auto count_word = [&](auto word) {  // One load serves several columns.
                std::memcpy(&word, codes, sizeof word), codes += sizeof word;
                for (size_t k = 0; k < sizeof word; ++k, column += spacing)
                    entry.add_to(column + uint8_t(word >> 8 * k) * lanes);
            };
            while (end - codes >= 8) count_word(uint64_t());
            if (end - codes >= 4) count_word(uint32_t());
            while (codes != end) count_word(uint8_t());
        }
    }

    void count_zoomed(std::span<const Row> rows, size_t first, size_t width, Counter* counters, size_t spacing) const {
        constexpr size_t kRun = 128;  // Rows that stay in cache while each column is read from them.
        const size_t lanes = Scorer::lanes(rules_), stride = Bins::stride(rules_.columns());
        const int zoom = zoom_;
        std::vector<typename Scorer::Entry> entries;
        for (; !rows.empty(); rows = rows.subspan(entries.size())) {
            entries.clear();
            for (const Row& member : rows.first(std::min(kRun, rows.size())))
                entries.emplace_back(rules_, frame_, member);
            const size_t count = entries.size();
            for (size_t j = first; j < first + width; ++j) {
                uint32_t bins[kRun];
                for (size_t i = 0; i < count; ++i) bins[i] = part_.codes[rows[i].row * stride + j];
                if (!rules_.unordered(j)) {
                    double values[kRun];
                    part_.columns[j].with_cells([&](auto cells) {
                        for (size_t i = 0; i < count; ++i) values[i] = cells[rows[i].row];
                    });
                    for (size_t i = 0; i < count; ++i)
                        bins[i] = uint32_t(Bins::zoomed(bins_.of(j), bins[i], values[i], zoom));
                }
                Counter* column = counters + (j - first) * spacing;
                for (size_t i = 0; i < count; ++i) entries[i].add_to(column + bins[i] * lanes);
            }
        }
    }

    void count_wide(std::span<const Row> rows, size_t column, Lane* sums) const {
        const size_t lanes = Scorer::lanes(rules_);
        with_codes(part_, bins_, column, [&](auto, auto code) {
            for (const Row& member : rows)
                typename Scorer::Entry(rules_, frame_, member).add_to(sums + code(member) * lanes);
        });
    }

    const Rules& rules_;
    const Bins& bins_;
    const Part& part_;
    const Frame frame_;
    const int zoom_;
    Lane* histogram_;
    std::vector<std::pair<size_t, size_t>> blocks_;
    std::mutex mutex_, wide_mutex_;
};

}  // namespace cleartree

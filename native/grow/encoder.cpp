#include "grow/encoder.hpp"

#include <memory>

#include "util/random.hpp"
#include "util/sorting.hpp"
#include "util/vectors.hpp"

namespace cleartree {
namespace {

constexpr size_t kBlock = 256;  // Rows that stay in cache while each column is read from them.

struct ValueCount {
    double value;
    size_t count;
};

// The rows are spread over the table without a period that the data could share.
std::vector<ValueCount> sample_values(const Column& column, size_t rows, size_t sample) {
    std::vector<Keyed> values(sample);
    const double spacing = double(rows) / double(sample);
    for (size_t i = 0; i < sample; ++i) {
        size_t jitter = ((scramble(i) >> 32) * size_t(spacing)) >> 32;
        values[i].value = column[std::min(size_t(double(i) * spacing) + jitter, rows - 1)];
    }
    std::erase_if(values, [](Keyed keyed) { return std::isnan(keyed.value); });
    Sorter<Keyed>()(values);
    std::vector<ValueCount> distinct;
    for (auto [value, index] : values) {
        if (distinct.empty() || distinct.back().value != value) distinct.push_back({value, 0});
        ++distinct.back().count;
    }
    return distinct;
}

// For bins of about `share` rows each.
std::vector<double> edges_for(std::span<const ValueCount> distinct, size_t share) {
    std::vector<double> edges;
    edges.reserve(2 * kBins);
    auto cut_at = [&](double edge) {
        if (std::isfinite(edge) && (edges.empty() || edges.back() < edge)) edges.push_back(edge);
    };
    size_t held = 0;
    for (auto [value, count] : distinct) {
        if (count >= share) cut_at(just_below(value));
        held += count;
        if (held < share) continue;
        if (edges.size() > kBins) break;
        cut_at(value);
        held = 0;
    }
    return edges;
}

// Even cells over a column's edges. A value's cell leaves only the few edges within it to search.
class EdgeGrid {
  public:
    EdgeGrid(const Bins& bins, size_t column) {
        const size_t count = bins.count(column) - 2;
        const double* edges = bins.of(column);
        edges_[0] = kInfinity;  // It is never looked at, except by missing values.
        std::copy_n(edges, kBins, &edges_[1]);
        if (count > 1) {
            low_ = std::isnormal(edges[0]) ? edges[0] : 0;  // Arithmetic is slow on the edge just below zero.
            scale_ = std::min((kCells - 2) / (edges[count - 1] - edges[0]), 0x1p1000);
        }
        std::array<uint8_t, kCells> in_cell{};
        for (size_t edge = 0; edge < count; ++edge) ++in_cell[cell_of(edges[edge], low_, scale_)];
        halvings_ = int(std::bit_ceil(unsigned(ceiling_log2(int64_t(std::ranges::max(in_cell)) + 1))));
        const size_t last_start = kBins + 1 - (size_t(1) << halvings_);
        size_t bin = 1;
        first_bin_[0] = 0;
        for (int cell = 1; cell < kCells; ++cell) {
            first_bin_[cell] = uint8_t(std::min(bin, last_start));
            bin += in_cell[cell];
        }
    }

    // Of up to kBlock values. Their codes are `step` apart.
    void encode(std::span<const double> values, uint8_t* codes, size_t step) const {
        int32_t cells[kBlock];
        with_widest_vectors([values, out = cells, low = low_, scale = scale_] {
            for (size_t i = 0; i < values.size(); ++i) out[i] = cell_of(values[i], low, scale);
        });
        search_cells(values, cells, codes, step);
    }

  private:
    static constexpr int kCells = 2048;

    // Never decreases as the value grows, which is all that exactness needs. Cell 0 is for missing values.
    static int cell_of(double value, double low, double scale) {
        double place = (value - low) * scale;
        place = place > 1 ? place : 1;
        place = place < kCells - 1 ? place : kCells - 1;
        return int(value == value ? place : 0);
    }

    template <int Halvings = 1>
    void search_cells(std::span<const double> values, const int32_t* cells, uint8_t* __restrict codes,
                      size_t step) const {
        if constexpr (Halvings < 8)
            if (halvings_ > Halvings) return search_cells<2 * Halvings>(values, cells, codes, step);
        for (size_t i = 0; i < values.size(); ++i) {
            size_t bin = first_bin_[cells[i]];
            UNROLLED
            for (int half = (1 << Halvings) / 2; half; half /= 2)
                bin += size_t(edges_[bin + half - 1] < values[i]) * half;
            codes[i * step] = uint8_t(bin);
        }
    }

    std::array<double, kBins + 1> edges_;  // The top of each bin.
    double low_ = 0, scale_ = 0;
    int halvings_;
    std::array<uint8_t, kCells> first_bin_;
};

// An unordered column has no grid. `codes` is that of the column's first row.
void encode_block(const Column& column, const EdgeGrid* grid, size_t first, size_t last, uint8_t* codes, size_t step) {
    double values[kBlock];
    column.with_cells([&](auto cells) {
        if (grid) {
            UNROLLED
            for (size_t row = first; row < last; ++row) values[row - first] = cells[row];
        } else {
            uint8_t* code = codes + first * step;
            const size_t stride = step, end = last;  // Copies, which no byte that is written can change.
            UNROLLED
            for (size_t row = first; row < end; ++row) {
                *code = uint8_t(int32_t(cells.raw(row)) + 1);
                code += stride;
            }
        }
    });
    if (grid) grid->encode({values, last - first}, codes + first * step, step);
}

}  // namespace

void choose_edges(const Column& column, size_t rows, size_t sample, double* edges) {
    std::vector<ValueCount> distinct = sample_values(column, rows, sample);
    size_t share = distinct.size() / (kBins - 2) + 1;
    std::vector<double> chosen = edges_for(distinct, share);
    while (chosen.size() > kBins - 2) {
        share += share / 8 + 1;
        chosen = edges_for(distinct, share);
    }
    chosen.resize(kBins, kInfinity);
    std::ranges::copy(chosen, edges);
}

void encode_table(const Rules& rules, const Bins& bins, std::span<const Column> columns, size_t rows, uint8_t* codes,
                  ThreadPool& pool) {
    std::vector<std::unique_ptr<EdgeGrid>> grids(columns.size());
    for (size_t j = 0; j < columns.size(); ++j)
        if (!rules.unordered(j)) grids[j] = std::make_unique<EdgeGrid>(bins, j);
    const size_t step = Bins::stride(columns.size());
    const size_t task_rows = std::max<size_t>(std::min((1 << 19) / step, rows / 8), kBlock);
    pool.each((rows + task_rows - 1) / task_rows, [&](size_t task, int) {
        const size_t end = std::min(rows, (task + 1) * task_rows);
        for (size_t first = task * task_rows; first < end; first += kBlock) {
            const size_t last = std::min(end, first + kBlock);
            for (size_t j = 0; j < columns.size(); ++j) {
                for (size_t row = last + j % 8; row < std::min(end, last + kBlock); row += 8)
                    prefetch(columns[j].address(row));
                encode_block(columns[j], grids[j].get(), first, last, codes + j, step);
            }
        }
    });
}

}  // namespace cleartree

#include "grow/encoder.hpp"

#include <memory>
#include <stdexcept>

#include "util/random.hpp"
#include "util/sorting.hpp"
#include "util/vectors.hpp"

namespace cleartree {
namespace {

constexpr size_t kBlock = 256;  // Rows that stay in cache while each column is read from them.
constexpr size_t kTileColumns = 8;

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

    // Of up to kBlock values.
    void encode(std::span<const double> values, uint8_t* codes) const {
        int32_t cells[kBlock];
        with_widest_vectors([values, out = cells, low = low_, scale = scale_] {
            for (size_t i = 0; i < values.size(); ++i) out[i] = cell_of(values[i], low, scale);
        });
        search_cells(values, cells, codes);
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
    void search_cells(std::span<const double> values, const int32_t* cells, uint8_t* __restrict codes) const {
        if constexpr (Halvings < 8)
            if (halvings_ > Halvings) return search_cells<2 * Halvings>(values, cells, codes);
        UNROLLED
        for (size_t i = 0; i < values.size(); ++i) {
            size_t bin = first_bin_[cells[i]];
            UNROLLED
            for (int half = (1 << Halvings) / 2; half; half /= 2)
                bin += size_t(edges_[bin + half - 1] < values[i]) * half;
            codes[i] = uint8_t(bin);
        }
    }

    std::array<double, kBins + 1> edges_;  // The top of each bin.
    double low_ = 0, scale_ = 0;
    int halvings_;
    std::array<uint8_t, kCells> first_bin_;
};

// Calls loop(cells), with vectors where the cells are bytes that lie side by side, as most levels do.
template <class Loop>
void with_levels(const Column& column, const Loop& loop) {
    if (column.type == Column::kInt8 && column.stride == 1)
        with_widest_vectors([&] { loop(Cells<int8_t>{column.data, 1}); });
    else
        column.with_cells(loop);
}

// An unordered column has no grid.
void encode_block(const Column& column, const EdgeGrid* grid, size_t first, size_t count, uint8_t* codes) {
    if (!grid)
        return with_levels(column, [=](auto cells) {
            // Copies, which no byte that is written can change.
            const size_t start = first, size = count;
            uint8_t* __restrict out = codes;
            for (size_t i = 0; i < size; ++i) out[i] = uint8_t(int32_t(cells.raw(start + i)) + 1);
        });
    double values[kBlock];
    column.with_cells([&](auto cells) {
        UNROLLED
        for (size_t i = 0; i < count; ++i) values[i] = cells[first + i];
    });
    grid->encode({values, count}, codes);
}

using Tile = uint8_t[kTileColumns][kBlock];

// Turns a tile's columns into rows that are `step` apart. A word at a time is several times quicker than a byte.
void write_rows(const Tile& tile, size_t width, size_t count, uint8_t* codes, size_t step) {
    if (width < kTileColumns) {
        for (size_t j = 0; j < width; ++j)
            for (size_t i = 0; i < count; ++i) codes[i * step + j] = tile[j][i];
        return;
    }
    uint64_t words[kBlock];
    with_widest_vectors([columns = tile, rows = words] {
        const auto* __restrict from = columns;
        uint64_t* __restrict to = rows;
        for (size_t i = 0; i < kBlock; ++i) {
            uint64_t word = 0;
            UNROLLED
            for (size_t j = 0; j < kTileColumns; ++j) word |= uint64_t(from[j][i]) << (8 * j);
            to[i] = word;
        }
    });
    UNROLLED
    for (size_t i = 0; i < count; ++i) std::memcpy(codes + i * step, &words[i], sizeof words[i]);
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

void check_levels(const Rules& rules, std::span<const Column> columns, size_t first, size_t last) {
    for (size_t j = 0; j < columns.size(); ++j) {
        if (!rules.unordered(j) || columns[j].type == Column::kAbsent) continue;
        bool have_bins = false;
        with_levels(columns[j], [&](auto cells) {
            typename decltype(cells)::Type least = -1, most = -1;
            for (size_t row = first; row < last; ++row) {
                least = std::min(least, cells.raw(row));
                most = std::max(most, cells.raw(row));
            }
            have_bins = least == -1 && most < rules.levels[j];
        });
        if (!have_bins) throw std::invalid_argument("A level's code is not one of its column's.");
    }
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
        check_levels(rules, columns, task * task_rows, end);
        Tile tile = {};
        for (size_t first = task * task_rows; first < end; first += kBlock) {
            const size_t last = std::min(end, first + kBlock);
            for (size_t left = 0; left < columns.size(); left += kTileColumns) {
                for (size_t j = left; j < std::min(left + kTileColumns, columns.size()); ++j) {
                    const size_t coming = grids[j] ? std::min(end, last + kBlock) : 0;  // Levels were just checked.
                    for (size_t row = last + j % 8; row < coming; row += 8) prefetch(columns[j].address(row));
                    encode_block(columns[j], grids[j].get(), first, last - first, tile[j - left]);
                }
                write_rows(tile, std::min(kTileColumns, step - left), last - first, codes + first * step + left, step);
            }
        }
    });
}

}  // namespace cleartree

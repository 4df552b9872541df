// Histograms over bins that are drawn afresh for each view.
#pragma once
#include "optimal/problem.hpp"

namespace cleartree::search {

// For each slot a run of cells, and then the total of each slot.
using Histogram = std::vector<double>;

inline void subtract(const Histogram& whole, const Histogram& part, Histogram& rest) {
    rest.resize(whole.size());
    std::transform(whole.begin(), whole.end(), part.begin(), rest.begin(), std::minus{});
}

// Cell `bin * stride + column` is a bin of an ordered column, so one vector spans several columns.
// The levels of the other columns follow.
class ViewBins {
  public:
    struct Bin {
        RowList rows;
        int top = 0;  // Its highest rank.
    };
    const Problem& problem;
    const int stride = (problem.ordered + kLanes - 1) / kLanes * kLanes;
    int count = 0;
    size_t cells = 0;
    std::vector<Bin> bins;
    std::vector<double> closed;  // Infinite where no threshold lies inside the bin, and otherwise 0.
    std::vector<size_t> first_level;

    explicit ViewBins(const Problem& problem) : problem(problem) {}

    void draw(const View& view, int most_bins) {
        cell_.resize(problem.rows * problem.columns);
        stake_.resize(problem.rows);
        first_level.resize(problem.columns);
        bins.assign(size_t(most_bins) * stride, {});
        closed.assign(bins.size(), kInfinity);
        // Rows that the leaf gets wrong are where a split can gain, so they get narrower bins.
        Totals sums = problem.terms.total(view.sorted(0));
        Totals gradient = problem.loss.gradient(sums);
        double base = problem.loss(sums.data()) / double(view.size);
        double total = 0;
        for (int32_t row : view.sorted(0)) {
            stake_[row] = base + problem.terms.charge(row, gradient);
            total += stake_[row];
        }
        count = 0;
        for (int column = 0; column < problem.ordered; ++column) {
            problem.pool.checkpoint();
            draw_column(column, view.sorted(column), most_bins, total);
        }
        cells = size_t(count) * stride;
        for (int column = problem.ordered; column < problem.columns; ++column) {
            first_level[column] = cells;
            cells += problem.distinct[column];
            for (size_t row : view.sorted(0))
                cell_[row * problem.columns + column] = uint32_t(first_level[column] + problem.ranks(column)[row]);
        }
    }

    void add(RowList rows, const Terms& terms, Histogram& histogram) const {
        const int columns = problem.columns;
        histogram.resize((cells + 1) * terms.width);
        for (size_t row : rows) {
            const uint32_t* cell = &cell_[row * columns];
            for (size_t i = row * terms.each; i < (row + 1) * terms.each; ++i) {
                double* sums = &histogram[terms.slot[i] * cells];
                double amount = terms.amount[i];
                UNROLLED
                for (int column = 0; column < columns; ++column) sums[cell[column]] += amount;
                histogram[terms.width * cells + terms.slot[i]] += amount;
            }
        }
    }

  private:
    void draw_column(int column, RowList sorted, int most_bins, double remaining) {
        const int32_t* ranks = problem.ranks(column);
        bool one_each = problem.distinct[column] <= most_bins;
        double held = 0, share = remaining / most_bins;
        int bin = 0;
        size_t first = 0;
        auto close = [&](size_t end) {
            size_t cell = size_t(bin) * stride + column;
            bins[cell] = {sorted.subspan(first, end - first), ranks[sorted[end - 1]]};
            if (ranks[sorted[first]] != bins[cell].top) closed[cell] = 0;
            for (size_t row : bins[cell].rows) cell_[row * problem.columns + column] = uint32_t(cell);
            ++bin;
            first = end;
            remaining -= held;
            held = 0;
            share = remaining / std::max(1, most_bins - bin);
        };
        for (size_t begin = 0, end = 0; begin < sorted.size(); begin = end) {
            double stake = 0;
            for (; end < sorted.size() && ranks[sorted[end]] == ranks[sorted[begin]]; ++end)
                stake += stake_[sorted[end]];
            if (begin && bin + 1 < most_bins && (one_each || held + stake / 2 > share)) close(begin);
            held += stake;
        }
        close(sorted.size());
        count = std::max(count, bin);
    }

    std::vector<uint32_t> cell_;  // By row, then column.
    std::vector<double> stake_;
};

}  // namespace cleartree::search

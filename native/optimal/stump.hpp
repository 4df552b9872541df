// The best single split of a histogram: first between bins, then inside the bins that could do better.
#pragma once
#include <bit>

#include "optimal/view_bins.hpp"

namespace cleartree::search {

struct Stump {
    double loss;
    Division cut{};  // It has no column if no split beats the leaf.

    // Only the whole tree's loss is known, so one leaf carries it.
    Tree tree() const { return cut.column < 0 ? leaf(loss) : branch(cut, leaf(loss - cut.penalty), leaf(0)); }
};

class StumpFinder {
  public:
    Stump best{};
    double bound = 0;  // No threshold does better.
    bool covered = true;  // Whether the best subset of levels has always been certain.

    // Subsets of up to `enumerated` levels are all tried. Each level beyond two is charged `penalty`.
    StumpFinder(const ViewBins& bins, int enumerated, double penalty)
        : bins_(bins), enumerated_(enumerated), penalty_(penalty) {}

    // The histogram must outlive the calls that follow.
    void scan(const Histogram& histogram, const Terms& terms, Loss loss, int min_rows, bool may_split = true) {
        cells_ = histogram.data();
        terms_ = terms;
        loss_ = loss;
        min_rows_ = min_rows;
        total_ = cells_ + terms.width * bins_.cells;
        bool too_few = min_rows > 1 && total_[terms.width - 1] < min_rows;
        whole_ = too_few ? kInfinity : loss(total_);
        best = {whole_};
        bound = whole_;
        if (!may_split || too_few || !problem_.beats(0, whole_)) return;
        scan_bins();
        if (terms.constraints) rule_out_edges();
        for (int column = 0; column < problem_.columns; ++column) {
            if (column < problem_.ordered) {
                bound = std::min(bound, column_bound_[column]);
                if (!problem_.beats(column_loss_[column], best.loss)) continue;
            }
            Stump stump = best_in(column);
            if (problem_.beats(stump.loss, best.loss)) best = std::move(stump);
        }
        bound = std::min(bound, best.loss);
    }

    // Only after a scan that looked for a split.
    Stump best_in(int column) {
        if (column >= problem_.ordered) return best_subset(column);
        if (column_loss_[column] == kInfinity) return {whole_};
        size_t cell = column;
        while (edge_loss_[cell] != column_loss_[column]) cell += bins_.stride;
        return {edge_loss_[cell], {column, bins_.bins[cell].top}};
    }

    // Makes `best` exact if it is below `wanted`. The histogram holds the rows for which `member` is true.
    template <class Member>
    void sharpen(double wanted, Member&& member) {
        auto goal = [&] { return std::min(wanted, best.loss) - problem_.tolerance; };
        if (bound >= goal()) return;
        for (int column = 0; column < problem_.ordered; ++column) {
            if (column_bound_[column] >= goal()) continue;
            const int32_t* ranks = problem_.ranks(column);
            before_.assign(terms_.width, 0);
            for (size_t cell = column, summed = column; cell < edge_loss_.size(); cell += bins_.stride) {
                if (inner_bound_[cell] >= goal()) continue;
                for (; summed < cell; summed += bins_.stride) add_cell(summed, before_, 1);
                left_ = before_;
                RowList rows = bins_.bins[cell].rows;
                double slack = 0;  // Rows must make up this much before a threshold is worth scoring.
                for (size_t i = 0; i + 1 < rows.size(); ++i) {
                    double in = member(rows[i]);
                    terms_.add(rows[i], left_.data(), in);
                    slack -= terms_.reach[rows[i]] * in;
                    if (slack >= 0 || ranks[rows[i]] == ranks[rows[i + 1]]) continue;
                    double loss = split_loss();
                    if (loss < goal() && allowed(column)) best = {loss, {column, ranks[rows[i]]}};
                    slack = std::max(0.0, loss - goal());
                }
            }
        }
        bound = std::min(wanted, best.loss);
    }

  private:
    // Scores the upper edge of each bin, and bounds its inside by the loss with the bin's rows left out.
    WIDEST_VECTORS void scan_bins() {
        const size_t stride = bins_.stride, cells = bins_.cells;
        const size_t end = bins_.count * stride;
        edge_loss_.resize(end);
        inner_bound_.resize(end);
        column_loss_.resize(stride);
        column_bound_.resize(stride);
        const Loss loss = loss_;
        const int width = terms_.width;
        const double* total = total_;
        const double* sums = cells_;
        const bool limited = min_rows_ > 1;
        const Lanes min_rows = all_lanes(min_rows_), never = all_lanes(kInfinity);
        for (size_t first = 0; first < stride; first += kLanes) {
            before_.assign(width * kLanes, 0);
            double* running = before_.data();
            auto left = [&](int k) INLINED { return load(running + k * kLanes); };
            Lanes below{}, least_loss = never, least_bound = never;
            for (size_t cell = first; cell < end; cell += stride) {
                for (int k = 0; k < width; ++k) store(running + k * kLanes, left(k) + load(sums + k * cells + cell));
                Lanes above = loss.of<Lanes>([&](int k) INLINED { return total[k] - left(k); });
                Lanes inner = below + above + load(&bins_.closed[cell]);
                below = loss.of<Lanes>(left);
                Lanes edge = below + above;
                if (limited) {
                    Lanes fewer_rows = least<Lanes>(left(width - 1), total[width - 1] - left(width - 1));
                    edge = where_less(fewer_rows, min_rows, never, edge);
                }
                store(&edge_loss_[cell], edge);
                store(&inner_bound_[cell], inner);
                least_loss = least(least_loss, edge);
                least_bound = least(least_bound, inner);
            }
            store(&column_loss_[first], least_loss);
            store(&column_bound_[first], least_bound);
        }
    }

    void rule_out_edges() {
        for (int column = 0; column < problem_.ordered; ++column) {
            left_.assign(terms_.width, 0);
            column_loss_[column] = kInfinity;
            for (size_t cell = column; cell < edge_loss_.size(); cell += bins_.stride) {
                add_cell(cell, left_, 1);
                if (!allowed(column)) edge_loss_[cell] = kInfinity;
                column_loss_[column] = std::min(column_loss_[column], edge_loss_[cell]);
            }
        }
    }

    Stump best_subset(int column) {
        bool numeric = loss_.of_amounts();
        list_levels(column, numeric ? 1 : loss_.classes);
        const int count = int(levels_.size());
        Stump found{whole_, {.penalty = penalty_ * std::max(0, count - 2)}};
        if (count < 2) return found;
        if (count > 8) problem_.pool.checkpoint();
        bool one_order = loss_.classes == (numeric ? 1 : 2);
        bool order_is_enough = one_order && min_rows_ <= 1 && !terms_.constraints;
        if (count <= 3 || (!order_is_enough && count <= enumerated_)) {
            try_subsets(column, found);
            return found;
        }
        covered &= order_is_enough;
        if (one_order) {
            try_order(column, 1, found);
            return found;
        }
        for (int k = 0; k < loss_.classes; ++k)
            if (numeric || is_heavy_class(k)) try_order(column, k + numeric, found);
        return found;
    }

    double level_sum(int column, int level, int slot) const {
        return cells_[slot * bins_.cells + bins_.first_level[column] + level];
    }

    // Those that have any weight, which is the sum of the first `weight_slots`.
    void list_levels(int column, int weight_slots) {
        levels_.clear();
        for (int level = 0; level < problem_.distinct[column]; ++level) {
            double weight = 0;
            for (int k = 0; k < weight_slots; ++k) weight += level_sum(column, level, k);
            if (weight > 0) levels_.push_back({0, weight, level});
        }
    }

    // Among the heaviest sixteen.
    bool is_heavy_class(int k) const {
        int heavier = 0;
        for (int other = 0; other < loss_.classes; ++other)
            heavier += total_[other] > total_[k] || (total_[other] == total_[k] && other < k);
        return total_[k] != 0 && heavier < 16;
    }

    // Whether `left_` beats the stump, which then takes its loss.
    bool improves(int column, Stump& found) const {
        double loss = split_loss() + found.cut.penalty;
        if (!problem_.beats(loss, found.loss) || !allowed(column)) return false;
        found.loss = loss;
        found.cut.column = column;
        return true;
    }

    template <class GoesLeft>
    void mark_levels(Division& cut, GoesLeft&& goes_left) const {
        cut.left.assign(problem_.distinct[cut.column], 0);
        for (size_t i = 0; i < levels_.size(); ++i) cut.left[levels_[i].level] = goes_left(i);
    }

    // A Gray code moves one level a step.
    void try_subsets(int column, Stump& found) {
        left_.assign(terms_.width, 0);
        unsigned chosen = 0;
        for (unsigned step = 1; step < 1u << (levels_.size() - 1); ++step) {
            unsigned subset = step ^ (step >> 1);
            int moved = std::countr_zero(step);
            add_cell(bins_.first_level[column] + levels_[moved].level, left_, (subset >> moved) & 1 ? 1 : -1);
            if (improves(column, found)) chosen = subset;
        }
        if (chosen) mark_levels(found.cut, [&](size_t i) { return (chosen >> i) & 1; });
    }

    // Tries each cut in the order of one slot's share of the weight.
    void try_order(int column, int slot, Stump& found) {
        for (KeyedLevel& level : levels_) level.key = level_sum(column, level.level, slot) / level.weight;
        std::ranges::sort(levels_, {}, [](const KeyedLevel& level) { return std::pair(level.key, level.level); });
        left_.assign(terms_.width, 0);
        size_t chosen = 0;
        for (size_t taken = 1; taken < levels_.size(); ++taken) {
            add_cell(bins_.first_level[column] + levels_[taken - 1].level, left_, 1);
            if (improves(column, found)) chosen = taken;
        }
        if (chosen) mark_levels(found.cut, [&](size_t i) { return i < chosen; });
    }

    void add_cell(size_t cell, Totals& sums, double times) const {
        for (int k = 0; k < terms_.width; ++k) sums[k] += cells_[k * bins_.cells + cell] * times;
    }
    double split_loss() const {
        return loss_(left_.data()) + loss_.of<double>([&](int k) { return total_[k] - left_[k]; });
    }
    bool allowed(int column) const {
        auto left = [&](int k) { return left_[k]; };
        auto right = [&](int k) { return total_[k] - left_[k]; };
        if (min_rows_ > 1 && std::min(left(terms_.width - 1), right(terms_.width - 1)) < min_rows_) return false;
        return !terms_.constraints || terms_.constraints->admit(column, left, right);
    }

    struct KeyedLevel {
        double key, weight;
        int level;
    };
    const ViewBins& bins_;
    const Problem& problem_ = bins_.problem;
    const int enumerated_;
    const double penalty_;
    const double *cells_ = nullptr, *total_ = nullptr;
    Terms terms_{};
    Loss loss_{};
    int min_rows_ = 1;
    double whole_ = 0;
    Totals left_, before_, edge_loss_, inner_bound_, column_loss_, column_bound_;
    std::vector<KeyedLevel> levels_;
};

}  // namespace cleartree::search

// The best tree of depth two at most. As the root's cut moves, only the rows that cross it are counted again.
#pragma once
#include <array>
#include <deque>

#include "optimal/stump.hpp"

namespace cleartree::search {

// What is asked of a view: the best tree within the limits, if it loses less than `wanted`.
struct Goal {
    Limits limits;
    int min_rows;
    double floor, wanted;  // It is already known that no tree loses less than `floor`.
    int hint = -1;  // A column that made a good root for a similar view.
};

struct Answer {
    double bound;  // The tree's loss, or with no tree, a loss that none beats.
    Tree tree{};
};

constexpr uint8_t kLeftOut = 2;  // The side of a level that has not been placed yet.

using Floors = std::array<double, 2>;  // For the left and right sides of every cut still in question.

class DepthTwo {
  public:
    explicit DepthTwo(Problem& problem) : problem_(problem), bins_(problem) {}
    bool covered() const { return covered_ && finders_[0].covered && finders_[1].covered; }

    Answer solve(const View& view, const Goal& goal) {
        view_ = &view;
        goal_ = goal;
        answer_ = {goal.wanted};
        // Scanning costs more with more bins and slots, and sharpening with wider bins.
        bins_.draw(view, std::clamp(int(std::sqrt(double(view.size) / problem_.terms.width)), 8, 64));
        whole_.clear();
        bins_.add(view.sorted(0), problem_.terms, whole_);
        StumpFinder& finder = finders_[0];
        finder.scan(whole_, problem_.terms, problem_.loss, goal.min_rows);
        finder.sharpen(kInfinity, [](int32_t) { return true; });
        if (problem_.beats(finder.best.loss, answer_.bound)) answer_ = {finder.best.loss, finder.best.tree()};
        if (goal.limits.depth < 2 || settled({})) return answer_;

        std::vector<std::pair<double, int>> order;
        for (int column = 0; column < problem_.columns; ++column)
            order.emplace_back(column == goal.hint ? -1 : finder.best_in(column).loss, column);
        std::ranges::sort(order);
        for (auto [loss, column] : order) {
            if (goal.limits.leaves == 3) {
                try_column(column, 0);
                try_column(column, 1);
            } else {
                try_column(column, -1);
            }
        }
        return answer_;
    }

  private:
    bool settled(Floors floors) const {
        return !problem_.beats(std::max(goal_.floor, floors[0] + floors[1]), answer_.bound);
    }
    Histogram& spare(size_t index) {
        if (spares_.size() <= index) spares_.resize(index + 1);
        return spares_[index];
    }

    void try_column(int column, int bare_side) {
        if (problem_.expired) return;
        bare_side_ = bare_side;
        cut_ = {column};
        if (column >= problem_.ordered) return try_levels();
        spare(0).assign(whole_.size(), 0);
        bisect(0, view_->size, spare(0), {}, 1);
    }

    // Covers the cuts strictly between two places in the column's order. The recursion is logarithmic.
    void bisect(size_t begin, size_t end, const Histogram& before, Floors floors, size_t level) {
        if (settled(floors)) return;
        RowList sorted = view_->sorted(cut_.column);
        const int32_t* ranks = problem_.ranks(cut_.column);
        size_t middle = middle_cut(sorted, ranks, begin, end);
        if (!middle || problem_.out_of_time()) return;
        Histogram& left = spare(level);
        left = before;
        bins_.add(sorted.subspan(begin, middle - begin), problem_.terms, left);
        subtract(whole_, left, right_);
        const int rank = ranks[sorted[middle - 1]];
        cut_.rank = rank;
        bool narrow = (end - begin) * bins_.count < view_->size * 4;  // The bins now blur more than the range does.
        Floors here =
            score_split({&left, &right_}, floors, narrow, true, [=](int32_t row) { return int(ranks[row] > rank); });
        bisect(begin, middle, before, {floors[0], here[1]}, level + 1);
        bisect(middle, end, left, {here[0], floors[1]}, level + 1);
    }

    void try_levels() {
        groups_ = level_groups(view_->sorted(cut_.column), problem_.ranks(cut_.column));
        if (groups_.size() < 2 || settled({})) return;
        if (groups_.size() > kMostLevels) {
            covered_ = false;
            return;
        }
        for (size_t i = 0; i < groups_.size(); ++i) {
            spare(i).clear();
            bins_.add(groups_[i], problem_.terms, spare(i));
        }
        side_of_.assign(problem_.distinct[cut_.column], kLeftOut);
        cut_.left.assign(side_of_.size(), 0);
        Histogram none(whole_.size());
        place(0, {&none, &none}, {});
    }

    // Tries a level on each side, with the later levels left out for now.
    void place(size_t index, std::array<const Histogram*, 2> sides, Floors floors) {
        const int32_t* ranks = problem_.ranks(cut_.column);
        int level = ranks[groups_[index][0]];
        bool last = index + 1 == groups_.size();
        for (int side = 0; side < (index ? 2 : 1) && !settled(floors) && !problem_.out_of_time(); ++side) {
            Histogram& grown = spare(kMostLevels + index);
            grown = *sides[side];
            std::ranges::transform(grown, spare(index), grown.begin(), std::plus{});
            auto next = sides;
            next[side] = &grown;
            side_of_[level] = uint8_t(side);
            cut_.left[level] = !side;
            Floors here =
                index ? score_split(next, floors, false, last, [&](int32_t row) { return side_of_[ranks[row]]; })
                      : floors;
            if (!last) place(index + 1, next, here);
        }
        side_of_[level] = kLeftOut;
    }

    // Floors ignore min_rows, because under it fewer rows may lose more.
    template <class SideOf>
    Floors score_split(std::array<const Histogram*, 2> sides, Floors floors, bool narrow, bool complete,
                       SideOf&& side_of) {
        auto find = [&](int min_rows, Floors known) {
            Floors found = known;
            for (int side : {0, 1}) {
                finders_[side].scan(*sides[side], problem_.terms, problem_.loss, min_rows, side != bare_side_);
                found[side] = std::max(found[side], finders_[side].bound);
            }
            if (!complete || (!narrow && settled(found))) return found;
            for (int side : {0, 1}) {
                finders_[side].sharpen(answer_.bound - known[!side], [&](int32_t row) { return side_of(row) == side; });
                found[side] = std::max(found[side], finders_[side].bound);
            }
            return found;
        };
        Floors here = find(1, floors);
        if (!complete || settled(here)) return here;
        if (goal_.min_rows > 1) find(goal_.min_rows, here);
        const Stump& left = finders_[0].best;
        const Stump& right = finders_[1].best;
        if (problem_.beats(left.loss + right.loss, answer_.bound))
            answer_ = {left.loss + right.loss, branch(cut_, left.tree(), right.tree())};
        return here;
    }

    Problem& problem_;
    ViewBins bins_;
    StumpFinder finders_[2] = {{bins_, kMostLevels, 0}, {bins_, kMostLevels, 0}};
    const View* view_ = nullptr;
    Goal goal_{};
    Answer answer_{};
    Division cut_;
    int bare_side_ = -1;  // With three leaves, the side that stays a leaf.
    bool covered_ = true;
    Histogram whole_, right_;
    std::deque<Histogram> spares_;
    std::vector<RowList> groups_;
    std::vector<uint8_t> side_of_;  // Of each level.
};

}  // namespace cleartree::search

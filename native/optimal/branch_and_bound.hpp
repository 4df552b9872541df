// Branch and bound over every split. A side's best loss can only grow as it gains rows, so the rows that a
// range of cuts is sure to send left, and those it is sure to send right, bound the whole range.
#pragma once
#include <map>

#include "optimal/depth_two.hpp"
#include "util/random.hpp"

namespace cleartree::search {

class BranchAndBound {
  public:
    BranchAndBound(Problem& problem, size_t cache_bytes) : problem_(problem), capacity_(cache_bytes / kEntryBytes / 2) {
        for (int member = 0; member < problem.pool.size(); ++member) solvers_.emplace_back(problem);
    }

    Tree run(const View& view, Limits limits, double wanted) {
        Cache fresh;
        return solve(view, {limits.tight(), problem_.min_rows, 0, wanted}, {solvers_[0], fresh}, true).tree;
    }
    bool covered() const { return covered_ && std::ranges::all_of(solvers_, &DepthTwo::covered); }

  private:
    static constexpr size_t kEntryBytes = 2048, kRound = 32;
    using Key = std::array<uint64_t, 5>;  // A 128-bit digest of the rows, and the limits.
    using Cache = std::map<Key, Answer>;
    struct Worker {
        DepthTwo& solver;
        Cache& fresh;
    };

    // Cuts of one column, with one way of sharing out the leaves. In an ordered column they lie strictly
    // between `begin` and `end`. Otherwise the first `end` levels are placed, and `begin` has a bit for each on the
    // right.
    struct Region {
        int column, left_leaves;
        size_t begin, end;
        Floors floors{};
        std::array<int, 2> hints{-1, -1};
    };
    struct RegionResult {
        Tree tree;
        std::vector<Region> rest;
        Cache fresh;
    };

    Answer solve(const View& view, Goal goal, Worker worker, bool threaded = false) {
        Totals sums = problem_.terms.total(view.sorted(0));
        if (goal.min_rows > 1 && sums.back() < goal.min_rows) return {kInfinity};
        double whole = problem_.loss(sums.data());
        if (goal.limits.leaves == 1 || !problem_.beats(goal.floor, whole)) return {whole, leaf(whole)};

        Key key = key_of(view, goal);
        for (const Cache* cache : {&worker.fresh, &shared_}) {
            auto known = cache->find(key);
            if (known == cache->end()) continue;
            if (known->second.tree) return known->second;
            goal.floor = std::max(goal.floor, known->second.bound);
        }
        if (!problem_.beats(goal.floor, goal.wanted)) return {goal.floor};
        Answer answer = problem_.beats(whole, goal.wanted) ? Answer{whole, leaf(whole)} : Answer{goal.wanted};
        if (goal.limits.depth <= 2)
            answer = worker.solver.solve(view, goal);
        else
            explore(view, goal, worker, threaded, answer);
        if (worker.fresh.size() < capacity_ / kRound) worker.fresh[key] = answer;
        return answer;
    }

    // Takes the regions with the lowest bounds first. Threads work in rounds of a fixed size, and see each
    // other's finds only between rounds, so that the tree does not depend on how many there are.
    void explore(const View& view, const Goal& goal, Worker worker, bool threaded, Answer& answer) {
        std::multimap<double, Region> open;
        int most = goal.limits.child(goal.limits.leaves - 1).leaves;
        for (int column = 0; column < problem_.columns; ++column)
            for (int share = std::max(1, goal.limits.leaves - most); share <= most; ++share)
                open.emplace(column == goal.hint ? -1 : 0,
                             Region{column, share, 0, column < problem_.ordered ? view.size : 1});
        auto promising = [&] {
            return !open.empty() && problem_.beats(std::max(goal.floor, open.begin()->first), answer.bound);
        };
        while (promising() && !problem_.out_of_time()) {
            std::vector<Region> round;
            while (round.size() < (threaded ? kRound : 1) && promising())
                round.push_back(open.extract(open.begin()).mapped());
            std::vector<RegionResult> outcomes(round.size());
            auto work = [&](size_t i, Worker by) { divide(view, goal, round[i], answer.bound, by, outcomes[i]); };
            if (!threaded)
                work(0, worker);
            else
                problem_.pool.each(round.size(),
                                   [&](size_t i, int member) { work(i, {solvers_[member], outcomes[i].fresh}); });
            for (RegionResult& outcome : outcomes) {
                if (outcome.tree && problem_.beats(outcome.tree->loss, answer.bound))
                    answer = {outcome.tree->loss, outcome.tree};
                for (const Region& region : outcome.rest) open.emplace(region.floors[0] + region.floors[1], region);
                for (auto& [key, known] : outcome.fresh)
                    if (shared_.size() < capacity_) shared_[key] = known;
            }
        }
    }

    // Solves both sides of one cut in the region, and leaves two smaller regions.
    void divide(const View& view, const Goal& goal, Region region, double wanted, Worker worker,
                RegionResult& outcome) {
        if (problem_.out_of_time()) return;
        RowList sorted = view.sorted(region.column);
        const int32_t* ranks = problem_.ranks(region.column);
        Division cut{region.column};
        std::array<View, 2> sides;
        size_t middle = 0;
        bool complete = true;
        if (region.column < problem_.ordered) {
            middle = middle_cut(sorted, ranks, region.begin, region.end);
            if (!middle) return;
            const int rank = ranks[sorted[middle - 1]];
            cut.rank = rank;
            for (int side : {0, 1}) sides[side] = view.keep([=](int32_t row) { return (ranks[row] > rank) == side; });
        } else {
            auto groups = level_groups(sorted, ranks);
            if (groups.size() > kMostLevels) {
                covered_ = false;
                return;
            }
            std::vector<uint8_t> side_of(problem_.distinct[region.column], kLeftOut);
            for (size_t i = 0; i < region.end; ++i) side_of[ranks[groups[i][0]]] = (region.begin >> i) & 1;
            for (uint8_t side : side_of) cut.left.push_back(side == 0);
            complete = region.end == groups.size();
            if (complete && !region.begin) return;
            for (int side : {0, 1}) sides[side] = view.keep([&](int32_t row) { return side_of[ranks[row]] == side; });
        }

        Tree trees[2];
        auto find = [&](int min_rows, Floors known) {
            Floors found = known;
            for (int side : {0, 1}) {
                if (!sides[side].size) continue;
                Limits limits = goal.limits.child(side ? goal.limits.leaves - region.left_leaves : region.left_leaves);
                Answer answer = solve(
                    sides[side], {limits, min_rows, known[side], wanted - known[!side], region.hints[side]}, worker);
                found[side] = std::max(known[side], answer.bound);
                trees[side] = answer.tree;
                if (answer.tree) region.hints[side] = answer.tree->cut.column;
            }
            return found;
        };
        Floors floors = region.floors;
        Floors here = find(1, floors);  // As at depth two, floors ignore min_rows.
        if (complete && problem_.beats(here[0] + here[1], wanted)) {
            if (goal.min_rows > 1) find(goal.min_rows, here);
            if (trees[0] && trees[1]) outcome.tree = branch(cut, trees[0], trees[1]);
        }
        auto leave = [&](size_t begin, size_t end, Floors below) {
            outcome.rest.push_back({region.column, region.left_leaves, begin, end, below, region.hints});
        };
        if (middle) {
            leave(region.begin, middle, {floors[0], here[1]});
            leave(middle, region.end, {here[0], floors[1]});
        }
        if (!complete) {
            leave(region.begin, region.end + 1, here);
            leave(region.begin | (size_t(1) << region.end), region.end + 1, here);
        }
    }

    static Key key_of(const View& view, const Goal& goal) {
        Key key{0, 0, uint64_t(goal.limits.depth), uint64_t(goal.limits.leaves), uint64_t(goal.min_rows)};
        for (uint64_t row : view.sorted(0)) {
            key[0] += scramble(2 * row);
            key[1] += scramble(2 * row + 1);
        }
        return key;
    }

    Problem& problem_;
    const size_t capacity_;
    std::deque<DepthTwo> solvers_;
    Cache shared_;
    std::atomic<bool> covered_{true};
};

}  // namespace cleartree::search

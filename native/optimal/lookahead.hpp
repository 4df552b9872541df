// Judges each candidate split by the tree that can be grown from it, keeps the best, and does the same below.
#pragma once
#include "optimal/refine.hpp"

namespace cleartree::search {

struct Effort {
    int candidates;  // Splits that are grown on from at the root; fewer further down.
    int finalists;  // Of those trees, how many are polished.
    int beam;  // Of those, how many are searched below the root.
};

class Lookahead {
  public:
    Lookahead(Problem& problem, double penalty) : problem_(problem), bins_(problem) {
        for (int member = 0; member < problem.pool.size(); ++member) refiners_.emplace_back(problem, bins_, penalty);
    }

    // The seed, which may be a leaf, need not keep to the limits.
    Tree improve(const View& view, const Tree& seed, Limits limits, Effort effort) {
        std::vector<int32_t> rows(view.sorted(0).begin(), view.sorted(0).end());
        std::ranges::sort(rows);  // So that passes over them read memory in order.
        Totals sums = problem_.terms.total(rows);
        double whole = problem_.loss(sums.data());
        if (limits.leaves == 1 || !problem_.beats(0, whole)) return leaf(whole);
        prepare(view);
        if (limits.leaves == 2)
            return refiners_[0].polish(
                rows, refiners_[0].best_stump(rows, problem_.terms, problem_.loss, problem_.min_rows).tree());

        std::vector<Tree> trees{seed};
        if (seed->left) trees.insert(trees.end(), {seed->left, seed->right});
        int above_seed = seed->left ? effort.candidates / 4 : 0;  // How many cuts are also tried above the seed.
        for (const Division& cut : candidates(effort.candidates)) {
            trees.push_back(branch(cut, leaf(0), leaf(0)));
            if (above_seed > 0) trees.push_back(branch(cut, seed, seed));
            --above_seed;
        }
        each(trees, view,
             [&](Refiner& refiner, const Tree& tree) { return refiner.regrow(rows, whole_, tree, limits); });
        shortlist(trees, effort.finalists);
        each(trees, view, [&](Refiner& refiner, const Tree& tree) { return settle(refiner, rows, tree, limits); });
        shortlist(trees, effort.beam);
        if (!effort.candidates) return trees[0];

        Tree best = trees[0];
        Effort below{std::max(effort.candidates / 2, std::min(effort.candidates, 16)), effort.finalists, 1};
        for (const Tree& tree : trees) {
            if (!tree->left) continue;
            Tree sides[2] = {tree->left, tree->right};
            for (int side : {0, 1}) {
                if (problem_.out_of_time()) break;
                View part = view.keep([&](int32_t row) { return problem_.sends_left(tree->cut, row) != side; });
                Tree found = improve(part, sides[side], limits.child(limits.leaves - sides[!side]->leaves), below);
                if (better(found, sides[side])) sides[side] = found;
            }
            Tree joined = branch(tree->cut, sides[0], sides[1]);
            if (better(joined, best)) best = joined;
        }
        if (best == trees[0] || problem_.out_of_time()) return best;
        prepare(view);
        return settle(refiners_[0], rows, best, limits);
    }

  private:
    static constexpr size_t kCellsWorthThreads = 200'000;

    void prepare(const View& view) {
        bins_.draw(view, 32);
        whole_.clear();
        bins_.add(view.sorted(0), problem_.terms, whole_);
    }
    bool better(const Tree& tree, const Tree& other) const {
        return problem_.beats(tree->loss, other->loss) ||
               (tree->leaves < other->leaves && !problem_.beats(other->loss, tree->loss));
    }

    Tree settle(Refiner& refiner, RowList rows, Tree tree, Limits limits) {
        tree = refiner.polish(rows, tree);
        for (int round = 0; round < 4 && !problem_.out_of_time(); ++round) {
            Tree grown = refiner.regrow(rows, whole_, tree, limits);
            if (!better(grown, tree)) break;
            grown = refiner.polish(rows, grown);
            bool gained_little = tree->loss < grown->loss * kWorthAnotherRound;
            tree = grown;
            if (gained_little) break;
        }
        return tree;
    }

    // Once time is up only the first is worked on, so that there is always a tree.
    template <class Change>
    void each(std::vector<Tree>& trees, const View& view, Change&& change) {
        size_t count = trees.size();
        size_t tasks = count * view.lists.size() < kCellsWorthThreads ? 1 : count;
        problem_.pool.each(tasks, [&](size_t task, int member) {
            for (size_t i = task; i < count; i += tasks)
                trees[i] = i && problem_.out_of_time() ? nullptr : change(refiners_[member], trees[i]);
        });
        std::erase(trees, nullptr);
    }

    // The best trees with different columns at the root, since trees that share one tend to end alike.
    void shortlist(std::vector<Tree>& trees, size_t count) const {
        std::ranges::stable_sort(trees, {}, [](const Tree& tree) { return std::pair(tree->loss, tree->leaves); });
        std::vector<bool> used(problem_.columns + 1);
        std::vector<Tree> kept;
        for (const Tree& tree : trees) {
            if (kept.size() == count) break;
            if (used[tree->cut.column + 1] || (!kept.empty() && !better(kept.back(), tree))) continue;
            used[tree->cut.column + 1] = true;
            kept.push_back(tree);
        }
        trees = kept;
    }

    // Each column's best split, then its median, quartiles and so on, or its levels one at a time. A split
    // that gains nothing alone, as in XOR, is among the later ones.
    std::vector<Division> candidates(size_t count) {
        StumpFinder& finder = refiners_[0].finder;
        finder.scan(whole_, problem_.terms, refiners_[0].guide, problem_.min_rows);
        std::vector<Stump> stumps;
        std::vector<int> order(problem_.columns);
        std::iota(order.begin(), order.end(), 0);
        for (int column : order) stumps.push_back(finder.best_in(column));
        std::ranges::stable_sort(order, {}, [&](int column) { return stumps[column].loss; });
        order.resize(std::min(order.size(), (count + 1) / 2));
        std::vector<Division> cuts;
        auto offer = [&](const Division& cut) {
            auto same = [&](const Division& other) {
                return other.column == cut.column && other.rank == cut.rank && other.left == cut.left;
            };
            if (cut.column >= 0 && cuts.size() < count && std::ranges::none_of(cuts, same)) cuts.push_back(cut);
        };
        for (int column : order) offer(stumps[column].cut);
        for (unsigned step = 1; step < 16; ++step)
            for (int column : order)
                offer(column < problem_.ordered ? at_quantile(column, step) : one_level(column, step - 1));
        return cuts;
    }

    // Step 1 is the median, 2 and 3 are the quartiles, and so on. It has no column if there is no such cut.
    Division at_quantile(int column, unsigned step) const {
        auto bin = [&](size_t index) { return bins_.bins[index * bins_.stride + column]; };
        unsigned used = 0;
        while (int(used) < bins_.count && !bin(used).rows.empty()) ++used;
        if (used < 2) return {};
        unsigned parts = std::bit_floor(step) * 2;
        return {column, bin((used - 1) * (2 * step + 1 - parts) / parts).top};
    }

    Division one_level(int column, size_t level) const {
        Division cut{column, 0, std::vector<uint8_t>(problem_.distinct[column])};
        if (level >= cut.left.size()) return {};
        cut.left[level] = 1;
        return cut;
    }

    Problem& problem_;
    ViewBins bins_;
    Histogram whole_;
    std::deque<Refiner> refiners_;
};

}  // namespace cleartree::search

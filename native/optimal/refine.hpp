// Two cheap ways to better a tree: growing on from it and pruning back, and moving its splits one by one.
#pragma once
#include <array>
#include <deque>
#include <queue>
#include <ranges>
#include <utility>

#include "optimal/stump.hpp"

namespace cleartree::search {

// On a large table, tiny gains from fitting noise would go on for many rounds.
constexpr double kWorthAnotherRound = 1.0002;

class Refiner {
  public:
    StumpFinder finder;
    // Counting errors is blind to a split that only pays off later, so growth follows the Brier score.
    const Loss guide;

    Refiner(Problem& problem, const ViewBins& bins, double penalty)
        : finder(bins, 6, penalty),
          guide{problem.loss.counts_mistakes() ? Loss::kBrier : problem.loss.kind, problem.loss.classes},
          problem_(problem),
          bins_(bins),
          member_(problem.rows),
          side_(problem.rows),
          margin_(problem.rows) {}

    // Follows the seed's splits, grows on greedily, and keeps the best subtree within the limits.
    Tree regrow(RowList rows, const Histogram& whole, const Tree& seed, Limits limits) {
        rows_.assign(rows.begin(), rows.end());
        nodes_.clear();
        queue_ = {};
        add_node(rows_, whole, seed.get(), limits.depth);
        bool has_extra = false;  // One split too many gives pruning a choice.
        for (int tips = 1; !queue_.empty(); ++tips) {
            auto [gain, index] = queue_.top();
            bool is_extra = gain < kInfinity && tips >= limits.leaves;
            if (is_extra && has_extra) break;
            has_extra |= is_extra;
            problem_.pool.checkpoint();
            queue_.pop();
            open(nodes_[-index]);
        }
        for (GrowingNode& growing : nodes_ | std::views::reverse)
            growing.most =
                growing.left ? growing.left->most + growing.right->most : 1 + (growing.stump.cut.column >= 0);
        int excess = std::max(0, nodes_[0].most - limits.leaves);
        for (GrowingNode& growing : nodes_ | std::views::reverse) tabulate(growing, excess);
        return build(nodes_[0], excess);
    }

    // Moves splits until none gains. The result has exact thresholds and true losses at every node.
    Tree polish(RowList rows, Tree tree) {
        rows_.assign(rows.begin(), rows.end());
        tree = pass(rows_, tree, false);
        for (int round = 0; round < 8 && !problem_.out_of_time(); ++round) {
            Tree moved = pass(rows_, tree, true);
            if (!problem_.beats(moved->loss, tree->loss)) break;
            bool gained_little = tree->loss < moved->loss * kWorthAnotherRound;
            tree = moved;
            if (gained_little) break;
        }
        return tree;
    }

    Stump best_stump(RowList rows, const Terms& terms, Loss loss, int min_rows, double wanted = kInfinity) {
        histogram_.clear();
        bins_.add(rows, terms, histogram_);
        finder.scan(histogram_, terms, loss, min_rows);
        for (int32_t row : rows) member_[row] = 1;
        finder.sharpen(wanted, [&](int32_t row) { return member_[row]; });
        for (int32_t row : rows) member_[row] = 0;
        return finder.best;
    }

  private:
    using Rows = std::span<int32_t>;
    struct GrowingNode {
        Rows rows;
        Histogram histogram;
        const Subtree* seed;
        int depth;  // That may yet be added.
        double loss = 0;
        Stump stump{};  // The best last split.
        Division cut{};  // The split to grow on from.
        GrowingNode *left = nullptr, *right = nullptr;
        int most = 1;  // Leaves.
        // By leaves given up: the least loss, and how many the left side gives up, or kLeaf or kStump.
        std::vector<std::pair<double, int>> options{};
    };
    static constexpr int kLeaf = -1, kStump = -2;

    std::pair<Rows, Rows> divide(Rows rows, const Division& cut) {
        const int32_t* ranks = problem_.ranks(cut.column);
        spare_.resize(rows_.size());
        size_t left = 0, right = 0;
        for (int32_t row : rows) {
            bool goes_left = cut.sends_left(ranks[row]);
            rows[left] = row;
            spare_[right] = row;
            left += goes_left;
            right += !goes_left;
        }
        std::copy_n(spare_.begin(), right, rows.begin() + left);
        return {rows.first(left), rows.subspan(left)};
    }
    bool enough(RowList rows) const {
        if (problem_.min_rows <= 1) return !rows.empty();
        const Terms& terms = problem_.terms;
        double counted = 0;
        for (size_t row : rows) {
            counted += terms.amount[(row + 1) * terms.each - 1];
            if (counted >= problem_.min_rows) return true;
        }
        return false;
    }
    bool allowed(const Division& cut, RowList left, RowList right) const {
        if (!enough(left) || !enough(right)) return false;
        if (!problem_.terms.constraints) return true;
        Totals left_sums = problem_.terms.total(left);
        Totals right_sums = problem_.terms.total(right);
        return problem_.terms.constraints->admit(
            cut.column, [&](int k) { return left_sums[k]; }, [&](int k) { return right_sums[k]; });
    }

    GrowingNode* add_node(Rows rows, Histogram histogram, const Subtree* seed, int depth) {
        GrowingNode& growing =
            nodes_.emplace_back(GrowingNode{rows, std::move(histogram), seed && seed->left ? seed : nullptr, depth});
        const double* total = &growing.histogram.back() + 1 - problem_.terms.width;
        finder.scan(growing.histogram, problem_.terms, problem_.loss, problem_.min_rows, depth > 0);
        growing.loss = problem_.loss(total);
        growing.stump = finder.best;
        double gain = growing.seed && depth ? kInfinity : 0;
        if (!growing.seed && depth > 1) {
            if (guide.kind != problem_.loss.kind)
                finder.scan(growing.histogram, problem_.terms, guide, problem_.min_rows);
            if (finder.best.cut.column >= 0) {
                gain = guide(total) - finder.best.loss;
                growing.cut = finder.best.cut;
            }
        }
        if (gain > 0) queue_.emplace(gain, 1 - int(nodes_.size()));
        // Few rows are quick to count again, and dropping their histograms keeps memory in step with the table.
        if (gain == 0 || (nodes_.size() > 64 && rows.size() * problem_.columns < growing.histogram.size()))
            Histogram().swap(growing.histogram);
        return &growing;
    }

    void open(GrowingNode& growing) {
        auto [left, right] = divide(growing.rows, growing.seed ? growing.seed->cut : growing.cut);
        // A seed made for other rows may not divide these.
        while (!allowed(growing.seed ? growing.seed->cut : growing.cut, left, right)) {
            if (growing.seed)
                growing.seed = (left.size() > right.size() ? growing.seed->left : growing.seed->right).get();
            if (!growing.seed || !growing.seed->left) return;
            std::tie(left, right) = divide(growing.rows, growing.seed->cut);
        }
        if (growing.seed) growing.cut = growing.seed->cut;
        bool left_smaller = left.size() < right.size();
        Histogram smaller, larger = std::move(growing.histogram);
        bins_.add(left_smaller ? left : right, problem_.terms, smaller);
        if (larger.empty())
            bins_.add(left_smaller ? right : left, problem_.terms, larger);
        else
            subtract(larger, smaller, larger);
        growing.left = add_node(left, std::move(left_smaller ? smaller : larger),
                                growing.seed ? growing.seed->left.get() : nullptr, growing.depth - 1);
        growing.right = add_node(right, std::move(left_smaller ? larger : smaller),
                                 growing.seed ? growing.seed->right.get() : nullptr, growing.depth - 1);
    }

    void tabulate(GrowingNode& growing, int excess) {
        growing.options.assign(std::min(excess + 1, growing.most), {growing.loss, kLeaf});
        auto offer = [&](size_t given_up, double loss, int how) {
            if (problem_.beats(loss, growing.options[given_up].first)) growing.options[given_up] = {loss, how};
        };
        for (int i = 0; i < std::min(excess + 1, growing.most - 1); ++i) offer(i, growing.stump.loss, kStump);
        if (!growing.left) return;
        for (size_t i = 0; i < growing.left->options.size(); ++i)
            for (size_t j = 0; j < growing.right->options.size() && i + j < growing.options.size(); ++j)
                offer(i + j, growing.left->options[i].first + growing.right->options[j].first + growing.cut.penalty,
                      int(i));
    }

    static Tree build(const GrowingNode& growing, int given_up) {
        int how = growing.options[given_up].second;
        if (how < 0) return how == kLeaf ? leaf(growing.loss) : growing.stump.tree();
        return branch(growing.cut, build(*growing.left, how), build(*growing.right, given_up - how));
    }

    Tree pass(Rows rows, Tree tree, bool moving) {
        problem_.pool.checkpoint();
        if (moving && tree->left)
            tree = tree->leaves == 2 ? best_stump(rows, problem_.terms, problem_.loss, problem_.min_rows).tree()
                                     : move(rows, tree);
        if (!tree->left) {
            Totals sums = problem_.terms.total(rows);
            return leaf(problem_.loss(sums.data()), problem_.loss.gradient(sums));
        }
        auto [left, right] = divide(rows, tree->cut);
        if (!allowed(tree->cut, left, right))
            return pass(rows, left.size() > right.size() ? tree->left : tree->right, false);
        moving &= tree->leaves > 2;
        Tree first = pass(left, tree->left, moving);
        return branch(tree->cut, first, pass(right, tree->right, moving));
    }

    // With both subtrees held fixed, each row prefers one by some margin: a problem of two weighted classes.
    Tree move(RowList rows, const Tree& tree) {
        auto charge = [&](const Subtree* node, int32_t row) {
            while (node->left) node = (problem_.sends_left(node->cut, row) ? node->left : node->right).get();
            return problem_.terms.charge(row, node->gradient);
        };
        auto regret = [&](const Division& cut) {
            std::array<double, 2> sums{};  // Of the rows that get their wish, and the rest.
            for (int32_t row : rows) sums[problem_.sends_left(cut, row) == side_[row]] += margin_[row];
            return sums;
        };
        for (int32_t row : rows) {
            double margin = charge(tree->left.get(), row) - charge(tree->right.get(), row);
            side_[row] = margin > 0;
            margin_[row] = std::abs(margin) + Loss::kTiny;  // No level may seem absent.
        }
        double now = regret(tree->cut)[1] + tree->cut.penalty;
        Stump stump =
            best_stump(rows, {2, 1, side_.data(), margin_.data(), margin_.data()}, {Loss::kErrors, 2}, 1, now);
        if (stump.cut.column < 0 || !problem_.beats(stump.loss, now)) return tree;
        auto [granted, denied] = regret(stump.cut);
        return denied <= granted ? branch(stump.cut, tree->left, tree->right)
                                 : branch(stump.cut, tree->right, tree->left);
    }

    Problem& problem_;
    const ViewBins& bins_;
    std::vector<uint8_t> member_;
    std::vector<int32_t> side_, rows_, spare_;
    std::vector<double> margin_;
    Histogram histogram_;
    std::deque<GrowingNode> nodes_;
    std::priority_queue<std::pair<double, int>> queue_;  // Gain, and minus the index so that the first wins ties.
};

}  // namespace cleartree::search

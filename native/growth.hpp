// The one greedy learner: which nodes to divide next, and on which threads.
#pragma once
#include <queue>

#include "splitter.hpp"

namespace cleartree {

template <class Scorer>
class Grower {
    using Open = Growing<Scorer>;
    using Batch = std::vector<Node*>;
    using Rows = Source<Scorer>;

  public:
    static FlatTree grow(Job& job, Team& team) { return Grower(job, team).run(); }
    static constexpr Engine engine() { return {&grow, &RemoteSource<Scorer>::answer}; }

  private:
    Grower(Job& job, Team& team)
        : job_(job), rules_(job.rules), team_(team), splitter_(job, team.size()), arenas_(team.size()) {}

    FlatTree run() {
        Batch root{&root_};
        std::unique_ptr<Rows> source;
        if (job_.remote)
            source = std::make_unique<RemoteSource<Scorer>>(job_, root_);
        else
            source = std::make_unique<LocalSource<Scorer>>(job_, *job_.part, root);
        source->summarise(root, team_);
        rules_.min_weight = rules_.min_weight_share * double(root_.summary.weight);
        rules_.min_decrease *= double(root_.summary.weight);
        rules_.row_weight = double(root_.summary.weight) / rules_.copies;
        root_.key = scramble(rules_.seed);
        if (may_split(root_)) search(root, {}, *source, team_);
        if (root_.stop == Stop::kNone)
            rules_.max_leaves ? grow_best_first(*source)
            : job_.remote     ? grow_remotely(*source)
                              : grow_fully(root, *source);
        return flatten(root_);
    }

    // Large nodes have all threads in turn. Then each thread takes whole subtrees, depth first to stay in cache.
    void grow_fully(Batch pending, Rows& source) {
        size_t large = large_rows(pending);
        Batch subtrees;
        while (!pending.empty()) {
            Node* node = pending.back();
            pending.pop_back();
            if (node->rows() < large)
                subtrees.push_back(node);
            else
                expand({&node, 1}, source, team_), push_children(*node, pending);
        }
        std::sort(subtrees.begin(), subtrees.end(), [](Node* a, Node* b) { return a->rows() > b->rows(); });
        team_.each(subtrees.size(), [&](size_t i, int member) {
            for (Batch stack{subtrees[i]}; !stack.empty(); team_.checkpoint()) {
                Node* node = stack.back();
                stack.pop_back();
                expand({&node, 1}, source, Crew(team_, member)), push_children(*node, stack);
            }
        });
    }

    // A level at a time, until nodes are small enough to fetch.
    void grow_remotely(Rows& source) {
        Batch small;
        for (Batch level{&root_}; !level.empty();) {
            Batch large, next;
            for (Node* node : level) {
                bool worth_fetching = node->rows() <= job_.remote->small_rows && node->depth + 1 < rules_.max_depth;
                (worth_fetching ? small : large).push_back(node);
                if (worth_fetching) release(*node);
            }
            expand_each(large, source);
            for (Node* node : large) push_children(*node, next);
            level = std::move(next);
        }
        while (!small.empty()) {
            Batch fetched;
            for (size_t rows = 0; !small.empty() && (!rows || rows + small.back()->rows() <= job_.remote->fetch_rows);
                 small.pop_back())
                fetched.push_back(small.back()), rows += small.back()->rows();
            auto part = job_.remote->fetch(root_, fetched);
            LocalSource<Scorer> local(job_, *part, fetched);
            grow_fully(fetched, local);
        }
    }

    // A node's split does not depend on when it is made. So each round replays the best-first order over the
    // nodes known so far, and divides all that it reaches at once, at the price of some that are then undone.
    void grow_best_first(Rows& source) {
        Batch chosen;
        for (Batch unexplored{&root_}; !unexplored.empty();) {
            expand_each(unexplored, source);
            unexplored.clear(), chosen.clear();
            std::priority_queue<std::tuple<double, int64_t, Node*>> queue;
            int64_t arrival = 0;
            auto offer = [&](Node* node) { queue.push({node->split.gain - node->split.penalty, --arrival, node}); };
            for (offer(&root_); !queue.empty() && int64_t(chosen.size()) + 1 < rules_.max_leaves;) {
                Node* node = chosen.emplace_back(std::get<Node*>(queue.top()));
                queue.pop();
                if (!node->child[0]) unexplored.push_back(node);
                for (Node* child : node->child)
                    if (child && child->stop == Stop::kNone) offer(child);
            }
            for (; unexplored.empty() && !queue.empty(); queue.pop()) {
                Node* node = std::get<Node*>(queue.top());
                node->stop = Stop::kLeaves, node->child[0] = node->child[1] = nullptr;
            }
        }
    }

    void expand_each(const Batch& parents, Rows& source) {
        if (!source.table())
            return in_batches<Scorer>(job_, parents, [&](auto batch) { expand(batch, source, team_); });
        Batch small;
        size_t large = large_rows(parents);
        for (Node* node : parents) node->rows() < large ? small.push_back(node) : expand({&node, 1}, source, team_);
        team_.each(small.size(), [&](size_t i, int member) { expand({&small[i], 1}, source, Crew(team_, member)); });
    }

    size_t large_rows(const Batch& nodes) const {
        size_t rows = 0;
        for (Node* node : nodes) rows += node->rows();
        return team_.size() == 1 ? SIZE_MAX : std::max(rows / (8 * team_.size()), 8192 / rules_.columns());
    }

    // The smaller child is taken first, so that few histograms wait at once.
    static void push_children(const Node& node, Batch& stack) {
        bool larger = node.child[1]->rows() > node.child[0]->rows();
        for (Node* child : {node.child[larger], node.child[!larger]})
            if (child->stop == Stop::kNone) stack.push_back(child);
    }

    // Makes each parent's children and finds their splits.
    void expand(std::span<Node* const> parents, Rows& source, Crew crew) {
        Batch children, open;
        for (Node* parent : parents) {
            for (int side : {0, 1}) children.push_back(&make_child(*parent, side, crew));
            if (!Scorer::kClassifies) divide(*parent, source, crew);
        }
        if (!Scorer::kClassifies) source.summarise(children, crew);
        for (Node* parent : parents) {
            size_t before = open.size();
            for (Node* child : parent->child)
                if (may_split(*child)) open.push_back(child), as_open(child).sorted = as_open(parent).sorted;
            if (open.size() == before) continue;
            if (Scorer::kClassifies) divide(*parent, source, crew);
            if (as_open(parent).sorted) as_open(parent).sorted->divide_lists(*parent, crew);
        }
        search(open, parents, source, crew);
    }

    Open& make_child(Node& parent, int side, Crew crew) {
        const Split& split = parent.split;
        Open& child = arenas_[crew.leader()].nodes.emplace_back();
        parent.child[side] = &child;
        child.depth = parent.depth + 1, child.key = scramble(scramble(parent.key) + side);
        child.begin = parent.begin + (side ? split.left_rows : 0);
        child.summary.rows = side ? parent.summary.rows - split.left_rows : split.left_rows;
        child.lower = parent.lower, child.upper = parent.upper;
        if (int direction = rules_.direction[split.column])
            ((direction > 0) == side ? child.lower : child.upper) = split.middle;
        if constexpr (Scorer::kClassifies) {
            auto& classes = child.summary.classes = split.left_classes;
            for (size_t k = 0; side && k < classes.size(); ++k) classes[k] = parent.summary.classes[k] - classes[k];
            summarise_classes(rules_, child.summary);
        }
        return child;
    }

    void divide(Node& parent, Rows& source, Crew crew) {
        if (auto& sorted = as_open(&parent).sorted)
            sorted->divide_members(parent, source.table()->first(parent));
        else if (source.table())
            source.table()->divide(parent, crew);
    }

    bool may_split(Node& node) const {
        const Summary& own = node.summary;
        node.stop = own.pure                                                                       ? Stop::kPure
                    : node.depth >= rules_.max_depth                                               ? Stop::kDepth
                    : own.rows < rules_.min_split                                                  ? Stop::kSplitRows
                    : own.rows < 2 * rules_.min_leaf || double(own.weight) < 2 * rules_.min_weight ? Stop::kLeafSize
                                                                                                   : Stop::kNone;
        return node.stop == Stop::kNone;
    }

    // Sorting pays once a node has few rows for its bins, and sooner if many levels can reuse the order.
    bool better_sorted(const Open& node, Rows& source) const {
        if (node.sorted || job_.bins.empty()) return true;
        int64_t levels = std::min<int64_t>(rules_.max_depth - node.depth, 4);
        size_t sweeping = node.rows() * rules_.columns() * (4 + 20 / levels);
        return source.table() && sweeping < job_.bins.total() * (4 + 2 * Scorer::lanes(rules_));
    }

    void search(const Batch& open, std::span<Node* const> parents, Rows& source, Crew crew) {
        Batch binned;
        for (Node* node : open) {
            if constexpr (Scorer::kAdditive) node->frame = Scorer::frame_for(node->summary, root_.summary);
            if (better_sorted(as_open(node), source))
                splitter_.search_sorted(as_open(node), *source.table(), crew);
            else
                binned.push_back(node);
        }
        if constexpr (Scorer::kAdditive) {
            if (!binned.empty())
                fill_histograms(binned, parents, source, crew), splitter_.search_histograms(binned, source, crew);
        }
        for (Node* parent : parents) release(*parent);
        for (Node* node : open) {
            bool over_budget = held_by(*node) && (held_ += held_by(*node)) > job_.spare_bytes;
            if (over_budget || node->stop != Stop::kNone) release(*node);
        }
    }

    // A larger child's histogram is its parent's less its sibling's.
    void fill_histograms(const Batch& binned, std::span<Node* const> parents, Rows& source, Crew crew) {
        Batch nodes;
        std::vector<Filling> requests;
        std::vector<std::pair<Open*, Open*>> uses;  // Who keeps a histogram, and who subtracts it.
        auto request = [&](Node* node, const Node& like, Open* keeper, Open* subtracter) {
            if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
            requests.push_back({int64_t(nodes.size() - 1), like.frame, like.zoom}),
                uses.push_back({keeper, subtracter});
        };
        auto wanted = [&](Node* node) { return std::find(binned.begin(), binned.end(), node) != binned.end(); };
        auto inherits = [&](Node* node, const Node& parent) {
            if constexpr (!Scorer::kClassifies)
                if (!Scorer::can_inherit(*node, parent.frame)) return false;
            if (parent.zoom && splitter_.most_zoom(*node, source) + 1 < parent.zoom) return false;
            return node->frame = parent.frame, node->zoom = parent.zoom, true;
        };
        if (parents.empty()) request(&root_, root_, &root_, nullptr);
        for (Node* parent : parents) {
            bool side = parent->child[1]->rows() > parent->child[0]->rows();
            Open *larger = &as_open(parent->child[side]), *smaller = &as_open(parent->child[!side]);
            bool subtracts = wanted(larger) && !as_open(parent).histogram.empty() && inherits(larger, *parent);
            bool shares = subtracts && wanted(smaller) && inherits(smaller, *parent);
            if (subtracts) {
                held_ -= held_by(*parent), larger->histogram = std::exchange(as_open(parent).histogram, {});
                request(smaller, *parent, shares ? smaller : nullptr, larger);
            }
            if (wanted(smaller) && !shares) request(smaller, *smaller, smaller, nullptr);
            if (wanted(larger) && !subtracts) request(larger, *larger, larger, nullptr);
        }
        auto histograms = source.fill(nodes, requests, crew);
        for (size_t i = 0; i < uses.size(); ++i) {
            auto [keeper, subtracter] = uses[i];
            if (subtracter)
                std::transform(subtracter->histogram.begin(), subtracter->histogram.end(), histograms[i].begin(),
                               subtracter->histogram.begin(), std::minus());
            if (keeper) keeper->histogram = std::move(histograms[i]);
        }
    }

    void release(Node& node) {
        Open& open = as_open(&node);
        if (!open.histogram.empty()) held_ -= held_by(open), std::exchange(open.histogram, {});
        open.sorted.reset();
    }

    static Open& as_open(Node* node) { return static_cast<Open&>(*node); }
    static size_t held_by(Node& node) { return std::span(as_open(&node).histogram).size_bytes(); }

    struct alignas(64) Arena {
        std::deque<Open> nodes;
    };

    Job& job_;
    Rules& rules_;
    Team& team_;
    Splitter<Scorer> splitter_;
    Open root_;
    std::vector<Arena> arenas_;
    std::atomic<size_t> held_{0};
};

}  // namespace cleartree

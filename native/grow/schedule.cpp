#include "grow/schedule.hpp"

#include <queue>

#include "grow/summarise.hpp"
#include "util/random.hpp"

namespace cleartree {
namespace {

Node* pop(std::vector<Node*>& stack) {
    Node* node = stack.back();
    stack.pop_back();
    return node;
}

// The smaller child is taken first, so that few histograms wait at once.
void push_open_children(const Node& node, std::vector<Node*>& stack) {
    bool larger = node.child[1]->size > node.child[0]->size;
    for (Node* child : {node.child[larger], node.child[!larger]})
        if (child->stop == Stop::kNone) stack.push_back(child);
}

Stop reason_to_stop(const Rules& rules, const Node& node) {
    const Summary& own = node.summary;
    if (own.pure) return Stop::kPure;
    if (node.depth >= rules.max_depth) return Stop::kDepth;
    if (own.rows < rules.min_split) return Stop::kSplitRows;
    if (own.rows < 2 * rules.min_leaf || double(own.weight) < 2 * rules.min_weight) return Stop::kLeafSize;
    return Stop::kNone;
}

}  // namespace

void Schedule::start_from(Node& root) {
    auto weight = double(root.summary.weight);
    rules_.min_weight = rules_.min_weight_share * weight;
    rules_.min_decrease *= weight;
    rules_.row_weight = weight / rules_.copies;
    root.key = scramble(rules_.seed);
    root.lower = rules_.lower;
    root.upper = rules_.upper;
}

bool Schedule::may_split(Node& node) const {
    node.stop = reason_to_stop(rules_, node);
    return node.stop == Stop::kNone;
}

void Schedule::describe_child(const Node& parent, int side, Node& child) const {
    const Split& split = parent.split;
    child.depth = parent.depth + 1;
    child.key = scramble(scramble(parent.key) + side);
    child.size = size_t(side ? parent.summary.rows - split.left_rows : split.left_rows);  // Until it is counted.
    child.lower = parent.lower;
    child.upper = parent.upper;
    if (int direction = rules_.direction[split.column]) {
        bool is_higher = (direction > 0) == side;
        (is_higher ? child.lower : child.upper) = split.middle;
    }
    if (split.left_classes.empty()) return;
    std::vector<int64_t>& classes = child.summary.classes;
    classes = split.left_classes;
    if (side) std::ranges::transform(parent.summary.classes, classes, classes.begin(), std::minus());
    summarise_classes(rules_, child.summary);
}

FlatTree Schedule::stumps_of(const Node& root, std::span<const Split> splits,
                             Callback<const Split&, std::array<Summary, 2>&> summarise) const {
    std::vector<std::array<Summary, 2>> summaries(splits.size());
    pool_.each(splits.size(), [&](size_t i, int) {
        if (splits[i].left_classes.empty()) summarise(splits[i], summaries[i]);
    });
    FlatTree flat;
    for (size_t i = 0; i < splits.size(); ++i) {
        Node stump = root, children[2];
        stump.split = splits[i];
        for (int side : {0, 1}) {
            stump.child[side] = &children[side];
            children[side].summary = summaries[i][side];
            describe_child(stump, side, children[side]);
            children[side].stop = children[side].summary.pure ? Stop::kPure : Stop::kDepth;
        }
        flat.add_tree(rules_, stump);
    }
    return flat;
}

void Schedule::grow(Node& root) {
    if (rules_.max_leaves)
        grow_best_first(root);
    else if (job_.remote)
        grow_remotely(root);
    else
        grow_fully({&root});
}

// Large nodes have all threads in turn. Then each thread takes whole subtrees, depth first to stay in cache.
void Schedule::grow_fully(Batch pending) {
    size_t large = size_worth_all_threads(pending);
    Batch subtrees;
    while (!pending.empty()) {
        Node* node = pop(pending);
        if (node->size < large) {
            subtrees.push_back(node);
        } else {
            expand({&node, 1}, pool_);
            push_open_children(*node, pending);
        }
    }
    std::ranges::sort(subtrees, std::greater(), &Node::size);
    pool_.each(subtrees.size(), [&](size_t i, int worker) {
        Batch stack{subtrees[i]};
        while (!stack.empty()) {
            Node* node = pop(stack);
            expand({&node, 1}, Workers(pool_, worker));
            push_open_children(*node, stack);
            pool_.checkpoint();
        }
    });
}

// A level at a time, until nodes are small enough to fetch.
void Schedule::grow_remotely(Node& root) {
    Batch level{&root}, small;
    while (!level.empty()) {
        Batch large;
        for (Node* node : level) {
            bool worth_fetching = node->size <= job_.remote->small_rows && node->depth + 1 < rules_.max_depth;
            if (worth_fetching) {
                small.push_back(node);
                release(*node);
            } else {
                large.push_back(node);
            }
        }
        expand_remotely(large);
        level.clear();
        for (Node* node : large) push_open_children(*node, level);
    }
    while (!small.empty()) {
        Batch fetched{pop(small)};
        size_t members = fetched[0]->size;
        while (!small.empty() && members + small.back()->size <= job_.remote->fetch_rows) {
            members += small.back()->size;
            fetched.push_back(pop(small));
        }
        auto part = job_.remote->fetch(root, fetched);
        with_rows(*part, fetched, [&] { grow_fully(fetched); });
    }
}

// A node's split does not depend on when it is made. So each round replays the best-first order over the
// nodes known so far, and divides all that it reaches at once, at the price of some that are then undone.
void Schedule::grow_best_first(Node& root) {
    std::priority_queue<std::tuple<double, int64_t, Node*>> queue;
    int64_t arrivals = 0;
    auto offer = [&](Node* node) {
        ++arrivals;
        queue.push({node->split.score(), -arrivals, node});  // Of two that tie, the earlier is taken.
    };
    auto take_best = [&] {
        Node* node = std::get<Node*>(queue.top());
        queue.pop();
        return node;
    };
    Batch unexplored{&root};
    while (!unexplored.empty()) {
        expand_each(unexplored);
        unexplored.clear();
        queue = {};
        offer(&root);
        for (int64_t leaves = 1; leaves < rules_.max_leaves && !queue.empty(); ++leaves) {
            Node* node = take_best();
            if (!node->child[0]) unexplored.push_back(node);
            for (Node* child : node->child)
                if (child && child->stop == Stop::kNone) offer(child);
        }
    }
    while (!queue.empty()) {
        Node* node = take_best();
        node->stop = Stop::kLeaves;
        node->child[0] = node->child[1] = nullptr;
    }
}

void Schedule::expand_each(const Batch& parents) {
    if (job_.remote) return expand_remotely(parents);
    size_t large = size_worth_all_threads(parents);
    Batch small;
    for (Node* node : parents) {
        if (node->size < large)
            small.push_back(node);
        else
            expand({&node, 1}, pool_);
    }
    pool_.each(small.size(), [&](size_t i, int worker) { expand({&small[i], 1}, Workers(pool_, worker)); });
}

size_t Schedule::size_worth_all_threads(const Batch& nodes) const {
    if (pool_.size() == 1) return SIZE_MAX;
    size_t members = 0;
    for (Node* node : nodes) members += node->size;
    return std::max(members / (8 * pool_.size()), 8192 / rules_.columns());
}

}  // namespace cleartree

// The one greedy learner: dividing a node's members, and choosing how its children are searched.
#pragma once
#include <deque>

#include "grow/schedule.hpp"
#include "grow/splitter.hpp"

namespace cleartree {

template <Scorer AnyScorer>
class Grower final : Schedule {
    using Open = OpenNode<AnyScorer>;

  public:
    static constexpr Engine engine() {
        Engine made{[](Job& job, ThreadPool& pool) { return Grower(job, pool).tree(); },
                    [](Job& job, ThreadPool& pool) { return Grower(job, pool).stumps(); },
                    [](Job& job, ThreadPool& pool) { return Grower(job, pool).gain_curve(); }, nullptr};
        if constexpr (BinnedScorer<AnyScorer>) made.answer = &Source<AnyScorer>::answer;
        return made;
    }

  private:
    OUT_OF_LINE Grower(Job& job, ThreadPool& pool)
        : Schedule(job, pool), splitter_(job, pool.size()), arenas_(pool.size()) {
        Node* root = &root_;
        if (job.remote)
            source_ = std::make_unique<Source<AnyScorer>>(job, root_);
        else
            source_ = std::make_unique<Source<AnyScorer>>(job, *job.part, Nodes(&root, 1));
        source_->summarise({&root, 1}, pool);
        start_from(root_);
    }
    OUT_OF_LINE ~Grower() {}

    void search_root() {
        Node* root = &root_;
        if (may_split(root_)) search({&root, 1}, {}, pool_);
    }

    FlatTree tree() {
        search_root();
        if (root_.stop == Stop::kNone) grow(root_);
        FlatTree flat;
        flat.add_tree(rules_, root_);
        return flat;
    }

    FlatTree stumps() {
        search_root();
        return stumps_of(root_, splitter_.listed, [&](const Split& split, std::array<Summary, 2>& sides) {
            sides = source_->table()->summarise_sides(root_, split);
        });
    }

    GainCurve gain_curve() {
        auto& table = *source_->table();
        auto sorted = table.sort(root_, pool_);
        const int32_t column = 0;
        std::vector<ColumnList> lists = sorted->lists->varying(root_, {&column, 1});
        if (root_.summary.pure || lists.empty()) return {};
        set_frame(root_);
        AnyScorer scorer(rules_, root_, table.members(root_), *sorted);
        Shortlist<AnyScorer> shortlist(rules_, root_, scorer);
        return SortedSearch<AnyScorer>(*sorted, shortlist).trace(lists[0]);
    }

    void expand(Nodes parents, Workers workers) override {
        // Where a split's sums say all that is needed, members are divided only if a child is to be searched.
        const bool needs_pass = !kSumsAreSummary<AnyScorer> || (rules_.counted && !source_->table());
        std::vector<Node*> children, open;
        for (Node* parent : parents) {
            for (int side : {0, 1}) {
                parent->child[side] = &arenas_[workers.leader()].nodes.emplace_back();
                describe_child(*parent, side, *parent->child[side]);
                if (needs_pass) children.push_back(parent->child[side]);
            }
            if (needs_pass) divide(*parent, workers);
        }
        if (needs_pass) source_->summarise(children, workers);
        for (Node* parent : parents) {
            const auto& sorted = as_open(*parent).sorted;
            size_t earlier = open.size();
            for (Node* child : parent->child) {
                if (!may_split(*child)) continue;
                open.push_back(child);
                as_open(*child).sorted = sorted;
            }
            if (open.size() == earlier) continue;
            if (!needs_pass) divide(*parent, workers);
            for (Node* child : parent->child) child->codes = parent->codes;
            if (sorted) sorted->lists->divide(*parent, workers);
        }
        search(open, parents, workers);
    }

    void expand_remotely(Nodes parents) override {
        if constexpr (BinnedScorer<AnyScorer>)
            Source<AnyScorer>::in_batches(job_, parents, [&](Nodes batch) { expand(batch, pool_); });
    }

    void with_rows(const Part& part, Nodes nodes, Callback<> work) override {
        auto other = std::make_unique<Source<AnyScorer>>(job_, part, nodes);
        source_.swap(other);
        work();
        source_.swap(other);
    }

    void release(Node& node) override {
        drop_histogram(node);
        as_open(node).sorted.reset();
        node.codes.reset();
    }

    void drop_histogram(Node& node) {
        if (size_t bytes = held_by(node)) held_ -= bytes;
        as_open(node).histogram = std::vector<typename AnyScorer::Lane>();
    }

    OUT_OF_LINE void divide(Node& parent, Workers workers) {
        auto* table = source_->table();
        if (!table) return;
        auto& sorted = as_open(parent).sorted;
        // Only a thread that finishes one subtree before the next holds few copies at a time.
        bool depth_first = workers.size() == 1 && !rules_.max_leaves;
        if (!sorted && depth_first && parent.depth + 1 < rules_.max_depth) table->copy_codes_if_scattered(parent);
        size_t left_size =
            sorted ? sorted->divide_members(parent, table->first(parent)) : table->divide(parent, workers);
        parent.child[0]->begin = parent.begin;
        parent.child[0]->size = left_size;
        parent.child[1]->begin = parent.begin + left_size;
        parent.child[1]->size = parent.size - left_size;
    }

    void set_frame(Node& node) const {
        if constexpr (BinnedScorer<AnyScorer>) node.frame = AnyScorer::frame_for(node.summary, root_.summary);
    }

    // Sorting pays once a node has few members for its bins, and sooner if many levels can reuse the order.
    bool better_binned(Node& node) const {
        if constexpr (BinnedScorer<AnyScorer>) {
            if (as_open(node).sorted || job_.bins.empty()) return false;
            int64_t levels = std::min<int64_t>(rules_.max_depth - node.depth, 4);
            size_t sweeping = node.size * rules_.columns() * (4 + 20 / levels);
            return !source_->table() || sweeping >= job_.bins.total() * (4 + 2 * AnyScorer::lanes(rules_));
        } else {
            return false;
        }
    }

    OUT_OF_LINE void search(Nodes open, Nodes parents, Workers workers) {
        std::vector<Node*> binned;
        for (Node* node : open) {
            set_frame(*node);
            if (better_binned(*node))
                binned.push_back(node);
            else
                splitter_.search_sorted(as_open(*node), *source_->table(), workers);
        }
        if constexpr (BinnedScorer<AnyScorer>) {
            if (!binned.empty()) {
                fill_histograms(binned, parents, workers);
                splitter_.search_histograms(binned, *source_, workers);
            }
        }
        for (Node* parent : parents) {
            release(*parent);
            for (Node* child : parent->child)
                if (child->stop != Stop::kNone) child->codes.reset();
        }
        for (Node* node : open) {
            size_t bytes = held_by(*node);
            bool over_budget = bytes && held_.fetch_add(bytes) + bytes > job_.spare_bytes;
            if (over_budget) drop_histogram(*node);
            if (node->stop != Stop::kNone) release(*node);
        }
    }

    // Whether a node's histogram can be measured as its parent's was. If so, it will be.
    bool inherit_measure(Node& node, const Node& parent) const {
        if (!AnyScorer::can_inherit(node, parent.frame)) return false;
        if (parent.zoom && splitter_.most_zoom(node, *source_) + 1 < parent.zoom) return false;
        node.frame = parent.frame;
        node.zoom = parent.zoom;
        return true;
    }

    // A larger child's histogram is its parent's less its sibling's.
    OUT_OF_LINE void fill_histograms(Nodes binned, Nodes parents, Workers workers) {
        struct Use {
            Open *keeper, *subtracter;
        };
        std::vector<Node*> nodes;
        std::vector<HistogramRequest> requests;
        std::vector<Use> uses;
        auto request = [&](Node& node, const Node& like, Use use) OUT_OF_LINE {
            if (nodes.empty() || nodes.back() != &node) nodes.push_back(&node);
            requests.push_back({int64_t(nodes.size() - 1), like.frame, like.zoom});
            uses.push_back(use);
        };
        auto wanted = [&](Node& node) { return std::ranges::find(binned, &node) != binned.end(); };
        if (parents.empty()) request(root_, root_, {&root_, nullptr});
        for (Node* parent : parents) {
            bool side = parent->child[1]->size > parent->child[0]->size;
            Open& larger = as_open(*parent->child[side]);
            Open& smaller = as_open(*parent->child[!side]);
            bool subtracts = wanted(larger) && held_by(*parent) && inherit_measure(larger, *parent);
            bool shares = subtracts && wanted(smaller) && inherit_measure(smaller, *parent);
            if (subtracts) {
                held_ -= held_by(*parent);
                larger.histogram.swap(as_open(*parent).histogram);
                request(smaller, *parent, {shares ? &smaller : nullptr, &larger});
            }
            if (wanted(smaller) && !shares) request(smaller, smaller, {&smaller, nullptr});
            if (wanted(larger) && !subtracts) request(larger, larger, {&larger, nullptr});
        }
        auto histograms = source_->fill(nodes, requests, workers);
        for (size_t i = 0; i < uses.size(); ++i) {
            if (uses[i].subtracter) subtract_each(std::span(uses[i].subtracter->histogram), histograms[i].data());
            if (uses[i].keeper) uses[i].keeper->histogram = std::move(histograms[i]);
        }
    }

    static Open& as_open(Node& node) { return static_cast<Open&>(node); }
    static size_t held_by(Node& node) { return std::span(as_open(node).histogram).size_bytes(); }

    // Each thread makes nodes in its own.
    struct alignas(64) Arena {
        std::deque<Open> nodes;
    };

    Splitter<AnyScorer> splitter_;
    Open root_;
    std::unique_ptr<Source<AnyScorer>> source_;
    std::vector<Arena> arenas_;
    std::atomic<size_t> held_{0};  // Bytes of histograms that wait for their children.
};

}  // namespace cleartree

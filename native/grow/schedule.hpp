// Which nodes to divide next, and on which threads. This part of the grower is the same for every scorer.
#pragma once
#include "grow/engine.hpp"

namespace cleartree {

class Schedule {
  public:
    // From a root whose split has been found.
    void grow(Node& root);

  protected:
    Schedule(Job& job, ThreadPool& pool) : job_(job), rules_(job.rules), pool_(pool) {}
    ~Schedule() = default;

    // Makes each parent's children and finds their splits.
    virtual void expand(Nodes parents, Workers workers) = 0;
    // Does so for nodes whose rows are elsewhere, as many at a time as there is room for.
    virtual void expand_remotely(Nodes parents) = 0;
    // Until `work` returns, these nodes' rows are those of `part`.
    virtual void with_rows(const Part& part, Nodes nodes, Callback<> work) = 0;
    // Frees what the node holds for its children.
    virtual void release(Node& node) = 0;

    // Completes the rules and the root once its summary is known.
    void start_from(Node& root);
    // Sets the node's reason to stop, if it has one before any search.
    bool may_split(Node& node) const;
    // Gives a new child all that follows from its parent's split.
    void describe_child(const Node& parent, int side, Node& child) const;
    // One stump for each split of the root. Those whose sums are not their summaries are passed to `summarise`.
    FlatTree stumps_of(const Node& root, std::span<const Split> splits,
                       Callback<const Split&, std::array<Summary, 2>&> summarise) const;

    Job& job_;
    Rules& rules_;
    ThreadPool& pool_;

  private:
    using Batch = std::vector<Node*>;

    void grow_fully(Batch pending);
    void grow_remotely(Node& root);
    void grow_best_first(Node& root);
    void expand_each(const Batch& parents);
    size_t size_worth_all_threads(const Batch& nodes) const;
};

}  // namespace cleartree

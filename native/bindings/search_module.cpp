// Python's entry to the lookahead and optimal searches.
#include "bindings/arrays.hpp"
#include "optimal/branch_and_bound.hpp"
#include "optimal/lookahead.hpp"

namespace cleartree::search {
namespace {

Loss::Kind kind_named(nb::handle name) {
    const auto kinds = Loss::kinds_by_name();
    auto found = kinds.find(nb::str(name).c_str());
    require(found != kinds.end(), "The search knows no such loss.");
    return found->second;
}

std::optional<Constraints> constraints_of(nb::handle source) {
    if (source.is_none()) return {};
    return Constraints{span_of<double>(source.attr("least")), span_of<bool>(source.attr("may_be_zero")).data(),
                       span_of<int8_t>(source.attr("direction")).data()};
}

// `source` is a learn.ranking.Problem, and must outlive the result.
Problem problem_of(nb::handle source, double seconds, ThreadPool& pool) {
    auto number = [&](const char* name) { return nb::cast<int>(source.attr(name)); };
    auto ranks = span_of<int32_t>(source.attr("ranks"));
    auto distinct = span_of<int32_t>(source.attr("distinct"));
    auto slots = span_of<int32_t>(source.attr("slots"));
    auto amounts = span_of<double>(source.attr("amounts"));
    auto reach = span_of<double>(source.attr("reach"));
    size_t rows = reach.size();
    require(rows && !distinct.empty() && ranks.size() == rows * distinct.size() && slots.size() == amounts.size(),
            "The search's arrays do not match.");
    using Clock = std::chrono::steady_clock;
    auto allowed = std::chrono::duration<double>(std::clamp(seconds, -1.0, 1e9));
    return {rows,
            int(distinct.size()),
            number("ordered"),
            ranks.data(),
            distinct.data(),
            Terms{number("width"), int(slots.size() / rows), slots.data(), amounts.data(), reach.data(),
                  constraints_of(source.attr("constraints"))},
            Loss{kind_named(source.attr("kind")), number("classes"), span_of<double>(source.attr("costs")).data()},
            number("min_rows"),
            nb::cast<double>(source.attr("tolerance")),
            Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed),
            pool};
}

// `tick` is told that work goes on, and like a signal handler may raise to end it.
auto poll_with(nb::handle tick) {
    return [tick] {
        check_signals();
        nb::gil_scoped_acquire gil;
        tick();
    };
}

// The loss without tolls, and the nodes in preorder: each a column (-1 at a leaf), a rank and the levels that go left.
nb::object to_python(const Tree& tree) {
    if (!tree) return nb::none();
    nb::list nodes;
    double loss = tree->loss;
    std::vector<const Subtree*> stack{tree.get()};
    while (!stack.empty()) {
        const Subtree* node = stack.back();
        stack.pop_back();
        loss -= node->cut.penalty;
        nodes.append(nb::make_tuple(node->cut.column, node->cut.rank, to_numpy<uint8_t, bool>(node->cut.left)));
        if (node->left) stack.insert(stack.end(), {node->right.get(), node->left.get()});
    }
    return nb::make_tuple(loss, nodes);
}

// Each step is (leaves, candidates, finalists, beam), and starts from the tree of the step before.
// Once time is up, later steps are left out.
nb::tuple lookahead(nb::handle source, int depth, Input<int32_t> steps, double penalty, double seconds, int threads,
                    nb::handle tick) {
    ThreadPool pool(threads, poll_with(tick));
    Problem problem = problem_of(source, seconds, pool);
    std::vector<Tree> trees;
    {
        nb::gil_scoped_release released;
        View view = View::whole(problem);
        Lookahead search(problem, penalty);
        for (const int32_t* step = steps.data(); step < steps.data() + steps.size(); step += 4) {
            if (!trees.empty() && problem.out_of_time()) break;
            Tree seed = trees.empty() ? leaf(0) : trees.back();
            Limits limits{std::min(depth, kMostDepth), step[0]};
            Effort effort{step[1], step[2], step[3]};
            trees.push_back(search.improve(view, seed, limits.tight(), effort));
        }
    }
    nb::list found;
    for (const Tree& tree : trees) found.append(to_python(tree));
    return nb::make_tuple(found, !problem.expired);
}

// The best tree that loses less than `wanted` or None, whether time sufficed, and whether every subset was covered.
nb::tuple optimal(nb::handle source, int depth, int leaves, double wanted, size_t cache_bytes, double seconds,
                  int threads, nb::handle tick) {
    require(depth <= kMostDepth, "The search cannot go so deep.");
    ThreadPool pool(threads, poll_with(tick));
    Problem problem = problem_of(source, seconds, pool);
    BranchAndBound search(problem, cache_bytes);
    Tree tree;
    {
        nb::gil_scoped_release released;
        tree = search.run(View::whole(problem), {depth, leaves}, wanted);
    }
    return nb::make_tuple(to_python(tree), !problem.expired, search.covered());
}

}  // namespace
}  // namespace cleartree::search

NB_MODULE(_search, module) {
    module.def("lookahead", &cleartree::search::lookahead);
    module.def("optimal", &cleartree::search::optimal);
}

// Finding the best split of each node in a batch, from its histogram or its sorted members.
#pragma once
#include "grow/column_draws.hpp"
#include "grow/source.hpp"
#include "split/median_bound.hpp"
#include "split/sorted_search.hpp"

namespace cleartree {

// A node, with what it holds until its children have been searched.
template <Scorer AnyScorer>
struct OpenNode : Node {
    std::vector<typename AnyScorer::Lane> histogram;
    std::shared_ptr<SortedRows<typename AnyScorer::Member>> sorted;
};

template <Scorer AnyScorer>
class Splitter {
    using Lane = typename AnyScorer::Lane;
    using Member = typename AnyScorer::Member;
    using Open = OpenNode<AnyScorer>;

  public:
    Splitter(const Job& job, int threads) : job_(job), rules_(job.rules), spaces_(threads) {}

    // Under `Rules::lists_columns`, each column's best split of the one node that was searched.
    std::vector<Split> listed;

    OUT_OF_LINE void search_sorted(Open& node, Table<Member>& table, Workers workers) {
        if (!node.sorted) node.sorted = table.sort(node, workers);
        SortedRows<Member>& sorted = *node.sorted;
        if (sorted.lists->any_list(node).empty()) {
            node.stop = Stop::kNoSplit;
            return;
        }
        AnyScorer scorer(rules_, node, table.members(node), sorted);
        Shortlist<AnyScorer> shortlist(rules_, node, scorer);
        ColumnDraws draws(rules_, node);
        while (shortlist.candidates.empty() && !draws.over()) {
            std::vector<ColumnList> columns = sorted.lists->varying(node, draws.next());
            if (columns.empty()) continue;
            if constexpr (!AdditiveScorer<AnyScorer>) {
                if (scorer.has_median_bound() && node.size >= 32 && columns.size() > 1) {
                    sweep_by_bounds(sorted, shortlist, columns, workers);
                    continue;
                }
            }
            sweep_columns(sorted, shortlist, columns, workers);
        }
        conclude(shortlist, node, sorted.lists.get());
    }

    // Nodes go through each stage together, so that rows held elsewhere are read once for all of them.
    OUT_OF_LINE void search_histograms(Nodes nodes, Source<AnyScorer>& source, Workers workers) {
        Searches searches(nodes.size());
        for (size_t slot = 0; slot < nodes.size(); ++slot)
            searches[slot] = std::make_unique<Search>(job_, static_cast<Open&>(*nodes[slot]));
        while (std::ranges::any_of(searches, &Search::unsettled)) search_next_draws(nodes, searches, source, workers);

        std::vector<Node*> zoomed;
        for (auto& search : searches) {
            if (search->strategy == Strategy::kReopen) conclude(search->shortlist, search->node, nullptr);
            if (search->strategy == Strategy::kSort) search_sorted(search->node, *source.table(), workers);
            if (search->strategy == Strategy::kZoom) {
                search->node.zoom = most_zoom(search->node, source);
                zoomed.push_back(&search->node);
            }
        }
        Source<AnyScorer>::in_batches(job_, zoomed, [&](Nodes batch) { search_zoomed(batch, source, workers); });
    }

    // The finest bins that cost little beside the node's rows. Parts elsewhere each send their own copy.
    int most_zoom(const Node& node, Source<AnyScorer>& source) const {
        size_t cells_per_bin = (24 + 4 * AnyScorer::lanes(rules_)) * (source.table() ? 1 : 4);
        auto too_costly = [&](int zoom) {
            return job_.bins.total(zoom) * cells_per_bin > node.size * rules_.columns() ||
                   Source<AnyScorer>::histogram_bytes(job_, zoom) > job_.spare_bytes / 8;
        };
        int zoom = kMostZoom;
        while (zoom && too_costly(zoom)) --zoom;
        return zoom;
    }

  private:
    enum class Strategy { kReopen, kZoom, kSort };

    // The search of one node's histogram.
    struct Search {
        Search(const Job& job, Open& node)
            : node(node),
              scorer(job.rules, node, total_of(job, node).data()),
              shortlist(job.rules, node, scorer),
              draws(job.rules, node) {}

        static std::vector<Lane> total_of(const Job& job, const Open& node) {
            std::vector<Lane> total(AnyScorer::lanes(job.rules));
            if constexpr (!kSumsAreSummary<AnyScorer>)
                for (size_t bin = 0; bin < job.bins.count(0, node.zoom); ++bin)
                    for (size_t k = 0; k < total.size(); ++k) total[k] += node.histogram[bin * total.size() + k];
            return total;
        }
        bool unsettled() const {
            return strategy == Strategy::kReopen && shortlist.candidates.empty() && !draws.over();
        }

        Open& node;
        AnyScorer scorer;
        Shortlist<AnyScorer> shortlist;
        ColumnDraws draws;
        Strategy strategy = Strategy::kReopen;
    };
    using Searches = std::vector<std::unique_ptr<Search>>;

    void sweep_columns(const SortedRows<Member>& sorted, Shortlist<AnyScorer>& shortlist,
                       std::span<const ColumnList> columns, Workers workers) const {
        size_t cells = 0;
        for (const ColumnList& list : columns)
            cells += AdditiveScorer<AnyScorer> ? list.entries.size() : shortlist.node.size;
        std::mutex mutex;
        in_ranges(workers, columns.size(), cells / columns.size(), [&](size_t first, size_t last) {
            if (last - first == columns.size())
                return SortedSearch<AnyScorer>(sorted, shortlist).scan(columns, workers);
            std::unique_lock lock(mutex);
            Shortlist<AnyScorer> own = shortlist.fork();
            lock.unlock();
            SortedSearch<AnyScorer>(sorted, own).scan(columns.subspan(first, last - first), workers);
            lock.lock();
            shortlist.merge(own);
        });
    }

    // Sweeps the columns with the highest bounds first, and then only those that could still match them.
    void sweep_by_bounds(const SortedRows<Member>& sorted, Shortlist<AnyScorer>& shortlist,
                         std::span<const ColumnList> columns, Workers workers) const {
        MedianBound bound(*sorted.lists, shortlist.node, shortlist.scorer);
        std::vector<std::pair<double, size_t>> ranking(columns.size());
        in_ranges(workers, columns.size(), shortlist.node.size, [&](size_t first, size_t last) {
            for (size_t i = first; i < last; ++i)
                ranking[i] = {rules_.unordered(columns[i].column) ? kInfinity : bound.of(columns[i]), i};
        });
        std::sort(ranking.rbegin(), ranking.rend());
        std::vector<ColumnList> shared;  // Those that the workers sweep together, once the floor is set.
        int swept = 0;
        for (auto [most, i] : ranking) {
            if (most < shortlist.floor()) break;
            if (most == kInfinity || (swept >= shortlist.places && workers.size() > 1)) {
                shared.push_back(columns[i]);
            } else {
                SortedSearch<AnyScorer>(sorted, shortlist).scan(columns.subspan(i, 1), workers);
                ++swept;
            }
        }
        if (!shared.empty()) sweep_columns(sorted, shortlist, shared, workers);
    }

    void search_next_draws(Nodes nodes, Searches& searches, Source<AnyScorer>& source, Workers workers) {
        // Each round of reopening costs a pass over the nodes' members.
        size_t budget = source.table() ? std::clamp<size_t>(nodes[0]->size / 2, 1 << 18, 1 << 21)
                                       : job_.spare_bytes / 4 / sizeof(Found<Member>);
        std::vector<std::vector<Reopening>> wanted(nodes.size());
        workers.each(nodes.size(), [&](size_t slot, int) {
            Search& search = *searches[slot];
            if (!search.unsettled()) return;
            BinSearch<AnyScorer> bin_search(job_.bins, search.node.histogram.data(), search.shortlist);
            bin_search.scan(search.draws.next(), int32_t(slot), budget, wanted[slot]);
            search.strategy = best_strategy(search.node, wanted[slot], source);
            if (search.strategy != Strategy::kReopen) wanted[slot].clear();
        });
        std::vector<Reopening> round;
        size_t members = 0;
        for (const auto& requests : wanted) {
            for (const Reopening& request : requests) {
                round.push_back(request);
                members += request.size;
                if (members < budget) continue;
                reopen(nodes, searches, round, source, workers);
                round.clear();
                members = 0;
            }
        }
        if (!round.empty()) reopen(nodes, searches, round, source, workers);
    }

    // Where bounds rule out little, as on noise, finer bins tighten them. Failing that, sorting once beats
    // reopening most bins at every level.
    Strategy best_strategy(const Node& node, std::span<const Reopening> wanted, Source<AnyScorer>& source) const {
        size_t cells = node.size * rules_.columns();
        size_t reopened = 0;
        for (const Reopening& request : wanted) reopened += request.size;
        if (reopened * 8 > cells && most_zoom(node, source) > node.zoom) return Strategy::kZoom;
        int64_t levels = std::min<int64_t>(rules_.max_depth - node.depth, 8);
        bool fits = source.table() && cells * sizeof(Ranked) <= job_.spare_bytes;
        return fits && reopened * 40 > cells * (8 + 32 / levels) ? Strategy::kSort : Strategy::kReopen;
    }

    OUT_OF_LINE void reopen(Nodes nodes, Searches& searches, std::span<const Reopening> requests,
                            Source<AnyScorer>& source, Workers workers) {
        auto found = source.gather(nodes, requests, workers);
        std::vector<std::optional<Shortlist<AnyScorer>>> forks(requests.size());
        workers.each(requests.size(), [&](size_t i, int worker) {
            Search& search = *searches[requests[i].slot];
            BinSearch<AnyScorer> bin_search(job_.bins, search.node.histogram.data(),
                                            forks[i].emplace(search.shortlist.fork()));
            bin_search.sweep(requests[i], found[i], search.shortlist.candidates, spaces_[worker]);
        });
        for (size_t i = 0; i < requests.size(); ++i) searches[requests[i].slot]->shortlist.merge(*forks[i]);
    }

    void search_zoomed(Nodes nodes, Source<AnyScorer>& source, Workers workers) {
        std::vector<HistogramRequest> requests;
        for (Node* node : nodes) requests.push_back({int64_t(requests.size()), node->frame, node->zoom});
        auto histograms = source.fill(nodes, requests, workers);
        for (size_t i = 0; i < nodes.size(); ++i) static_cast<Open*>(nodes[i])->histogram = std::move(histograms[i]);
        search_histograms(nodes, source, workers);
    }

    // `sorted` is given if the candidates were found there, and so do not yet know the values beside them.
    OUT_OF_LINE void conclude(Shortlist<AnyScorer>& shortlist, Node& node, const SortedLists* sorted) {
        if (shortlist.candidates.empty()) {
            node.stop = shortlist.saw_losses ? Stop::kNoGain : Stop::kNoSplit;
            return;
        }
        if (rules_.lists_columns) {
            listed = shortlist.split_of_each_column();
            if (!sorted) return;
            for (Split& split : listed) sorted->find_neighbours(node, split);
            return;
        }
        if (rules_.ranks_columns())
            choose_ranked(rules_, shortlist.split_of_each_column(), shortlist.tolerance(), node);
        else
            node.split = shortlist.best_split();
        if (node.stop != Stop::kNone) return;
        if (sorted) sorted->find_neighbours(node, node.split);
        if (node.split.gain < rules_.min_decrease * (1 - kTieTolerance)) node.stop = Stop::kDecrease;
    }

    const Job& job_;
    const Rules& rules_;
    std::vector<SweepSpace<Member>> spaces_;
};

}  // namespace cleartree

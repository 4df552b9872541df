// Finding the best split of each node in a batch, from its histogram or its sorted rows.
#pragma once
#include <deque>

#include "median_bound.hpp"
#include "search_sorted.hpp"
#include "sources.hpp"

namespace cleartree {

// A node, with what it holds until its children have been searched.
template <class Scorer>
struct Growing : Node {
    std::vector<typename Scorer::Lane> histogram;
    std::shared_ptr<SortedRows<typename Scorer::Row>> sorted;
};

template <class Scorer>
class Splitter {
    using Lane = typename Scorer::Lane;
    using Row = typename Scorer::Row;
    using Open = Growing<Scorer>;

  public:
    Splitter(const Job& job, int threads)
        : job_(job), rules_(job.rules), workspaces_(threads), columns_(rules_.columns()) {
        std::iota(columns_.begin(), columns_.end(), 0);
    }

    void search_sorted(Open& node, Table<Scorer>& table, Crew crew) {
        if (!node.sorted)
            node.sorted =
                std::make_shared<SortedRows<Row>>(rules_, table.columns(), table.members(node), node.begin, crew);
        auto& rows = *node.sorted;
        auto any = rows.any_list(node);
        if (any.empty()) return void(node.stop = Stop::kNoSplit);
        Scorer scorer = [&] {
            if constexpr (Scorer::kClassifies) {
                return Scorer(rules_, node);
            } else if constexpr (Scorer::kAdditive) {
                Sums<Lane, Scorer::kLanes> total{};
                for (const Row& member : table.members(node)) Scorer::add(node.frame, total.data(), member);
                return Scorer(rules_, node, total.data());
            } else {
                return Scorer(
                    rules_, node, [&](size_t i) -> auto& { return rows.members[any[i].index]; },
                    [&](size_t i) -> auto& { return rows.points[any[i].index]; });
            }
        }();
        Contest<Scorer> contest(rules_, node, scorer);
        for (Draws draws(*this, node); contest.candidates.empty() && !draws.over();) {
            auto columns = draws.next();
            std::vector<int32_t> hopeful;
            if constexpr (!Scorer::kAdditive)
                if (rules_.criterion == Criterion::kAbsoluteError && node.rows() >= 32 && columns.size() > 1)
                    columns = hopeful = sweep_leaders(rows, contest, columns, crew);
            if (columns.empty()) continue;
            std::mutex mutex;
            in_ranges(crew, columns.size(), node.rows(), [&](size_t first, size_t last) {
                if (last - first == columns.size()) return SortedSearch<Scorer>(rows, contest).scan(columns, crew);
                std::unique_lock lock(mutex);
                Contest<Scorer> heat = contest.heat();
                lock.unlock();
                SortedSearch<Scorer>(rows, heat).scan(columns.subspan(first, last - first), crew);
                lock.lock();
                contest.absorb(heat);
            });
        }
        if (conclude(contest, node)) SortedSearch<Scorer>::complete(rows, rules_, node, node.split);
    }

    // Nodes go through each stage together, so that rows held elsewhere are read once for all of them.
    void search_histograms(std::span<Node* const> nodes, Source<Scorer>& source, Crew crew) {
        std::deque<Search> searches;
        for (Node* node : nodes) searches.emplace_back(*this, static_cast<Open&>(*node));
        // Each round of reopening costs a pass over the nodes' rows.
        size_t budget = source.table() ? std::clamp<size_t>(nodes[0]->rows() / 2, 1 << 18, 1 << 21)
                                       : job_.spare_bytes / 4 / sizeof(Found<Row>);
        auto unsettled = [](const Search& search) {
            return search.way == Way::kReopen && search.contest.candidates.empty() && !search.draws.over();
        };
        while (std::any_of(searches.begin(), searches.end(), unsettled)) {
            std::vector<std::vector<Reopening>> wanted(nodes.size());
            crew.each(nodes.size(), [&](size_t slot, int) {
                Search& search = searches[slot];
                if (!unsettled(search)) return;
                search.over(search.contest).scan(search.draws.next(), int32_t(slot), budget, wanted[slot]);
                search.way = best_way(search.node, wanted[slot], source);
                if (search.way != Way::kReopen) wanted[slot].clear();
            });
            std::vector<Reopening> round;
            size_t rows = 0;
            for (const auto& requests : wanted)
                for (const Reopening& request : requests) {
                    round.push_back(request);
                    if ((rows += request.rows) >= budget)
                        reopen(nodes, searches, round, source, crew), round.clear(), rows = 0;
                }
            if (!round.empty()) reopen(nodes, searches, round, source, crew);
        }
        std::vector<Node*> zoomed;
        for (Search& search : searches) {
            if (search.way == Way::kReopen) conclude(search.contest, search.node);
            if (search.way == Way::kSort) search_sorted(search.node, *source.table(), crew);
            if (search.way == Way::kZoom)
                search.node.zoom = most_zoom(search.node, source), zoomed.push_back(&search.node);
        }
        in_batches<Scorer>(job_, zoomed, [&](std::span<Node* const> batch) {
            std::vector<Filling> requests;
            for (Node* node : batch) requests.push_back({int64_t(requests.size()), node->frame, node->zoom});
            auto histograms = source.fill(batch, requests, crew);
            for (size_t i = 0; i < batch.size(); ++i)
                static_cast<Open*>(batch[i])->histogram = std::move(histograms[i]);
            search_histograms(batch, source, crew);
        });
    }

    // The finest bins that cost little beside the node's rows. Parts elsewhere each send their own copy.
    int most_zoom(const Node& node, Source<Scorer>& source) const {
        size_t cells_per_bin = (24 + 4 * Scorer::lanes(rules_)) * (source.table() ? 1 : 4);
        int zoom = kMostZoom;
        while (zoom && (job_.bins.total(zoom) * cells_per_bin > node.rows() * rules_.columns() ||
                        histogram_bytes<Scorer>(job_, zoom) > job_.spare_bytes / 8))
            --zoom;
        return zoom;
    }

  private:
    enum class Way { kReopen, kZoom, kSort };

    // The columns that a node may use. As in scikit-learn, more are drawn if the first give no split.
    class Draws {
      public:
        Draws(const Splitter& owner, const Node& node) : rest_(owner.columns_), each_(owner.rules_.max_features) {
            if (!node.depth && owner.rules_.first_column >= 0) rest_ = rest_.subspan(owner.rules_.first_column, 1);
            if (each_ >= rest_.size()) return;
            shuffled_.assign(rest_.begin(), rest_.end());
            uint64_t state = ~node.key;
            for (size_t i = shuffled_.size(); i > 1; --i)
                std::swap(shuffled_[i - 1], shuffled_[(state = scramble(state)) % i]);
            rest_ = shuffled_;
        }
        bool over() const { return rest_.empty(); }
        std::span<const int32_t> next() {
            size_t count = std::min(each_, rest_.size());
            return std::exchange(rest_, rest_.subspan(count)).first(count);
        }

      private:
        std::vector<int32_t> shuffled_;
        std::span<const int32_t> rest_;
        size_t each_;
    };

    struct Search {
        Search(const Splitter& owner, Open& node)
            : bins(owner.job_.bins),
              node(node),
              scorer(make_scorer(owner.rules_)),
              contest(owner.rules_, node, scorer),
              draws(owner, node) {}
        BinSearch<Scorer> over(Contest<Scorer>& entries) const { return {bins, node.histogram.data(), entries}; }
        Scorer make_scorer(const Rules& rules) const {
            if constexpr (Scorer::kClassifies) {
                return Scorer(rules, node);
            } else {
                Sums<Lane, Scorer::kLanes> total{};
                for (size_t i = 0; i < bins.count(0, node.zoom) * total.size(); ++i)
                    total[i % total.size()] += node.histogram[i];
                return Scorer(rules, node, total.data());
            }
        }
        const Bins& bins;
        Open& node;
        Scorer scorer;
        Contest<Scorer> contest;
        Draws draws;
        Way way = Way::kReopen;
    };

    // Sweeps the columns with the highest bounds, and gives the others that could still match them.
    std::vector<int32_t> sweep_leaders(const SortedRows<Row>& rows, Contest<Scorer>& contest,
                                       std::span<const int32_t> columns, Crew crew) const {
        MedianBound bound(rows, contest.node, contest.scorer);
        std::vector<std::pair<double, int32_t>> ranking(columns.size());
        in_ranges(crew, columns.size(), contest.node.rows(), [&](size_t first, size_t last) {
            for (size_t i = first; i < last; ++i)
                ranking[i] = {rules_.unordered(columns[i]) ? kInfinity : bound.of(columns[i]), columns[i]};
        });
        std::sort(ranking.rbegin(), ranking.rend());
        std::vector<int32_t> hopeful;
        size_t swept = 0;
        for (auto [most, column] : ranking) {
            if (most < contest.floor()) break;
            if (most == kInfinity || (swept++ >= contest.places() && crew.size() > 1))
                hopeful.push_back(column);
            else
                SortedSearch<Scorer>(rows, contest).scan({&column, 1}, crew);
        }
        return hopeful;
    }

    // Where bounds rule out little, as on noise, finer bins tighten them. Failing that, sorting once beats
    // reopening most bins at every level.
    Way best_way(const Node& node, std::span<const Reopening> wanted, Source<Scorer>& source) const {
        size_t reopened = 0, cells = node.rows() * rules_.columns();
        for (const Reopening& request : wanted) reopened += request.rows;
        if (reopened * 8 > cells && most_zoom(node, source) > node.zoom) return Way::kZoom;
        int64_t levels = std::min<int64_t>(rules_.max_depth - node.depth, 8);
        bool fits = source.table() && cells * sizeof(Ranked) <= job_.spare_bytes;
        return fits && reopened * 40 > cells * (8 + 32 / levels) ? Way::kSort : Way::kReopen;
    }

    void reopen(std::span<Node* const> nodes, std::deque<Search>& searches, std::span<const Reopening> requests,
                Source<Scorer>& source, Crew crew) {
        auto found = source.gather(nodes, requests, crew);
        std::vector<Contest<Scorer>> heats;
        heats.reserve(requests.size());
        for (const Reopening& request : requests) heats.push_back(searches[request.slot].contest.heat());
        crew.each(requests.size(), [&](size_t i, int member) {
            Search& search = searches[requests[i].slot];
            auto& [scratch, sorter] = workspaces_[member];
            search.over(heats[i]).sweep(requests[i], found[i], search.contest.candidates, scratch, sorter);
        });
        for (size_t i = 0; i < requests.size(); ++i) searches[requests[i].slot].contest.absorb(heats[i]);
    }

    bool conclude(Contest<Scorer>& contest, Node& node) const {
        if (contest.candidates.empty())
            return node.stop = contest.saw_only_losses ? Stop::kNoGain : Stop::kNoSplit, false;
        contest.decide(node.split);
        if (node.split.gain < rules_.min_decrease * (1 - kTieTolerance)) node.stop = Stop::kDecrease;
        return true;
    }

    struct alignas(64) Workspace {
        std::vector<Found<Row>> scratch;
        Sorter<Found<Row>> sorter;
    };

    const Job& job_;
    const Rules& rules_;
    std::vector<Workspace> workspaces_;
    std::vector<int32_t> columns_;
};

}  // namespace cleartree

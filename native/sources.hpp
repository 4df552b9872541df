// Where a node's sums come from: a table in memory, or parts elsewhere that each answer for their own rows.
#pragma once
#include "table.hpp"

namespace cleartree {

struct Filling {
    int64_t slot;
    Frame frame;
    int64_t zoom;
};

template <class Scorer>
size_t histogram_lanes(const Job& job, int64_t zoom) {
    return job.bins.total(int(zoom)) * Scorer::lanes(job.rules);
}

template <class Scorer>
size_t histogram_bytes(const Job& job, int zoom) {
    return histogram_lanes<Scorer>(job, zoom) * sizeof(typename Scorer::Lane);
}

// Calls task(batch) on runs of nodes whose histograms together take a small share of the spare memory.
template <class Scorer, class Task>
void in_batches(const Job& job, std::span<Node* const> nodes, Task&& task) {
    for (size_t count; !nodes.empty(); nodes = nodes.subspan(count)) {
        size_t bytes = histogram_bytes<Scorer>(job, nodes[0]->zoom);
        for (count = 1; count < nodes.size(); ++count)
            if ((bytes += histogram_bytes<Scorer>(job, nodes[count]->zoom)) > job.spare_bytes / 8) break;
        task(nodes.first(count));
    }
}

// Requests name a node by its slot in `nodes`, and come in order of slot.
template <class Scorer>
struct Source {
    using Nodes = std::span<Node* const>;
    using Histogram = std::vector<typename Scorer::Lane>;
    using Pieces = std::vector<typename Table<Scorer>::Gathered>;

    virtual ~Source() = default;
    virtual void summarise(Nodes nodes, Crew) = 0;
    virtual std::vector<Histogram> fill(Nodes nodes, std::span<const Filling>, Crew) = 0;
    virtual std::vector<Pieces> gather(Nodes nodes, std::span<const Reopening>, Crew) = 0;
    virtual Table<Scorer>* table() { return nullptr; }
};

template <class Scorer>
class LocalSource : public Source<Scorer> {
    using typename Source<Scorer>::Nodes, typename Source<Scorer>::Histogram, typename Source<Scorer>::Pieces;

  public:
    LocalSource(const Job& job, const Part& part, Nodes nodes) : job_(job), table_(job.rules, job.bins, part, nodes) {}

    void summarise(Nodes nodes, Crew crew) override {
        for (Node* node : nodes) table_.summarise(*node, crew);
    }
    std::vector<Histogram> fill(Nodes nodes, std::span<const Filling> requests, Crew crew) override {
        std::vector<Histogram> histograms;
        if constexpr (Scorer::kAdditive)
            for (auto [slot, frame, zoom] : requests)
                table_.fill(*nodes[slot], frame, int(zoom),
                            histograms.emplace_back(histogram_lanes<Scorer>(job_, zoom)).data(), crew);
        return histograms;
    }
    std::vector<Pieces> gather(Nodes nodes, std::span<const Reopening> requests, Crew crew) override {
        std::vector<Pieces> found;
        for (size_t first = 0, last = 0; first < requests.size(); first = last) {
            while (last < requests.size() && requests[last].slot == requests[first].slot) ++last;
            for (Pieces& pieces :
                 table_.gather(*nodes[requests[first].slot], requests.subspan(first, last - first), crew))
                found.push_back(std::move(pieces));
        }
        return found;
    }
    Table<Scorer>* table() override { return &table_; }

  private:
    const Job& job_;
    Table<Scorer> table_;
};

template <class T>
void append(Bytes& bytes, std::span<const T> items) {
    auto* start = reinterpret_cast<const uint8_t*>(items.data());
    bytes.insert(bytes.end(), start, start + items.size_bytes());
}

template <class T>
Bytes to_bytes(std::span<const T> items) {
    Bytes bytes;
    return append(bytes, items), bytes;
}

template <class T>
std::vector<T> from_bytes(std::span<const uint8_t> bytes) {
    std::vector<T> items(bytes.size() / sizeof(T));
    if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(T));
    return items;
}

// Both ends of the conversation. Answers merge by maximum (ranges, as -low and high), by sum (tallies and
// histograms) or by joining (gathered rows, in runs that each follow a header).
template <class Scorer>
class RemoteSource : public Source<Scorer> {
    using typename Source<Scorer>::Nodes, typename Source<Scorer>::Histogram, typename Source<Scorer>::Pieces;
    using Lane = typename Scorer::Lane;
    using Row = Found<typename Scorer::Row>;
    using Range = std::array<double, 2>;
    using Header = std::array<size_t, 2>;  // The request, and how many rows follow.

  public:
    RemoteSource(const Job& job, Node& root) : job_(job), root_(root) {}

    void summarise(Nodes nodes, Crew) override {
        Bytes ranges = Scorer::kClassifies ? Bytes(nodes.size() * sizeof(Range)) : ask(Question::kRange, nodes, {});
        set_ranges(nodes, ranges);
        auto sums = from_bytes<Int128>(ask(Question::kTally, nodes, ranges));
        for (size_t i = 0; i < nodes.size(); ++i)
            cleartree::summarise(job_.rules, &sums[i * tally_size(job_.rules)], nodes[i]->summary);
    }
    std::vector<Histogram> fill(Nodes nodes, std::span<const Filling> requests, Crew) override {
        Bytes all = ask(Question::kHistograms, nodes, to_bytes(requests));
        std::vector<Histogram> histograms;
        for (std::span<const uint8_t> rest = all; const Filling& request : requests) {
            size_t size = histogram_lanes<Scorer>(job_, request.zoom) * sizeof(Lane);
            histograms.push_back(from_bytes<Lane>(rest.first(size))), rest = rest.subspan(size);
        }
        return histograms;
    }
    std::vector<Pieces> gather(Nodes nodes, std::span<const Reopening> requests, Crew) override {
        Bytes all = ask(Question::kGather, nodes, to_bytes(requests));
        std::vector<Pieces> found(requests.size());
        for (std::span<const uint8_t> rest = all; !rest.empty();) {
            auto [request, rows] = from_bytes<Header>(rest.first(sizeof(Header)))[0];
            found[request].push_back(from_bytes<Row>(rest.subspan(sizeof(Header), rows * sizeof(Row))));
            rest = rest.subspan(sizeof(Header) + rows * sizeof(Row));
        }
        return found;
    }

    static Bytes answer(const Job& job, Question question, size_t count, std::span<const uint8_t> detail, Team& team) {
        std::vector<Node> stand_ins(count);
        std::vector<Node*> nodes;
        for (Node& node : stand_ins) nodes.push_back(&node);
        LocalSource<Scorer> local(job, *job.part, nodes);
        Bytes reply;
        if (question == Question::kRange) {
            for (Node* node : nodes) {
                widen_range(local.table()->members(*node), node->summary.low, node->summary.high);
                append<double>(reply, Range{-node->summary.low, node->summary.high});
            }
        } else if (question == Question::kTally) {
            set_ranges(nodes, detail);
            for (Node* node : nodes) {
                std::vector<Int128> sums(tally_size(job.rules));
                tally(job.rules, node->summary, local.table()->members(*node), sums.data());
                append<Int128>(reply, sums);
            }
        } else if (question == Question::kHistograms) {
            auto requests = from_bytes<Filling>(detail);
            size_t lanes = 0;
            for (const Filling& request : requests) lanes += histogram_lanes<Scorer>(job, request.zoom);
            reply.reserve(lanes * sizeof(Lane));
            for (const Filling& request : requests) append<Lane>(reply, local.fill(nodes, {&request, 1}, team)[0]);
        } else {
            auto found = local.gather(nodes, from_bytes<Reopening>(detail), team);
            for (size_t request = 0; request < found.size(); ++request)
                for (const auto& piece : found[request])
                    if (!piece.empty()) append<size_t>(reply, Header{request, piece.size()}), append<Row>(reply, piece);
        }
        return reply;
    }

  private:
    Bytes ask(Question question, Nodes nodes, Bytes detail) {
        return job_.remote->ask(question, root_, nodes, std::move(detail));
    }

    static void set_ranges(Nodes nodes, std::span<const uint8_t> bytes) {
        auto ranges = from_bytes<Range>(bytes);
        for (size_t i = 0; i < nodes.size(); ++i)
            nodes[i]->summary.low = -ranges[i][0], nodes[i]->summary.high = ranges[i][1];
    }

    const Job& job_;
    Node& root_;
};

}  // namespace cleartree

// Where a node's sums come from: a table in memory, or parts elsewhere that each answer for their own rows.
#pragma once
#include <optional>

#include "grow/remote.hpp"
#include "grow/table.hpp"

namespace cleartree {

// Requests name a node by its slot in `nodes`, and come in order of slot.
template <Scorer AnyScorer>
class Source {
    using Member = typename AnyScorer::Member;
    using Histogram = std::vector<typename AnyScorer::Lane>;

  public:
    Source(const Job& job, const Part& part, Nodes nodes) : job_(job), table_(std::in_place, job, part, nodes) {}
    Source(const Job& job, Node& root) : job_(job), root_(&root) {}

    // Null if the rows are elsewhere.
    Table<Member>* table() { return table_ ? &*table_ : nullptr; }

    void summarise(Nodes nodes, Workers workers) {
        if (!table_) return summarise_remotely(job_, *root_, nodes);
        for (Node* node : nodes) table_->summarise(*node, workers);
    }

    OUT_OF_LINE std::vector<Histogram> fill(Nodes nodes, std::span<const HistogramRequest> requests, Workers workers) {
        std::vector<Histogram> histograms(requests.size());
        Bytes reply = table_ ? Bytes() : job_.remote->ask(Question::kHistograms, *root_, nodes, to_bytes(requests));
        ByteReader reader{reply};
        for (size_t i = 0; i < requests.size(); ++i) {
            auto [slot, frame, zoom] = requests[i];
            histograms[i].resize(histogram_lanes(job_, int(zoom)));
            if (table_)
                table_->template fill<AnyScorer>(*nodes[slot], frame, int(zoom), histograms[i].data(), workers);
            else
                reader.read(std::span(histograms[i]));
        }
        return histograms;
    }

    OUT_OF_LINE std::vector<Pieces<Member>> gather(Nodes nodes, std::span<const Reopening> requests, Workers workers) {
        if (!table_) return gather_remotely(nodes, requests);
        std::vector<Pieces<Member>> found;
        for (size_t first = 0, last = 0; first < requests.size(); first = last) {
            int32_t slot = requests[first].slot;
            while (last < requests.size() && requests[last].slot == slot) ++last;
            for (auto& pieces : table_->gather(*nodes[slot], requests.subspan(first, last - first), workers))
                found.push_back(std::move(pieces));
        }
        return found;
    }

    static size_t histogram_lanes(const Job& job, int zoom) {
        return job.bins.total(zoom) * AnyScorer::lanes(job.rules);
    }
    static size_t histogram_bytes(const Job& job, int zoom) {
        return histogram_lanes(job, zoom) * sizeof(typename AnyScorer::Lane);
    }

    // Calls task(batch) on runs of nodes whose histograms together take a small share of the spare memory.
    static void in_batches(const Job& job, Nodes nodes, Callback<Nodes> task) {
        while (!nodes.empty()) {
            size_t count = 0, bytes = 0;
            for (Node* node : nodes) {
                bytes += histogram_bytes(job, node->zoom);
                if (count && bytes > job.spare_bytes / 8) break;
                ++count;
            }
            task(nodes.first(count));
            nodes = nodes.subspan(count);
        }
    }

    // One part's answer to a question about `count` nodes.
    static Bytes answer(const Job& job, Question question, size_t count, std::span<const uint8_t> detail,
                        ThreadPool& pool) {
        std::vector<Node> stand_ins(count);
        std::vector<Node*> nodes(count);
        for (size_t slot = 0; slot < count; ++slot) nodes[slot] = &stand_ins[slot];
        Source local(job, *job.part, nodes);
        switch (question) {
            case Question::kRange:
                return local.answer_ranges(nodes);
            case Question::kTally:
                return local.answer_tallies(nodes, detail);
            case Question::kHistograms:
                return local.answer_histograms(nodes, from_bytes<HistogramRequest>(detail), pool);
            default:
                return local.answer_reopenings(nodes, from_bytes<Reopening>(detail), pool);
        }
    }

  private:
    std::vector<Pieces<Member>> gather_remotely(Nodes nodes, std::span<const Reopening> requests) {
        Bytes reply = job_.remote->ask(Question::kGather, *root_, nodes, to_bytes(requests));
        std::vector<Pieces<Member>> found(requests.size());
        ByteReader reader{reply};
        while (!reader.rest.empty()) {
            PieceHeader header;
            reader.read(std::span(&header, 1));
            reader.read(std::span(found[header.request].emplace_back(header.size)));
        }
        return found;
    }

    Bytes answer_ranges(Nodes nodes) const {
        std::vector<NodeRange> ranges(nodes.size());
        for (size_t slot = 0; slot < nodes.size(); ++slot) {
            Summary& summary = nodes[slot]->summary;
            widen_range(table_->members(*nodes[slot]), summary.low, summary.high);
            ranges[slot] = {-summary.low, summary.high};
        }
        return to_bytes<NodeRange>(ranges);
    }

    Bytes answer_tallies(Nodes nodes, std::span<const uint8_t> ranges) const {
        set_ranges(nodes, ranges);
        size_t size = tally_size(job_.rules, job_.rules.classes());
        std::vector<Int128> sums(nodes.size() * size);
        for (size_t slot = 0; slot < nodes.size(); ++slot)
            tally(job_.rules, nodes[slot]->summary, table_->members(*nodes[slot]), {&sums[slot * size], size});
        return to_bytes<Int128>(sums);
    }

    // One at a time, so that the reply is the only full copy.
    Bytes answer_histograms(Nodes nodes, std::span<const HistogramRequest> requests, Workers workers) {
        size_t bytes = 0;
        for (const HistogramRequest& request : requests) bytes += histogram_bytes(job_, int(request.zoom));
        Bytes reply;
        reply.reserve(bytes);
        for (const HistogramRequest& request : requests)
            append<typename AnyScorer::Lane>(reply, fill(nodes, {&request, 1}, workers)[0]);
        return reply;
    }

    Bytes answer_reopenings(Nodes nodes, std::span<const Reopening> requests, Workers workers) {
        Bytes reply;
        auto found = gather(nodes, requests, workers);
        for (size_t request = 0; request < found.size(); ++request) {
            for (const auto& piece : found[request]) {
                if (piece.empty()) continue;
                PieceHeader header{request, piece.size()};
                append<PieceHeader>(reply, {&header, 1});
                append<Found<Member>>(reply, piece);
            }
        }
        return reply;
    }

    const Job& job_;
    std::optional<Table<Member>> table_;
    Node* root_ = nullptr;
};

}  // namespace cleartree

// The grower as the bindings see it, with no template in sight.
#pragma once
#include <memory>
#include <optional>

#include "grow/flat_tree.hpp"
#include "split/bins.hpp"
#include "split/gain_curve.hpp"
#include "split/targets.hpp"
#include "util/sparse.hpp"
#include "util/threads.hpp"

namespace cleartree {

// The caller's arrays. `slot` says which of some nodes each row is in, or -1; empty means all in one.
struct Part {
    size_t rows;
    std::vector<Column> columns;
    std::optional<SparseMatrix> sparse;  // In place of the columns. It has no codes, and so is always sorted.
    const uint8_t* codes;
    const void* target;
    size_t target_count;
    std::span<const int64_t> weight, frequency;
    std::span<const int32_t> slot;

    template <class Member>
    Targets<Member> targets() const {
        return {static_cast<const decltype(Member::target)*>(target), target_count};
    }
    template <class Member>
    Member member(size_t row) const {
        Member made;
        made.row = uint32_t(row);
        made.target = targets<Member>().at(row, 0);
        if constexpr (kHasWeight<Member>) made.weight = weight.empty() ? 1 : weight[row];
        if constexpr (kHasFrequency<Member>) made.frequency = frequency.empty() ? 1 : uint32_t(frequency[row]);
        return made;
    }
};

using Nodes = std::span<Node* const>;
using Bytes = std::vector<uint8_t>;

// What the grower asks of rows that it does not hold. learn/grower.py merges the answers of their parts.
enum class Question { kRange, kTally, kHistograms, kGather };

struct Remote {
    virtual ~Remote() = default;
    virtual Bytes ask(Question, Node& root, Nodes nodes, Bytes detail) = 0;
    virtual std::shared_ptr<Part> fetch(Node& root, Nodes nodes) = 0;
    size_t small_rows;  // A node of no more members than this is fetched, and finished in memory.
    size_t fetch_rows;
};

struct Job {
    Rules rules;
    Bins bins;
    const Part* part;  // One of these two holds the rows.
    Remote* remote;
    size_t spare_bytes;  // For histograms that wait for their children, and again for reopened rows.
};

struct Engine {
    FlatTree (*grow)(Job&, ThreadPool&);
    // Each column's best split of the root, as one stump after another.
    FlatTree (*stumps)(Job&, ThreadPool&);
    // Of the root's first column.
    GainCurve (*gain_curve)(Job&, ThreadPool&);
    // The parts' end of a Remote. It is null, and the rows must be in memory, if no histogram can be searched.
    Bytes (*answer)(const Job&, Question, size_t nodes, std::span<const uint8_t> detail, ThreadPool&);
};

Engine class_engine(const Rules&);
Engine amount_engine(const Rules&);

}  // namespace cleartree

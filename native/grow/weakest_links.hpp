// Cost-complexity pruning: the penalty per leaf at which each split stops paying for itself.
// For a node t with the branch T below it, that is (R(t) - R(T)) / (leaves(T) - 1), once weaker links are cut.
#pragma once
#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace cleartree {

// Nodes are in preorder, and `saving` is what each split takes off the loss. A split goes together with every
// group below it that saves more per split than it does. Groups wait in heaps, the smaller poured into the larger.
inline std::vector<double> collapse_penalties(std::span<const int32_t> left, std::span<const int32_t> right,
                                              std::span<const double> saving) {
    struct Group {
        double saving, splits;
        bool operator<(const Group& other) const { return saving * other.splits < other.saving * splits; }
    };
    std::vector<double> penalty(left.size());
    std::vector<std::vector<Group>> heaps(left.size());
    for (size_t node = left.size(); node--;) {
        if (left[node] < 0) continue;
        auto heap = std::move(heaps[left[node]]);
        auto other = std::move(heaps[right[node]]);
        if (heap.size() < other.size()) heap.swap(other);
        auto push = [&](Group group) {
            heap.push_back(group);
            std::push_heap(heap.begin(), heap.end());
        };
        for (Group group : other) push(group);
        Group own{saving[node], 1};
        while (!heap.empty() && own < heap[0]) {
            own.saving += heap[0].saving;
            own.splits += heap[0].splits;
            std::pop_heap(heap.begin(), heap.end());
            heap.pop_back();
        }
        penalty[node] = own.saving / own.splits;
        push(own);
        heaps[node] = std::move(heap);
    }
    for (size_t node = 0; node < left.size(); ++node)
        for (int32_t child : {left[node], right[node]})
            if (child >= 0 && left[child] >= 0) penalty[child] = std::min(penalty[child], penalty[node]);
    return penalty;
}

}  // namespace cleartree

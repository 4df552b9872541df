#include "split/sorted_lists.hpp"

namespace cleartree {

void in_ranges(Workers workers, size_t count, size_t cost, Callback<size_t, size_t> task) {
    constexpr size_t kCellsPerTask = 1 << 14;
    size_t ranges = std::clamp<size_t>(count * cost / kCellsPerTask, 1, count);
    if (workers.size() == 1 && count * cost < 256 * kCellsPerTask)
        ranges = 1;  // Alone, they serve only to hear Ctrl-C.
    workers.each(ranges, [&](size_t range, int) { task(count * range / ranges, count * (range + 1) / ranges); });
}

void SortedLists::find_neighbours(const Node& node, Split& split) const {
    if (rules_.unordered(split.column)) return;
    std::vector<Ranked> room;
    Entries entries = spelled_out(node, list(node, split.column), room);
    split.low = value(split.column, entries[split.position - 1]);
    split.high = value(split.column, entries[split.position]);
}

size_t SortedLists::position_at(int32_t column, Entries entries, double share) const {
    double low = value(column, entries.front()), high = value(column, entries.back());
    double threshold = low * (1 - share) + high * share;
    auto is_left = [&](Ranked entry) {
        double own = value(column, entry);
        return own == low || (own <= threshold && own < high);
    };
    return std::partition_point(entries.begin(), entries.end(), is_left) - entries.begin();
}

size_t SortedLists::mark_sides(const Node& node) {
    const Split& split = node.split;
    std::vector<Ranked> room;
    Entries entries = spelled_out(node, list(node, split.column), room);
    size_t present = count_present(entries);
    size_t first_right = split.asks_if_missing() ? present : split.position;
    size_t left_size = 0;
    for (size_t i = 0; i < entries.size(); ++i) {
        bool left = split.missing_left;
        if (i < present && !split.by_levels) left = i < first_right;
        if (i < present && split.by_levels) {
            bool same_level = i && entries[i].rank == entries[i - 1].rank;
            left = same_level ? goes_left(entries[i - 1]) : split.goes_left(entries[i].rank);
        }
        goes_left_[entries[i].index] = left;
        left_size += left;
    }
    return left_size;
}

}  // namespace cleartree

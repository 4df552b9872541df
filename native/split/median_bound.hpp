// A quick upper bound on what any cut of a column can take off the absolute error.
//
// A side's loss only grows as rows join it, so every cut within a block of rows loses at least what the rows
// before the block and those after it lose apart. Each of those losses is bounded from a few buckets of targets.
#pragma once
#include "split/spread_scorer.hpp"

namespace cleartree {

class MedianBound {
  public:
    MedianBound(const SortedLists& sorted, const Node& node, const SpreadScorer& scorer)
        : sorted_(sorted),
          node_(node),
          points_(scorer.terms()[0].points),
          per_rank_((uint64_t(kBuckets) << 32) / scorer.terms()[0].distinct.size()),
          loss_(scorer.loss()) {
        double size = 0;
        for (Ranked entry : sorted.any_list(node)) {
            const Point& point = points_[entry.index];
            add(all_, point);
            size += double(point.weight) * std::abs(point.rough);
        }
        loss_ += 1e-5 * size;  // Far more than floats and their sums can be out by.
    }

    double of(const ColumnList& list) const {
        std::vector<Ranked> room;
        Entries entries = sorted_.spelled_out(node_, list.entries, room);
        size_t present = count_present(entries);
        double least = least_loss({}, entries.first(present));
        if (present < entries.size()) {
            Buckets missing{};
            for (Ranked entry : entries.subspan(present)) add(missing, points_[entry.index]);
            least = std::min(least, least_loss(missing, entries.first(present)));
        }
        return loss_ - least;
    }

  private:
    static constexpr size_t kBuckets = 16, kAhead = 32;
    struct Buckets {
        int64_t weight[kBuckets];
        double sum[kBuckets];
    };

    void add(Buckets& buckets, const Point& point) const {
        size_t bucket = (point.rank * per_rank_) >> 32;
        buckets.weight[bucket] += point.weight;
        buckets.sum[bucket] += double(point.weight) * point.rough;
    }

    // Over the cuts that add some first `entries` to `left`.
    double least_loss(Buckets left, std::span<const Ranked> entries) const {
        size_t block = std::max<size_t>(2, size_t(std::sqrt(double(entries.size())) / 4));
        double least = kInfinity;
        for (size_t first = 0; first < entries.size(); first += block) {
            double before = loss_at_least(left);
            for (size_t i = first; i < std::min(first + block, entries.size()); ++i) {
                if (i + kAhead < entries.size()) prefetch(&points_[entries[i + kAhead].index]);
                add(left, points_[entries[i].index]);
            }
            Buckets right;
            for (size_t k = 0; k < kBuckets; ++k) {
                right.weight[k] = all_.weight[k] - left.weight[k];
                right.sum[k] = all_.sum[k] - left.sum[k];
            }
            least = std::min(least, before + loss_at_least(right));
        }
        return least;
    }

    // The loss is at least the sum of the targets under any signs from -1 to 1 that balance the weights. These are
    // -1 below the median's bucket, 1 above it, and whatever is left within it.
    static double loss_at_least(const Buckets& buckets) {
        int64_t lead = 0;
        double sum = 0;
        for (size_t k = 0; k < kBuckets; ++k) {
            lead += buckets.weight[k];
            sum += buckets.sum[k];
        }
        if (!lead) return 0;
        size_t k = 0;
        while (lead > 2 * buckets.weight[k]) {
            lead -= 2 * buckets.weight[k];
            sum -= 2 * buckets.sum[k];
            ++k;
        }
        return sum - buckets.sum[k] * (double(lead) / double(buckets.weight[k]));
    }

    const SortedLists& sorted_;
    const Node& node_;
    const Point* points_;
    uint64_t per_rank_;
    double loss_;
    Buckets all_{};
};

}  // namespace cleartree

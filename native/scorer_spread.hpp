// Standard deviation, mean absolute deviation and absolute error. No histogram bounds their gains, so
// they score a whole sequence of rows at once: the loss of every prefix and of every suffix.
#pragma once
#include "scorer.hpp"
#include "sorting.hpp"

namespace cleartree {

class SpreadScorer {
  public:
    using Row = Member<double, true>;
    using Lane = int64_t;
    using Counter = Lane;
    enum { kCount, kMass };
    static constexpr int kLanes = 2;
    static constexpr bool kAdditive = false, kClassifies = false, exact = false;

    static size_t lanes(const Rules&) { return kLanes; }

    // A row of the node: the rank of its target among the distinct ones, roughly how far that is from the
    // node's centre, and its weight.
    struct Point {
        uint32_t rank;
        float rough;
        int64_t weight;
    };
    struct Side {
        double loss, centre;
    };

    // `point_of(i)` receives the rank of the node's row `member_at(i)`.
    template <class MemberAt, class PointOf>
    SpreadScorer(const Rules& rules, const Node& node, MemberAt&& member_at, PointOf&& point_of)
        : rules_(rules), node_(node.summary), total_{node_.rows, node_.weight} {
        // Squares must fit 128 bits.
        int bits = by(Criterion::kStandardDeviation) ? std::min(60, (122 - ceiling_log2(node_.weight)) / 2) : 60;
        frame_ = Frame::around(node_.low, node_.high, Frame::exponent(node_.low, node_.high, bits));
        std::vector<Keyed> order(node.rows());
        for (uint32_t i = 0; i < order.size(); ++i) order[i] = {member_at(i).target, i};
        Sorter<Keyed>()(order);
        for (auto [value, i] : order) {
            if (ladder_.empty() || ladder_.back().target != frame_(value)) {
                auto rank = uint32_t(ladder_.size());
                ladder_.push_back({frame_(value), 0, rank - 1, rank + 1});
            }
            point_of(i) = {uint32_t(ladder_.size() - 1), 0, member_at(i).weight};
            ladder_.back().weight += member_at(i).weight;
        }
        Side whole = side([&](uint32_t rank) { return ladder_[rank].weight; });
        for (auto [value, i] : order) point_of(i).rough = float(target(point_of(i).rank) - int64_t(whole.centre));
        loss_ = whole.loss;
        unit = 1 / frame_.scale, tolerance = kTieTolerance * loss_, slack = 2 * tolerance;
    }

    size_t lanes() const { return kLanes; }
    const Lane* total() const { return total_.data(); }
    int64_t rows(const Lane* sums) const { return sums[kCount]; }
    int64_t weight(const Lane* sums) const { return sums[kMass]; }
    int compare(const Lane*, const Lane*) const { return 0; }
    bool permits(const Lane*) const { return true; }
    double chance() const { return rules_.row_weight * loss_ / double(node_.weight) / 2; }
    bool ordering_is_exact() const { return false; }
    double loss() const { return loss_; }
    size_t targets() const { return ladder_.size(); }
    int64_t target(uint32_t rank) const { return ladder_[rank].target; }

    // A cut whose two sides have been measured.
    struct Measured {
        const Lane* sums() const { return left_sums.data(); }
        double estimate(double) const { return gain(); }
        double gain() const { return scorer->loss_ - (left.loss + right.loss); }
        std::pair<double, double> predictions() const {
            return {scorer->frame_.restore(left.centre), scorer->frame_.restore(right.centre)};
        }
        const SpreadScorer* scorer;
        Sums<Lane, kLanes> left_sums;
        Side left, right;
    };

    // The cut that puts just these rows on the left.
    template <class Points>
    Measured measure(const Points& groups, std::vector<int64_t>& scratch) const {
        Sums<Lane, kLanes> sums{};
        scratch.assign(ladder_.size(), 0);
        for (const auto& group : groups)
            for (const Point& point : group)
                scratch[point.rank] += point.weight, ++sums[kCount], sums[kMass] += point.weight;
        return {this, sums, side([&](uint32_t rank) { return scratch[rank]; }),
                side([&](uint32_t rank) { return ladder_[rank].weight - scratch[rank]; })};
    }

    class Sweep;

    double unit, tolerance, slack;

  private:
    // A distinct target, linked to its neighbours that still have weight.
    struct Rung {
        int64_t target, weight;
        uint32_t below, above;
    };

    struct Totals {
        int64_t weight = 0;
        Int128 sum = 0;
        void add(int64_t target, int64_t by) { weight += by, sum += Int128(by) * target; }
    };

    bool by(Criterion criterion) const { return rules_.criterion == criterion; }

    static Side deviation(Totals all, Int128 squares) {
        double weight = double(all.weight), mean = to_double(all.sum) / weight;
        auto whole = int64_t(mean);  // Centring in whole numbers leaves nothing large to cancel.
        Int128 rest = all.sum - Int128(whole) * all.weight;
        double centred = to_double(squares - whole * (all.sum + rest));
        return {std::sqrt(std::max(0.0, weight * centred - to_double(rest) * to_double(rest))), mean};
    }

    // `pivot` is the first target at or above the centre, and `below` sums the rows before it.
    Side distance(Totals all, Totals below, int64_t pivot, int64_t second_median) const {
        Int128 under = Int128(pivot) * below.weight - below.sum, offset = all.sum - Int128(pivot) * all.weight;
        if (by(Criterion::kAbsoluteError)) return {to_double(offset + 2 * under), double(pivot + second_median) / 2};
        double shift = to_double(offset) / double(all.weight);
        return {2 * (to_double(under) + shift * double(below.weight)), double(pivot) + shift};
    }

    // Whether the centre lies above a target, given the weight up to and including it.
    bool centre_is_above(Totals all, int64_t target, int64_t reached) const {
        return by(Criterion::kAbsoluteError) ? 2 * reached < all.weight : Int128(target) * all.weight < all.sum;
    }

    template <class WeightOf>
    Side side(WeightOf&& weight_of) const {
        Totals all, below;
        Int128 squares = 0;
        for (uint32_t rank = 0; rank < ladder_.size(); ++rank) {
            all.add(target(rank), weight_of(rank));
            if (by(Criterion::kStandardDeviation)) squares += Int128(target(rank)) * target(rank) * weight_of(rank);
        }
        if (by(Criterion::kStandardDeviation)) return deviation(all, squares);
        uint32_t at = 0;
        for (; !weight_of(at) || centre_is_above(all, target(at), below.weight + weight_of(at)); ++at)
            below.add(target(at), weight_of(at));
        uint32_t second = at;
        if (2 * (below.weight + weight_of(at)) == all.weight)
            while (!weight_of(++second)) {
            }
        return distance(all, below, target(at), target(second));
    }

    // Starts from all rows and takes them away in turn: the centre then only ever steps to a neighbour,
    // where adding rows would need a search.
    template <class PointAt, class Record>
    void shrink(size_t count, PointAt&& point_at, std::vector<Rung>& rungs, Record&& record) const {
        Totals all, below;
        for (const Rung& rung : ladder_) all.add(rung.target, rung.weight);
        if (by(Criterion::kStandardDeviation)) {
            Int128 squares = 0;
            for (const Rung& rung : ladder_) squares += Int128(rung.target) * rung.target * rung.weight;
            for (size_t i = 0; i + 1 < count; ++i) {
                auto [rank, rough, weight] = point_at(i);
                all.add(target(rank), -weight), squares -= Int128(target(rank)) * target(rank) * weight;
                record(i + 1, deviation(all, squares));
            }
            return;
        }
        rungs = ladder_;
        auto size = uint32_t(rungs.size());
        auto unlink = [&](const Rung& rung) {
            if (rung.weight) return;
            if (rung.below < size) rungs[rung.below].above = rung.above;
            if (rung.above < size) rungs[rung.above].below = rung.below;
        };
        uint32_t at = 0;
        for (size_t i = 0; i + 1 < count; ++i) {
            if (i + 9 < count) prefetch(&rungs[point_at(i + 8).rank]);
            auto [rank, rough, weight] = point_at(i);
            rungs[rank].weight -= weight;
            all.add(rungs[rank].target, -weight), below.add(rungs[rank].target, rank < at ? -weight : 0);
            if (rank != at) unlink(rungs[rank]);
            while (below.weight && !centre_is_above(all, rungs[rungs[at].below].target, below.weight)) {
                unlink(rungs[at]), at = rungs[at].below;
                below.add(rungs[at].target, -rungs[at].weight);
            }
            while (!rungs[at].weight || centre_is_above(all, rungs[at].target, below.weight + rungs[at].weight)) {
                below.add(rungs[at].target, rungs[at].weight);
                unlink(rungs[at]), at = rungs[at].above;
            }
            uint32_t second = 2 * (below.weight + rungs[at].weight) == all.weight ? rungs[at].above : at;
            record(i + 1, distance(all, below, rungs[at].target, rungs[second].target));
        }
    }

    const Rules& rules_;
    const Summary& node_;
    Sums<Lane, kLanes> total_;
    Frame frame_;
    std::vector<Rung> ladder_;
    double loss_;
};

// Steps through the cuts of one sequence of all the node's rows.
class SpreadScorer::Sweep : public Measured {
  public:
    explicit Sweep(const SpreadScorer& owner) : Measured{&owner, {}, {}, {}} {}

    template <class PointAt>
    void restart(PointAt&& point_at) {
        auto count = size_t(scorer->node_.rows);
        points_.resize(count), prefix_.resize(count + 1), suffix_.resize(count + 1), left_sums = {};
        for (size_t i = 0; i < count; ++i) points_[i] = point_at(i);
        scorer->shrink(
            count, [&](size_t i) { return points_[i]; }, rungs_,
            [&](size_t taken, Side rest) { suffix_[taken] = rest; });
        scorer->shrink(
            count, [&](size_t i) { return points_[count - 1 - i]; }, rungs_,
            [&](size_t taken, Side rest) { prefix_[count - taken] = rest; });
    }
    void rewind() { left_sums = {}; }
    void step() {
        left_sums[kMass] += points_[left_sums[kCount]++].weight;
        left = prefix_[left_sums[kCount]], right = suffix_[left_sums[kCount]];
    }
    void add(const Row&) { step(); }

  private:
    std::vector<Point> points_;
    std::vector<Side> prefix_, suffix_;
    std::vector<Rung> rungs_;
};

}  // namespace cleartree

// What the searches ask of a scorer, which judges the cuts of one node by one family of criteria.
#pragma once
#include <utility>

#include "split/node.hpp"
#include "split/sorted_rows.hpp"
#include "util/sums.hpp"

namespace cleartree {

// A cut is given by its left side's sums, which are `lanes()` integers. Gains are in units of `unit`.
template <class T>
concept Scorer = requires(const T scorer, const typename T::Lane* sums, typename T::Sweep sweep,
                          const typename T::Member& member, SortedRows<typename T::Member>& sorted) {
    T(std::declval<const Rules&>(), std::declval<const Node&>(), std::span(&member, 1), sorted);
    { scorer.lanes() } -> std::same_as<size_t>;
    { T::kLanes } -> std::convertible_to<int>;  // The same, or 0 if it is not known until run time.
    { scorer.total() } -> std::same_as<const typename T::Lane*>;
    { scorer.rows(sums) } -> std::same_as<int64_t>;
    { scorer.weight(sums) } -> std::same_as<int64_t>;
    { scorer.permits(sums) } -> std::same_as<bool>;
    // If `exact`, the sign of one gain less the other in exact arithmetic. If not, gains tie within `tolerance`.
    { scorer.compare(sums, sums) } -> std::same_as<int>;
    { scorer.exact } -> std::convertible_to<bool>;
    { scorer.unit + scorer.tolerance + scorer.slack } -> std::same_as<double>;
    // The gain that one free parameter buys on pure noise.
    { scorer.chance() } -> std::same_as<double>;
    // Whether the best division of levels is a cut in their first order.
    { scorer.ordering_is_exact() } -> std::same_as<bool>;
    // A cut that grows a member at a time. Its estimate is the gain to within `slack`; or, if that is below the
    // floor that it is given, any number below the floor. Its gain depends on its sums alone.
    sweep.add(member);
    { sweep.estimate(0.0) } -> std::same_as<double>;
    { sweep.gain() } -> std::same_as<double>;
    { sweep.predictions() } -> std::same_as<std::pair<double, double>>;
};

// The sums of some levels of a column, and where the next level's start.
template <class Lane>
struct LevelSums {
    const Lane* first;
    size_t stride;

    const Lane* operator[](size_t level) const { return first + level * stride; }
};

// One whose gains follow from sums that add, so that levels can be combined without their rows.
template <class T>
concept AdditiveScorer = Scorer<T> && requires(const T scorer, typename T::Lane* sums, std::span<double> keys,
                                               const typename T::Member& member) {
    scorer.add(sums, member);
    { scorer.estimate(sums, 0.0) } -> std::same_as<double>;
    { scorer.gain(sums) } -> std::same_as<double>;
    // Keys to sort levels by in each attempt, given the best left side so far or null. False when none is left.
    { scorer.order(0, LevelSums<typename T::Lane>(), sums, keys) } -> std::same_as<bool>;
};

constexpr size_t kMostMembers = 65535;

// One that can also search a histogram, and so rows that lie elsewhere.
template <class T>
concept BinnedScorer =
    AdditiveScorer<T> && requires(const T scorer, const Rules& rules, const Node& node, typename T::Lane* sums,
                                  typename T::Counter* counters, const typename T::Member& member) {
        T(rules, node, sums);  // From the node's total.
        { T::lanes(rules) } -> std::same_as<size_t>;
        // Up to kMostMembers are first added to a few narrow counters for each bin, which take less of the cache.
        { T::counters(rules) } -> std::same_as<size_t>;
        T::add_counters(node.frame, std::span(sums, 1), counters);
        // What one member adds to a bin, worked out once for all its columns.
        (typename T::Entry(rules, node.frame, member)).add_to(counters);
        (typename T::Entry(rules, node.frame, member)).add_to(sums);
        // The frame for a node of a tree with some root, and whether a node may use its parent's instead.
        { T::frame_for(node.summary, node.summary) } -> std::same_as<Frame>;
        { T::can_inherit(node, node.frame) } -> std::same_as<bool>;
        // At least the gain of any cut within or beside a bin, from the sums before it and in it.
        { scorer.bound(sums, sums, 0.0) } -> std::same_as<double>;
    };

// Whether a cut's sums are its left side's whole summary, so that children need no pass over their rows.
template <class T>
constexpr bool kSumsAreSummary = BinnedScorer<T> && kHasClass<typename T::Member>;

template <class Lane, int Lanes>
using Sums = std::conditional_t<Lanes != 0, std::array<Lane, std::max(Lanes, 1)>, std::vector<Lane>>;

template <class Lane, int Lanes>
Sums<Lane, Lanes> zero_sums(size_t lanes) {
    if constexpr (Lanes != 0)
        return {};
    else
        return std::vector<Lane>(lanes);
}

// A cut whose gain follows from its sums. It grows a member or a bin at a time.
template <class AnyScorer>
class Cut {
  public:
    using Lane = typename AnyScorer::Lane;
    explicit Cut(const AnyScorer& scorer)
        : scorer_(&scorer), left_(zero_sums<Lane, AnyScorer::kLanes>(scorer.lanes())) {}

    void restart(const Lane* sums = nullptr) {
        for (size_t k = 0; k < left_.size(); ++k) left_[k] = sums ? sums[k] : 0;
    }
    INLINED void add(const typename AnyScorer::Member& member) { scorer_->add(left_.data(), member); }
    INLINED void add(const Lane* sums) {
        for (size_t k = 0; k < left_.size(); ++k) left_[k] += sums[k];
    }
    void remove(const Lane* sums) {
        for (size_t k = 0; k < left_.size(); ++k) left_[k] -= sums[k];
    }
    const Lane* sums() const { return left_.data(); }
    INLINED double estimate(double floor) const { return scorer_->estimate(sums(), floor); }
    double gain() const { return scorer_->gain(sums()); }
    std::pair<double, double> predictions() const { return scorer_->predictions(sums()); }

  protected:
    const AnyScorer* scorer_;
    Sums<Lane, AnyScorer::kLanes> left_;
};

// Handing out copies of a small cut lets the compiler keep the original in registers.
template <class AnyCut>
using Handed = std::conditional_t<std::is_trivially_copyable_v<AnyCut>, AnyCut, const AnyCut&>;

}  // namespace cleartree

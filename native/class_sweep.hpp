// Sweeping sorted rows of three or more classes.
#pragma once
#include "scorer.hpp"

namespace cleartree {

// Keeps running sums over the classes, so that a row costs the same however many classes there are.
template <class Scorer>
class ClassSweep : public Cut<Scorer> {
    using Cut<Scorer>::scorer_, Cut<Scorer>::left_;
    using Square = std::conditional_t<sizeof(typename Scorer::Row) == 8, int64_t, Int128>;

  public:
    explicit ClassSweep(const Scorer& scorer) : Cut<Scorer>(scorer), all_(scorer.weight(scorer.total())) {
        for (int k = 0; k < scorer.classes(); ++k) {
            Square count = scorer.total()[k];
            all_squares_ += count * count;
        }
    }

    void restart(const int64_t* sums = nullptr) {
        Cut<Scorer>::restart(sums);
        on_left_ = 0, left_squares_ = 0, right_squares_ = all_squares_, logs_ = 0;
        for (int k = 0; sums && k < scorer_->classes(); ++k) move(k, 0, sums[k]);
    }
    void add(const typename Scorer::Row& member) {
        move(member.target, left_[member.target], member.weight);
        Cut<Scorer>::add(member);
    }
    double estimate(double) const {
        if (scorer_->exact) return scorer_->gini_gain(to_double(left_squares_), to_double(right_squares_), on_left_);
        return logs_ + x_log_x(all_) - x_log_x(on_left_) - x_log_x(all_ - on_left_);
    }

  private:
    void move(int k, int64_t left, int64_t weight) {
        int64_t right = scorer_->total()[k] - left;
        on_left_ += weight;
        if (scorer_->exact) {
            left_squares_ += Square(weight) * (2 * left + weight),
                right_squares_ -= Square(weight) * (2 * right - weight);
        } else {
            logs_ += (x_log_x(left + weight) - x_log_x(left)) + (x_log_x(right - weight) - x_log_x(right));
        }
    }

    int64_t all_, on_left_ = 0;
    Square all_squares_ = 0, left_squares_ = 0, right_squares_ = 0;
    double logs_ = 0;
};

}  // namespace cleartree

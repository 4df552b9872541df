// What a leaf loses, given its rows' sums. Each loss is concave in the sums and never negative, so
// leaving rows out cannot raise it. Every lower bound in the search rests on that.
#pragma once
#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <vector>

#include "optimal/lanes.hpp"

namespace cleartree::search {

using Totals = std::vector<double>;

struct Loss {
    enum Kind { kErrors, kCosts, kBrier, kLog, kSquares, kPoisson };
    static constexpr double kTiny = 1e-300;

    Kind kind;
    // There is a sum of weights for each class. Amounts have the sums of w, then of w * y for each of this many
    // targets, and last of w * y * y over them all, or of w * y * log(y) for kPoisson.
    int classes;
    const double* costs = nullptr;  // By actual class, then predicted class.

    static std::map<std::string_view, Kind> kinds_by_name() {
        return {{"errors", kErrors}, {"costs", kCosts},           {"brier", kBrier},
                {"log_loss", kLog},  {"squared_error", kSquares}, {"poisson", kPoisson}};
    }

    // Whether it changes only when a leaf's answer does.
    bool counts_mistakes() const { return kind == kErrors || kind == kCosts; }
    bool of_amounts() const { return kind == kSquares || kind == kPoisson; }

    // T is a double or Lanes, and sum(slot) gives one. With W_k for a class's weight and W for their sum:
    //   kErrors    W - max_k W_k                  kCosts     min_j sum_k W_k cost[k][j]
    //   kBrier     W - sum_k W_k^2 / W            kLog       W log W - sum_k W_k log W_k
    //   kSquares   sum w y^2 - (sum w y)^2 / W    kPoisson   sum w y log y - W mean log mean
    template <class T, class Sum>
    INLINED T of(Sum&& sum) const {
        T total{}, kept{};
        switch (kind) {
            case kErrors:
                for (int k = 0; k < classes; ++k) {
                    total += sum(k);
                    kept = most(kept, sum(k));
                }
                return total - kept;
            case kBrier:
                for (int k = 0; k < classes; ++k) {
                    total += sum(k);
                    kept += sum(k) * sum(k);
                }
                return total - kept / (total + kTiny);
            case kSquares:
                for (int k = 1; k <= classes; ++k) kept += sum(k) * sum(k);
                return sum(classes + 1) - kept / (sum(0) + kTiny);
            case kPoisson:
                return sum(2) - sum(0) * times_log(sum(1) / (sum(0) + kTiny));
            case kLog:
                for (int k = 0; k < classes; ++k) {
                    total += sum(k);
                    kept += times_log(sum(k));
                }
                return times_log(total) - kept;
            case kCosts:
                for (int answer = 0; answer < classes; ++answer) {
                    total = T{};
                    for (int k = 0; k < classes; ++k) total += sum(k) * costs[k * classes + answer];
                    kept = answer ? least(kept, total) : total;
                }
        }
        return kept;
    }
    double operator()(const double* sums) const {
        return of<double>([&](int k) { return sums[k]; });
    }

    // The loss's gradient: what one more unit in each slot would lose, were the leaf's answer held fixed.
    Totals gradient(const Totals& sums) const {
        Totals slope(sums.size());
        if (kind == kSquares) {
            for (int k = 1; k <= classes; ++k) {
                double mean = sums[k] / sums[0];
                slope[0] += mean * mean;
                slope[k] = -2 * mean;
            }
            slope[classes + 1] = 1;
            return slope;
        }
        if (kind == kPoisson) {
            slope[0] = std::max(sums[1] / sums[0], 1e-6);
            slope[1] = -std::log(slope[0]) - 1;
            slope[2] = 1;
            return slope;
        }
        double total = 0, squares = 0;
        for (int k = 0; k < classes; ++k) {
            total += sums[k];
            squares += sums[k] * sums[k];
        }
        int answer = counts_mistakes() ? cheapest_answer(sums) : 0;
        for (int k = 0; k < classes; ++k) {
            if (kind == kBrier)
                slope[k] = 1 - 2 * sums[k] / total + squares / (total * total);
            else if (kind == kLog)
                slope[k] = -std::log(std::max(sums[k] / total, 1e-6));
            else
                slope[k] = cost(k, answer);
        }
        return slope;
    }

  private:
    double cost(int actual, int answer) const {
        return kind == kCosts ? costs[actual * classes + answer] : actual != answer;
    }
    int cheapest_answer(const Totals& sums) const {
        Totals charge(classes);
        for (int k = 0; k < classes; ++k)
            for (int answer = 0; answer < classes; ++answer) charge[answer] += sums[k] * cost(k, answer);
        return int(std::ranges::min_element(charge) - charge.begin());
    }

    static double times_log(double x) { return x > 0 ? x * std::log(x) : 0; }
    INLINED static Lanes times_log(const Lanes& x) {
        return Lanes{times_log(x[0]), times_log(x[1]), times_log(x[2]), times_log(x[3])};
    }
};

}  // namespace cleartree::search

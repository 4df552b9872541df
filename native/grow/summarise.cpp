#include "grow/summarise.hpp"

#include <numeric>

namespace cleartree {
namespace {

void summarise_amounts(const Rules& rules, std::span<const Int128> sums, Summary& node) {
    node.rows = int64_t(sums[kRows]);
    node.weight = int64_t(sums[kWeight]);
    node.pure = node.low >= node.high;
    if (node.pure) {
        node.mean = node.centre = node.low;
        return;
    }
    Frame frame = node.frame();
    double weight = double(node.weight);
    Int128 whole_mean = sums[kSum] / node.weight;
    double mean = to_double(whole_mean) + to_double(sums[kSum] - whole_mean * node.weight) / weight;
    node.mean = node.centre = std::clamp(frame.restore(mean), node.low, node.high);

    BigInteger squares =
        BigInteger(sums[kSquaresHigh]) * BigInteger(int64_t(1) << Summary::kBits) + BigInteger(sums[kSquaresLow]);
    BigInteger scaled_variance =
        (squares * BigInteger(node.weight)).distance(BigInteger(sums[kSum]) * BigInteger(sums[kSum]));
    double variance = scaled_variance.rounded() / weight / weight;
    node.variance = variance / frame.scale / frame.scale;
    node.deviation = std::sqrt(variance) / frame.scale;
    if (auto* family = rules.criterion.in<AnyMeanCriterion>())
        node.impurity =
            with_criterion(*family, [&](auto criterion) { return criterion.impurity(node, sums[kCriterionSum]); });
}

}  // namespace

void summarise_classes(const Rules& rules, Summary& node) {
    size_t classes = node.classes.size() / (rules.weighted ? 2 : 1);
    auto weights = std::span(node.classes).first(classes), rows = std::span(node.classes).last(classes);
    node.weight = std::accumulate(weights.begin(), weights.end(), int64_t(0));
    node.rows = std::accumulate(rows.begin(), rows.end(), int64_t(0));
    node.impurity = with_criterion(*rules.criterion.in<AnyClassCriterion>(),
                                   [&](auto criterion) { return criterion.impurity(weights, node.weight); });
    node.pure = node.impurity == 0;
    node.centre = double(weights.back()) / double(node.weight);
}

void summarise_tally(const Rules& rules, std::span<const Int128> sums, Summary& node) {
    if (!rules.classes()) return summarise_amounts(rules, sums, node);
    node.classes.resize(sums.size() - 1);
    for (size_t k = 0; k < node.classes.size(); ++k) node.classes[k] = int64_t(sums[k]);
    summarise_classes(rules, node);
}

void summarise_targets(const Rules& rules, Summary& node) {
    node.rows = node.targets[0].rows;
    node.weight = node.targets[0].weight;
    node.pure = true;
    std::vector<int64_t> class_rows;
    for (size_t target = 0; target < node.targets.size(); ++target) {
        const Summary& own = node.targets[target];
        node.impurity += rules.targets[target].importance * own.impurity;
        node.pure &= own.pure;
        auto middle = own.classes.begin() + rules.targets[target].classes;
        node.classes.insert(node.classes.end(), own.classes.begin(), middle);
        class_rows.insert(class_rows.end(), middle, own.classes.end());
    }
    node.classes.insert(node.classes.end(), class_rows.begin(), class_rows.end());
}

}  // namespace cleartree

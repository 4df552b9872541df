// C4.5's rule: among the columns of at least average information gain, the best gain for its split information.
#pragma once
#include "criteria/entropy.hpp"

namespace cleartree {

struct GainRatio : Entropy {
    static constexpr std::string_view kName = "gain_ratio";

    static double least_gain(std::span<const ColumnGain> columns) {
        double sum = 0;
        for (const ColumnGain& column : columns) sum += std::max(column.gain, 0.0);
        return sum / double(columns.size());
    }

    // The split information: the entropy of the side that a row takes, -l log2 l - r log2 r.
    static double divisor(const ColumnGain& column) {
        double left = column.left_share, right = column.right_share;
        return (left * std::log1p(right / left) + right * std::log1p(left / right)) / std::numbers::ln2;
    }
};

}  // namespace cleartree

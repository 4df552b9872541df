// Half the mean Poisson deviance: the mean of y log(y / m) - y + m, where m is the mean of y.
// That is the mean of m * divergence(y / m - 1).
#pragma once
#include "criteria/means.hpp"

namespace cleartree {

struct Poisson {
    static constexpr std::string_view kName = "poisson";
    static constexpr bool kQuadratic = false, kPositive = true;
    static constexpr double kChance = 0.5;

    static double gain(const MeanNode& node, double excess, double left, double right) {
        return node.mean * divergence_gain(excess, left, right, node.mean);
    }
    static double per_unit(const MeanNode& node) { return node.mean; }

    // The deviance is summed about the largest target, which is known before the mean is.
    template <class Member>
    static Int128 tally(const Summary& node, std::span<const Member> members) {
        double scale = deviance_scale(node);
        Int128 sum = 0;
        for (const Member& member : members)
            sum += Int128(member.weight) * std::llrint(scale * divergence(member.target / node.high - 1));
        return sum;
    }
    static double impurity(const Summary& node, Int128 deviance) {
        double about_high = to_double(deviance) / deviance_scale(node) / double(node.weight);
        return node.high * std::max(0.0, about_high - divergence(node.mean / node.high - 1));
    }

  private:
    static double deviance_scale(const Summary& node) { return 0x1p60 / divergence(node.low / node.high - 1); }
};

}  // namespace cleartree

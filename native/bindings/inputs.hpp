// Reading the grower's inputs from Python's objects.
#pragma once
#include "bindings/arrays.hpp"
#include "grow/engine.hpp"

namespace cleartree {

// From a GrowthRules of learn/plan.py.
Rules rules_of(nb::handle from);

// The result borrows `edges`.
Job job_of(nb::handle rules, nb::handle edges, size_t spare_bytes = 0);

// From a BinnedRows of learn/binning.py, whose arrays the result borrows.
Part part_of(const Rules& rules, nb::handle coded, nb::handle slot);

// The same where these are all the rows, so that they can tell the rules what they hold.
Part whole_part_of(Rules& rules, nb::handle coded, nb::handle slot);

}  // namespace cleartree

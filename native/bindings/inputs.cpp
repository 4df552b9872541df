#include "bindings/inputs.hpp"

#include <string>

#include "grow/encoder.hpp"

namespace cleartree {
namespace {

nb::object optional(nb::handle from, const char* name) { return nb::getattr(from, name, nb::none()); }

template <class T>
std::vector<T> vector_of(nb::handle array) {
    auto items = span_of<T>(array);
    return {items.begin(), items.end()};
}

AnyCriterion criterion_named(nb::handle name) {
    static const CriteriaByName criteria = criteria_by_name();
    std::string text = nb::str(name).c_str();
    auto found = criteria.find(text);
    if (found == criteria.end()) throw std::invalid_argument("There is no native criterion '" + text + "'.");
    return found->second;
}

std::vector<TargetRules> targets_of(nb::handle rules) {
    auto classes = span_of<int32_t>(optional(rules, "outputs"));
    if (classes.empty()) return {{nb::cast<int>(rules.attr("classes")), 1}};
    if (classes.size() == 1) return {{classes[0], 1}};
    auto weights = span_of<double>(optional(rules, "output_weights"));
    require(weights.size() == classes.size(), "Each target needs a weight.");
    std::vector<TargetRules> targets;
    for (size_t i = 0; i < classes.size(); ++i) {
        require(weights[i] > 0 && weights[i] < kInfinity, "A target's weight must be finite and above zero.");
        targets.push_back({classes[i], weights[i] / double(classes.size())});
    }
    return targets;
}

// None allows every column.
std::vector<int32_t> allowed_columns(nb::handle mask_object, size_t columns) {
    auto mask = span_of<bool>(mask_object);
    require(mask_object.is_none() || mask.size() == columns, "The mask of columns has the wrong length.");
    std::vector<int32_t> allowed;
    for (size_t column = 0; column < columns; ++column)
        if (mask.empty() || mask[column]) allowed.push_back(int32_t(column));
    return allowed;
}

void check(const Rules& rules) {
    bool needs_classes = rules.criterion.in<AnyClassCriterion>();
    for (const TargetRules& target : rules.targets)
        require((target.classes > 0) == needs_classes, "The criterion is not one for this kind of target.");
    require(rules.direction.size() == rules.columns(), "Each column needs a monotonic constraint, or 0.");
    require(!rules.several_targets() || std::ranges::count(rules.direction, 0) == std::ssize(rules.direction),
            "Monotonic constraints need a single target.");
    require(rules.first_column < int64_t(rules.columns()), "The first split's column is not in the table.");
    require(rules.max_features > 0, "A node must be allowed to look at a column.");
    require(rules.lower <= rules.upper, "The lower bound is above the upper one.");
}

}  // namespace

Rules rules_of(nb::handle from) {
    auto flag = [&](const char* name) { return nb::cast<bool>(nb::getattr(from, name, nb::bool_(false))); };
    auto whole = [&](const char* name) { return nb::cast<int64_t>(from.attr(name)); };
    auto real = [&](const char* name) { return nb::cast<double>(from.attr(name)); };
    Rules rules;
    rules.criterion = criterion_named(from.attr("criterion"));
    rules.targets = targets_of(from);
    rules.counted = flag("counted");
    rules.weighted = flag("weighted") || rules.counted || rules.several_targets();
    rules.random_cuts = flag("random_cuts");
    rules.guard = flag("guard");
    rules.levels = vector_of<int32_t>(from.attr("levels"));
    rules.direction = vector_of<int8_t>(from.attr("direction"));
    rules.allowed = allowed_columns(optional(from, "allowed"), rules.columns());
    rules.max_depth = whole("max_depth");
    rules.max_leaves = whole("max_leaves");
    rules.min_split = whole("min_split");
    rules.min_leaf = whole("min_leaf");
    rules.min_cell = whole("min_cell");
    rules.max_features = whole("max_features");
    rules.first_column = whole("first_column");
    rules.rival_depth = whole("rival_depth");
    rules.min_weight_share = real("min_weight_share");
    rules.min_decrease = real("min_decrease");
    rules.copies = real("copies");
    rules.lower = nb::hasattr(from, "lower") ? real("lower") : -kInfinity;
    rules.upper = nb::hasattr(from, "upper") ? real("upper") : kInfinity;
    rules.seed = uint64_t(whole("seed"));
    check(rules);
    return rules;
}

Job job_of(nb::handle rules, nb::handle edges, size_t spare_bytes) {
    Job job{rules_of(rules), {}, nullptr, nullptr, spare_bytes};
    job.bins = Bins(job.rules, span_of<double>(edges));
    return job;
}

Part part_of(const Rules& rules, nb::handle coded, nb::handle slot) {
    Part part;
    part.rows = nb::len(coded);
    require(part.rows < INT32_MAX, "A part holds at most two billion rows.");
    nb::object features = coded.attr("features");
    part.sparse = sparse_of(features, part.rows);
    if (!part.sparse) part.columns = columns_of(features, part.rows);
    size_t columns = part.sparse ? nb::len(features) : part.columns.size();
    require(columns == rules.columns(), "The columns are not those of the schema.");
    part.codes = span_of<uint8_t>(coded.attr("codes")).data();
    if (!part.codes) check_levels(rules, part.columns, 0, part.rows);  // Or coding has done so.

    part.target_count = rules.targets.size();
    auto set_target = [&](auto values) {
        require(values.size() == part.rows * part.target_count, "The targets are not those of the rules.");
        part.target = values.data();
    };
    if (rules.classes())
        set_target(span_of<int32_t>(coded.attr("target")));
    else
        set_target(span_of<double>(coded.attr("target")));

    part.weight = span_of<int64_t>(coded.attr("weight"));
    part.frequency = span_of<int64_t>(optional(coded, "frequency"));
    part.slot = span_of<int32_t>(slot);
    for (size_t size : {part.weight.size(), part.frequency.size(), part.slot.size()})
        require(!size || size == part.rows, "Weights, frequencies and slots need one entry for each row.");
    if (part.frequency.empty()) return part;
    require(rules.counted && !part.weight.empty(), "Frequencies need weights, and rules that expect them.");
    for (size_t row = 0; row < part.rows; ++row) {
        bool left_out = !part.slot.empty() && part.slot[row] < 0;
        bool fits = part.frequency[row] >= 1 && part.frequency[row] <= UINT32_MAX;
        require(left_out || fits, "A frequency must be from 1 to 4,294,967,295.");
    }
    return part;
}

Part whole_part_of(Rules& rules, nb::handle coded, nb::handle slot) {
    rules.counted = !optional(coded, "frequency").is_none();
    rules.weighted |= !coded.attr("weight").is_none();
    Part part = part_of(rules, coded, slot);
    int32_t last_slot = part.slot.empty() ? 0 : std::ranges::max(part.slot);
    require(part.rows && last_slot == 0, "The slots must be -1 or 0, and select some rows.");
    return part;
}

}  // namespace cleartree

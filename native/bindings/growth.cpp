// Python's entry to growing a tree.
#include "bindings/inputs.hpp"
#include "grow/summarise.hpp"
#include "grow/weakest_links.hpp"
#include "split/thresholds.hpp"

namespace cleartree {
namespace {

nb::dict to_python(FlatTree flat) {
    nb::dict arrays;
    auto put = [&](const char* name, auto& values) { arrays[name] = to_numpy(std::move(values)); };
    put("left", flat.left);
    put("right", flat.right);
    put("stop", flat.stop);
    put("feature", flat.feature);
    put("low", flat.low);
    put("high", flat.high);
    put("level_codes", flat.level_codes);
    put("level_start", flat.level_start);
    put("gain", flat.gain);
    put("penalty", flat.penalty);
    put("rival_feature", flat.rival_feature);
    put("rival_gain", flat.rival_gain);
    put("rows", flat.rows);
    put("weight", flat.weight);
    put("classes", flat.classes);
    put("centre", flat.centre);
    put("bounded", flat.bounded);
    put("variance", flat.variance);
    put("impurity", flat.impurity);
    arrays["missing_left"] = to_numpy<uint8_t, bool>(std::move(flat.missing_left));
    arrays["saw_missing"] = to_numpy<uint8_t, bool>(std::move(flat.saw_missing));
    if (flat.least_gain.empty()) return arrays;
    put("least_gain", flat.least_gain);
    put("divisor", flat.divisor);
    put("merit", flat.merit);
    return arrays;
}

// Calls a RemoteRows of learn/grower.py.
class PythonRemote : public Remote {
  public:
    PythonRemote(nb::handle rows, const Rules& rules) : rows_(rows), rules_(rules) {
        small_rows = nb::cast<size_t>(rows.attr("small_rows"));
        fetch_rows = nb::cast<size_t>(rows.attr("fetch_rows"));
    }
    Bytes ask(Question question, Node& root, Nodes nodes, Bytes detail) override {
        nb::gil_scoped_acquire gil;
        nb::object reply = call("ask", root, nodes, int(question), to_numpy(std::move(detail)));
        auto bytes = span_of<uint8_t>(reply);
        return {bytes.begin(), bytes.end()};
    }
    std::shared_ptr<Part> fetch(Node& root, Nodes nodes) override {
        nb::gil_scoped_acquire gil;
        fetched_.reset();
        fetched_ = call("fetch", root, nodes);
        return std::make_shared<Part>(part_of(rules_, fetched_[0], fetched_[1]));
    }

  private:
    template <class... Rest>
    nb::object call(const char* method, Node& root, Nodes nodes, Rest... rest) {
        FlatTree flat;
        flat.add_tree(rules_, root);
        std::vector<int32_t> numbers;
        for (Node* node : nodes) numbers.push_back(node->number);
        return rows_.attr(method)(to_python(std::move(flat)), to_numpy(std::move(numbers)), rest...);
    }

    nb::handle rows_;
    const Rules& rules_;
    nb::object fetched_;
};

Engine engine_for(const Rules& rules) { return rules.classes() ? class_engine(rules) : amount_engine(rules); }

Engine streaming_engine_for(const Job& job) {
    Engine engine = engine_for(job.rules);
    require(engine.answer && !job.bins.empty() && !job.rules.random_cuts,
            "Several targets, random cuts and criteria without histograms need all rows in memory.");
    return engine;
}

void hold(Job& job, const Part& part) {
    require(job.bins.empty() || part.codes, "Edges need rows that have been coded with them.");
    job.part = &part;
}

nb::dict grow(nb::handle rules, nb::handle edges, nb::handle coded, nb::handle slot, size_t spare_bytes, int threads) {
    Job job = job_of(rules, edges, spare_bytes);
    Part part = whole_part_of(job.rules, coded, slot);
    hold(job, part);
    return to_python(without_gil(threads, [&](ThreadPool& pool) { return engine_for(job.rules).grow(job, pool); }));
}

nb::dict candidates(nb::handle rules, nb::handle edges, nb::handle coded, nb::handle slot, size_t spare_bytes,
                    int threads) {
    Job job = job_of(rules, edges, spare_bytes);
    Part part = whole_part_of(job.rules, coded, slot);
    hold(job, part);
    require(!part.sparse, "Each column's best split needs dense columns.");
    job.rules.lists_columns = true;
    job.rules.random_cuts = false;
    job.rules.max_depth = 1;
    job.rules.max_features = int64_t(job.rules.columns());
    return to_python(without_gil(threads, [&](ThreadPool& pool) { return engine_for(job.rules).stumps(job, pool); }));
}

nb::dict gains_along(nb::handle rules, nb::handle coded, nb::handle slot, size_t column) {
    Job job = job_of(rules, nb::none());
    Part part = whole_part_of(job.rules, coded, slot);
    require(column < part.columns.size() && !job.rules.unordered(column), "Only an ordered column has cuts.");
    part.columns = {part.columns[column]};
    job.part = &part;
    job.rules.levels = {-1};
    job.rules.direction = {job.rules.direction[column]};
    job.rules.random_cuts = false;
    GainCurve curve = without_gil(1, [&](ThreadPool& pool) { return engine_for(job.rules).gain_curve(job, pool); });
    nb::dict arrays;
    arrays["low"] = to_numpy(std::move(curve.low));
    arrays["high"] = to_numpy(std::move(curve.high));
    arrays["gain"] = to_numpy(std::move(curve.gain));
    arrays["missing_left"] = to_numpy<uint8_t, bool>(std::move(curve.missing_left));
    arrays["left_rows"] = to_numpy(std::move(curve.left_rows));
    return arrays;
}

nb::dict grow_remotely(nb::handle rules, nb::handle edges, nb::handle rows, size_t spare_bytes, int threads) {
    Job job = job_of(rules, edges, spare_bytes);
    Engine engine = streaming_engine_for(job);
    PythonRemote remote(rows, job.rules);
    job.remote = &remote;
    return to_python(without_gil(threads, [&](ThreadPool& pool) { return engine.grow(job, pool); }));
}

nb::object answer(nb::handle rules, nb::handle edges, nb::handle coded, nb::handle slot, int question, size_t nodes,
                  nb::handle detail) {
    Job job = job_of(rules, edges);
    Engine engine = streaming_engine_for(job);
    Part part = part_of(job.rules, coded, slot);
    job.part = &part;
    auto bytes = span_of<uint8_t>(detail);
    return to_numpy(
        without_gil(1, [&](ThreadPool& pool) { return engine.answer(job, Question(question), nodes, bytes, pool); }));
}

template <class Member>
FlatTree summarise_ranges(const Rules& rules, const Part& part, std::span<const int64_t> bounds, ThreadPool& pool) {
    std::vector<Member> members(part.rows);
    for (size_t row = 0; row < part.rows; ++row) members[row] = part.member<Member>(row);
    FlatTree flat;
    for (size_t i = 0; i < bounds.size(); i += 2) {
        std::span<const Member> own(members.data() + bounds[i], members.data() + bounds[i + 1]);
        flat.add_summary(summary_of(rules, part.targets<Member>(), own));
        pool.checkpoint();
    }
    return flat;
}

// The statistics of nodes whose rows are ranges, given as pairs of bounds.
nb::dict summarise_nodes(nb::handle rules_object, nb::handle coded, nb::handle ranges) {
    Rules rules = rules_of(rules_object);
    Part part = whole_part_of(rules, coded, nb::none());
    auto bounds = span_of<int64_t>(ranges);
    require(bounds.size() % 2 == 0, "Ranges come in pairs.");
    for (size_t i = 0; i < bounds.size(); i += 2)
        require(0 <= bounds[i] && bounds[i] < bounds[i + 1] && size_t(bounds[i + 1]) <= part.rows,
                "A node has no rows.");
    auto summarise =
        rules.classes() ? summarise_ranges<CountedMember<int32_t>> : summarise_ranges<CountedMember<double>>;
    return to_python(without_gil(1, [&](ThreadPool& pool) { return summarise(rules, part, bounds, pool); }));
}

// Each criterion's family.
nb::dict criteria() {
    nb::dict families;
    for (const auto& [name, criterion] : criteria_by_name()) {
        nb::str key(name.data(), name.size());
        if (criterion.in<AnyClassCriterion>()) families[key] = "classes";
        if (criterion.in<AnyMeanCriterion>()) families[key] = "means";
        if (criterion.in<AnySpreadCriterion>()) families[key] = "spread";
    }
    return families;
}

nb::object thresholds(nb::handle lows, nb::handle highs) {
    auto low = span_of<double>(lows), high = span_of<double>(highs);
    std::vector<double> chosen(low.begin(), low.end());
    for (size_t i = 0; i < chosen.size(); ++i)
        if (low[i] < kInfinity) chosen[i] = short_threshold(low[i], high[i]);
    return to_numpy(std::move(chosen));
}

nb::object penalties(nb::handle left, nb::handle right, nb::handle saving) {
    return to_numpy(collapse_penalties(span_of<int32_t>(left), span_of<int32_t>(right), span_of<double>(saving)));
}

}  // namespace

void bind_growth(nb::module_& module) {
    auto any = nb::arg().none();
    module.def("criteria", &criteria);
    module.def("grow", &grow, any, any, any, any, nb::arg(), nb::arg());
    module.def("candidates", &candidates, any, any, any, any, nb::arg(), nb::arg());
    module.def("gains_along", &gains_along, any, any, any, nb::arg());
    module.def("grow_remotely", &grow_remotely);
    module.def("answer", &answer);
    module.def("summarise_nodes", &summarise_nodes);
    module.def("thresholds", &thresholds);
    module.def("collapse_penalties", &penalties);
}

}  // namespace cleartree

// Python's entry to prediction.
#include "bindings/arrays.hpp"
#include "predict/routing.hpp"
#include "util/threads.hpp"

namespace cleartree {
namespace {

nb::tuple pack(nb::handle nodes) {
    auto left = span_of<int32_t>(nodes.attr("left"));
    auto right = span_of<int32_t>(nodes.attr("right"));
    auto feature = span_of<int32_t>(nodes.attr("feature"));
    auto codes = span_of<int32_t>(nodes.attr("level_codes"));
    auto missing_left = span_of<bool>(nodes.attr("missing_left"));
    auto others_left = span_of<bool>(nodes.attr("others_left"));
    auto threshold = span_of<double>(nodes.attr("threshold"));
    auto start = span_of<int64_t>(nodes.attr("level_start"));
    std::vector<Step> steps;
    std::vector<uint64_t> bits{0};  // Steps that have no levels share the first word.
    std::vector<int32_t> used;
    bool by_levels = false;
    for (int32_t node = 0; node < int32_t(left.size()); ++node) {
        if (left[node] < 0) {  // It reads the root's column, which is sure to be there.
            steps.push_back({0.0, std::max(feature[0], 0), {node, node}, 0, 0, 0, 0, 1});
            continue;
        }
        const bool has_levels = threshold[node] != threshold[node];
        auto first = uint32_t(bits.size());
        for (int64_t i = start[node]; i < start[node + 1]; ++i) {
            bits.resize(std::max(bits.size(), first + size_t(codes[i]) / 64 + 1));
            bits[first + codes[i] / 64] |= uint64_t(1) << codes[i] % 64;
        }
        auto words = uint32_t(bits.size()) - first;
        if (words) bits.push_back(0);
        by_levels |= has_levels;
        used.push_back(feature[node]);
        steps.push_back({threshold[node],
                         feature[node],
                         {left[node], right[node]},
                         words ? first : 0,
                         words,
                         !missing_left[node],
                         has_levels && !others_left[node],
                         0});
    }
    std::sort(used.begin(), used.end());
    used.erase(std::unique(used.begin(), used.end()), used.end());
    return nb::make_tuple(to_numpy<Step, uint64_t>(std::move(steps)), to_numpy(std::move(bits)),
                          to_numpy(std::move(used)), by_levels);
}

bool route(nb::tuple packed, nb::handle features, size_t all_rows, nb::handle which, Output<int64_t> leaves,
           int threads) {
    auto words = span_of<uint64_t>(packed[0]);
    Route tree{{reinterpret_cast<const Step*>(words.data()), words.size_bytes() / sizeof(Step)},
               span_of<uint64_t>(packed[1]),
               nb::cast<bool>(packed[3]),
               span_of<int64_t>(which)};
    size_t rows = leaves.size();
    auto sparse = sparse_of(features, all_rows);
    auto columns = sparse ? std::vector<Column>() : columns_of(features, all_rows);
    for (int32_t used : span_of<int32_t>(packed[2])) {
        bool present = sparse || (size_t(used) < columns.size() && columns[used].type != Column::kAbsent);
        require(present, "A column is absent.");
        tree.only_bytes &= !sparse && columns[used].type == Column::kInt8;
    }
    bool matrix = nb::hasattr(features, "shape") && columns.size() > 1;
    ptrdiff_t matrix_step = matrix ? columns[1].data - columns[0].data : 0;

    constexpr size_t kTask = 16384;
    std::atomic<bool> met_missing{false};
    nb::gil_scoped_release released;
    ThreadPool(threads, check_signals).each((rows + kTask - 1) / kTask, [&](size_t task, int) {
        size_t begin = task * kTask, end = std::min(rows, begin + kTask);
        bool met = sparse ? tree.apply(*sparse, begin, end, leaves.data())
                          : tree.apply(columns, matrix_step, begin, end, leaves.data());
        if (met) met_missing = true;
    });
    return met_missing;
}

}  // namespace

void bind_prediction(nb::module_& module) {
    module.def("pack", &pack);
    module.def("route", &route, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().noconvert(), nb::arg());
}

}  // namespace cleartree

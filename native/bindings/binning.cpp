// Python's entry to choosing bins and coding a table with them.
#include "bindings/inputs.hpp"
#include "grow/encoder.hpp"

namespace cleartree {
namespace {

nb::object choose_bins(nb::handle rules_object, nb::handle features, size_t rows, size_t sample, int threads) {
    Rules rules = rules_of(rules_object);
    auto columns = columns_of(features, rows);
    std::vector<double> edges(columns.size() * kBins, kInfinity);
    without_gil(threads, [&](ThreadPool& pool) {
        pool.each(columns.size(), [&](size_t j, int) {
            if (!rules.unordered(j)) choose_edges(columns[j], rows, sample, &edges[j * kBins]);
        });
    });
    return to_numpy(std::move(edges));
}

void encode(nb::handle rules, nb::handle edges, nb::handle features, Output<uint8_t> codes, int threads) {
    Job job = job_of(rules, edges);
    size_t rows = codes.shape(0);
    auto columns = columns_of(features, rows);
    require(columns.size() == job.rules.columns() && codes.shape(1) == Bins::stride(columns.size()),
            "Codes have the wrong shape.");
    without_gil(threads,
                [&](ThreadPool& pool) { encode_table(job.rules, job.bins, columns, rows, codes.data(), pool); });
}

}  // namespace

void bind_binning(nb::module_& module) {
    auto any = nb::arg().none();
    module.def("choose_bins", &choose_bins);
    module.def("code_stride", &Bins::stride);
    module.def("encode", &encode, any, any, any, nb::arg().noconvert(), nb::arg());
}

}  // namespace cleartree

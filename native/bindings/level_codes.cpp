// Python's entry to the loops that make, count and change level codes, in which -1 is missing.
#include "bindings/arrays.hpp"
#include "util/distinct.hpp"

namespace cleartree {
namespace {

// Calls loop(row, place), where missing has the place after the last level.
template <class Loop>
void each_code(nb::handle codes, size_t levels, Loop&& loop) {
    size_t rows = nb::len(codes);
    Column column = columns_of(nb::make_tuple(codes), rows)[0];
    nb::gil_scoped_release released;
    column.with_cells([&](auto cells) {
        // Copies, which nothing that the loop writes can change.
        const size_t count = rows, missing = levels;
        const auto step = loop;
        UNROLLED
        for (size_t row = 0; row < count; ++row) step(row, std::min(size_t(int64_t(cells.raw(row))), missing));
    });
}

nb::object count_codes(nb::handle codes, size_t levels) {
    // Neighbouring rows often share a level, and would wait for each other at one counter.
    constexpr size_t kWays = 8;
    std::vector<int64_t> ways((levels + 1) * kWays), counts(levels + 1);
    each_code(codes, levels, [sums = ways.data()](size_t row, size_t place) { ++sums[place * kWays + row % kWays]; });
    for (size_t i = 0; i < ways.size(); ++i) counts[i / kWays] += ways[i];
    return to_numpy(std::move(counts));
}

template <class Code>
void recode(nb::handle codes, Input<Code> table, Output<Code> out) {
    require(table.size() && out.size() == nb::len(codes), "The arrays do not match.");
    each_code(codes, table.size() - 1,
              [from = table.data(), to = out.data()](size_t row, size_t place) { to[row] = from[place]; });
}

// Item i lies from ends[i] to ends[i + 1]. Gives the distinct items in the same form, and each item's code.
nb::tuple distinct_items(Input<uint8_t> bytes, Input<int64_t> ends) {
    require(ends.size() && ends.data()[0] >= 0, "The ends do not match the bytes.");
    DistinctItems distinct;
    std::vector<int32_t> codes(ends.size() - 1);
    {
        nb::gil_scoped_release released;
        const auto* text = reinterpret_cast<const char*>(bytes.data());
        const int64_t* bounds = ends.data();
        const size_t size = bytes.size();
        for (size_t row = 0; row < codes.size(); ++row) {
            const size_t start = bounds[row], end = bounds[row + 1];
            require(start <= end && end <= size, "The ends do not match the bytes.");
            codes[row] = distinct.code_of({text + start, end - start}, size - start);
        }
    }
    return nb::make_tuple(to_numpy(std::move(distinct.bytes)), to_numpy(std::move(distinct.ends)),
                          to_numpy(std::move(codes)));
}

template <class Code>
void bind_recode(nb::module_& module) {
    module.def("recode", &recode<Code>, nb::arg(), nb::arg().noconvert(), nb::arg().noconvert());
}

}  // namespace

void bind_level_codes(nb::module_& module) {
    module.def("distinct_items", &distinct_items);
    module.def("count_codes", &count_codes);
    bind_recode<int8_t>(module);
    bind_recode<int16_t>(module);
    bind_recode<int32_t>(module);
    bind_recode<double>(module);
}

}  // namespace cleartree

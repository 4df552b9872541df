// Choosing each column's bins, and coding every cell of a table as its bin.
#pragma once
#include "split/bins.hpp"
#include "util/threads.hpp"

namespace cleartree {

// Writes edges that give each common value among `sample` rows a bin of its own, and share out the rest evenly.
void choose_edges(const Column& column, size_t rows, size_t sample, double* edges);

// Refuses a level's code that the rules have no bin for, which would be counted outside its histogram.
void check_levels(const Rules& rules, std::span<const Column> columns, size_t first, size_t last);

void encode_table(const Rules& rules, const Bins& bins, std::span<const Column> columns, size_t rows, uint8_t* codes,
                  ThreadPool& pool);

}  // namespace cleartree

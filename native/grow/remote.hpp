// What passes between the grower and parts elsewhere. Answers merge by maximum (ranges), by sum (tallies and
// histograms) or by joining (gathered members, in pieces that each follow a header).
#pragma once
#include "grow/engine.hpp"

namespace cleartree {

// A request for a node's histogram.
struct HistogramRequest {
    int64_t slot;
    Frame frame;
    int64_t zoom;
};

struct NodeRange {
    double minus_low, high;
};

struct PieceHeader {
    size_t request, size;
};

void append_bytes(Bytes& bytes, const void* start, size_t size);

template <class T>
void append(Bytes& bytes, std::span<const T> items) {
    append_bytes(bytes, items.data(), items.size_bytes());
}

template <class T>
Bytes to_bytes(std::span<const T> items) {
    Bytes bytes;
    append(bytes, items);
    return bytes;
}

struct ByteReader {
    std::span<const uint8_t> rest;

    template <class T>
    void read(std::span<T> items) {
        read_bytes(items.data(), items.size_bytes());
    }
    void read_bytes(void* out, size_t size);
};

template <class T>
std::vector<T> from_bytes(std::span<const uint8_t> bytes) {
    std::vector<T> items(bytes.size() / sizeof(T));
    ByteReader{bytes}.read(std::span(items));
    return items;
}

void set_ranges(Nodes nodes, std::span<const uint8_t> ranges);

// Sets each node's summary and size.
void summarise_remotely(const Job& job, Node& root, Nodes nodes);

}  // namespace cleartree

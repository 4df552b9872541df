// Passing arrays between Python and the loops.
#pragma once
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "util/sparse.hpp"
#include "util/threads.hpp"

namespace cleartree {
namespace nb = nanobind;

template <class T>
using Input = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;
template <class T>
using Output = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

inline void require(bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
}

// Valid for as long as `array` lives. None gives an empty span.
template <class T>
std::span<const T> span_of(nb::handle array) {
    if (array.is_none()) return {};
    auto view = nb::cast<Input<T>>(array, false);
    return {view.data(), view.size()};
}

template <class T, class As = T>
nb::object to_numpy(std::vector<T> values) {
    values.reserve(1);  // NumPy wants an address even for no items.
    auto* kept = new std::vector<T>(std::move(values));
    nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
    size_t size = kept->size() * sizeof(T) / sizeof(As);
    return nb::cast(nb::ndarray<nb::numpy, As>(kept->data(), {size}, owner));
}

// Python's buffer counts strides in bytes, as a field of packed records needs. nanobind's arrays count items.
struct Buffer : Py_buffer {
    explicit Buffer(nb::handle array) {
        if (PyObject_GetBuffer(array.ptr(), this, PyBUF_RECORDS_RO)) throw nb::python_error();
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(this); }

    Column::Type type() const {
        std::string_view code = format + (*format == '=' || *format == '<');  // Both mean this machine's byte order.
        if (code == "f") return Column::kFloat32;
        if (code == "d") return Column::kFloat64;
        if (code == "b") return Column::kInt8;
        if (code == "h") return Column::kInt16;
        if ((code == "i" || code == "l") && itemsize == 4) return Column::kInt32;
        return Column::kAbsent;
    }
};

// `features` is a matrix, or a sequence of arrays and Nones.
inline std::vector<Column> columns_of(nb::handle features, size_t rows) {
    std::vector<Column> columns;
    auto add = [&](nb::handle array, int dimensions) {
        Buffer view(array);
        Column::Type type = view.type();
        require(type != Column::kAbsent, "A column has a type that the native loops do not take.");
        require(view.ndim == dimensions && size_t(view.shape[0]) == rows, "A column has the wrong length.");
        for (ptrdiff_t j = 0; j < (dimensions == 2 ? view.shape[1] : 1); ++j) {
            ptrdiff_t offset = dimensions == 2 ? j * view.strides[1] : 0;
            columns.push_back({static_cast<const char*>(view.buf) + offset, view.strides[0], type});
        }
    };
    if (nb::isinstance<nb::list>(features) || nb::isinstance<nb::tuple>(features)) {
        for (nb::handle column : features) {
            if (column.is_none())
                columns.emplace_back();
            else
                add(column, 1);
        }
    } else {
        add(features, 2);
    }
    return columns;
}

// Empty unless `features` is a SparseFeatures of tree/nodes.py, which has checked its arrays.
inline std::optional<SparseMatrix> sparse_of(nb::handle features, size_t rows) {
    if (!nb::hasattr(features, "row_starts")) return {};
    SparseMatrix matrix{span_of<int64_t>(features.attr("row_starts")), span_of<int32_t>(features.attr("columns")), {}};
    require(matrix.row_starts.size() == rows + 1, "The sparse matrix has the wrong number of rows.");
    matrix.values = columns_of(nb::make_tuple(features.attr("values")), matrix.columns.size())[0];
    return matrix;
}

// A ThreadPool's poll: raises KeyboardInterrupt, or whatever else a signal handler raises.
inline void check_signals() {
    nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals()) throw nb::python_error();
}

template <class Work>
auto without_gil(int threads, Work&& work) {
    nb::gil_scoped_release released;
    ThreadPool pool(threads, check_signals);
    return work(pool);
}

}  // namespace cleartree

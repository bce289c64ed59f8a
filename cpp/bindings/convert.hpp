// Python objects as the core's views and options, and results as arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "pcakit/pcakit.hpp"

namespace pcakit::python {

namespace py = pybind11;

/// A view, and the arrays that it looks into.
struct Data {
  DataView view;
  py::list owners;
};

/// A one- or two-dimensional array of any real type; one dimension is one column.
DenseBlock block_of(const py::array& array);

/// Of an array or a Data, which must outlive it.
DataView view_of(py::handle data);

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

/// Of None or a contiguous array of doubles, which must outlive them.
Weights weights_of(py::handle weights);

/// Fills in `options` from a pcakit._base.options.Run, and makes the call answer Ctrl-C.
void set_options(Options& options, py::handle run);

template <class AnyOptions = Options>
AnyOptions options_of(py::handle run) {
  AnyOptions options;
  set_options(options, run);
  return options;
}

/// Of a pcakit._pca.options.PcaOptions.
PcaOptions pca_options_in(py::handle fields, py::handle run);

void release_gil();
void take_gil();

/// Takes the GIL back for a callback from the core.
struct WithGil {
  WithGil() { take_gil(); }
  ~WithGil() { release_gil(); }
};

template <class Call>
auto without_gil(const Call& call) {
  struct Released {
    Released() { release_gil(); }
    ~Released() { take_gil(); }
  } released;
  return call();
}

/// A read-only array that shares the memory of a result, and keeps its `owner` alive.
py::array share(const Matrix& m, py::handle owner);
py::array share(const Vector& v, py::handle owner);

/// An array that takes over the memory of a result.
py::array adopt(Matrix m);
py::array copy_of(const Eigen::Ref<const Matrix>& m);
Matrix matrix_of(const Doubles& array);
inline Vector vector_of(const Doubles& a) { return Eigen::Map<const Vector>(a.data(), a.size()); }

/// A property that shares the matrix or vector at object.*first.*rest...
template <class Class, class... Members>
auto shared(Members... members) {
  return [=](py::handle self) { return share((self.cast<const Class&>().*....*members), self); };
}

void bind_data(py::module_& module);
void bind_pca(py::module_& module);
void bind_models(py::module_& module);
void bind_inference(py::module_& module);
void bind_components(py::module_& module);
void bind_archive(py::module_& module);
void bind_gaps(py::module_& module);

}  // namespace pcakit::python

#include "convert.hpp"

#include <chrono>
#include <thread>

namespace pcakit::python {
namespace {

DType dtype_from(const py::dtype& dtype) {
  const auto size = dtype.itemsize();
  const int width = size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : size == 8 ? 3 : 4;
  switch (dtype.kind()) {
    case 'b':
    case 'u':
      return DType(2 * width);
    case 'i':
      return DType(2 * width + 1);
    case 'f':
      return DType(int(DType::f16) + width - 1);
    default:
      throw py::type_error("expected an array of real numbers");
  }
}

const void* contiguous(const py::array& array, Index least_size) {
  if (array.ndim() != 1 || array.size() < least_size || !(array.flags() & py::array::c_style) ||
      array.dtype().byteorder() == '>') {
    throw InvalidInput("the sparse matrix is inconsistent: its arrays do not match its shape");
  }
  return array.data();
}

Data sparse_data(const py::array& values, const py::array& indices, const py::array& starts,
                 Index rows, Index cols, bool by_rows) {
  if (!indices.dtype().equal(starts.dtype())) throw py::type_error("the index types differ");
  const SparseBlock block{contiguous(values, 0),
                          dtype_from(values.dtype()),
                          contiguous(indices, values.size()),
                          contiguous(starts, (by_rows ? rows : cols) + 1),
                          dtype_from(indices.dtype()),
                          rows,
                          cols,
                          values.size(),
                          by_rows};
  return {block, py::list(py::make_tuple(values, indices, starts))};
}

Data factor_data(const py::array& codes, Index cols, Index first_level) {
  DenseBlock block = block_of(codes);
  if (block.cols != 1) throw py::type_error("expected one column of codes");
  block.cols = cols, block.col_stride = 0, block.first_level = first_level;
  return {block, py::list(py::make_tuple(codes))};
}

/// Side by side: arrays, lists of arrays to stack, and Data, of which only the first may be sparse.
Data side_by_side(const py::list& parts) {
  Data data;
  for (const py::handle part : parts) {
    DataView view;
    if (py::isinstance<py::list>(part)) {
      std::vector<DenseBlock> chunks;
      for (const py::handle chunk : part) {
        const auto array = chunk.cast<py::array>();
        chunks.push_back(block_of(array));
        data.owners.append(array);
      }
      view = DataView(std::move(chunks));
    } else {
      view = view_of(part);
      data.owners.append(part);
    }
    if (data.view.cols() == 0) {
      data.view = std::move(view);
    } else {
      data.view.append(view);
    }
  }
  return data;
}

/// This thread's state while it has given up the GIL.
thread_local PyThreadState* released_state = nullptr;

/// The Python function that says how many threads may start. It lives as long as the process.
py::handle thread_limit;

int ask_thread_limit() {
  const WithGil gil;
  return thread_limit().cast<int>();
}

py::array complete_rows_of(py::handle data, py::handle weights, py::handle run) {
  const std::vector<bool> complete =
      without_gil([x = view_of(data), options = options_of(run), w = weights_of(weights)] {
        return complete_rows(x, options, w);
      });
  py::array_t<bool> result(complete.size());
  std::copy(complete.begin(), complete.end(), result.mutable_data());
  return std::move(result);
}

void check_weights(py::handle weights, py::handle run) {
  const Weights w = weights_of(weights);
  const std::uint8_t zero = 0;
  complete_rows(DenseBlock{&zero, DType::u8, w.size, 1, 0, 0}, options_of(run), w);
}

py::array read_only(py::array array) {
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

}  // namespace

void release_gil() { released_state = PyEval_SaveThread(); }

// Once Python is shutting down, it ends a daemon thread that asks for the GIL by unwinding its
// stack. That aborts the process at the first destructor, so the thread waits here instead, as it
// does in Python 3.14. Inlined into a destructor, this could not catch the unwinding.
__attribute__((noinline)) void take_gil() {
  struct Wait {
    ~Wait() {
      while (forever) std::this_thread::sleep_for(std::chrono::hours(1));
    }
    bool forever = true;
  } wait;
  PyEval_RestoreThread(released_state);
  wait.forever = false;
}

DenseBlock block_of(const py::array& array) {
  const bool column = array.ndim() == 1;
  if (!column && array.ndim() != 2) throw py::type_error("expected one or two dimensions");
  const py::dtype dtype = array.dtype();
  return {array.data(),
          dtype_from(dtype),
          array.shape(0),
          column ? 1 : array.shape(1),
          array.strides(0),
          column ? dtype.itemsize() : array.strides(1),
          dtype.byteorder() == '>'};
}

DataView view_of(py::handle data) {
  if (py::isinstance<py::array>(data)) return block_of(py::reinterpret_borrow<py::array>(data));
  return data.cast<const Data&>().view;
}

Weights weights_of(py::handle weights) {
  if (weights.is_none()) return {};
  if (!Doubles::check_(weights)) throw py::type_error("expected contiguous float64 weights");
  const auto array = py::reinterpret_borrow<Doubles>(weights);
  return {array.data(), array.size()};
}

void set_options(Options& options, py::handle run) {
  using Clock = std::chrono::steady_clock;
  const auto [threads, drop, report, float32_moments] =
      run.cast<std::tuple<int, bool, py::object, bool>>();
  options.float32_moments = float32_moments;
  options.threads = threads;
  options.missing = drop ? Missing::drop : Missing::raise;
  if (thread_limit) options.thread_limit = ask_thread_limit;
  // Taking the GIL can mean waiting for another thread, so not often.
  constexpr std::chrono::milliseconds kInterval{40};
  options.progress = [report = py::handle(report), due = Clock::now() + kInterval,
                      kInterval](Progress progress) mutable {
    if (Clock::now() < due) return true;
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(progress.pass, progress.fraction);
    due = Clock::now() + kInterval;
    return true;
  };
}

py::array share(const Matrix& m, py::handle owner) {
  return read_only(py::array_t<double>({m.rows(), m.cols()}, m.data(), owner));
}

py::array share(const Vector& v, py::handle owner) {
  return read_only(py::array_t<double>(v.size(), v.data(), owner));
}

py::array adopt(Matrix m) {
  auto held = std::make_unique<Matrix>(std::move(m));
  const py::capsule owner(held.get(), [](void* matrix) { delete static_cast<Matrix*>(matrix); });
  const Matrix& kept = *held.release();
  return py::array_t<double>({kept.rows(), kept.cols()}, kept.data(), owner);
}

py::array copy_of(const Eigen::Ref<const Matrix>& m) {
  return py::array_t<double>({m.rows(), m.cols()}, m.data());
}

Matrix matrix_of(const Doubles& array) {
  if (array.ndim() > 2) throw py::type_error("expected at most two dimensions");
  const Index rows = array.ndim() == 2 ? array.shape(0) : 1;
  return Eigen::Map<const Matrix>(array.data(), rows,
                                  array.ndim() == 2 ? array.shape(1) : array.size());
}

void bind_data(py::module_& module) {
  py::class_<Data>(module, "Data")
      .def(py::init(&side_by_side))
      .def_static("sparse", &sparse_data)
      .def_static("factor", &factor_data)
      .def_property_readonly("shape",
                             [](const Data& d) { return std::pair(d.view.rows(), d.view.cols()); })
      .def_property_readonly("is_float32", [](const Data& d) { return d.view.is_float32(); });
  module.def("complete_rows", &complete_rows_of);
  module.def("check_weights", &check_weights);
  module.def("set_thread_limit", [](py::object function) { thread_limit = function.release(); });
}

}  // namespace pcakit::python

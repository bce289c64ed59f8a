// The extension, built once for each instruction set under the name PCAKIT_MODULE.
#include "convert.hpp"

namespace pcakit::python {
namespace {

void translate(std::exception_ptr thrown) {
  const auto errors = [](const char* name) { return py::module_::import("pcakit").attr(name); };
  try {
    std::rethrow_exception(thrown);
  } catch (const NonFinite& e) {
    const py::object type = errors("NonFiniteError");
    py::set_error(type, type(e.row, e.column, e.is_nan));
  } catch (const FormatError& e) {
    py::set_error(errors("FormatError"), e.what());
  } catch (const NotConverged& e) {
    py::set_error(errors("ConvergenceError"), e.what());
  } catch (const std::filesystem::filesystem_error& e) {
    errno = e.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, e.path1().c_str());
  }
}

}  // namespace
}  // namespace pcakit::python

PYBIND11_MODULE(PCAKIT_MODULE, module) {
  using namespace pcakit::python;
  py::register_local_exception_translator(translate);
  bind_data(module);
  bind_models(module);
  bind_inference(module);
  bind_components(module);
  bind_archive(module);
  bind_gaps(module);
  module.def("default_threads", &pcakit::default_threads);
  module.def("instruction_set", &pcakit::instruction_set);
  module.attr("eigen_version") =
      py::make_tuple(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
  module.attr("compiler") = __VERSION__;
}

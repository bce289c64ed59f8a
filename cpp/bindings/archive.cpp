#include <pybind11/stl/filesystem.h>

#include "convert.hpp"

namespace pcakit::python {
namespace {

/// Wrapped, since pybind11 would turn a bare std::map into a dict.
struct Fields {
  Archive archive;
};

py::object get_field(const Fields& fields, const std::string& name) {
  const auto found = fields.archive.find(name);
  if (found == fields.archive.end())
    throw FormatError("the file is corrupt: field " + name + " is missing");
  if (const Matrix* m = std::get_if<Matrix>(&found->second)) return copy_of(*m);
  return py::cast(std::get<Texts>(found->second));
}

template <class Model>
void put_model(Fields& fields, const Model& model) {
  without_gil([&] { put(fields.archive, model); });
}

}  // namespace

void bind_archive(py::module_& module) {
  using Path = std::filesystem::path;
  py::class_<Fields>(module, "Archive")
      .def(py::init<>())
      .def_static("decode", [](std::string_view bytes) { return Fields{decode(bytes)}; })
      .def_static(
          "read",
          [](const Path& path) { return Fields{without_gil([&] { return read_archive(path); })}; })
      .def("encode", [](const Fields& f) { return py::bytes(encode(f.archive)); })
      .def("write", [](const Fields& f,
                       const Path& path) { without_gil([&] { write_archive(f.archive, path); }); })
      .def("__contains__",
           [](const Fields& f, const std::string& name) { return f.archive.count(name) > 0; })
      .def("__getitem__", &get_field)
      .def("put_texts", [](Fields& f, const std::string& name,
                           Texts texts) { f.archive[name] = std::move(texts); })
      .def("put_numbers", [](Fields& f, const std::string& name,
                             const Doubles& a) { f.archive[name] = matrix_of(a); })
      .def("put", &put_model<Pca>)
      .def("put", &put_model<LinearModel>)
      .def("put", &put_model<Moments>)
      .def("pca", [](const Fields& f) { return get_pca(f.archive); })
      .def("linear_model", [](const Fields& f) { return get_linear_model(f.archive); })
      .def("moments", [](const Fields& f) { return get_moments(f.archive); });
}

}  // namespace pcakit::python

// Regressions on components: PCR's path, PLS, and leaving out each row.
#include "convert.hpp"

namespace pcakit::python {
namespace {

void bind_path(py::module_& module) {
  using Path = RegressionPath;
  py::class_<Path>(module, "RegressionPath")
      .def_property_readonly("x_mean", shared<Path>(&Path::x_mean, &Centre::high))
      .def_property_readonly("x_mean_low", shared<Path>(&Path::x_mean, &Centre::low))
      .def_property_readonly("y_mean", shared<Path>(&Path::y_mean, &Centre::high))
      .def_property_readonly("y_mean_low", shared<Path>(&Path::y_mean, &Centre::low))
      .def_property_readonly("directions", shared<Path>(&Path::directions))
      .def_property_readonly("effects", shared<Path>(&Path::effects))
      .def_property_readonly("residual_norms", shared<Path>(&Path::residual_norms))
      .def_readonly("count", &Path::count)
      .def_readonly("weight", &Path::weight)
      .def_readonly("log_weight", &Path::log_weight);
  module.def("regress_on_axes",
             [](const Moments& moments, Index targets, const Doubles& axes, py::handle run) {
               return without_gil([&, v = matrix_of(axes), options = options_of(run)] {
                 return regress_on_axes(moments, targets, v, options);
               });
             });
}

PlsOptions pls_options(Index components, bool scale, const Doubles& divisors, py::handle run) {
  auto options = options_of<PlsOptions>(run);
  options.components = components, options.scale = scale, options.divisors = vector_of(divisors);
  return options;
}

void bind_pls(py::module_& module) {
  py::class_<Pls>(module, "Pls")
      .def_readonly("path", &Pls::path)
      .def_property_readonly("scale", shared<Pls>(&Pls::scale))
      .def_property_readonly("deviation", shared<Pls>(&Pls::deviation))
      .def_property_readonly("weights", shared<Pls>(&Pls::weights))
      .def_property_readonly("rotations", shared<Pls>(&Pls::rotations))
      .def_property_readonly("loadings", shared<Pls>(&Pls::loadings))
      .def_property_readonly("score_norms", shared<Pls>(&Pls::score_norms))
      .def_property_readonly("explained_variance_ratio",
                             shared<Pls>(&Pls::explained_variance_ratio))
      .def_readonly("divisor", &Pls::divisor)
      .def_readonly("report", &Pls::report);
  module.def("fit_pls", [](py::handle data, py::handle targets, py::handle weights,
                           Index components, bool scale, const Doubles& divisors, py::handle run) {
    return without_gil([x = view_of(data), y = view_of(targets), w = weights_of(weights),
                        options = pls_options(components, scale, divisors, run)] {
      return fit_pls(x, y, options, w);
    });
  });
  module.def("solve_pls", [](const Moments& moments, Index targets, Index components, bool scale,
                             const Doubles& divisors, py::handle run) {
    return without_gil([&, options = pls_options(components, scale, divisors, run)] {
      return fit_pls(moments, targets, options);
    });
  });
}

/// PCR if `axes` is None, and otherwise PLS.
py::tuple leave_one_out_of(const Doubles& scores, const Doubles& targets, const Doubles& weights,
                           Index k, bool with_slopes, py::handle run,
                           const std::optional<Doubles>& axes) {
  LeaveOneOut folds =
      without_gil([&, t = matrix_of(scores), y = matrix_of(targets), w = vector_of(weights),
                   v = axes ? matrix_of(*axes) : Matrix(), options = options_of(run)] {
        return axes ? leave_one_out_pls(t, y, w, k, with_slopes, v, options)
                    : leave_one_out(t, y, w, k, with_slopes, options);
      });
  return py::make_tuple(adopt(std::move(folds.residuals)), adopt(std::move(folds.slopes)),
                        folds.doubtful, adopt(std::move(folds.shrinkage)));
}

}  // namespace

void bind_components(py::module_& module) {
  bind_path(module);
  bind_pls(module);
  module.def("leave_one_out", &leave_one_out_of, py::arg("scores"), py::arg("targets"),
             py::arg("weights"), py::arg("components"), py::arg("with_slopes"), py::arg("run"),
             py::arg("pls_axes") = py::none());
}

}  // namespace pcakit::python

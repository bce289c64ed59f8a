#include "convert.hpp"

namespace pcakit::python {
namespace {

using Positions = py::array_t<Index, py::array::c_style | py::array::forcecast>;

/// An array that takes over the memory of a result.
py::array adopt_vector(Vector v) {
  const Index size = v.size();
  auto held = std::make_unique<Vector>(std::move(v));
  const py::capsule owner(held.get(), [](void* vector) { delete static_cast<Vector*>(vector); });
  return py::array_t<double>(size, held.release()->data(), owner);
}

ResidualOptions residual_options(Index target, py::handle run) {
  auto options = options_of<ResidualOptions>(run);
  options.target = target;
  return options;
}

ErrorOptions error_options(ErrorType type, const Positions& clusters, Index lags, py::handle run) {
  auto options = options_of<ErrorOptions>(run);
  options.type = type, options.lags = lags;
  options.clusters = Eigen::Map<const Clusters>(clusters.data(), clusters.size());
  return options;
}

void bind_residuals(py::module_& module) {
  py::class_<Residuals>(module, "Residuals")
      .def_property_readonly("values", shared<Residuals>(&Residuals::values))
      .def_property_readonly("weights", shared<Residuals>(&Residuals::weights))
      .def_property_readonly("leverages", shared<Residuals>(&Residuals::leverages))
      .def_property_readonly("effects", shared<Residuals>(&Residuals::effects))
      .def_property_readonly("constant_effects", shared<Residuals>(&Residuals::constant_effects))
      .def_readonly("durbin_watson", &Residuals::durbin_watson)
      .def_readonly("skew", &Residuals::skew)
      .def_readonly("kurtosis", &Residuals::kurtosis);
  module.def(
      "residuals", [](const LinearModel& model, py::handle data, py::handle targets,
                      py::handle weights, Index target, bool with_leverages, py::handle run) {
        return without_gil([&, x = view_of(data), y = view_of(targets), w = weights_of(weights),
                            options = residual_options(target, run)] {
          return residuals(model, x, y, with_leverages, options, w);
        });
      });
  module.def("residual_rounding", &residual_rounding);
  module.def("leverages", [](const LinearModel& model, py::handle data, py::handle run) {
    return adopt_vector(without_gil([&, x = view_of(data), options = options_of(run)] {
      return leverages(model, x, options);
    }));
  });
  module.def("influence", [](const LinearModel& model, py::handle data, py::handle targets,
                             py::handle weights, Index target, py::handle run) {
    Influence found = without_gil(
        [&, x = view_of(data), y = view_of(targets), w = weights_of(weights),
         options = residual_options(target, run)] { return influence(model, x, y, options, w); });
    py::list columns;
    for (Vector* column :
         {&found.fitted, &found.residuals, &found.leverages, &found.studentized, &found.cooks}) {
      columns.append(adopt_vector(std::move(*column)));
    }
    return columns;
  });
}

void bind_sandwich(py::module_& module) {
  py::enum_<ErrorType>(module, "ErrorType")
      .value("hc0", ErrorType::hc0)
      .value("hc1", ErrorType::hc1)
      .value("hc2", ErrorType::hc2)
      .value("hc3", ErrorType::hc3)
      .value("cluster", ErrorType::cluster)
      .value("hac", ErrorType::hac);
  py::class_<Sandwich>(module, "Sandwich")
      .def_property_readonly("root", shared<Sandwich>(&Sandwich::root))
      .def_readonly("pinned_rows", &Sandwich::pinned_rows)
      .def_readonly("parts", &Sandwich::parts)
      .def("covariance_root", [](const Sandwich& self, const Doubles& estimates, py::handle run) {
        return adopt(without_gil([&, g = matrix_of(estimates), options = options_of(run)] {
          return self.covariance_root(g, options);
        }));
      });
  module.def("estimates_root",
             [](const LinearModel& model) { return adopt(estimates_root(model)); });
  module.def("sandwich", [](const LinearModel& model, py::handle data, const Residuals& r,
                            ErrorType type, const Positions& clusters, Index lags, py::handle run) {
    return without_gil([&, x = view_of(data), options = error_options(type, clusters, lags, run)] {
      return sandwich(model, x, r, options);
    });
  });
  module.def("effective_parts", [](const LinearModel& model, py::handle data, const Residuals& r,
                                   const Doubles& estimates, ErrorType type,
                                   const Positions& clusters, Index lags, py::handle run) {
    return adopt_vector(without_gil([&, x = view_of(data), g = matrix_of(estimates),
                                     options = error_options(type, clusters, lags, run)] {
      return effective_parts(model, x, r, g, options);
    }));
  });
}

}  // namespace

void bind_inference(py::module_& module) {
  bind_residuals(module);
  bind_sandwich(module);
}

}  // namespace pcakit::python

#include "convert.hpp"

namespace pcakit::python {
namespace {

template <class T>
py::array apply_as(const AffineMap& map, const DataView& x, py::handle run, Weights w) {
  py::array_t<T> result({x.rows(), map.weights().rows()});
  const Output out(result.mutable_data(), x.rows(), map.weights().rows());
  const Options options = options_of(run);
  without_gil([&] { map.apply(x, out, options, w); });
  return std::move(result);
}

/// The result is float32 for float32 data, unless `widen`.
py::array apply_map(const AffineMap& map, py::handle data, py::handle run, bool widen,
                    py::handle weights) {
  const DataView x = view_of(data);
  return (x.is_float32() && !widen ? apply_as<float> : apply_as<double>)(map, x, run,
                                                                         weights_of(weights));
}

void bind_affine_map(py::module_& module) {
  py::class_<AffineMap>(module, "AffineMap")
      .def(py::init([](const Doubles& high, const Doubles& low, const Doubles& weights,
                       const Doubles& bias) {
        return AffineMap{{vector_of(high), vector_of(low)}, matrix_of(weights), vector_of(bias)};
      }))
      .def_property_readonly("weights", [](const AffineMap& map) { return copy_of(map.weights()); })
      .def("apply", &apply_map, py::arg("x"), py::arg("run"), py::arg("widen"),
           py::arg("weights") = py::none());
}

void bind_moments(py::module_& module) {
  const auto total = [](auto member) {
    return [=](const Moments& m) { return m.totals().*member; };
  };
  const auto copy = [](const Vector& v) { return py::array_t<double>(v.size(), v.data()); };
  // Python never sees a Moments change, so threads can share one while the GIL is released.
  py::class_<Moments>(module, "Moments")
      .def(py::init([](py::handle data, py::handle weights, py::handle run, Index targets) {
             return without_gil(
                 [targets, x = view_of(data), options = options_of(run), w = weights_of(weights)] {
                   return Moments(x, options, w, targets);
                 });
           }),
           py::arg("x"), py::arg("weights"), py::arg("run"), py::arg("targets") = 0)
      .def_static("merged",
                  [](const std::vector<const Moments*>& parts, py::handle run) {
                    return without_gil([&parts, options = options_of(run)] {
                      Moments sum;
                      for (const Moments* part : parts) sum.merge(*part, options);
                      return sum;
                    });
                  })
      .def("select", &Moments::select)
      .def("with_indicators",
           [](const Moments& m, const std::vector<std::tuple<Index, Index, bool>>& listed) {
             std::vector<Moments::Indicator> indicators;
             for (const auto& [first, count, none] : listed)
               indicators.push_back({first, count, none});
             return m.with_indicators(indicators);
           })
      .def_property_readonly("cols", &Moments::cols)
      .def_property_readonly("count", &Moments::count)
      .def_property_readonly("dropped", total(&Moments::Totals::dropped))
      .def_property_readonly("targets", total(&Moments::Totals::targets))
      .def_property_readonly("weight", total(&Moments::Totals::weight))
      .def_property_readonly("log_weight", total(&Moments::Totals::log_weight))
      .def_property_readonly("mean", [=](const Moments& m) { return copy(m.mean()); })
      .def_property_readonly("mean_low",
                             [=](const Moments& m) { return copy(m.totals().mean.low); })
      .def_property_readonly("in_floats", [](const Moments& m) { return m.report().in_floats; })
      .def_property_readonly("root_rows", [](const Moments& m) { return m.root().rows(); })
      .def_property_readonly("root", [](const Moments& m) { return copy_of(m.root()); });

  module.attr("WIDEST_MOMENTS") = kWidestKeptScatter;
  module.def("dispersion", [](py::handle data, py::handle weights, bool correlate, py::handle run) {
    const Options options = options_of(run);
    if (py::isinstance<Moments>(data)) {
      const Moments& m = data.cast<const Moments&>();
      return adopt(without_gil(
          [&] { return correlate ? correlation(m, options) : covariance(m, options); }));
    }
    return adopt(without_gil([&, x = view_of(data), w = weights_of(weights)] {
      return correlate ? correlation(x, options, w) : covariance(x, options, w);
    }));
  });
}

LeastSquaresOptions regression_options(bool intercept, py::handle run) {
  auto options = options_of<LeastSquaresOptions>(run);
  options.intercept = intercept;
  return options;
}

/// For PCR and PLS, whose models Python puts together, and the core applies and saves.
LinearModel linear_model_from(const py::kwargs& fields) {
  const auto vector = [&](const char* name) { return vector_of(fields[name].cast<Doubles>()); };
  LinearModel m;
  m.coefficients = matrix_of(fields["coefficients"].cast<Doubles>());
  m.intercept = vector("intercept");
  m.centre = {vector("centre"), vector("centre_low")};
  m.centre_value = vector("centre_value");
  m.centre_value_low = vector("centre_value_low");
  m.residual_norms = vector("residual_norms");
  m.constant_norms = m.target_norms = vector("target_norms");
  m.design.norms = vector("norms");
  m.design.inverse_root = matrix_of(fields["inverse_root"].cast<Doubles>());
  m.design.rank = m.design.inverse_root.cols();
  m.design.null_directions = matrix_of(fields["null_directions"].cast<Doubles>());
  m.count = fields["count"].cast<Index>();
  m.weight = fields["weight"].cast<double>();
  m.log_weight = fields["log_weight"].cast<double>();
  m.report = fields["report"].cast<Report>();
  return m;
}

/// For a constrained solution, which Python finds. It has no standard errors.
LinearModel with_coefficients(LinearModel m, const Doubles& coefficients, const Doubles& intercept,
                              const Doubles& residual_norms) {
  m.coefficients = matrix_of(coefficients);
  m.intercept = vector_of(intercept);
  m.residual_norms = vector_of(residual_norms);
  m.design.inverse_root = Matrix(m.coefficients.cols(), 0);
  m.report.solver += " -> nnls";
  return m;
}

void bind_least_squares(py::module_& module) {
  py::class_<Design>(module, "Design")
      .def_readonly("rank", &Design::rank)
      .def_readonly("dependent", &Design::dependent)
      .def_readonly("ties_intercept", &Design::ties_intercept)
      .def_property_readonly("null_directions", shared<Design>(&Design::null_directions))
      .def_property_readonly("norms", shared<Design>(&Design::norms))
      .def_property_readonly("inverse_root", shared<Design>(&Design::inverse_root));
  using Model = LinearModel;
  py::class_<Model>(module, "LinearModel")
      .def(py::init(&linear_model_from))
      .def_property_readonly("coefficients", shared<Model>(&Model::coefficients))
      .def_property_readonly("intercept", shared<Model>(&Model::intercept))
      .def_property_readonly("centre", shared<Model>(&Model::centre, &Centre::high))
      .def_property_readonly("centre_low", shared<Model>(&Model::centre, &Centre::low))
      .def_property_readonly("centre_value", shared<Model>(&Model::centre_value))
      .def_property_readonly("centre_value_low", shared<Model>(&Model::centre_value_low))
      .def_property_readonly("residual_norms", shared<Model>(&Model::residual_norms))
      .def_property_readonly("target_norms", shared<Model>(&Model::target_norms))
      .def_property_readonly("constant_norms", shared<Model>(&Model::constant_norms))
      .def_readonly("design", &Model::design)
      .def_readonly("count", &Model::count)
      .def_readonly("weight", &Model::weight)
      .def_readonly("log_weight", &Model::log_weight)
      .def_readonly("has_intercept", &Model::has_intercept)
      .def_readonly("report", &Model::report)
      .def("with_coefficients", &with_coefficients)
      .def("predictor", &Model::predictor);

  py::enum_<LeastSquaresSolver>(module, "LeastSquaresSolver")
      .value("automatic", LeastSquaresSolver::automatic)
      .value("direct", LeastSquaresSolver::direct)
      .value("iterative", LeastSquaresSolver::iterative);
  module.def("fit_least_squares", [](py::handle data, py::handle targets, py::handle weights,
                                     bool intercept, LeastSquaresSolver solver, py::handle run) {
    std::optional<Moments> moments;
    auto options = regression_options(intercept, run);
    options.solver = solver;
    Model model =
        without_gil([&, x = view_of(data), y = view_of(targets), w = weights_of(weights)] {
          return fit_least_squares(x, y, options, w, &moments);
        });
    return py::make_tuple(std::move(model), std::move(moments));
  });
  module.def("solve_least_squares",
             [](const Moments& moments, Index targets, bool intercept, py::handle run) {
               return without_gil([&, options = regression_options(intercept, run)] {
                 return fit_least_squares(moments, targets, options);
               });
             });
  module.def("analyse_design", [](const Moments& moments, bool centre, py::handle run) {
    return without_gil([&, options = regression_options(centre, run)] {
      return analyse_design(moments, options);
    });
  });
}

}  // namespace

void bind_models(py::module_& module) {
  py::class_<Report>(module, "Report")
      .def_readonly("solver", &Report::solver)
      .def_readonly("passes", &Report::passes)
      .def_readonly("threads", &Report::threads)
      .def_readonly("instruction_set", &Report::instruction_set)
      .def_readonly("rows_dropped", &Report::rows_dropped)
      .def_readonly("residual", &Report::residual)
      .def_readonly("condition", &Report::condition);
  bind_affine_map(module);
  bind_moments(module);
  bind_pca(module);
  bind_least_squares(module);
}

}  // namespace pcakit::python

#include "convert.hpp"

namespace pcakit::python {
namespace {

/// Calls the Python function make_pass(task) for each pass. It must outlive the result.
Parts parts_of(py::handle make_pass, bool by_rows) {
  return {[make_pass](const PartTask& task) {
            const WithGil gil;
            return std::exchange(make_pass(task).cast<PartSums&>(), {});
          },
          by_rows};
}

/// `components` is an int, a float or a Rule.
PcaOptions pca_options_of(py::handle components, bool scale, bool whiten, Solver solver,
                          double tolerance, std::uint64_t seed, bool ignore_rounding, bool centre,
                          std::optional<Doubles> divisors, py::handle run) {
  auto options = options_of<PcaOptions>(run);
  if (py::isinstance<py::int_>(components)) {
    options.components = components.cast<Index>();
  } else if (py::isinstance<py::float_>(components)) {
    options.components = VarianceFraction{components.cast<double>()};
  } else {
    options.components = components.cast<Rule>();
  }
  options.scale = scale, options.whiten = whiten, options.solver = solver;
  options.tolerance = tolerance, options.seed = seed, options.ignore_rounding = ignore_rounding;
  options.centre = centre;
  if (divisors) options.divisors = vector_of(*divisors);
  return options;
}

/// `data` is rows, Moments, or parts: (make_pass, by_rows, the sums of the first pass).
/// Any scores that the fit has are appended to `scores`.
py::tuple fit_pca_of(py::handle data, py::handle weights, py::handle components, bool scale,
                     bool whiten, Solver solver, double tolerance, std::uint64_t seed,
                     bool ignore_rounding, bool centre, std::optional<Doubles> divisors,
                     py::handle run, std::optional<py::list> scores) {
  const PcaOptions options = pca_options_of(components, scale, whiten, solver, tolerance, seed,
                                            ignore_rounding, centre, std::move(divisors), run);
  std::optional<Moments> moments;
  Pca model;
  if (py::isinstance<py::tuple>(data)) {
    const auto [make_pass, by_rows, first] = data.cast<std::tuple<py::object, bool, PartSums>>();
    model = without_gil([&options, parts = parts_of(make_pass, by_rows), sums = &first] {
      return fit_pca(parts, options, *sums);
    });
  } else if (py::isinstance<py::array>(data) || !py::isinstance<Moments>(data)) {
    Matrix found;
    model = without_gil([&, x = view_of(data), w = weights_of(weights)] {
      return fit_pca(x, options, w, &moments, scores ? &found : nullptr);
    });
    if (found.size() > 0) scores->append(adopt(std::move(found)));
  } else {
    model = without_gil([&, m = data.cast<const Moments*>()] { return fit_pca(*m, options); });
  }
  return py::make_tuple(std::move(model), std::move(moments));
}

template <class Message>
auto pickled_as_bytes() {
  return py::pickle(
      [](const Message& message) { return py::bytes(message.encode()); },
      [](const py::bytes& bytes) { return Message::decode(std::string_view(bytes)); });
}

void bind_parts(py::module_& module) {
  py::class_<PartSums>(module, "PartSums")
      .def(py::init<>())
      .def_property_readonly("count", &PartSums::count)
      .def("plus",
           [](const PartSums& earlier, const PartSums& later) {
             return without_gil([&] {
               PartSums sums = earlier;
               sums.merge(later);
               return sums;
             });
           })
      .def(pickled_as_bytes<PartSums>());
  py::class_<PartTask>(module, "PartTask")
      .def_static("first", &PartTask::first)
      .def("add",
           [](const PartTask& task, py::handle data, PartSums& sums, py::handle run,
              py::handle weights, Index first_col) {
             without_gil([&, x = view_of(data), options = options_of(run),
                          w = weights_of(weights)] { task.add(x, sums, options, w, first_col); });
           })
      .def(pickled_as_bytes<PartTask>());
}

}  // namespace

PcaOptions pca_options_in(py::handle fields, py::handle run) {
  using Fields = std::tuple<py::object, bool, bool, Solver, double, std::uint64_t, bool, bool,
                            std::optional<Doubles>>;
  return std::apply([&](auto... field) { return pca_options_of(field..., run); },
                    fields.cast<Fields>());
}

void bind_pca(py::module_& module) {
  py::enum_<Rule>(module, "Rule")
      .value("all", Rule::all)
      .value("mle", Rule::mle)
      .value("gavish_donoho", Rule::gavish_donoho)
      .value("parallel", Rule::parallel);
  py::enum_<Solver>(module, "Solver")
      .value("automatic", Solver::automatic)
      .value("power", Solver::power)
      .value("lanczos", Solver::lanczos)
      .value("covariance_eigh", Solver::covariance_eigh)
      .value("full", Solver::full);
  py::class_<Pca>(module, "Pca")
      .def_property_readonly("mean", shared<Pca>(&Pca::mean, &Centre::high))
      .def_property_readonly("mean_low", shared<Pca>(&Pca::mean, &Centre::low))
      .def_property_readonly("scale", shared<Pca>(&Pca::scale))
      .def_property_readonly("deviation", shared<Pca>(&Pca::deviation))
      .def_property_readonly("components", shared<Pca>(&Pca::components))
      .def_property_readonly("singular_values", shared<Pca>(&Pca::singular_values))
      .def_property_readonly("explained_variance", shared<Pca>(&Pca::explained_variance))
      .def_property_readonly("explained_variance_ratio",
                             shared<Pca>(&Pca::explained_variance_ratio))
      .def_property_readonly("score_deviation", shared<Pca>(&Pca::score_deviation))
      .def_readonly("residual_deviation", &Pca::residual_deviation)
      .def_readonly("residual_degrees", &Pca::residual_degrees)
      .def_readonly("noise_variance", &Pca::noise_variance)
      .def_readonly("samples", &Pca::samples)
      .def_property_readonly("divisor", &Pca::divisor)
      .def_property_readonly("effective_rows", &Pca::effective_rows)
      .def_readonly("whiten", &Pca::whiten)
      .def("whitened",
           [](Pca pca, bool whiten) {
             pca.whiten = whiten;
             return pca;
           })
      .def_readonly("centred", &Pca::centred)
      .def_readonly("observed_share", &Pca::observed_share)
      .def_property_readonly("rmsep", shared<Pca>(&Pca::rmsep))
      .def("truncated", &Pca::truncated)
      .def("flipped", &Pca::flipped)
      .def_readonly("report", &Pca::report)
      .def(
          "distances",
          [](const Pca& pca, py::handle data, py::handle run, bool original_units,
             py::handle weights) {
            return adopt(without_gil(
                [&, x = view_of(data), options = options_of(run), w = weights_of(weights)] {
                  return pca.distances(x, options, original_units, w);
                }));
          },
          py::arg("x"), py::arg("run"), py::arg("original_units"), py::arg("weights") = py::none())
      .def("encoder", &Pca::encoder)
      .def("decoder", &Pca::decoder);
  bind_parts(module);
  module.def("fit_pca", &fit_pca_of);
}

}  // namespace pcakit::python

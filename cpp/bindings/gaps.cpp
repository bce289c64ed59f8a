// Fitting and applying models where there are gaps, and cross-validating a PCA.
#include "convert.hpp"

namespace pcakit::python {
namespace {

/// Of a pair: the values, and a mask or None.
GappedView gapped_view_of(const py::tuple& data) {
  return {view_of(data[0]), data[1].is_none() ? std::nullopt : std::optional(view_of(data[1]))};
}

/// Of a function from a GapPass to its GapSums, which must outlive the result.
PassOverBatches passes_of(py::handle function) {
  return [function](const GapPass& pass) {
    const WithGil gil;
    return function(pass).cast<GapSums>();
  };
}

/// Both are pickled for the workers of a cluster.
void bind_passes(py::module_& module) {
  const auto save_pass = [](const GapPass& pass) {
    Archive model;
    put(model, pass.model);
    return py::make_tuple(int(pass.kind), py::bytes(encode(model)), copy_of(pass.basis),
                          pass.with_observed, pass.fold, pass.seed);
  };
  const auto load_pass = [](const py::tuple& saved) {
    const auto [kind, model, basis, with_observed, fold, seed] =
        saved.cast<std::tuple<int, std::string, Doubles, bool, Index, std::uint64_t>>();
    return GapPass{GapPass::Kind(kind),
                   get_imputer(decode(model)),
                   matrix_of(basis),
                   with_observed,
                   fold,
                   seed};
  };
  py::class_<GapPass>(module, "GapPass")
      .def(py::init<>())
      .def("measure",
           [](const GapPass& pass, const py::tuple& data, py::handle weights, py::handle run) {
             return without_gil([&, x = gapped_view_of(data), options = options_of(run),
                                 w = weights_of(weights)] { return measure(pass, x, options, w); });
           })
      .def(py::pickle(save_pass, load_pass));

  const auto save_sums = [](const GapSums& s) {
    return py::make_tuple(copy_of(s.by_column), copy_of(s.overall), copy_of(s.maxima));
  };
  const auto load_sums = [](const py::tuple& saved) {
    const auto [by_column, overall, maxima] = saved.cast<std::tuple<Doubles, Doubles, Doubles>>();
    return GapSums{matrix_of(by_column), matrix_of(overall), matrix_of(maxima)};
  };
  py::class_<GapSums>(module, "GapSums")
      .def("__add__", [](GapSums sum, const GapSums& more) { return std::move(sum += more); })
      .def(py::pickle(save_sums, load_sums));
}

/// `data` is a pair for gapped_view_of(), or a function for passes_of().
py::tuple expected_moments_of(py::handle data, py::handle weights, py::handle run) {
  const Options options = options_of(run);
  std::vector<Index> empty;
  Moments moments;
  if (py::isinstance<py::tuple>(data)) {
    moments = without_gil([&, x = gapped_view_of(data.cast<py::tuple>()), w = weights_of(weights)] {
      return expected_moments(x, options, w, &empty);
    });
  } else {
    moments = without_gil([&] { return expected_moments(passes_of(data), options, &empty); });
  }
  return py::make_tuple(std::move(moments), empty);
}

py::tuple fit_pca_with_gaps_of(py::handle data, py::handle weights, py::handle asked,
                               bool cross_validate, py::handle run) {
  const GapOptions options{pca_options_in(asked, run), cross_validate};
  std::optional<Moments> moments;
  Pca model;
  if (py::isinstance<py::tuple>(data)) {
    model = without_gil([&, x = gapped_view_of(data.cast<py::tuple>()), w = weights_of(weights)] {
      return fit_pca_with_gaps(x, options, w, &moments);
    });
  } else {
    model = without_gil([&] { return fit_pca_with_gaps(passes_of(data), options); });
  }
  return py::make_tuple(std::move(model), std::move(moments));
}

using Writer = void (*)(const Pca&, const GappedView&, const Output&, const Options&);

/// A new array of so many columns, in float32 if the data is.
py::array written(Writer write, Index cols, const Pca& pca, const py::tuple& data, py::handle run) {
  const GappedView x = gapped_view_of(data);
  const auto as = [&](auto number) -> py::array {
    py::array_t<decltype(number)> result({x.values.rows(), cols});
    const Output out(result.mutable_data(), x.values.rows(), cols);
    without_gil([&, options = options_of(run)] { write(pca, x, out, options); });
    return std::move(result);
  };
  return x.values.is_float32() ? as(float{}) : as(double{});
}

void bind_applying(py::module_& module) {
  module.def("with_imputer", [](Pca pca, std::optional<Moments> moments) {
    add_imputer(pca, std::move(moments));
    return pca;
  });
  module.def("columns_with_values", [](const Pca& pca) -> std::optional<std::vector<Index>> {
    if (!pca.imputer) return std::nullopt;
    return without_gil([&] { return pca.imputer().columns; });
  });
  module.def("impute", [](const Pca& pca, const py::tuple& data, py::handle run) {
    return written(impute, pca.components.cols(), pca, data, run);
  });
  module.def("transform_with_gaps", [](const Pca& pca, const py::tuple& data, py::handle run) {
    return written(transform_with_gaps, pca.components.rows(), pca, data, run);
  });
  module.def("distances_with_gaps", [](const Pca& pca, const py::tuple& data, py::handle run) {
    GapDistances d = without_gil([&, x = gapped_view_of(data), options = options_of(run)] {
      return distances_with_gaps(pca, x, options);
    });
    return py::make_tuple(adopt(std::move(d.values)), adopt(std::move(d.means)),
                          adopt(std::move(d.variances)));
  });
}

}  // namespace

void bind_gaps(py::module_& module) {
  bind_passes(module);
  bind_applying(module);
  module.def("expected_moments", &expected_moments_of);
  module.def("fit_pca_with_gaps", &fit_pca_with_gaps_of);
  module.def("fold_moments",
             [](py::handle data, py::handle weights, std::uint64_t seed, py::handle run) {
               auto options = options_of<PcaOptions>(run);
               options.seed = seed;
               return without_gil([&, x = view_of(data), w = weights_of(weights)] {
                 return fold_moments(x, options, w);
               });
             });
  module.def(
      "fit_pca_by_cv", [](const std::vector<Moments>& folds, py::handle asked, py::handle run) {
        return without_gil(
            [&, options = pca_options_in(asked, run)] { return fit_pca_by_cv(folds, options); });
      });
}

}  // namespace pcakit::python

// Applying a model to rows with gaps.
#include "gaps/conditional.hpp"
#include "gaps/distance_moments.hpp"
#include "gaps/factors.hpp"

namespace pcakit {
namespace {

/// out[row, cols] = values
void write_row(const Output& out, Index row, Range cols, const double* values) {
  const auto write = [&](auto* first) {
    first += row * out.row_stride + cols.begin * out.col_stride;
    for (Index j = 0; j < cols.size(); ++j)
      first[j * out.col_stride] = std::remove_pointer_t<decltype(first)>(values[j]);
  };
  out.is_float ? write(static_cast<float*>(out.data)) : write(static_cast<double*>(out.data));
}

/// One call on some rows. Complete rows go the ordinary way, and the others are filled in tiles.
class Application {
 public:
  Application(const Pca& pca, const GappedView& x, const Options& options)
      : threads(options),
        pca_(pca),
        imputer_(imputer_for(x)),
        model(imputer_()),
        rows(x, model.columns, {}, GappedRows::EmptyRows::keep, threads) {}

  void require_shape(const Output& out, Index cols) const {
    if (out.rows == rows.rows() && out.cols == cols) return;
    throw InvalidInput(
        text("the output is ", out.rows, " × ", out.cols, ", not ", rows.rows(), " × ", cols));
  }

  /// Calls ordinary(pca, view, options) for the columns that have values, unless no row is
  /// complete.
  template <class Ordinary>
  void on_complete_rows(const Ordinary& ordinary) const {
    Options options = threads.monitor.options();
    options.missing = Missing::drop;
    if (rows.items() < rows.rows()) ordinary(narrowed(), rows.view().values, options);
  }

  /// The PCA as a model of z.
  Pca standardised() const {
    Pca pca = narrowed();
    const auto unit = model.unit.array();
    pca.mean.high = ((pca.mean.high - model.origin) + (pca.mean.low - model.offset)).array() / unit;
    pca.mean.low.setZero();
    pca.scale.array() /= unit;
    return pca;
  }

  /// Calls visit(items, z, options) for the filled rows of each tile, on any thread.
  template <class Visit>
  void for_each_filled(const Visit& visit) {
    if (model.has_precision()) {
      const PaddedPrecision precision(model, false);
      return over_tiles<ConditionalTile>(visit, precision);
    }
    over_tiles<FactorTile>(visit, Factors(model), standardisation_of(model));
  }

  Threads threads;

 private:
  const Pca& pca_;
  const std::function<const Imputer&()> imputer_;

 public:
  const Imputer& model;
  const GappedRows rows;

 private:
  std::function<const Imputer&()> imputer_for(const GappedView& x) const {
    check_gapped(x, {});
    const Index p = pca_.components.cols();
    if (x.values.cols() != p)
      throw InvalidInput(text("X has ", x.values.cols(), " columns, but the model takes ", p));
    if (pca_.imputer) return pca_.imputer;
    Pca copy = pca_;
    add_imputer(copy);
    return copy.imputer;
  }

  Pca narrowed() const {
    Pca pca = pca_;
    if (Index(model.columns.size()) == model.width) return pca;
    pca.components = Matrix(pca_.components(Eigen::indexing::all, model.columns));
    for (Vector* v : {&pca.mean.high, &pca.mean.low, &pca.scale, &pca.deviation})
      *v = Vector((*v)(model.columns));
    return pca;
  }

  template <class Tile, class Visit, class... Shared>
  void over_tiles(const Visit& visit, const Shared&... shared) {
    const Index p = rows.cols(), height = Tile::height_for(p);
    const double m = rows.gaps_per_item();
    const double cost = double(p) * (4 * kReadCost + double(pca_.components.rows())) + 200 * m;
    Options alone;
    alone.threads = 1;
    for_each_tile(
        threads, Chunks(rows.items(), cost, height), height, [&] { return Tile(rows, shared...); },
        [&](Tile& tile, Range items, Range) {
          const Columns<const double> z = tile.filled(items);
          using Rows = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
          visit(items, Rows(z.first, items.size(), p, {z.stride}), alone);
        });
  }
};

}  // namespace

void impute(const Pca& pca, const GappedView& x, const Output& out, const Options& options) {
  Application call(pca, x, options);
  const Imputer& model = call.model;
  call.require_shape(out, model.width);
  for_each_marked_row(
      x, Standardisation::identity(model.width), {}, call.threads, [] { return 0; },
      [&](int, Index row, Range cols, const double* values) { write_row(out, row, cols, values); });
  call.for_each_filled([&](Range items, const auto& z, const Options&) {
    for (Index i = 0; i < items.size(); ++i) {
      for (const Index j : call.rows.gaps(items.begin + i)) {
        const double fill = model.origin[j] + (model.offset[j] + z(i, j) * model.unit[j]);
        write_row(out, call.rows.row(items.begin + i), {model.columns[j], model.columns[j] + 1},
                  &fill);
      }
    }
  });
}

void transform_with_gaps(const Pca& pca, const GappedView& x, const Output& out,
                         const Options& options) {
  Application call(pca, x, options);
  call.require_shape(out, pca.components.rows());
  call.on_complete_rows([&](const Pca& narrow, const DataView& view, const Options& dropping) {
    narrow.encoder().apply(view, out, dropping);
  });
  if (call.rows.items() == 0) return;
  const AffineMap encoder = call.standardised().encoder();
  call.for_each_filled([&](Range items, const auto& z, const Options& alone) {
    const Matrix scores = encoder(z, alone);
    for (Index i = 0; i < items.size(); ++i)
      write_row(out, call.rows.row(items.begin + i), {0, out.cols}, scores.row(i).data());
  });
}

GapDistances distances_with_gaps(const Pca& pca, const GappedView& x, const Options& options) {
  Application call(pca, x, options);
  GapDistances result{Matrix(call.rows.rows(), 2), {}, {}};
  call.on_complete_rows([&](const Pca& narrow, const DataView& view, const Options& dropping) {
    result.values = narrow.distances(view, dropping);
  });
  const Pca standardised = call.standardised();
  call.for_each_filled([&](Range items, const auto& z, const Options& alone) {
    const Matrix values = standardised.distances(z, alone);
    for (Index item = items.begin; item < items.end; ++item) {
      auto row = result.values.row(call.rows.row(item));
      row = values.row(item - items.begin);
      if (call.rows.gaps(item).size() == call.rows.cols()) row.setConstant(kNaN);
    }
  });
  set_distance_moments(standardised, call.model, call.rows, result, call.threads);
  return result;
}

}  // namespace pcakit

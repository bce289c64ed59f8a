#include "pca/preview.hpp"

#include "accuracy/guard.hpp"
#include "accuracy/tail.hpp"
#include "linalg/cholesky.hpp"
#include "matrix/first_pass.hpp"

namespace pcakit {
namespace {

/// Rows that follow each other share their cache lines, in data that runs down its columns.
constexpr Index kNeighbours = 8;
/// The rounding of a scatter matrix of floats, for one tile of rows. More tiles average it out.
constexpr double kTileRounding = 8e-7;

Index sample_size(Index cols, Index count) { return round_up(std::min(8 * count, 2 * cols), 256); }

/// Spread-out rows, without their weights. The data must have twice as many that are in use.
Matrix sample_of(const WeightedData& data, Index size) {
  Matrix sample(size, data.cols());
  for (Index i = 0, row = 0; i < size; ++i, ++row) {
    if (i % kNeighbours == 0) row = i * data.rows() / size;
    while (!data.uses(row % data.rows())) ++row;
    data.read_row(row % data.rows(), {0, data.cols()}, sample.row(i).data());
  }
  return sample;
}

/// Rough eigenpairs. The rows of a pivoted Cholesky factor lie near the eigenvectors, and their
/// squared lengths follow the eigenvalues (Stewart's QLP).
Eigenpairs rough_pairs(const ColMatrix& matrix, Index count, Threads& threads) {
  const PartialCholesky factor = pivoted_cholesky(matrix, 0, threads, count);
  Eigenpairs pairs{factor.rows.rowwise().squaredNorm(),
                   ColMatrix(matrix.cols(), factor.rows.rows())};
  for (Index i = 0; i < pairs.size(); ++i)
    pairs.vectors.col(i)(factor.order) = factor.rows.row(i) / std::sqrt(pairs.values[i]);
  pairs.sort();
  return pairs;
}

}  // namespace

bool suits_preview(const Shape& shape, Index count) {
  return !shape.sparse && shape.parts == 0 && count > 0 &&
         shape.entries * double(shape.cols) / 2 > kWorthAPreview &&
         double(std::max(sample_size(shape.cols, count), shape.cols)) <
             kPreviewShare * double(shape.used_rows);
}

void drop_doomed_shortcuts(const WeightedData& data, const Scaling& scaling, const Request& request,
                           Plan& plan) {
  if (plan.precision == Precision::full || plan.routes.front() == Route::iterate_on_data) return;
  Matrix rows = sample_of(data, sample_size(data.cols(), request.count));
  if (data.needs_centring()) rows.rowwise() -= Eigen::RowVectorXd(rows.colwise().mean());
  if (!all_finite(rows.reshaped<Eigen::RowMajor>())) return;  // the first pass will say where
  const WeightedData sample = WeightedData::derived(rows, data.threads());
  const bool sketch = plan.routes.front() == Route::int16_sketch;
  FirstPass pass(sample, Precision::single,
                 sketch ? ScatterPrecision::int16 : ScatterPrecision::plain);
  if (pass.precision == Precision::full) return;

  // What the scatter matrix of all the rows would be. Its noise is that of each single entry.
  Scatter& scatter = pass.scatter;
  const Array units = scaling.of_columns(pass.norms);
  const double n = double(data.count());
  scale_both_sides(scatter.matrix, units * std::sqrt(n / double(rows.rows())));
  if (sketch) scatter.noise *= units.square();

  // Pairs beyond those wanted show how crowded the last ones are.
  const Index count = std::min(request.count, (pass.norms > 0).count());
  const Eigenpairs pairs = rough_pairs(scatter.matrix, count + count / 8 + 8, data.threads());
  const bool found = count > 0 && pairs.size() >= count, whole = count == (pass.norms > 0).count();
  const double trace = scatter.matrix.trace();
  const auto leaves_tail = [&](double rounding) {
    return whole || tail_is_known(trace, pairs.values.head(count), rounding);
  };
  if (sketch) {
    if (found && residual_despite_noise(scatter, pairs, count, request.promise) &&
        leaves_tail(n * scatter.noise.sum() / trace)) {
      return;
    }
    plan.routes.erase(plan.routes.begin());
  }
  scatter.rounding = kTileRounding / std::sqrt(n / 256);
  if (!found || !leaves_tail(scatter.rounding) ||
      !keeps_promise(scatter, pairs, rounding_errors(scatter, pairs), count, request.promise,
                     true)) {
    plan.precision = Precision::full;
  }
}

}  // namespace pcakit

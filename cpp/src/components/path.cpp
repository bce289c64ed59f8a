#include "components/path.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/products.hpp"
#include "matrix/standardised_matrix.hpp"
#include "moments/targets.hpp"

namespace pcakit {

RegressionPath start_path(const Moments::Totals& totals, Index p, Index k) {
  const Index t = totals.epsilon.size() - p;
  if (p < 1 || t < 1) throw InvalidInput("a regression needs at least one column and one target");
  const Centre& mean = totals.mean;
  return {{mean.high.head(p), mean.low.head(p)},
          {mean.high.tail(t), mean.low.tail(t)},
          zeros<Matrix>(k, p),
          Matrix::Zero(k, t),
          Vector::Zero(t),
          totals.count,
          totals.weight,
          totals.log_weight};
}

Matrix RegressionPath::coefficients(Index size) const {
  if (size < 0 || size > directions.rows()) {
    throw InvalidInput(text("cannot keep ", size, " of ", directions.rows(), " components"));
  }
  return effects.topRows(size).transpose().lazyProduct(directions.topRows(size));
}

RegressionPath regress_on_axes(const Moments& moments, Index targets, const Matrix& axes,
                               const Options& options) {
  const Index p = moments.cols() - targets;
  RegressionPath path = start_path(moments.totals(), p, axes.rows());
  if (axes.cols() != p || !axes.allFinite()) {
    throw InvalidInput(text("each axis must be ", p, " finite numbers"));
  }
  require_products(moments, targets);
  std::vector<Index> used;
  for (Index i = 0; i < axes.rows(); ++i) {
    if (!axes.row(i).isZero(0)) used.push_back(i);
  }

  Threads threads(options);
  const Index k = Index(used.size());
  ColMatrix residuals = moments.root().rightCols(targets);
  if (k > 0) {
    ColMatrix directions(p, k);
    for (Index i = 0; i < k; ++i) directions.col(i) = axes.row(used[i]);
    ColMatrix scores = PlainMatrix(moments.root().leftCols(p), threads)->times(directions);
    const Array to_unit_length = reciprocal(column_lengths(scores));
    scores *= to_unit_length.matrix().asDiagonal();
    directions *= to_unit_length.matrix().asDiagonal();

    // Cholesky QR keeps the order of the scores. One turn is enough if they are near to orthogonal.
    for (int turn = 0; turn < 2; ++turn) {
      const ColMatrix gram = inner_product(scores, scores, threads);
      const ColMatrix inverse = inverse_cholesky(gram, threads);
      scores = product(scores, inverse, threads);
      directions = product(directions, inverse, threads);
      if ((gram - ColMatrix::Identity(k, k)).norm() < 0.5) break;
    }
    const ColMatrix effects = project_out(scores, residuals, threads);
    for (Index i = 0; i < k; ++i) {
      path.directions.row(used[i]) = directions.col(i);
      path.effects.row(used[i]) = effects.row(i);
    }
  }
  // A square basis fits every target exactly.
  if (residuals.rows() > k) path.residual_norms = column_lengths(residuals);
  return path;
}

}  // namespace pcakit

#include "accuracy/guard.hpp"
#include "linalg/lanczos.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {
namespace {

/// This many further pairs show how crowded the last wanted ones are.
constexpr Index kSpareVectors = 2;
/// The sketch's own error leaves only this much of the promise for the solver's residual.
constexpr double kSketchResidual = 1e-6;

Eigenpairs leading_pairs(Covariance& c, const ColMatrix& matrix, Index count) {
  if (const Costs costs = c.costs(count); costs.lanczos_pays_on(matrix)) {
    const PlainMatrix plain(matrix, c.threads());
    SymmetricOperator op = costs.matrix_operator();
    op.apply = [&](const MatrixRef& v) { return plain->times(v); };
    const Tolerance tolerance{c.promise().eigenvalue, kSketchResidual, false};
    auto found = lanczos(op, count, tolerance, costs.matrix_budget(), c.random(), c.threads());
    if (found && found->pairs.size() == count) return std::move(found->pairs);
  }
  return Eigenproblem(matrix, c.threads()).solve(count, true);
}

}  // namespace

Outcome int16_sketch(Covariance& c, Index count) {
  if (!c.sketch()) return Failure::gave_way;
  c.log("int16_sketch");
  const Scatter& sketch = *c.sketch();
  Eigenpairs pairs = leading_pairs(c, sketch.matrix, std::min(count + kSpareVectors, c.max_rank()));
  const std::optional<double> residual = residual_despite_noise(sketch, pairs, count, c.promise());
  pairs = {pairs.values.head(count), pairs.vectors.leftCols(count)};
  // The noise adds to the eigenvalues left out.
  const double trace = sketch.matrix.trace(), added = double(c.shape().rows) * sketch.noise.sum();
  if (!residual) return Failure::gave_way;
  if (count == c.max_rank()) return Decomposition{std::move(pairs), false, {}, *residual};
  if (!tail_is_known(trace, pairs.values, added / trace)) return Failure::gave_way;
  return Decomposition::of(std::move(pairs), sketch.matrix, false, *residual);
}

}  // namespace pcakit

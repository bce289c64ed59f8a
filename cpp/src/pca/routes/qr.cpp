#include "accuracy/guard.hpp"
#include "linalg/cholesky_qr.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Outcome qr(Covariance& c, Index count) {
  c.log("full");
  c.use_doubles();
  const bool wide = c.shape().is_wide();
  const ColMatrix triangle =
      wide ? triangular_factor(c.standardised(true), c.matrix().matrix) : c.factor();
  const PlainMatrix r(triangle, c.threads());
  const Scatter scatter = r->scatter(Precision::full);
  Eigenpairs pairs = NonzeroEigenproblem(scatter.matrix, c.threads()).solve(c.shape().side());
  const double residual = resolve_small_eigenvalues(
      *r, scatter, pairs, count_with_tail(scatter, pairs, count, c.max_rank()), c.promise());
  return Decomposition{std::move(pairs), wide, {}, residual};
}

}  // namespace pcakit

#include "accuracy/guard.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Outcome second_pass(Covariance& c, Index count) {
  c.log("second_pass");
  const bool wide = c.shape().is_wide();
  // Moments that are kept need the triangular factor anyway, and it then stands in for the data.
  std::optional<PlainMatrix> factor;
  if (c.keeps_moments()) factor.emplace(c.factor(), c.threads());
  Eigenpairs pairs = c.dense_pairs(c.shape().side());
  const double residual = resolve_small_eigenvalues(
      factor ? **factor : c.standardised(wide), c.matrix(), pairs,
      count_with_tail(c.matrix(), pairs, count, c.max_rank()), c.promise());
  return Decomposition{std::move(pairs), wide, {}, residual};
}

}  // namespace pcakit

#include "accuracy/rounding.hpp"
#include "linalg/graded.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Decomposition jacobi(Covariance& c) {
  c.log("jacobi");
  Eigenpairs pairs = graded_eigenpairs(
      c.shape().is_wide() ? c.standardised().to_dense() : c.factor(), c.max_rank(), c.threads());
  const double residual = pairs.size() > 0 ? Rounding::kResolution * pairs.values[0] : 0;
  return {std::move(pairs), false, {}, residual};
}

}  // namespace pcakit

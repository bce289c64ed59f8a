#include "accuracy/guard.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Outcome dense(Covariance& c, Index count) {
  c.log("covariance_eigh");
  const Eigenpairs& pairs = c.dense_pairs(count);
  const Scatter& scatter = c.matrix();
  const Array errors = rounding_errors(scatter, pairs);
  const bool floats = c.precision() == Precision::single, wide = c.shape().is_wide();
  const Index needed = count_with_tail(scatter, pairs, count, c.max_rank());
  if (keeps_promise(scatter, pairs, errors, needed, c.promise(), floats && !wide)) {
    return Decomposition{pairs, wide, {}, errors.maxCoeff()};
  }
  // A second pass along d doubtful directions costs as much as 4d columns of the matrix. Moments
  // that are kept would need the matrix in doubles anyway.
  const Index size = pairs.values.size();
  const Index doubtful = size - trusted_count(pairs.values, errors, pairs.values[0], c.promise());
  const bool form_again = 4 * doubtful > size || c.keeps_moments();
  return floats && form_again ? Failure::needs_doubles : Failure::gave_way;
}

}  // namespace pcakit

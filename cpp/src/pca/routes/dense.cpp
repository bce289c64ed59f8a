#include "accuracy/guard.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Outcome dense(Covariance& c, Index count) {
  c.log("covariance_eigh");
  // The axes of wide data would magnify the errors of its vectors.
  const bool wide = c.shape().is_wide(), float_vectors = c.promise().float32 && !wide;
  const Eigenpairs& pairs = c.dense_pairs(count, float_vectors);
  const Scatter& scatter = c.matrix();
  const Array errors = rounding_errors(scatter, pairs);
  const bool floats = c.precision() == Precision::single;
  const Index needed = count_with_tail(scatter, pairs, count, c.max_rank());
  if (keeps_promise(scatter, pairs, errors, needed, c.promise(), floats && !wide)) {
    const bool rounded = float_vectors && suit_floats(pairs.values, pairs.size());
    const double of_vectors = rounded ? kFloatVectorRounding * pairs.values[0] : 0;
    return Decomposition{{pairs.values, copied(pairs.vectors, c.threads())},
                         wide,
                         {},
                         std::max(errors.maxCoeff(), of_vectors)};
  }
  // A second pass along d doubtful directions costs as much as 4d columns of the matrix. Moments
  // that are kept would need the matrix in doubles anyway.
  const Index size = pairs.values.size();
  const Index doubtful = size - trusted_count(pairs.values, errors, pairs.values[0], c.promise());
  const bool form_again = 4 * doubtful > size || c.keeps_moments();
  return floats && form_again ? Failure::needs_doubles : Failure::gave_way;
}

}  // namespace pcakit

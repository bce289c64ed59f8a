#include "pca/decomposition.hpp"

#include "linalg/orthonormal.hpp"

namespace pcakit {

// From a vector u of A·Aᵀ, the axis is v = Aᵀu / σ. What an error in u adds to v lies mostly along
// earlier axes, and is taken out unless it is far inside the promise.
ColMatrix principal_axes(const Covariance& c, const Decomposition& decomposition, Index count) {
  constexpr double kLeastForFloats = 1e-4;  // of λ₁, which leaves an axis five digits
  constexpr double kFloatCosine = 2e-6, kDoubleCosine = 2e-13;  // a fifth of what is promised

  const Eigenpairs& pairs = decomposition.pairs;
  const auto vectors = pairs.vectors.leftCols(std::min(count, pairs.size()));
  if (!decomposition.transposed) return copied(vectors, c.threads());
  if (vectors.cols() == 0) return ColMatrix(c.shape().cols, 0);
  const auto values = pairs.values.head(vectors.cols());
  const double largest = values[0], least = values[values.size() - 1];
  ColMatrix axes = c.standardised(true).times(
      vectors * values.rsqrt().matrix().asDiagonal(),
      least < kLeastForFloats * largest ? Precision::full : c.precision());
  // A cosine x with each of k earlier axes adds up to x·√k·λ₁ to the residual.
  const double harmless = std::min(c.promise().float32 ? kFloatCosine : kDoubleCosine,
                                   c.promise().residual_allowance(least, largest) / largest /
                                       (2 * std::sqrt(double(values.size()))));
  if (decomposition.residual > harmless * least) orthonormalise(axes, c.threads(), harmless);
  return axes;
}

}  // namespace pcakit

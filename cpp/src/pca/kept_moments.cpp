#include "pca/kept_moments.hpp"

#include "linalg/cholesky_qr.hpp"
#include "moments/summarise.hpp"

namespace pcakit {

Moments kept_moments(Covariance& c, const Decomposition& found, Moments::Totals totals) {
  const Precision before = c.precision();
  const Eigenpairs& pairs = found.pairs;
  ColMatrix root;
  Array errors;  // of the diagonal of the scatter matrix; empty if the root is as good as the data
  if (c.has_factor() || c.max_rank() < (c.diagonal() > 0).count()) {
    root = c.factor();
  } else if (pairs.size() < c.max_rank() || c.max_rank() == 0) {
    root = scatter_root(c.matrix(), c.threads());
    errors = c.matrix().rounding * c.matrix().summed_squares();
  } else {
    root = pairs.values.head(pairs.size()).sqrt().matrix().asDiagonal() * pairs.vectors.transpose();
    errors = c.matrix().rounding * c.matrix().summed_squares() + kEpsilon * pairs.values[0];
  }
  if (c.precision() != before) totals = totals_of(c.data(), c.first_pass());

  // An error of ρ·√(SᵢᵢSⱼⱼ) in each entry moves the eigenvalue of v by about ρ·Σ vⱼ²·Sⱼⱼ.
  const Array units = (c.diagonal() > 0).select(c.scale().inverse(), 0.0);
  if (errors.size() > 0) totals.resolution = (errors / c.promise().eigenvalue).sqrt() * units;
  return {std::move(totals), reordered<Matrix>(root.array().rowwise() * units.transpose())};
}

void require_resolution(const Covariance& c, const Moments::Totals& totals, const ColMatrix& axes,
                        const Array& values) {
  if (totals.resolution.size() == 0) return;
  const Array resolution = totals.resolution.array() * c.scale();
  const double slack = kEpsilon * resolution.square().sum();  // for the axes of constant columns
  for (Index i = 0; i < axes.cols(); ++i) {
    if ((resolution * axes.col(i).array()).square().sum() > values[i] + slack)
      throw beyond_resolution();
  }
}

}  // namespace pcakit

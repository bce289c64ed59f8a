// What follows from a fitted Pca alone.
#include "input/weights.hpp"
#include "pcakit/pca.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {

Pca Pca::truncated(Index k) const {
  const Index kept = components.rows(), p = components.cols();
  if (k < 0 || k > kept)
    throw InvalidInput(text("cannot keep ", k, " components of a model that has ", kept));
  Pca fewer = *this;
  fewer.components = Matrix(components.topRows(k));
  for (Vector* values : {&fewer.singular_values, &fewer.explained_variance,
                         &fewer.explained_variance_ratio, &fewer.score_deviation}) {
    *values = Vector(values->head(k));
  }
  if (k == kept || singular_values[k] == 0) return fewer;

  // The eigenvalues that are dropped join the tail. All are in units of the largest of them.
  const double unit = singular_values[k] / std::sqrt(divisor());
  const Array dropped = (singular_values.tail(kept - k) / singular_values[k]).array().square();
  const double tail = square(residual_deviation / unit), sum = tail + dropped.sum();
  const double squares = (tail > 0 ? square(tail) / residual_degrees : 0) + dropped.square().sum();
  const double left_out = square(residual_deviation) / noise_variance;
  const double most = std::isfinite(left_out)
                          ? double(kept) + std::round(left_out)
                          : std::clamp(std::floor(effective_rows()), double(kept), double(p));
  fewer.residual_deviation = std::sqrt(sum) * unit;
  fewer.residual_degrees = square(sum) / squares;
  fewer.noise_variance = sum / (most - double(k)) * unit * unit;
  return fewer;
}

Pca Pca::flipped(const std::vector<Index>& axes) const {
  Pca other = *this;
  for (const Index i : axes) {
    if (i < 0 || i >= components.rows())
      throw InvalidInput(text("there is no component ", i, " among ", components.rows()));
    other.components.row(i) = 0.0 - components.row(i).array();
  }
  return other;
}

double Pca::effective_rows() const { return pcakit::effective_rows(samples, unit_weight); }

AffineMap Pca::encoder() const {
  auto weights = unwritten<Matrix>(components.rows(), components.cols());
  weights = components.array().rowwise() / scale.transpose().array();
  if (whiten) weights.array().colwise() *= reciprocal(score_deviation);
  return {mean, std::move(weights), Vector::Zero(components.rows())};
}

AffineMap Pca::decoder() const {
  auto weights = reordered<Matrix>(components.transpose().array().colwise() * scale.array());
  if (whiten) weights.array().rowwise() *= score_deviation.transpose().array();
  const Vector origin = Vector::Zero(components.rows());
  return {{origin, origin}, std::move(weights), mean.high};
}

}  // namespace pcakit

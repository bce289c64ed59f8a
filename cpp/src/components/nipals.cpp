#include "components/nipals.hpp"

#include "accuracy/rounding.hpp"
#include "linalg/eigh.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// Each sweep of Gram-Schmidt gains 16 digits, and squares span no more than 300.
constexpr int kMostSweeps = 10;
/// If the earlier scores cancel this many times what they leave of a new one, as they can when the
/// columns' units are far apart, it is measured again along its corrected direction.
constexpr double kMostCancelling = 1e3;
constexpr int kMostMeasurements = 4;

/// Makes x orthogonal to an orthonormal basis, and returns the parts that it took out. A sweep that
/// cancels over half of x leaves rounding errors that matter, and is followed by another.
Eigen::VectorXd orthogonalise(const MatrixRef& basis, Eigen::Ref<Eigen::VectorXd> x) {
  Eigen::VectorXd parts = Eigen::VectorXd::Zero(basis.cols()), more(basis.cols());
  for (int sweep = 0; basis.cols() > 0 && sweep < kMostSweeps; ++sweep) {
    more.noalias() = basis.transpose() * x;
    x.noalias() -= basis * more;
    parts += more;
    if (more.squaredNorm() <= 3 * x.squaredNorm()) break;
  }
  return parts;
}

/// The left singular vector with the largest singular value, of a matrix that is not zero.
ColMatrix dominant_direction(ColMatrix m, Threads& threads) {
  m *= unit_for(m.cwiseAbs().maxCoeff());
  if (m.cols() > 1) {
    // Either way the last step is a product with m, which keeps each row's own scale.
    const bool tall = m.rows() >= m.cols();
    const ColMatrix along = tall ? m : ColMatrix(m.transpose());
    const ColMatrix top = eigh(inner_product(along, along, threads), 1, threads).vectors;
    m = product(m, tall ? top : product(along, top, threads), threads);
  }
  m /= m.norm();
  return m;
}

}  // namespace

PlsSteps nipals(const PlsMatrix& a, ColMatrix y, Index k, Threads& threads) {
  const Index p = a.lengths().size(), t = y.cols();
  Array norms = column_lengths(y);
  const double unit = norms.maxCoeff() > 0 ? unit_for(norms.maxCoeff()) : 1;
  y *= unit, norms *= unit;
  const Array exact_fit = Rounding::kResolution * norms;

  PlsSteps s{0, ColMatrix(p, k), ColMatrix(p, k), ColMatrix(y.rows(), k), ColMatrix(t, k), Array(k),
             {}};
  for (Index& i = s.count; i < k; ++i) {
    // A target is finished when its residual is only rounding, or is at right angles to every
    // column. Its gradient is then noise, which could outweigh that of a target in smaller units.
    ColMatrix gradient = a.transposed_times(y);
    Array open(t);
    for (Index c = 0; c < t; ++c) {
      orthogonalise(s.weights.leftCols(i), gradient.col(c));
      const auto noise = Rounding::kResolution * norms[c] * a.lengths();
      open[c] = norms[c] > exact_fit[c] && (gradient.col(c).array().abs() > noise).any();
      gradient.col(c) *= open[c];
    }
    if (open.sum() == 0) break;

    ColMatrix weight = dominant_direction(std::move(gradient), threads);
    if (t > 1) {  // a sum of the gradients may cancel, and so lose their right angles
      orthogonalise(s.weights.leftCols(i), weight.col(0));
      weight /= weight.norm();
    }
    auto score = s.scores.col(i), direction = s.directions.col(i), effects = s.effects.col(i);
    direction = weight;
    double& length = s.score_norms[i];
    for (int attempt = 0; attempt < kMostMeasurements; ++attempt) {
      score = a.times(direction);
      const Eigen::VectorXd parts = orthogonalise(s.scores.leftCols(i), score);
      direction.noalias() -= s.directions.leftCols(i) * parts;
      length = score.norm();
      if (parts.norm() <= kMostCancelling * length) break;
    }
    if (!(length > 0)) break;
    score /= length, direction /= length;
    for (Index c = 0; c < t; ++c) effects[c] = score.dot(y.col(c));
    const double cosine = (open * effects.array().abs() * reciprocal(norms)).maxCoeff();
    if (a.is_rounding(direction, cosine, i)) break;

    for (Index c = 0; c < t; ++c) y.col(c) -= effects[c] * score;
    norms = column_lengths(y);
    const double sign = std::copysign(1.0, effects.maxCoeff() + effects.minCoeff());
    s.weights.col(i) = sign * weight, score *= sign, direction *= sign, effects *= sign / unit;
  }
  s.residual_norms = norms / unit;
  return s;
}

}  // namespace pcakit

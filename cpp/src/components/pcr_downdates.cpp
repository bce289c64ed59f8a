// PCR without each row in turn. Each eigenpair (μ, v) of the fold's scatter Λ − z·zᵀ adds
// v·vᵀ·(G − z·ηᵀ) / μ to the slopes.
#include "components/downdates.hpp"
#include "linalg/secular.hpp"

namespace pcakit {
namespace {

/// Under this share of the largest eigenvalue, the secular solver's products could underflow.
constexpr double kLeastDowndatedValue = 1e-100;

class PcrDowndates {
 public:
  explicit PcrDowndates(const AllRows& all) : all_(all), poles_(-all.squares) {
    const Index r = poles_.size();
    if (r == 0) return;
    // The secular equation needs distinct poles and no zero in z. Moving each by its own rounding
    // error sees to that, and leaves the roots in order, which deflating would not.
    for (Index j = 1; j < r; ++j) {
      poles_[j] = std::max(poles_[j], std::nextafter(poles_[j - 1], 0.0));
    }
    least_z_ = kEpsilon * (-poles_).sqrt();
    in_range_ = poles_[r - 1] < kLeastDowndatedValue * poles_[0];
  }

  bool solve(Index i, Index k, LeaveOneOut& out) const {
    if (!in_range_) return false;
    if (k == 0) return true;
    const Index r = poles_.size(), t = all_.targets.cols();
    const double f = all_.reach(i), root_weight = all_.root_weight(i);
    Eigen::Map<Matrix> residuals(out.residuals.row(i).data(), k + 1, t);

    const Eigen::VectorXd own = all_.unit * all_.scores.row(i).transpose();
    Array z = root_weight * own;
    z = (z.abs() < least_z_).select(least_z_, z);
    const Array squares = z.square();
    const ColMatrix products = all_.products - root_weight * z.matrix() * all_.targets.row(i);
    ColMatrix slopes = ColMatrix::Zero(r, out.slopes.size() ? t : 0);
    Eigen::VectorXd v(r), effects(t);
    for (Index j = 0; j < k; ++j) {
      // The eigenvalues of −Λ + z·zᵀ are −μ, so the lowest are the ones wanted.
      const SecularRoot root = secular_root(poles_, squares, j, 0);
      const double value = -(root.pole + root.offset);
      v = z / ((poles_ - root.pole) - root.offset);

      // The root is off by the rounding of the secular function's terms, over its slope. That must
      // be small beside μ, and beside the offset, on which v rests.
      const double terms = 1 + (v.array() * z).abs().sum(), slope = v.squaredNorm();
      const double room = std::min(value, std::abs(root.offset));
      if (!(terms < kMostDowndateGrowth * slope * room)) return false;

      v *= 1 / std::sqrt(slope);
      for (Index c = 0; c < t; ++c) effects[c] = v.dot(products.col(c)) / value;
      residuals.row(j + 1) = residuals.row(j) - f * v.dot(own) * effects.transpose();
      for (Index c = 0; c < slopes.cols(); ++c) slopes.col(c) += effects[c] * v;
    }
    if (slopes.size()) Eigen::Map<ColMatrix>(out.slopes.row(i).data(), r, t) = all_.unit * slopes;
    return true;
  }

 private:
  const AllRows& all_;
  Array poles_, least_z_;  // −λ, strictly ascending, and ε·√λ
  bool in_range_ = true;
};

}  // namespace

LeaveOneOut leave_one_out(const Matrix& scores, const Matrix& targets, const Vector& weights,
                          Index k, bool with_slopes, const Options& options) {
  Threads threads(options);
  const AllRows all(scores, targets, weights, k, threads);
  const Index n = scores.rows(), r = scores.cols(), t = targets.cols();
  LeaveOneOut out{Matrix::Zero(n, (k + 1) * t), Matrix::Zero(n, with_slopes ? t * r : 0), {}};
  const PcrDowndates downdates(all);
  const double cost = double((k + 1) * (r * (64 + 4 * t) + 4000));
  all.leave_each_out([&](Index i, Threads&) { return downdates.solve(i, k, out); }, cost, out,
                     threads);
  return out;
}

}  // namespace pcakit

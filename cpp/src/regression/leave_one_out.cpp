// In the basis of the components the scatter is Λ, and the scores' products with the targets are G.
// Take a row with scores t, targets y and weight w, out of a total weight W. It lies f·t from the
// mean of the others, for f = W / (W − w). Without it the scatter is Λ − z·zᵀ and the products are
// G − z·ηᵀ, for z = √(w·f)·t and η = √(w·f)·y. Each eigenpair (μ, v) of that scatter adds
// v·vᵀ·(G − z·ηᵀ) / μ to the slopes.
#include "pcakit/leave_one_out.hpp"

#include "linalg/products.hpp"
#include "linalg/secular.hpp"

namespace pcakit {
namespace {

/// A row is doubtful if its downdate magnifies rounding errors by more than this.
constexpr double kMostDowndateGrowth = 1e4;
/// Under this share of the largest eigenvalue, the secular solver's products could underflow.
constexpr double kLeastDowndatedValue = 1e-100;

/// The regression on all rows, in units that bring the weights and the scores near 1.
class RowDowndates {
 public:
  RowDowndates(const Matrix& scores, const Matrix& targets, const Vector& weights, Threads& threads)
      : scores_(scores), targets_(targets), shares_(weights / weights.sum()) {
    const Index r = scores.cols();
    if (r == 0) return;
    ColMatrix rows = shares_.sqrt().matrix().asDiagonal() * scores;
    unit_ = unit_for(rows.cwiseAbs().maxCoeff());
    rows *= unit_;
    products_ = inner_product(rows, shares_.sqrt().matrix().asDiagonal() * targets, threads);

    // The secular equation needs distinct poles and no zero in z. Moving each by its own rounding
    // error sees to that, and leaves the roots in order, which deflating would not.
    poles_ = -rows.colwise().squaredNorm().transpose();
    for (Index j = 1; j < r; ++j) {
      poles_[j] = std::max(poles_[j], std::nextafter(poles_[j - 1], 0.0));
    }
    least_z_ = kEpsilon * (-poles_).sqrt();
    in_range_ = poles_[r - 1] < kLeastDowndatedValue * poles_[0];
  }

  /// Fills in row i of the results, and returns whether they can be trusted.
  bool solve(Index i, Index k, LeaveOneOut& out) const {
    if (!in_range_ || shares_[i] > 0.5) return false;  // W − w would cancel
    const Index r = scores_.cols(), t = targets_.cols();
    const double f = 1 / (1 - shares_[i]), root_weight = std::sqrt(shares_[i] * f);
    Eigen::Map<Matrix> residuals(out.residuals.row(i).data(), k + 1, t);
    residuals.row(0) = f * targets_.row(i);
    if (k == 0) return true;

    const Eigen::VectorXd own = unit_ * scores_.row(i).transpose();
    Array z = root_weight * own;
    z = (z.abs() < least_z_).select(least_z_, z);
    const Array squares = z.square();
    const ColMatrix products = products_ - root_weight * z.matrix() * targets_.row(i);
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
    if (slopes.size()) Eigen::Map<ColMatrix>(out.slopes.row(i).data(), r, t) = unit_ * slopes;
    return true;
  }

 private:
  const Matrix &scores_, &targets_;
  const Array shares_;  // w / W
  double unit_ = 1;
  bool in_range_ = true;
  Array poles_, least_z_;  // −λ, strictly ascending, and ε·√λ
  ColMatrix products_;
};

}  // namespace

LeaveOneOut leave_one_out(const Matrix& scores, const Matrix& targets, const Vector& weights,
                          Index k, bool with_slopes, const Options& options) {
  const Index n = scores.rows(), r = scores.cols(), t = targets.cols();
  if (n < 2 || t < 1 || targets.rows() != n || weights.size() != n) {
    throw InvalidInput("the scores, targets and weights must have the same 2 or more rows");
  }
  if (k < 0 || k > r) throw InvalidInput(text("cannot keep ", k, " of ", r, " components"));
  if (!scores.allFinite() || !targets.allFinite() || !(weights.array() > 0).all() ||
      !std::isfinite(weights.sum())) {
    throw InvalidInput("the scores and targets must be finite, and the weights positive too");
  }

  Threads threads(options);
  const RowDowndates downdates(scores, targets, weights, threads);
  LeaveOneOut out{Matrix::Zero(n, (k + 1) * t), Matrix::Zero(n, with_slopes ? t * r : 0), {}};
  std::vector<char> trusted(n);
  const double cost = double((k + 1) * (r * (64 + 4 * t) + 4000));
  threads.for_each(Chunks(n, cost), [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) trusted[i] = downdates.solve(i, k, out);
  });
  for (Index i = 0; i < n; ++i) {
    if (trusted[i]) continue;
    out.residuals.row(i).setZero();
    out.doubtful.push_back(i);
  }
  return out;
}

}  // namespace pcakit

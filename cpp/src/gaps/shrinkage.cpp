#include "gaps/shrinkage.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/eigh.hpp"
#include "linalg/products.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {
namespace {

/// The first pseudo-row has at least this share, which bounds the condition of the precision.
constexpr double kLeastShrinkage = 1e-6;
/// With this many rows for each column, overfitting costs a fill under 1% of its error.
constexpr double kAmpleRows = 50;
/// Squared errors within this ratio are about as good.
constexpr double kAboutAsWell = 1.005;

/// The diagonal of Ω·S·Ω.
Array sandwiched(const ColMatrix& precision, const ColMatrix& s, Threads& threads) {
  return product(precision, s, threads).cwiseProduct(precision).rowwise().sum();
}

}  // namespace

double Shrinkage::floor() const {
  return std::max(1 / (rows_ - 1 + pseudo_rows_), kLeastShrinkage);
}

double Shrinkage::share() const {
  return floor() + (pseudo_rows_ - 1) / (rows_ - 1 + pseudo_rows_);
}

// How many complete rows estimate a regression as well as these do. The power lies between 1, for
// the target's gaps alone, and 2, for pairs. On a dozen tables it chose better than either.
double Shrinkage::rows_for_regression() const {
  return rows_ * std::pow(counts_.mean() / rows_, 1.5);
}

void Shrinkage::choose(const std::function<double()>& error) {
  const double cols = double(counts_.size());
  if (rows_for_regression() >= kAmpleRows * cols) return;
  while (pseudo_rows_ <= 4 * std::min(rows_, 4 * cols)) pseudo_rows_ *= 4;
  for (double best = error(); pseudo_rows_ > 1;) {
    pseudo_rows_ /= 4;
    const double next = error();
    if (next > kAboutAsWell * best) {
      pseudo_rows_ *= 4;
      return;
    }
    best = std::min(best, next);
  }
}

// A factor counts in part from the largest eigenvalue that independent columns would give, and in
// full from half as much again. So the result is continuous, as the iteration needs.
ColMatrix Shrinkage::factor_model(const ColMatrix& covariance, Threads& threads) {
  const double p = double(covariance.cols()),
               edge = square(1 + std::sqrt(p / rows_for_regression()));
  const Eigenproblem problem(covariance, threads);
  const Array values = problem.solve(0).values;
  const Array counted = (2 * (values / edge - 1)).max(0.0).min(1.0);
  const Index k = (counted > 0).count();
  factors_ = counted.sum();
  const double noise = ((1 - counted) * values).sum() / std::max(p - factors_, 1.0);
  const Array signal = (counted * (values - noise)).head(k).max(0.0);
  const ColMatrix loadings = problem.solve(k).vectors * signal.sqrt().matrix().asDiagonal();
  ColMatrix model = loadings * loadings.transpose();
  model.diagonal() = model.diagonal().cwiseMax(covariance.diagonal());
  return model;
}

ColMatrix Shrinkage::precision(const ColMatrix& covariance, Threads& threads) {
  ColMatrix shrunk = (1 - share()) * covariance;
  if (pseudo_rows_ > 1) shrunk += (share() - floor()) * factor_model(covariance, threads);
  shrunk.diagonal().array() += floor();
  const ColMatrix root = inverse_cholesky(shrunk, threads);
  return PlainMatrix(root.transpose(), threads)->scatter(Precision::full).matrix;
}

// This is generalised cross-validation, with every row at the mean leverage. A filled row z has the
// residuals (Ω·z)ⱼ / ωⱼ, where ω is the diagonal of its observed cells' precision, Ω − Ω·C·Ω.
double Shrinkage::held_out_error(const ColMatrix& precision, const ColMatrix& filled,
                                 const ColMatrix& unseen, Threads& threads) const {
  const Array lost = sandwiched(precision, unseen, threads);
  const Array omega = ((rows_ * precision.diagonal().array() - lost) / counts_).max(kEpsilon);
  const Array squares = sandwiched(precision, filled, threads) / counts_;
  const double all = rows_ - 1 + pseudo_rows_;
  const double parameters =
      precision.cwiseProduct(filled).sum() / all + (share() - floor()) * factors_ + 1;
  const Array leverage = (parameters - rows_ * squares / (all * omega)) / rows_for_regression();
  return (counts_ * squares / ((1 - leverage).max(1e-3) * omega).square()).sum();
}

void set_precision(Imputer& model, ColMatrix precision) {
  const Array deviation = precision.diagonal().array().rsqrt();
  scale_both_sides(precision, deviation);
  precision.diagonal().setOnes();
  mirror_lower_triangle(precision);
  model.precision = Matrix(precision.transpose());
  model.unit.array() *= deviation;
}

}  // namespace pcakit

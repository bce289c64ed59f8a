#include "regression/wide_least_squares.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/products.hpp"
#include "regression/null_space.hpp"

namespace pcakit {
namespace {

/// Above this share of λ₁, each step of Aᵀ·U·Λ⁻¹·Uᵀ gains at least six digits.
constexpr double kLeastForGram = 1e-9;
/// Columns whose errors differ by less than this factor count as balanced.
constexpr double kBalanced = 1e3;
/// The most entries of Design::inverse_root that a fit keeps.
constexpr double kLargestRoot = 0x1p24;
/// A column with this much of a unit null vector is dependent, however large the doubt.
constexpr double kSurelyDependent = 1e-4;

}  // namespace

PseudoInverse::PseudoInverse(const WholeSpectrum& whole, Index rank, bool with_root)
    : c_(whole.covariance) {
  const Eigenpairs& pairs = whole.decomposition.pairs;
  const StandardisedMatrix& a = c_.standardised();
  rank = std::min(rank, pairs.size());
  values_ = pairs.values.head(rank);
  root_.resize(a.cols(), 0), basis_.resize(a.rows(), 0);
  if (rank == 0) return;
  if (whole.decomposition.transposed && !with_root &&
      values_[rank - 1] > kLeastForGram * values_[0]) {
    basis_ = ColMatrix(pairs.vectors.leftCols(rank));
    return;
  }
  // The scores A·V·Σ⁻¹ are measured, and made orthonormal, so that errors in V cost no fit.
  require_memory(24 * double(a.cols()) * double(rank), "solving for these columns", "use PCR");
  const ColMatrix axes =
      principal_axes(c_, whole.decomposition, rank) * values_.rsqrt().matrix().asDiagonal();
  const ColMatrix scores = a.times(axes);
  const ColMatrix correction =
      inverse_cholesky(inner_product(scores, scores, a.threads()), a.threads());
  root_ = product(axes, correction, a.threads());
  basis_ = product(scores, correction, a.threads());
}

ColMatrix PseudoInverse::solve(const ColMatrix& y) const {
  const StandardisedMatrix& a = c_.standardised();
  Threads& threads = a.threads();
  ColMatrix beta = ColMatrix::Zero(a.cols(), y.cols());
  if (basis_.cols() == 0) return beta;
  const double solved = Rounding::kResolution * y.norm();
  ColMatrix reachable = inner_product(basis_, y, threads);
  for (double before = kInfinity; reachable.norm() > solved && reachable.norm() < before / 10;) {
    before = reachable.norm();
    if (root_.cols() > 0) {
      beta += product(root_, reachable, threads);
    } else {
      beta += c_.standardised(true).times(
          product(basis_, (reachable.array().colwise() / values_).matrix(), threads));
    }
    reachable = inner_product(basis_, y - a.times(beta), threads);
  }
  return beta;
}

WideDesign::WideDesign(const WeightedData& x, const Moments::Totals& totals,
                       const Rounding& rounding, bool centred, bool needs_root)
    : totals_(totals),
      centred_(centred),
      lengths_(rounding.lengths().head(x.cols())),
      in_data_units_(x, {false, (lengths_ > 0).cast<double>()}) {
  rank_ = rounding.rank([&](Array errors) {
    errors_ = std::move(errors);
    // Dividing by the errors changes each singular value by a factor between the extremes.
    const Array absolute = errors_ * in_data_units_.covariance.diagonal().sqrt();
    const double most = (lengths_ > 0).select(absolute, 0.0).maxCoeff();
    const double least = (lengths_ > 0).select(absolute, kInfinity).minCoeff();
    const Index surely = in_data_units_.count_above(most);
    by_errors_.reset();
    if (most <= kBalanced * least && surely == in_data_units_.count_above(least)) return surely;
    return by_errors_.emplace(x, errors_).rank();
  });
  rank_ = std::min(rank_, totals.count - centred);
  Decomposition& shortest = in_data_units_.decomposition;
  if (shortest.may_hide_short_columns && shortest.resolved() < rank_) {
    shortest = jacobi(in_data_units_.covariance);
  }
  const bool has_residuals = totals.count > rank_ + centred;
  keeps_root_ = needs_root || (has_residuals && double(x.cols()) * double(rank_) <= kLargestRoot);
  inverse_.emplace(balanced(), rank_, keeps_root_);
}

WideDesign::Solution WideDesign::solve_with(const PseudoInverse& inverse,
                                            const ColMatrix& y) const {
  const Covariance& c = inverse.covariance();
  const ColMatrix scaled = inverse.solve(y);
  const Array errors = (lengths_ > 0).select(errors_ * c.diagonal().sqrt(), 0.0);
  return {c.scale().matrix().asDiagonal() * scaled,
          column_lengths(y - c.standardised().times(scaled)),
          column_lengths(errors.matrix().asDiagonal() * scaled)};
}

WideDesign::Solution WideDesign::solve(const ColMatrix& y) const {
  Solution best = solve_with(*inverse_, y);
  if (!by_errors_) return best;
  const Solution shortest = solve_with(PseudoInverse(in_data_units_, rank_, false), y);
  for (Index t = 0; t < y.cols(); ++t) {
    if (!fits_as_well(shortest.residuals[t], best.residuals[t], best.rounding[t])) continue;
    best.coefficients.col(t) = shortest.coefficients.col(t);
    best.residuals[t] = shortest.residuals[t];
  }
  return best;
}

// What the rows leave of a random vector lies in the null space, and is zero in the columns that
// take no part in it. Rounding adds the solution for a y as long as its own residual.
Design WideDesign::design() const {
  const Covariance& c = inverse_->covariance();
  const StandardisedMatrix& a = c.standardised();
  const Index p = a.cols();
  Design design{rank_, {}, lengths_, Matrix(p, 0)};
  if (keeps_root_) {
    design.inverse_root = reordered<Matrix>(c.scale().matrix().asDiagonal() * inverse_->root());
  }

  Random random(0);
  const Array lengths = c.diagonal().sqrt();
  ColMatrix null =
      (lengths > 0).cast<double>().matrix().asDiagonal() * random.matrix(p, kNullDirections);
  ColMatrix right = random.matrix(a.rows(), 2 * kNullDirections) * lengths.matrix().norm();
  right.leftCols(kNullDirections) = a.times(null);
  const ColMatrix solved = inverse_->solve(right);
  null -= solved.leftCols(kNullDirections);
  const double noise = 4 * a.times(null).norm() / lengths.matrix().norm() + Rounding::kResolution;
  for (Index j = 0; j < p; ++j) {
    const double doubt = noise * solved.row(j).tail(kNullDirections).norm();
    if (null.row(j).norm() > std::min(doubt, kSurelyDependent)) {
      design.dependent.push_back(j);
    } else {
      null.row(j).setZero();
    }
  }
  describe_null_space(lengths.matrix().asDiagonal() * null, errors_, totals_, centred_, design);
  return design;
}

double WideDesign::condition() const {
  const auto values = balanced().decomposition.pairs.values.head(rank_);
  return std::sqrt(values.sum() * values.inverse().sum());
}

}  // namespace pcakit

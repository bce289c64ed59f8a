#include "solvers/factor.hpp"

#include "algebra/cholesky.hpp"
#include "algebra/products.hpp"

namespace pcakit {
namespace {

/// A pivot this far below the sums it comes from still has 10 digits.
constexpr double kSmallestPivot = 2e-5;

/// The factor of the columns scaled to length 1, as it grows. Columns are in pivot order.
class GrowingFactor {
 public:
  /// Leaves in `scatter` the correlations of the columns that are not zero.
  explicit GrowingFactor(Dense& scatter) : norms_(scatter.diagonal().array().sqrt()) {
    for (Index j = 0; j < norms_.size(); ++j) {
      if (norms_[j] > 0) order_.push_back(j);
    }
    scale_both_sides(scatter, reciprocal(norms_));
    if (size() < scatter.cols()) scatter = Dense(scatter(order_, order_));
    r_ = zeros<Dense>(size(), size());
  }

  Index pending() const { return size() - settled_; }

  /// Continues with the scatter of what is left of the pending columns.
  void extend(const Dense& remainder, double floor, Team& team) {
    const PartialCholesky more = pivoted_cholesky(remainder, floor, team);
    const std::vector<Index> before(order_.begin() + settled_, order_.end());
    for (Index j = 0; j < pending(); ++j) order_[settled_ + j] = before[more.order[j]];
    const Dense rows_above = coupling();
    for (Index j = 0; j < pending(); ++j) coupling().col(j) = rows_above.col(more.order[j]);
    r_.block(settled_, settled_, more.rows.rows(), pending()) = more.rows;
    settled_ += more.rows.rows();
  }

  /// One pass: settles the pending columns with the largest residuals. Returns false if all of the
  /// residuals are rounding noise.
  bool measure_residuals(const Operand& b) {
    const auto r = r_.topLeftCorner(settled_, settled_);
    const Dense w = solve_upper(r, coupling(), b.team());
    Dense combinations = Dense::Zero(norms_.size(), pending());
    for (Index i = 0; i < settled_; ++i)
      combinations.row(order_[i]) = -w.row(i) / norms_[order_[i]];
    for (Index j = 0; j < pending(); ++j) {
      combinations(order_[settled_ + j], j) = 1 / norms_[order_[settled_ + j]];
    }
    const NormalProduct pass = b.normal(combinations, Precision::full, true);

    // The residuals T still hold a little of the settled columns Q·R, namely Q·QᵀT.
    Dense overlap(settled_, pending());
    for (Index i = 0; i < settled_; ++i)
      overlap.row(i) = pass.image.row(order_[i]) / norms_[order_[i]];
    overlap = solve_upper_transposed(r, std::move(overlap), b.team());
    coupling() += overlap;
    Dense remainder = pass.gram - inner_product(overlap, overlap, b.team());

    const Array noise = square(4 * kEpsilon) * (1 + w.colwise().squaredNorm().array());
    const Array real = (remainder.diagonal().array() > noise).cast<double>();
    if (real.sum() == 0) return false;
    scale_both_sides(remainder, real);
    extend(remainder, kSmallestPivot * (pass.gram.diagonal().array() * real).maxCoeff(), b.team());
    return true;
  }

  Dense result() const {
    auto factor = zeros<Dense>(settled_, norms_.size());
    for (Index j = 0; j < size(); ++j) {
      factor.col(order_[j]) = r_.col(j).head(settled_) * norms_[order_[j]];
    }
    return factor;
  }

 private:
  Index size() const { return Index(order_.size()); }
  Eigen::Block<Dense> coupling() { return r_.topRightCorner(settled_, pending()); }

  Array norms_;
  std::vector<Index> order_;
  Dense r_;
  Index settled_ = 0;
};

}  // namespace

Dense triangular_factor(const Operand& b, Dense scatter) {
  GrowingFactor factor(scatter);
  factor.extend(scatter, kSmallestPivot, b.team());
  // Each pass covers up to 4 more orders of magnitude of the 32 that a square can span.
  for (int pass = 0; factor.pending() > 0 && factor.measure_residuals(b); ++pass) {
    if (pass == 64) throw NotConverged("the triangular factor did not converge");
  }
  return factor.result();
}

Dense scatter_root(const Scatter& scatter, Team& team) {
  Dense correlations = scatter.matrix;
  GrowingFactor factor(correlations);
  factor.extend(correlations, scatter.rounding / 8, team);
  return factor.result();
}

}  // namespace pcakit

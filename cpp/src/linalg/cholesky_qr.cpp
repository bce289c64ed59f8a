#include "linalg/cholesky_qr.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

constexpr int kMostPasses = 64;

/// The factor of the columns scaled to length 1, as it grows. Columns are in pivot order.
class GrowingFactor {
 public:
  /// Leaves in `scatter` the columns that are not zero, each divided by the root of its `squares`.
  GrowingFactor(ColMatrix& scatter, const Array& squares)
      : norms_((scatter.diagonal().array() > 0).select(squares.sqrt(), 0.0)) {
    for (Index j = 0; j < norms_.size(); ++j) {
      if (norms_[j] > 0) order_.push_back(j);
    }
    scale_both_sides(scatter, reciprocal(norms_));
    if (size() < scatter.cols()) scatter = ColMatrix(scatter(order_, order_));
    r_ = zeros<ColMatrix>(size(), size());
  }

  Index pending() const { return size() - settled_; }

  /// Continues with the scatter of what is left of the pending columns.
  void extend(const ColMatrix& residual_scatter, double floor, Threads& threads) {
    const PartialCholesky more = pivoted_cholesky(residual_scatter, floor, threads);
    const std::vector<Index> before(order_.begin() + settled_, order_.end());
    for (Index j = 0; j < pending(); ++j) order_[settled_ + j] = before[more.order[j]];
    const ColMatrix rows_above = coupling();
    for (Index j = 0; j < pending(); ++j) coupling().col(j) = rows_above.col(more.order[j]);
    r_.block(settled_, settled_, more.rows.rows(), pending()) = more.rows;
    settled_ += more.rows.rows();
  }

  /// One pass: settles the pending columns with the largest residuals. Returns false if all of the
  /// residuals are rounding noise.
  bool measure_residuals(const StandardisedMatrix& b) {
    const auto r = r_.topLeftCorner(settled_, settled_);
    const ColMatrix w = solve_upper(r, coupling(), b.threads());
    ColMatrix combinations = ColMatrix::Zero(norms_.size(), pending());
    for (Index i = 0; i < settled_; ++i)
      combinations.row(order_[i]) = -w.row(i) / norms_[order_[i]];
    for (Index j = 0; j < pending(); ++j) {
      combinations(order_[settled_ + j], j) = 1 / norms_[order_[settled_ + j]];
    }
    const GramProduct pass = b.gram_times(combinations, Precision::full, true);

    // The residuals T still hold a little of the settled columns Q·R, namely Q·QᵀT.
    ColMatrix overlap(settled_, pending());
    for (Index i = 0; i < settled_; ++i)
      overlap.row(i) = pass.image.row(order_[i]) / norms_[order_[i]];
    overlap = solve_upper_transposed(r, std::move(overlap), b.threads());
    coupling() += overlap;
    ColMatrix residual_scatter = pass.gram - inner_product(overlap, overlap, b.threads());

    const Array noise = square(kResidualNoise) * (1 + w.colwise().squaredNorm().array());
    const Array real = (residual_scatter.diagonal().array() > noise).cast<double>();
    if (real.sum() == 0) return false;
    scale_both_sides(residual_scatter, real);
    extend(residual_scatter, kSmallestPivot * (pass.gram.diagonal().array() * real).maxCoeff(),
           b.threads());
    return true;
  }

  /// Each pass covers up to 4 more orders of magnitude of the 32 that a square can span.
  ColMatrix completed(const StandardisedMatrix& b) {
    for (int pass = 0; pending() > 0 && measure_residuals(b); ++pass) {
      if (pass == kMostPasses) throw NotConverged("the triangular factor did not converge");
    }
    return result();
  }

  /// mᵀS⁻¹m over the settled columns: the most that adding m·mᵀ adds to any variance, relatively.
  double leverage_of(const Array& m, Threads& threads) const {
    if (m.size() == 0) return 0;
    const Array scaled = m(order_) / norms_(order_);
    return solve_upper_transposed(r_.topLeftCorner(settled_, settled_), scaled.head(settled_),
                                  threads)
        .squaredNorm();
  }

  ColMatrix result() const {
    auto factor = zeros<ColMatrix>(settled_, norms_.size());
    for (Index j = 0; j < size(); ++j) {
      factor.col(order_[j]) = r_.col(j).head(settled_) * norms_[order_[j]];
    }
    return factor;
  }

 private:
  Index size() const { return Index(order_.size()); }
  Eigen::Block<ColMatrix> coupling() { return r_.topRightCorner(settled_, pending()); }

  Array norms_;
  std::vector<Index> order_;
  ColMatrix r_;
  Index settled_ = 0;
};

}  // namespace

ColMatrix triangular_factor(const StandardisedMatrix& b, ColMatrix scatter) {
  GrowingFactor factor(scatter, scatter.diagonal());
  factor.extend(scatter, kSmallestPivot, b.threads());
  return factor.completed(b);
}

std::optional<ColMatrix> triangular_factor_from_floats(const StandardisedMatrix& b,
                                                       Scatter scatter) {
  // An eigenvalue may move by half of the promise. In a cluster it moves by up to 12 roundings.
  constexpr double kAllowed = 5e-5, kRoundingsInPivot = 12 / kAllowed;
  GrowingFactor factor(scatter.matrix, scatter.summed_squares());
  factor.extend(scatter.matrix, std::max(kSmallestPivot, kRoundingsInPivot * scatter.rounding),
                b.threads());
  // A pass along d pending columns costs as much as 4d columns of the matrix.
  if (4 * factor.pending() > b.cols()) return std::nullopt;
  // Equal products round alike, at worst by half of the rounding of the mean term in every entry.
  if (scatter.rounding / 2 * factor.leverage_of(scatter.mean_term, b.threads()) > kAllowed)
    return std::nullopt;
  return factor.completed(b);
}

ColMatrix scatter_root(const Scatter& scatter, Threads& threads) {
  ColMatrix correlations = scatter.matrix;
  GrowingFactor factor(correlations, scatter.summed_squares());
  factor.extend(correlations, scatter.rounding / 8, threads);
  return factor.result();
}

}  // namespace pcakit

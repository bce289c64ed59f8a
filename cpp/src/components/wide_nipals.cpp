// With A·Aᵀ = L·Lᵀ, A is L·Qᵀ for an orthonormal Q. So L has the same scores and effects, and Q
// turns its weights into those of A. Q itself is never formed: it is Aᵀ·L⁻ᵀ.
#include "components/wide_nipals.hpp"

#include "linalg/cholesky.hpp"

namespace pcakit {
namespace {

/// The relative error that a component may take from the rounding of the Gram matrix.
constexpr double kMostGramError = 1e-10;

/// L, in the order of the rows of A. Its components are judged afterwards, as those of A.
class GramRoot final : public PlsMatrix {
 public:
  explicit GramRoot(const PartialCholesky& factor) : l_(factor.rows.cols(), factor.rows.rows()) {
    for (Index i = 0; i < l_.rows(); ++i) l_.row(factor.order[i]) = factor.rows.col(i);
    lengths_ = column_lengths(l_);
  }

  ColMatrix times(const ColMatrix& w) const override { return l_ * w; }
  ColMatrix transposed_times(const ColMatrix& y) const override { return l_.transpose() * y; }
  const Array& lengths() const override { return lengths_; }
  bool is_rounding(const Array&, double, Index) const override { return false; }

 private:
  ColMatrix l_;
  Array lengths_;
};

}  // namespace

std::optional<PlsSteps> nipals_from_gram(const PlsMatrix& a, const Scatter& gram,
                                         const ColMatrix& y, Index k, Threads& threads) {
  const Index n = y.rows();
  const double longest = gram.matrix.diagonal().maxCoeff();
  PartialCholesky factor = pivoted_cholesky(gram.matrix, kEpsilon * longest, threads);
  const Index rank = factor.rows.rows();
  if (rank < k) return std::nullopt;
  // A row that differs from the others by under √ε is lost in the Gram matrix, but moves the
  // weights by that much. A pivot as small as the rounding keeps it in Q, and changes nothing else.
  factor.rows.conservativeResizeLike(ColMatrix::Zero(n, n));
  factor.rows.diagonal().tail(n - rank).setConstant(std::sqrt(kEpsilon * longest));
  PlsSteps s = nipals(GramRoot(factor), y, k, threads);
  if (s.count < k) return std::nullopt;

  // The matrix's errors are independent, so they move a unit vector's squares by about `noise`.
  // That must be small beside the squares of each gradient, over those of its residual.
  const double noise = gram.rounding * (longest + gram.matrix.trace() / std::sqrt(double(n)));
  Array cosines = column_lengths(s.effects);
  double residual = column_lengths(s.residual_norms.matrix())[0];
  for (Index i = k - 1; i >= 0; --i) {
    residual = std::hypot(residual, cosines[i]);
    cosines[i] /= residual;
    if (!(noise * s.directions.col(i).squaredNorm() < kMostGramError * square(cosines[i])))
      return std::nullopt;
  }

  ColMatrix both(n, 2 * k), of_rows(n, 2 * k);
  both << s.weights, s.directions;
  both = solve_upper(factor.rows, std::move(both), threads);
  for (Index i = 0; i < n; ++i) of_rows.row(factor.order[i]) = both.row(i);
  const ColMatrix of_columns = a.transposed_times(of_rows);
  s.weights = ColMatrix(of_columns.leftCols(k)), s.directions = ColMatrix(of_columns.rightCols(k));
  for (Index i = 0; i < k; ++i) {
    if (a.is_rounding(s.directions.col(i), cosines[i], i)) return std::nullopt;
  }
  return s;
}

}  // namespace pcakit

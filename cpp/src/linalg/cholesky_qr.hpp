// The R of a QR factorisation, at the speed of the scatter matrix.
#pragma once

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// A pivot this far below the sums it comes from still has 10 digits.
constexpr double kSmallestPivot = 2e-5;
/// A measured residual of under this share of the terms that made it is only their rounding.
constexpr double kResidualNoise = 4 * kEpsilon;

/// F with FᵀF = BᵀB, one row for each independent column, and upper triangular but for the order of
/// its columns. Every singular value is good to 10 digits, or to a few ε of the columns' lengths.
///
/// This is Cholesky QR with reorthogonalisation. Columns that `scatter` resolves cost nothing more.
/// The others are regressed on those, and their residuals are measured in a further pass.
ColMatrix triangular_factor(const StandardisedMatrix& b, ColMatrix scatter);

/// The same from a scatter matrix of floats, with singular values good to five digits. Nothing if
/// so many columns are in doubt that it would be quicker to start again in doubles.
std::optional<ColMatrix> triangular_factor_from_floats(const StandardisedMatrix& b,
                                                       Scatter scatter);

/// A triangular factor from `scatter` alone, which is only as accurate as that matrix.
ColMatrix scatter_root(const Scatter& scatter, Threads& threads);

/// How many entries a column has, up to the last that is not zero.
template <class Column>
Index depth_of(const Column& column) {
  Index depth = column.size();
  while (depth > 0 && column[depth - 1] == 0) --depth;
  return depth;
}

/// Whether some column ends in each row, as in a triangular factor with its columns in any order.
template <class Root>
bool is_triangular(const Root& root) {
  std::vector<bool> has_pivot(root.rows() + 1, false);
  for (Index j = 0; j < root.cols(); ++j) has_pivot[depth_of(root.col(j))] = true;
  return std::count(has_pivot.begin() + 1, has_pivot.end(), false) == 0;
}

}  // namespace pcakit

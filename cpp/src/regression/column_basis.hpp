// Least squares on a small root: the independent columns, and how the others depend on them.
#pragma once

#include <optional>
#include <vector>

#include "regression/null_space.hpp"

namespace pcakit {

/// Splits the columns X of a root [X | Y] into a basis and columns that depend on it. The basis has
/// the rank that accuracy/rounding.hpp defines. Columns are scaled to length 1 first.
class ColumnBasis {
 public:
  /// Without `centred`, the scatter is taken about 0. The last `targets` columns are Y.
  ColumnBasis(const Moments& moments, Index targets, bool centred, Threads& threads);

  Design design() const;

  /// t × p: the least-squares solution that uses the basis columns alone.
  Matrix basic_solution() const;
  /// p × t: the solution on the basis of the normal equations XᵀX·β = gradient.
  ColMatrix solve_normal(const ColMatrix& gradient) const;
  /// Replaces each target's basic solution in `model` by the shortest that fits as well, and its
  /// residual norm by that solution's. Returns whether any changed.
  bool shorten(LinearModel& model) const;

  Array residual_norms() const;
  Array target_norms() const { return norms_.segment(p_, targets_); }
  Index targets() const { return targets_; }
  /// Whether the model has a constant: an intercept, or a combination of the columns.
  bool spans_constant() const;
  /// The largest variance inflation factor within the basis.
  double largest_inflation() const { return rank() > 0 ? row_squares_.maxCoeff() : 1; }
  double condition() const { return inverse().norm() * std::sqrt(double(rank())); }

 private:
  Index rank() const { return Index(relations_.basis.size()); }
  Eigen::Block<const ColMatrix> inverse() const { return inverse_.topLeftCorner(rank(), rank()); }
  ColMatrix in_data_units(const MatrixRef& on_basis) const;

  /// Goes through the columns in this order. It takes the first `forced` into the basis, or else
  /// each that stands clear of those before. Returns whether that proves the rank.
  bool split(const std::vector<Index>& order, std::optional<Index> forced);
  /// The regressions of some columns on the basis as it stands, in one product.
  ColMatrix coefficients_so_far(const Index* columns, Index count) const;
  // In these, `w` is the column's regression on the basis, and `left` the length of its residual.
  void add_to_basis(const std::vector<Index>& order, Index position, const Array& w, double left);
  void add_relation(Index column, const Array& w, double left);
  /// `w` cut to the coefficients that `is_clear` marks, if the dependence still holds.
  std::optional<Array> pruned(Index column, const Array& w, const Array& is_clear,
                              double noise) const;

  Threads& threads_;
  const Moments::Totals& totals_;
  const Index p_, targets_;
  const bool centred_;
  ColMatrix given_;    // the root, in columns of length 1; without `centred`, a constant follows Y
  ColMatrix root_;     // the same, rotated so that the basis is triangular
  Array norms_;        // of the columns, before that
  Array errors_;       // of each column of X, relative to its length
  ColMatrix inverse_;  // of the triangle
  Array row_squares_;  // of that inverse
  Relations relations_;       // leaves out constant columns
  std::vector<Index> exact_;  // the relations whose columns are beyond doubt
};

}  // namespace pcakit

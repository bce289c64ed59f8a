// The one rank decision, and least squares on a small root.
#pragma once

#include <vector>

#include "pcakit/least_squares.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// Splits the columns X of a root [X | Y] into a basis and columns that depend on it.
///
/// A column is dependent if its distance from the span of those before is no more than rounding
/// explains. Columns are scaled to length 1 first, so that units play no part.
class ColumnBasis {
 public:
  /// Without `centred`, the scatter is taken about 0. The last `targets` columns are Y.
  ColumnBasis(const Moments& moments, Index targets, bool centred, Team& team);

  Design design() const;

  /// p × t: the least-squares solution that uses the basis columns alone.
  Dense basic_solution() const;
  /// p × t: the same for the normal equations XᵀX·β = gradient.
  Dense solve_normal(const Dense& gradient) const;
  /// The shortest solution, in the data's units, with the same fit as `basic`.
  Dense minimum_norm(Dense basic) const;

  Array residual_norms() const;
  Array target_norms() const { return norms_.tail(targets_); }
  Index targets() const { return targets_; }
  /// The largest variance inflation factor within the basis.
  double largest_inflation() const { return rank() > 0 ? row_squares_.maxCoeff() : 1; }
  double condition() const { return inverse().norm() * std::sqrt(double(rank())); }

 private:
  Index rank() const { return Index(basis_.size()); }
  Eigen::Block<const Dense> inverse() const { return inverse_.topLeftCorner(rank(), rank()); }
  Dense in_data_units(const DenseRef& on_basis) const;
  /// The regressions of some columns on the basis as it stands, in one product.
  Dense coefficients_so_far(const Index* columns, Index count) const;
  /// `known` is this column's regression on the first columns of the basis.
  void consider(Index position, const std::vector<Index>& order,
                const Eigen::Ref<const Eigen::VectorXd>& known);
  void add_relation(Index column, const Array& coefficients, double noise);
  /// The positions in the basis that take part in a dependence.
  std::vector<Index> tied_basis() const;

  Team& team_;
  const Index p_, targets_;
  Dense root_;         // columns of length 1, rotated so that the basis is triangular
  Array norms_;        // of the columns, before that
  Array level_;        // √W·μ: the length that centring took from each column
  Array noise_;        // the rounding in each column, relative to its length
  Array basis_noise_;  // the same, in the order of the basis
  Dense inverse_;      // of the triangle
  Array row_squares_;  // of that inverse
  std::vector<Index> basis_, others_;  // `others_` leaves out constant columns
  Dense relations_;                    // X[others] = X[basis]·relations, in the data's units
};

}  // namespace pcakit

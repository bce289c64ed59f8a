// Householder QR with column pivoting.
#pragma once

#include <vector>

#include "runtime/team.hpp"

namespace pcakit {

/// A[rows, columns] = Q·R, taking the longest remaining column next, and in it the largest entry.
/// Each row then keeps its own accuracy, however much the rows differ in scale (Powell and Reid).
class PivotedQr {
 public:
  /// Stops after `steps` columns. If `errors` are given, what is left of a column counts as zero
  /// once it is no longer than its error, and the steps end when nothing is left.
  PivotedQr(const Dense& a, Index steps, Team& team, Array errors = {});

  /// Rᵀ, with a column for each step, and its rows in the order of the columns of A.
  Dense transposed_factor() const;

  /// The columns of A in the order in which they were taken.
  const std::vector<Index>& columns() const { return columns_; }

  // These need a step for every column.
  /// The x that minimises ‖A·x − b‖, for each column b.
  Dense least_squares(const Dense& b) const;
  /// The shortest x with Aᵀ·x = c, for each column c.
  Dense shortest(const Dense& c) const;

 private:
  /// Multiplies by Q or its transpose.
  void rotate(Dense& b, bool transposed) const;
  void reflect(Index step, Eigen::Ref<Eigen::VectorXd> x) const;

  Team& team_;
  std::vector<Index> rows_, columns_;
  Dense factors_;  // R, and under it each reflector v without its leading 1
  Array taus_;     // a reflection is I − τ·v·vᵀ
};

}  // namespace pcakit
